/* Chooses a codec, by the input's first bytes or by name. */
#include <string.h>

#include "formats/base/bytes.h"
#include "formats/stream/codec.h"
#include "formats/stream/foreign.h"
#include "formats/stream/libarchive_decoder.h"

static const codec *const codecs[] = {&codec_zstd, &codec_gzip, &codec_lz4, &codec_zlib};

#define BZIP2_MASK "\xff\xff\xff\xf0\xff\xff\xff\xff\xff\xff"

static const struct {
    libarchive_format format;
    signature magic;
} library_formats[] = {
    {LIBARCHIVE_XZ, {"\xfd\x37zXZ\0", 6, NULL}},
    {LIBARCHIVE_BZIP2, {"BZh01AY&SY", 10, BZIP2_MASK}},
    {LIBARCHIVE_BZIP2, {"BZh0\x17rE8P\x90", 10, BZIP2_MASK}},
};

int signature_peek(signature_match *match, stream *in, const signature *magic, error *err)
{
    *match = MATCH_NONE;
    for (size_t at = 0; at < magic->length; at++) {
        const char *data;
        size_t got;

        if (stream_peek(&data, &got, in, at + 1, err) < 0)
            return -1;
        if (got <= at) {
            *match = at ? MATCH_CUT : MATCH_NONE;
            return 0;
        }
        unsigned mask = magic->mask ? (unsigned char)magic->mask[at] : 0xffU;
        if ((unsigned char)(data[at] ^ magic->bytes[at]) & mask)
            return 0;
    }
    *match = MATCH_FULL;
    return 0;
}

static bool is_printable(const char *data, size_t length)
{
    for (size_t i = 0; i < length; i++) {
        if ((unsigned char)data[i] < ' ' || (unsigned char)data[i] > '~')
            return false;
    }
    return true;
}

/* Input that ends inside a signature is cut off, unless it could be text, as zstd's "(" is. */
static int starts_with(bool *found, stream *in, const signature *magic, error *err)
{
    signature_match match;
    const char *data;
    size_t got;

    if (signature_peek(&match, in, magic, err) < 0 || stream_peek(&data, &got, in, 0, err) < 0)
        return -1;
    *found = match == MATCH_FULL || (match == MATCH_CUT && !is_printable(data, got));
    return 0;
}

static int find_codec(const codec **out, stream *in, error *err)
{
    bool found;

    /* zstd and lz4 share their skippable frames, so it is the first real frame that tells. */
    if (starts_with(&found, in, &skippable_frame_magic, err) < 0 ||
        (found && decoder_pass_skippable(in, &codec_zstd, err) < 0))
        return -1;
    *out = found ? &codec_zstd : NULL;

    for (size_t i = 0; i < COUNT_OF(codecs); i++) {
        if (codecs[i]->magic.length == 0)
            continue;
        if (starts_with(&found, in, &codecs[i]->magic, err) < 0)
            return -1;
        if (found) {
            *out = codecs[i];
            break;
        }
    }
    return 0;
}

/* These would otherwise fail as text, with an error that explains nothing. */
static int refuse_other_formats(stream *in, error *err)
{
    static const signature zip = {"PK\x03\x04", 4, NULL}, old_lz4 = {"\x02\x21\x4c\x18", 4, NULL};
    signature_match match;
    const char *data;
    size_t got;

    if (signature_peek(&match, in, &old_lz4, err) < 0)
        return -1;
    if (match == MATCH_FULL) {
        error_set(err, "the input is in legacy lz4 format, which is not supported");
        return error_hint(err, "unpack it into a pipe: lz4 -dc FILE | pghaul ...");
    }
    if (signature_peek(&match, in, &zip, err) < 0)
        return -1;
    if (match != MATCH_FULL)
        return 0;
    if (stream_peek(&data, &got, in, FOREIGN_LOOK, err) < 0 ||
        foreign_refuse_workbook(data, got < FOREIGN_LOOK ? got : FOREIGN_LOOK, err) < 0)
        return -1;
    return foreign_refuse_packed("zip", err);
}

/* bzip2's signature is all letters, but no text ends after as many of them as "BZh9". */
static int open_library_format(stream **in, const char **name, error *err)
{
    for (size_t i = 0; i < COUNT_OF(library_formats); i++) {
        signature_match match;
        const char *data;
        size_t got;

        if (signature_peek(&match, *in, &library_formats[i].magic, err) < 0 ||
            stream_peek(&data, &got, *in, 0, err) < 0)
            return -1;
        if (match == MATCH_FULL ||
            (match == MATCH_CUT && (got >= strlen("BZh9") || !is_printable(data, got)))) {
            *name = libarchive_format_name(library_formats[i].format);
            return libarchive_decoder_open(in, library_formats[i].format, err);
        }
    }
    return refuse_other_formats(*in, err);
}

int stream_decompress(stream **in, const char **name, error *err)
{
    const codec *format;

    *name = NULL;
    if (find_codec(&format, *in, err) < 0)
        return -1;
    if (!format)
        return open_library_format(in, name, err);
    *name = format->name;
    return decoder_open(in, format, err);
}

int stream_decompress_as(stream **in, const char *name, error *err)
{
    for (size_t i = 0; i < COUNT_OF(codecs); i++) {
        if (strcmp(codecs[i]->name, name) == 0)
            return decoder_open(in, codecs[i], err);
    }
    return error_set(err, "compression method \"%s\" is not supported", name);
}
