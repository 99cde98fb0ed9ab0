/* Compresses with each format's own library, and reads the result back through a stream. */
#ifndef PGHAUL_TESTS_PACKERS_H
#define PGHAUL_TESTS_PACKERS_H

#define ZLIB_CONST
#include <lz4frame.h>
#include <zlib.h>
#include <zstd.h>

#include "tests/common/trickle.h"

static const char *const packed_formats[] = {"zstd", "gzip", "lz4", "zlib"};

static inline size_t pack_zstd(char *out, size_t room, const void *data, size_t length, bool sum)
{
    ZSTD_CCtx *context = ZSTD_createCCtx();

    ZSTD_CCtx_setParameter(context, ZSTD_c_checksumFlag, sum);
    size_t size = ZSTD_compress2(context, out, room, data, length);
    ZSTD_freeCCtx(context);
    return size;
}

static inline size_t pack_lz4(char *out, size_t room, const void *data, size_t length, bool sum)
{
    LZ4F_preferences_t preferences = {0};

    if (sum)
        preferences.frameInfo.contentChecksumFlag = LZ4F_contentChecksumEnabled;
    return LZ4F_compressFrame(out, room, data, length, &preferences);
}

/* The plain form has stored blocks. The other has every optional part of gzip's header. */
static inline size_t pack_deflate(char *out, size_t room, const void *data, size_t length,
                                  bool gzip, bool plain)
{
    Bytef extra[] = "ab\1\0c", name[] = "a.csv";
    gz_header header = {.extra = extra, .extra_len = 5, .name = name, .comment = name, .hcrc = 1};
    z_stream z = {.next_in = data, .avail_in = (uInt)length};

    z.next_out = (Bytef *)out;
    z.avail_out = (uInt)room;
    deflateInit2(&z, plain ? 0 : 6, Z_DEFLATED, gzip ? 31 : 15, 8, Z_DEFAULT_STRATEGY);
    if (gzip && !plain)
        deflateSetHeader(&z, &header);
    int code = deflate(&z, Z_FINISH);
    deflateEnd(&z);
    return code == Z_STREAM_END ? z.total_out : SIZE_MAX;
}

/* Appends one frame. A plain one leaves out whatever its format allows, such as a checksum. */
static inline void pack(buffer *out, const char *format, const void *data, size_t length,
                        bool plain)
{
    size_t room = 2 * length + 1024, size;

    if (!buffer_reserve(out, room))
        abort();
    char *to = out->data + out->length;
    if (strcmp(format, "zstd") == 0)
        size = pack_zstd(to, room, data, length, !plain);
    else if (strcmp(format, "lz4") == 0)
        size = pack_lz4(to, room, data, length, !plain);
    else
        size = pack_deflate(to, room, data, length, strcmp(format, "gzip") == 0, plain);
    if (size > room)
        abort();
    out->length += size;
}

/* How many bytes at a time go into the decoder, and come out of it. */
typedef struct pace {
    size_t in, out;
} pace;

#define UNPACK_LIMIT (4 << 20)

/* Replaces *out with what is delivered before the end, a failure or UNPACK_LIMIT. */
static inline int unpack(buffer *out, const char *format, const void *data, size_t length,
                         pace steps, error *err)
{
    stream *in = trickle_open(data, length, steps.in);
    int status = stream_decompress_as(&in, format, err);
    size_t got = 1;

    buffer_clear(out);
    while (status == 0 && got && out->length < UNPACK_LIMIT) {
        if (!buffer_reserve(out, steps.out))
            abort();
        status = stream_read(&got, in, out->data + out->length, steps.out, err);
        if (status == 0)
            out->length += got;
    }
    if (status && stream_read(&got, in, out->data + out->length, 1, err) == 0)
        abort(); /* a failure must last */
    stream_close(in);
    return status;
}

#endif
