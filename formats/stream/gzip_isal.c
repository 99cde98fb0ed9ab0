/*
 * gzip members (RFC 1952) and zlib streams (RFC 1950), through ISA-L. The headers are read here, so
 * that they may arrive in any pieces and are checked as strictly as zlib checks them. ISA-L checks
 * the trailers.
 */
#include "formats/stream/codec.h"

#ifdef HAVE_ISAL

#include <isa-l/crc.h>
#include <isa-l/igzip_lib.h>
#include <stdlib.h>
#include <string.h>

enum {
    METHOD_DEFLATE = 8,
    GZIP_FIXED_HEADER = 10,
    GZIP_HAS_CRC = 0x02,
    GZIP_HAS_EXTRA = 0x04,
    GZIP_HAS_NAME = 0x08,
    GZIP_HAS_COMMENT = 0x10,
    GZIP_RESERVED = 0xe0,
    ZLIB_LARGEST_WINDOW = 7,
    ZLIB_HAS_DICTIONARY = 0x20
};

typedef struct isal_inflater {
    struct inflate_state isal;
    const codec *format;
    uint32_t header_crc;
} isal_inflater;

static void *create(void)
{
    return calloc(1, sizeof(isal_inflater));
}

static void restart(isal_inflater *self, const codec *format, uint32_t trailer)
{
    isal_inflate_init(&self->isal);
    self->isal.crc_flag = trailer;
    self->format = format;
    self->header_crc = 0;
}

/* Consumes `size` bytes of the header, which stay valid until the next call. */
static int take(const unsigned char **out, isal_inflater *self, stream *in, size_t size, error *err)
{
    const char *data;
    size_t got;
    int status = stream_peek(&data, &got, in, size, err);

    *out = (const unsigned char *)data;
    if (status < 0)
        return -1;
    if (got < size)
        return codec_cut_off(err, self->format);
    self->header_crc = crc32_gzip_refl(self->header_crc, *out, size);
    stream_skip(in, size);
    return 0;
}

static size_t little_endian16(const unsigned char *bytes)
{
    return (size_t)bytes[1] << 8 | bytes[0];
}

static int pass_extra(isal_inflater *self, stream *in, error *err)
{
    const unsigned char *bytes;

    if (take(&bytes, self, in, 2, err) < 0)
        return -1;
    return take(&bytes, self, in, little_endian16(bytes), err);
}

static int pass_string(isal_inflater *self, stream *in, error *err)
{
    const unsigned char *byte;

    do {
        if (take(&byte, self, in, 1, err) < 0)
            return -1;
    } while (*byte);
    return 0;
}

static int check_header_crc(isal_inflater *self, stream *in, error *err)
{
    size_t expected = self->header_crc & 0xffff;
    const unsigned char *bytes;

    if (take(&bytes, self, in, 2, err) < 0)
        return -1;
    if (little_endian16(bytes) != expected)
        return codec_damaged(err, self->format, "its header's checksum does not match");
    return 0;
}

static int gzip_begin(void *state, stream *in, error *err)
{
    isal_inflater *self = state;
    const unsigned char *header;

    restart(self, &codec_gzip, ISAL_GZIP_NO_HDR_VER);
    if (take(&header, self, in, GZIP_FIXED_HEADER, err) < 0)
        return -1;

    unsigned flags = header[3];
    if (header[2] != METHOD_DEFLATE || flags & GZIP_RESERVED)
        return codec_damaged(err, self->format, "its header is not valid");
    if ((flags & GZIP_HAS_EXTRA && pass_extra(self, in, err) < 0) ||
        (flags & GZIP_HAS_NAME && pass_string(self, in, err) < 0) ||
        (flags & GZIP_HAS_COMMENT && pass_string(self, in, err) < 0))
        return -1;
    return flags & GZIP_HAS_CRC ? check_header_crc(self, in, err) : 0;
}

static int zlib_begin(void *state, stream *in, error *err)
{
    isal_inflater *self = state;
    const unsigned char *header;

    restart(self, &codec_zlib, ISAL_ZLIB_NO_HDR_VER);
    if (take(&header, self, in, 2, err) < 0)
        return -1;
    if ((header[0] & 0x0f) != METHOD_DEFLATE || header[0] >> 4 > ZLIB_LARGEST_WINDOW ||
        (header[0] << 8 | header[1]) % 31 != 0 || header[1] & ZLIB_HAS_DICTIONARY)
        return codec_damaged(err, self->format, "its header is not valid");
    return 0;
}

static int decode(void *state, codec_step *step, error *err)
{
    isal_inflater *self = state;
    struct inflate_state *isal = &self->isal;

    isal->next_in = (uint8_t *)step->input;
    isal->avail_in = (uint32_t)step->input_size;
    isal->next_out = (uint8_t *)step->output;
    isal->avail_out = (uint32_t)step->output_size;

    int code = isal_inflate(isal);
    step->consumed = step->input_size - isal->avail_in;
    step->produced = step->output_size - isal->avail_out;
    step->frame_ended = isal->block_state == ISAL_BLOCK_FINISH;

    if (code == ISAL_INCORRECT_CHECKSUM)
        return codec_damaged(err, self->format, "its checksum or length does not match");
    if (code != ISAL_DECOMP_OK)
        return codec_damaged(err, self->format, "a block is not valid");
    /* ISA-L reads up to eight bytes ahead, which is more than zlib's trailer but not gzip's. */
    if (step->frame_ended && isal->read_in_length >= 8)
        return codec_trailing_bytes(err, self->format);
    return 0;
}

const codec codec_gzip = {
    .name = "gzip",
    .magic = {"\x1f\x8b", 2, NULL},
    .zero_padding = true,
    .create = create,
    .begin = gzip_begin,
    .decode = decode,
    .destroy = free,
};

const codec codec_zlib = {
    .name = "zlib",
    .create = create,
    .begin = zlib_begin,
    .decode = decode,
    .destroy = free,
};

#endif
