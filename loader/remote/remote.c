#include "loader/remote/remote.h"

#include <pthread.h>
#include <stdlib.h>

#include "formats/base/name_map.h"
#include "loader/remote/s3.h"
#include "loader/remote/url.h"

struct remote_store {
    int stop_fd;
    bool (*hides)(const char *name);

    pthread_mutex_t lock; /* guards the rest, and is held while a URL is examined */
    arena memory;
    name_map examined;
    http_client *client;
    piece_cache *cache;
    http_access web;
    aws_config aws;
    bool has_aws;
};

/* A failure is kept too, since it has already been retried for as long as the user allows. */
typedef struct examined_url {
    input found;
    error *failure;
} examined_url;

remote_store *remote_open(int stop_fd, bool (*hides)(const char *name))
{
    remote_store *store = malloc(sizeof *store);

    if (store)
        *store = (remote_store){stop_fd, hides, .lock = PTHREAD_MUTEX_INITIALIZER};
    return store;
}

static int start_client(remote_store *store, double retry_seconds, error *err)
{
    if (!store->client && http_client_open(&store->client, retry_seconds, err))
        return -1;
    if (!store->cache) {
        store->web.ca_bundle = general_ca_bundle(&store->memory);
        store->cache = piece_cache_open(store->client, store->stop_fd);
    }
    return store->cache ? 0 : error_no_memory(err);
}

static int examine_s3(input *out, remote_store *store, const char *url, error *err)
{
    s3_context s3 = {store->client,  store->cache,   &store->aws,
                     &store->memory, store->stop_fd, store->hides};

    if (!store->has_aws && aws_config_read(&store->aws, &store->memory, err))
        return -1;
    store->has_aws = true;
    return s3_examine(out, &s3, url, err);
}

static int examine_web(input *out, remote_store *store, const char *url, error *err)
{
    remote_object *object = arena_alloc(&store->memory, 1, sizeof *object);
    int status;

    if (!object)
        return error_no_memory(err);
    *object = (remote_object){.cache = store->cache,
                              .url = arena_text(&store->memory, url),
                              .name = url_name(&store->memory, url),
                              .access = &store->web};
    return arena_check(&store->memory, err) ? -1 : object_probe(out, &status, object, err);
}

/* NULL for an outcome that says nothing of the URL. */
static examined_url *examine(remote_store *store, const char *url, double retry_seconds, error *err)
{
    examined_url *outcome = arena_alloc(&store->memory, 1, sizeof *outcome);

    if (!outcome) {
        error_no_memory(err);
        return NULL;
    }
    if (start_client(store, retry_seconds, err) ||
        (url_is_s3(url) ? examine_s3 : examine_web)(&outcome->found, store, url, err)) {
        if (err->kind == ERROR_STOPPED ||
            !(outcome->failure = arena_alloc(&store->memory, 1, sizeof *err)))
            return NULL;
        *outcome->failure = *err;
    }
    name_map_put(&store->examined, &store->memory, NULL, url, outcome);
    return arena_check(&store->memory, err) ? NULL : outcome;
}

int remote_examine(input *out, remote_store *store, const char *url, double retry_seconds,
                   error *err)
{
    pthread_mutex_lock(&store->lock);

    const examined_url *outcome = name_map_get(&store->examined, NULL, url);
    if (!outcome)
        outcome = examine(store, url, retry_seconds, err);
    pthread_mutex_unlock(&store->lock);

    *out = outcome ? outcome->found : (input){0};
    if (outcome && outcome->failure)
        *err = *outcome->failure;
    return outcome && !outcome->failure ? 0 : -1;
}

int remote_check_unchanged(const input *in, error *err)
{
    return object_check(in->source, err);
}

void remote_disconnect(remote_store *store)
{
    piece_cache_close(store->cache);
    http_client_close(store->client);
    store->cache = NULL;
    store->client = NULL;
    store->examined = (name_map){0};
}

void remote_free(remote_store *store)
{
    if (!store)
        return;
    remote_disconnect(store);
    arena_free(&store->memory);
    pthread_mutex_destroy(&store->lock);
    free(store);
}
