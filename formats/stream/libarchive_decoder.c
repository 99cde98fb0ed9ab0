#include "formats/stream/libarchive_decoder.h"

#include <stdlib.h>

typedef struct libarchive_decoder {
    stream base;
    libarchive_reader reader;
    struct archive_entry *content; /* NULL if the data decodes to nothing */
} libarchive_decoder;

/* The library stops without a word at whatever doesn't begin a bzip2 stream, even a cut one. */
static int check_end(libarchive_reader *reader, error *err)
{
    uint64_t used = (uint64_t)reader->call.archive_filter_bytes(reader->handle, -1);
    const char *name = libarchive_format_name(reader->format);

    if (libarchive_drain(reader, err))
        return -1;
    if (used && reader->nonzero_end <= used)
        return 0;
    if (used)
        error_set(err, "the %s data is followed by bytes that are not whole %s", name, name);
    else
        libarchive_cut_off(err, reader->format, "it ends too soon");
    reader->failure = *err;
    reader->has_failed = true;
    return -1;
}

static int decoder_read(size_t *got, stream *in, void *into, size_t size, error *err)
{
    libarchive_decoder *dec = (libarchive_decoder *)in;
    libarchive_reader *reader = &dec->reader;

    *got = 0;
    if (!reader->handle && !reader->has_failed &&
        (libarchive_open(reader, err) || libarchive_next(&dec->content, reader, err)))
        return -1;
    if ((dec->content || reader->has_failed) && libarchive_read(got, reader, into, size, err))
        return -1;
    return *got ? 0 : check_end(reader, err);
}

static void decoder_release(stream *in)
{
    libarchive_close(&((libarchive_decoder *)in)->reader);
}

int libarchive_decoder_open(stream **in, libarchive_format format, error *err)
{
    static const stream_kind kind = {.read = decoder_read, .release = decoder_release};
    libarchive_decoder *dec = calloc(1, sizeof *dec);

    if (!dec)
        return error_no_memory(err);
    dec->base.kind = &kind;
    dec->base.inner = dec->reader.in = *in;
    dec->reader.format = format;
    dec->reader.limit = INPUT_WHOLE;
    *in = &dec->base;
    return 0;
}
