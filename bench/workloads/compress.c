#include "bench/workloads/compress.h"

#include <errno.h>
#include <lz4frame.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>
#include <zstd.h>

#include "formats/base/buffer.h"

enum {
    MAX_PIECE = 8 << 20,
    MIN_PIECES = 4, /* so that a small file has several frames too */
    GZIP_WINDOW = MAX_WBITS + 16,
    GZIP_MEMORY_LEVEL = 8,
    HEADROOM = 8 << 20, /* more than any codec holds back from earlier pieces */
};

/* `out` has room for all that one piece can turn into. A codec's state starts as zeros. */
typedef struct compressor {
    buffer piece, out;
    bool first, last;
    z_stream gzip;
    LZ4F_cctx *lz4;
    ZSTD_CCtx *zstd;
} compressor;

static bool compress_gzip(compressor *packer)
{
    if (packer->first && deflateInit2(&packer->gzip, Z_DEFAULT_COMPRESSION, Z_DEFLATED, GZIP_WINDOW,
                                      GZIP_MEMORY_LEVEL, Z_DEFAULT_STRATEGY) != Z_OK)
        return false;
    packer->gzip.next_in = (Bytef *)packer->piece.data;
    packer->gzip.avail_in = (uInt)packer->piece.length;
    packer->gzip.next_out = (Bytef *)packer->out.data;
    packer->gzip.avail_out = (uInt)packer->out.capacity;

    int code = deflate(&packer->gzip, packer->last ? Z_FINISH : Z_NO_FLUSH);
    packer->out.length = packer->out.capacity - packer->gzip.avail_out;
    return code == (packer->last ? Z_STREAM_END : Z_OK) && packer->gzip.avail_in == 0;
}

static bool took_lz4(buffer *out, size_t written)
{
    if (LZ4F_isError(written))
        return false;
    out->length += written;
    return true;
}

static bool compress_lz4(compressor *packer)
{
    static const LZ4F_preferences_t preferences = {
        .frameInfo = {.blockSizeID = LZ4F_max4MB,
                      .blockMode = LZ4F_blockIndependent,
                      .contentChecksumFlag = LZ4F_contentChecksumEnabled},
    };
    buffer *out = &packer->out;

    if (packer->first &&
        (LZ4F_isError(LZ4F_createCompressionContext(&packer->lz4, LZ4F_VERSION)) ||
         !took_lz4(out, LZ4F_compressBegin(packer->lz4, out->data, out->capacity, &preferences))))
        return false;
    if (!took_lz4(out, LZ4F_compressUpdate(packer->lz4, out->data + out->length,
                                           out->capacity - out->length, packer->piece.data,
                                           packer->piece.length, NULL)))
        return false;
    return !packer->last || took_lz4(out, LZ4F_compressEnd(packer->lz4, out->data + out->length,
                                                           out->capacity - out->length, NULL));
}

static bool compress_zstd(compressor *packer, bool ends_frame)
{
    ZSTD_inBuffer in = {packer->piece.data, packer->piece.length, 0};
    ZSTD_outBuffer out = {packer->out.data, packer->out.capacity, 0};

    if (packer->first) {
        packer->zstd = ZSTD_createCCtx();
        if (!packer->zstd ||
            ZSTD_isError(ZSTD_CCtx_setParameter(packer->zstd, ZSTD_c_checksumFlag, 1)))
            return false;
    }
    size_t left =
        ZSTD_compressStream2(packer->zstd, &out, &in, ends_frame ? ZSTD_e_end : ZSTD_e_continue);
    packer->out.length = out.pos;
    return !ZSTD_isError(left) && in.pos == in.size && (!ends_frame || left == 0);
}

static bool compress_piece(compressor *packer, compression format)
{
    buffer_clear(&packer->out);
    if (format == COMPRESS_GZIP)
        return compress_gzip(packer);
    if (format == COMPRESS_LZ4)
        return compress_lz4(packer);
    return compress_zstd(packer, packer->last || format == COMPRESS_ZSTD_FRAMES);
}

static void compress_free(compressor *packer)
{
    deflateEnd(&packer->gzip);
    LZ4F_freeCompressionContext(packer->lz4);
    ZSTD_freeCCtx(packer->zstd);
    buffer_free(&packer->piece);
    buffer_free(&packer->out);
}

int compress_file(const char *to, const char *from, compression format, const atomic_bool *stop,
                  error *err)
{
    FILE *in = fopen(from, "rb"), *out = NULL;
    compressor packer = {.first = true};
    struct stat file;
    int result = -1;

    if (!in || fstat(fileno(in), &file) < 0) {
        error_system(err, errno, "could not open \"%s\"", from);
        goto done;
    }
    out = fopen(to, "wb");
    if (!out) {
        error_system(err, errno, "could not create \"%s\"", to);
        goto done;
    }

    off_t even = file.st_size / MIN_PIECES + 1;
    size_t size = even < MAX_PIECE ? (size_t)even : MAX_PIECE;

    if (!buffer_reserve(&packer.piece, size) || !buffer_reserve(&packer.out, 2 * size + HEADROOM)) {
        error_no_memory(err);
        goto done;
    }
    for (; !packer.last; packer.first = false) {
        if (atomic_load(stop)) {
            error_stopped(err);
            goto done;
        }
        packer.piece.length = fread(packer.piece.data, 1, size, in);
        packer.last = feof(in);
        if (ferror(in)) {
            error_system(err, errno, "could not read \"%s\"", from);
            goto done;
        }
        if (!compress_piece(&packer, format)) {
            error_set(err, "could not compress \"%s\"", from);
            goto done;
        }
        if (fwrite(packer.out.data, 1, packer.out.length, out) != packer.out.length ||
            (packer.last && (fflush(out) != 0 || fsync(fileno(out)) < 0))) {
            error_system(err, errno, "could not write \"%s\"", to);
            goto done;
        }
    }
    result = 0;

done:
    compress_free(&packer);
    if (in)
        fclose(in);
    if (out)
        fclose(out);
    return result;
}
