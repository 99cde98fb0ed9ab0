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
typedef struct press {
    buffer piece, out;
    bool first, last;
    z_stream gzip;
    LZ4F_cctx *lz4;
    ZSTD_CCtx *zstd;
} press;

static bool press_gzip(press *p)
{
    if (p->first && deflateInit2(&p->gzip, Z_DEFAULT_COMPRESSION, Z_DEFLATED, GZIP_WINDOW,
                                 GZIP_MEMORY_LEVEL, Z_DEFAULT_STRATEGY) != Z_OK)
        return false;
    p->gzip.next_in = (Bytef *)p->piece.data;
    p->gzip.avail_in = (uInt)p->piece.length;
    p->gzip.next_out = (Bytef *)p->out.data;
    p->gzip.avail_out = (uInt)p->out.capacity;

    int code = deflate(&p->gzip, p->last ? Z_FINISH : Z_NO_FLUSH);
    p->out.length = p->out.capacity - p->gzip.avail_out;
    return code == (p->last ? Z_STREAM_END : Z_OK) && p->gzip.avail_in == 0;
}

static bool took_lz4(buffer *out, size_t written)
{
    if (LZ4F_isError(written))
        return false;
    out->length += written;
    return true;
}

static bool press_lz4(press *p)
{
    static const LZ4F_preferences_t preferences = {
        .frameInfo = {.blockSizeID = LZ4F_max4MB,
                      .blockMode = LZ4F_blockIndependent,
                      .contentChecksumFlag = LZ4F_contentChecksumEnabled},
    };
    buffer *out = &p->out;

    if (p->first &&
        (LZ4F_isError(LZ4F_createCompressionContext(&p->lz4, LZ4F_VERSION)) ||
         !took_lz4(out, LZ4F_compressBegin(p->lz4, out->data, out->capacity, &preferences))))
        return false;
    if (!took_lz4(out,
                  LZ4F_compressUpdate(p->lz4, out->data + out->length, out->capacity - out->length,
                                      p->piece.data, p->piece.length, NULL)))
        return false;
    return !p->last || took_lz4(out, LZ4F_compressEnd(p->lz4, out->data + out->length,
                                                      out->capacity - out->length, NULL));
}

static bool press_zstd(press *p, bool ends_frame)
{
    ZSTD_inBuffer in = {p->piece.data, p->piece.length, 0};
    ZSTD_outBuffer out = {p->out.data, p->out.capacity, 0};

    if (p->first) {
        p->zstd = ZSTD_createCCtx();
        if (!p->zstd || ZSTD_isError(ZSTD_CCtx_setParameter(p->zstd, ZSTD_c_checksumFlag, 1)))
            return false;
    }
    size_t left =
        ZSTD_compressStream2(p->zstd, &out, &in, ends_frame ? ZSTD_e_end : ZSTD_e_continue);
    p->out.length = out.pos;
    return !ZSTD_isError(left) && in.pos == in.size && (!ends_frame || left == 0);
}

static bool press_piece(press *p, compression format)
{
    buffer_clear(&p->out);
    if (format == COMPRESS_GZIP)
        return press_gzip(p);
    if (format == COMPRESS_LZ4)
        return press_lz4(p);
    return press_zstd(p, p->last || format == COMPRESS_ZSTD_FRAMES);
}

static void press_free(press *p)
{
    deflateEnd(&p->gzip);
    LZ4F_freeCompressionContext(p->lz4);
    ZSTD_freeCCtx(p->zstd);
    buffer_free(&p->piece);
    buffer_free(&p->out);
}

int compress_file(const char *to, const char *from, compression format, const atomic_bool *stop,
                  error *err)
{
    FILE *in = fopen(from, "rb"), *out = NULL;
    press p = {.first = true};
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

    if (!buffer_reserve(&p.piece, size) || !buffer_reserve(&p.out, 2 * size + HEADROOM)) {
        error_no_memory(err);
        goto done;
    }
    for (; !p.last; p.first = false) {
        if (atomic_load(stop)) {
            error_stopped(err);
            goto done;
        }
        p.piece.length = fread(p.piece.data, 1, size, in);
        p.last = feof(in);
        if (ferror(in)) {
            error_system(err, errno, "could not read \"%s\"", from);
            goto done;
        }
        if (!press_piece(&p, format)) {
            error_set(err, "could not compress \"%s\"", from);
            goto done;
        }
        if (fwrite(p.out.data, 1, p.out.length, out) != p.out.length ||
            (p.last && (fflush(out) != 0 || fsync(fileno(out)) < 0))) {
            error_system(err, errno, "could not write \"%s\"", to);
            goto done;
        }
    }
    result = 0;

done:
    press_free(&p);
    if (in)
        fclose(in);
    if (out)
        fclose(out);
    return result;
}
