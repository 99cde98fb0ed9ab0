/* A dump's SHA-256. */
#ifndef PGHAUL_DRILL_SHA256_H
#define PGHAUL_DRILL_SHA256_H

#include "loader/run/run.h"

typedef struct file_hash {
    char hex[65];
} file_hash;

/*
 * Of a file, as it is stored. Of a directory, that of what `sha256sum *` prints there, with the
 * names in byte order.
 */
int sha256_path(file_hash *out, const char *path, run *r, error *err);

#endif
