/* Compressed copies of a file, at the default level of each format's own program. */
#ifndef PGHAUL_BENCH_WORKLOADS_COMPRESS_H
#define PGHAUL_BENCH_WORKLOADS_COMPRESS_H

#include <stdatomic.h>

#include "formats/base/error.h"

typedef enum compression {
    COMPRESS_NONE,
    COMPRESS_GZIP,
    COMPRESS_LZ4,
    COMPRESS_ZSTD,
    COMPRESS_ZSTD_FRAMES, /* many, each of known size, that end anywhere in a record */
} compression;

/* The copy is flushed to disk. `format` is not COMPRESS_NONE. */
int compress_file(const char *to, const char *from, compression format, const atomic_bool *stop,
                  error *err);

#endif
