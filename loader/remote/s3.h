/* Finds what an s3:// URL stands for: one object, or those under a prefix or matching a pattern. */
#ifndef PGHAUL_REMOTE_S3_H
#define PGHAUL_REMOTE_S3_H

#include "loader/remote/aws_config.h"
#include "loader/remote/object.h"

/* All of it is borrowed, and must last as long as the inputs. */
typedef struct s3_context {
    http_client *client;
    piece_cache *cache;
    const aws_config *config;
    arena *memory;
    int stop_fd;
    bool (*hides)(const char *name); /* whether to pass over keys that have this part */
} s3_context;

int s3_examine(input *out, const s3_context *s3, const char *url, error *err);

#endif
