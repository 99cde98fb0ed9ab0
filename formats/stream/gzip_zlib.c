/* gzip members (RFC 1952) and zlib streams (RFC 1950), through zlib, where there is no ISA-L. */
#include "formats/stream/codec.h"

#ifndef HAVE_ISAL

#define ZLIB_CONST
#include <stdlib.h>
#include <zlib.h>

/* Added to the window size, this asks zlib for gzip's header and trailer in place of its own. */
#define GZIP_WRAPPER 16

typedef struct inflater {
    z_stream z;
    const codec *format;
} inflater;

static void *create(const codec *format, int window_bits)
{
    inflater *self = calloc(1, sizeof *self);

    if (!self || inflateInit2(&self->z, window_bits) != Z_OK) {
        free(self);
        return NULL;
    }
    self->format = format;
    return self;
}

static void *gzip_create(void)
{
    return create(&codec_gzip, MAX_WBITS + GZIP_WRAPPER);
}

static void *zlib_create(void)
{
    return create(&codec_zlib, MAX_WBITS);
}

static int begin(void *state, stream *in, error *err)
{
    inflater *self = state;

    (void)in;
    (void)err;
    inflateReset(&self->z);
    return 0;
}

static int decode(void *state, codec_step *step, error *err)
{
    inflater *self = state;
    z_stream *z = &self->z;

    z->next_in = (const Bytef *)step->input;
    z->avail_in = (uInt)step->input_size;
    z->next_out = (Bytef *)step->output;
    z->avail_out = (uInt)step->output_size;

    int code = inflate(z, Z_NO_FLUSH);
    step->consumed = step->input_size - z->avail_in;
    step->produced = step->output_size - z->avail_out;
    step->frame_ended = code == Z_STREAM_END;

    if (code == Z_OK || code == Z_STREAM_END || code == Z_BUF_ERROR)
        return 0;
    if (code == Z_MEM_ERROR)
        return error_no_memory(err);
    return codec_damaged(err, self->format, z->msg ? z->msg : "its header is not valid");
}

static void destroy(void *state)
{
    inflater *self = state;

    inflateEnd(&self->z);
    free(self);
}

const codec codec_gzip = {
    .name = "gzip",
    .magic = {"\x1f\x8b", 2, NULL},
    .zero_padding = true,
    .create = gzip_create,
    .begin = begin,
    .decode = decode,
    .destroy = destroy,
};

const codec codec_zlib = {
    .name = "zlib",
    .create = zlib_create,
    .begin = begin,
    .decode = decode,
    .destroy = destroy,
};

#endif
