/* The codecs of Parquet's pages, each by its library. */
#ifndef PGHAUL_PARQUET_COMPRESSION_H
#define PGHAUL_PARQUET_COMPRESSION_H

#include <brotli/decode.h>
#include <snappy-c.h>

#include "formats/base/buffer.h"
#include "formats/base/library.h"
#include "formats/types/scan.h"

#define CODEC_UNCOMPRESSED 0

/* A zeroed one has loaded nothing. */
typedef struct page_codecs {
    LIBRARY_FUNCTION(snappy_uncompress)
    LIBRARY_FUNCTION(BrotliDecoderDecompress)
} page_codecs;

/* Loads the codec's library, if it needs one. Fails for a codec that pghaul doesn't have. */
int page_codecs_prepare(page_codecs *all, int64_t codec, error *err);

/* Replaces the contents of `out`. Fails unless the bytes give exactly `size`. */
int page_decompress(buffer *out, size_t size, const page_codecs *all, int64_t codec, span bytes,
                    error *err);

#endif
