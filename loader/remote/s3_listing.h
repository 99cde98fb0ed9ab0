/* Reads the pages of an answer to ListObjectsV2. */
#ifndef PGHAUL_REMOTE_S3_LISTING_H
#define PGHAUL_REMOTE_S3_LISTING_H

#include "formats/base/arena.h"
#include "loader/remote/http.h"

typedef struct s3_entry {
    char *key;
    http_version version;
} s3_entry;

typedef struct s3_page {
    s3_entry *entries;
    size_t count;
    const char *next_token; /* NULL on the last page */
} s3_page;

/* Fails unless the text is a whole listing. `name` is for messages. */
int s3_page_parse(s3_page *out, arena *memory, const buffer *text, const char *name, error *err);

#endif
