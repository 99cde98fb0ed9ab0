#include "formats/parquet/compression.h"

#include <inttypes.h>
#include <lz4.h>
#include <zstd.h>

#include "formats/parquet/schema.h"
#include "formats/stream/stream.h"

enum {
    CODEC_SNAPPY = 1,
    CODEC_GZIP,
    CODEC_LZO,
    CODEC_BROTLI,
    CODEC_LZ4,
    CODEC_ZSTD,
    CODEC_LZ4_RAW,
};

int page_codecs_prepare(page_codecs *all, int64_t codec, error *err)
{
    if (codec == CODEC_SNAPPY && !all->snappy_uncompress)
        return library_load((void *)&all->snappy_uncompress, "snappy", 1,
                            (const char *[]){"snappy_uncompress"}, 1, "this Parquet file", err);
    if (codec == CODEC_BROTLI && !all->BrotliDecoderDecompress)
        return library_load((void *)&all->BrotliDecoderDecompress, "brotlidec", 1,
                            (const char *[]){"BrotliDecoderDecompress"}, 1, "this Parquet file",
                            err);
    if (codec == CODEC_LZO)
        return error_set(err, "the column is compressed with LZO, which pghaul does not read");
    if (codec < 0 || codec > CODEC_LZ4_RAW)
        return error_set(err, "the column is compressed with the unknown codec %" PRId64, codec);
    return 0;
}

static bool unpack_lz4(char *out, size_t size, span bytes)
{
    return LZ4_decompress_safe(bytes.at, out, (int)span_length(bytes), (int)size) == (int)size;
}

/* Hadoop puts both sizes before each block. Other writers meant a bare block by the same codec. */
static bool unpack_hadoop_lz4(char *out, size_t size, span bytes)
{
    while (span_length(bytes) >= 8) {
        uint64_t sizes = __builtin_bswap64(load_word(bytes.at));
        size_t plain = (size_t)(sizes >> 32), packed = (uint32_t)sizes;

        bytes.at += 8;
        if (plain > size || packed > span_length(bytes) ||
            !unpack_lz4(out, plain, (span){bytes.at, bytes.at + packed}))
            return false;
        bytes.at += packed;
        out += plain;
        size -= plain;
    }
    return !size && bytes.at == bytes.end;
}

/* Asking for a byte too many makes it check the last member's sum. */
static bool unpack_gzip(buffer *out, size_t size, span bytes)
{
    stream *in = NULL;
    error ignored;
    bool is_whole =
        stream_open_memory(&in, bytes.at, span_length(bytes), &ignored) == 0 &&
        stream_decompress_as(&in, bytes.at[0] == 0x1f ? "gzip" : "zlib", &ignored) == 0 &&
        stream_fill(out, in, size + 1, &ignored) == 0 && out->length == size;

    stream_close(in);
    return is_whole;
}

static bool unpack(buffer *out, size_t size, const page_codecs *all, int64_t codec, span bytes)
{
    size_t length = span_length(bytes), got = size;

    switch (codec) {
    case CODEC_SNAPPY:
        return all->snappy_uncompress(bytes.at, length, out->data, &got) == SNAPPY_OK &&
               got == size;
    case CODEC_GZIP:
        return unpack_gzip(out, size, bytes);
    case CODEC_BROTLI:
        return all->BrotliDecoderDecompress(length, (const uint8_t *)bytes.at, &got,
                                            (uint8_t *)out->data) ==
                   BROTLI_DECODER_RESULT_SUCCESS &&
               got == size;
    case CODEC_LZ4:
        return unpack_hadoop_lz4(out->data, size, bytes) || unpack_lz4(out->data, size, bytes);
    case CODEC_LZ4_RAW:
        return unpack_lz4(out->data, size, bytes);
    case CODEC_ZSTD:
        return ZSTD_decompress(out->data, size, bytes.at, length) == size;
    default:
        buffer_append(out, bytes.at, length);
        return length == size;
    }
}

/* A page with no values may have no compressed bytes at all. */
int page_decompress(buffer *out, size_t size, const page_codecs *all, int64_t codec, span bytes,
                    error *err)
{
    buffer_clear(out);
    if (!buffer_reserve(out, size + 1))
        return error_no_memory(err);
    if (size && (bytes.at == bytes.end || !unpack(out, size, all, codec, bytes)))
        return buffer_check(out, err) ? -1 : parquet_damaged(err, "a page can't be decompressed");
    out->length = size;
    return 0;
}
