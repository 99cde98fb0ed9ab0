/* An object on a server, as an input whose ranges are fetched ahead of their readers. */
#ifndef PGHAUL_REMOTE_OBJECT_H
#define PGHAUL_REMOTE_OBJECT_H

#include "formats/stream/input.h"
#include "loader/remote/http.h"

/* What a probe asks for, and all that is fetched of an object that is only glanced at. */
#define OBJECT_HEAD_BYTES ((uint64_t)256 * 1024)

/* The pieces of all of a run's objects that are in memory or on their way. */
typedef struct piece_cache piece_cache;

/* It must last as long as its cache. Only `pieces` changes once it is an input. */
typedef struct remote_object remote_object;
struct remote_object {
    piece_cache *cache;
    const char *url, *name;
    const http_access *access;
    http_version version;
    remote_object *next;  /* the one that is likely to be read after it, or NULL */
    struct piece *pieces; /* guarded by the cache's lock */
};

/* A reader that has no stop descriptor of its own heeds `stop_fd`. NULL if there is no memory. */
piece_cache *piece_cache_open(http_client *client, int stop_fd);

/* Every stream must have been closed. Accepts NULL. */
void piece_cache_close(piece_cache *cache);

/* Makes an input of an object whose version is known, and whose server sends ranges. */
void object_describe(input *out, remote_object *object);

/*
 * Asks the server for the version, and makes an input. *status is the HTTP status, or 0. The
 * request is a GET, since a presigned URL is good for one method only.
 */
int object_probe(input *out, int *status, remote_object *object, error *err);

/* Asks the server again, and fails if the object is no longer the same. */
int object_check(const remote_object *object, error *err);

#endif
