/*
 * GET requests, which one background thread runs side by side on a limited number of connections.
 * A transfer follows its redirects and is retried by itself, so its owner sees only the outcome.
 * Any thread may call these functions.
 */
#ifndef PGHAUL_REMOTE_HTTP_H
#define PGHAUL_REMOTE_HTTP_H

#include "formats/base/buffer.h"

typedef struct http_client http_client;
typedef struct http_transfer http_transfer;

/* How to reach a server. Requests are signed if there is a key. A string may be NULL. */
typedef struct http_access {
    const char *ca_bundle;
    const char *key_id, *secret, *token, *region;
    bool is_s3;
} http_access;

/* What tells one content of a URL from another. */
typedef struct http_version {
    bool has_size;
    uint64_t size;
    int64_t modified; /* Unix time, or 0 */
    char etag[160];   /* with its quotes, or empty */
} http_version;

typedef enum http_purpose {
    HTTP_PROBE,    /* the version, and up to `length` of the first bytes */
    HTTP_RANGE,    /* exactly `length` bytes from `offset`, of `version` and no other */
    HTTP_DOCUMENT, /* a whole body of at most `length` bytes */
    HTTP_STREAM,   /* a whole body of any size, for http_take() */
} http_purpose;

/* The strings and `access` must last as long as the client. */
typedef struct http_request {
    http_purpose purpose;
    const char *url;
    const char *name; /* for messages, which never have the URL */
    const http_access *access;
    uint64_t offset, length;
    http_version version;
} http_request;

typedef struct http_response {
    int status; /* of the last answer, or 0; the one member that is valid after a failure */
    http_version version;
    bool has_ranges;
    buffer body;
} http_response;

/* A transfer gives up after `retry_seconds` without progress. */
int http_client_open(http_client **out, double retry_seconds, error *err);

/* Every transfer must have been released. Accepts NULL. */
void http_client_close(http_client *client);

/* Queues a request. NULL if there is no memory. */
http_transfer *http_start(http_client *client, const http_request *request);

/* Moves the transfer to the front of the queue, and waits until it ends or `stop_fd` is readable.
 */
int http_wait(http_transfer *transfer, int stop_fd, error *err);

/* It no longer changes once http_wait() has returned, other than for a stop. */
const http_response *http_response_of(const http_transfer *transfer);

/* Waits for an HTTP_STREAM's next bytes, and puts them in the place of `block`'s. None is the end.
 */
int http_take(buffer *block, http_transfer *transfer, int stop_fd, error *err);

/* Whether http_wait() or http_take() would return at once. */
bool http_is_ready(http_transfer *transfer);
bool http_has_failed(http_transfer *transfer);

/* Cancels it if it hasn't ended. Accepts NULL. */
void http_release(http_transfer *transfer);

/* Whether a change of the content would show, even if the size stayed. */
bool http_version_is_telling(const http_version *version);

/* Fails, saying how the object has changed, unless all that both know of it agrees. */
int http_version_compare(const http_version *before, const http_version *now, const char *name,
                         error *err);

#endif
