/*
 * What the parts of the HTTP client share. http_client.c has the thread and the queue,
 * http_request.c sets up one attempt, and http_response.c judges its answer.
 */
#ifndef PGHAUL_REMOTE_HTTP_PRIVATE_H
#define PGHAUL_REMOTE_HTTP_PRIVATE_H

/* Its type checks are macros, which would expand at the calls through the table. */
#define CURL_DISABLE_TYPECHECK
#include <curl/curl.h>
#include <pthread.h>

#include "formats/base/library.h"
#include "loader/remote/http.h"

#undef curl_easy_setopt
#undef curl_easy_getinfo
#undef curl_multi_setopt

/* clang-format off */
#define CURL_FUNCTIONS(X) \
    X(curl_global_init) X(curl_global_cleanup) X(curl_free) X(curl_getdate) \
    X(curl_easy_init) X(curl_easy_cleanup) X(curl_easy_setopt) X(curl_easy_getinfo) \
    X(curl_easy_pause) X(curl_easy_strerror) X(curl_slist_append) X(curl_slist_free_all) \
    X(curl_multi_init) X(curl_multi_cleanup) X(curl_multi_setopt) X(curl_multi_add_handle) \
    X(curl_multi_remove_handle) X(curl_multi_perform) X(curl_multi_poll) X(curl_multi_wakeup) \
    X(curl_multi_info_read) X(curl_url) X(curl_url_cleanup) X(curl_url_set) X(curl_url_get)
/* clang-format on */

typedef struct curl_library {
    CURL_FUNCTIONS(LIBRARY_FUNCTION)
} curl_library;

#define MOST_CONNECTIONS 32

typedef enum transfer_state {
    TRANSFER_QUEUED,
    TRANSFER_RUNNING, /* the client's thread alone uses it, but for a stream's body */
    TRANSFER_DONE,
    TRANSFER_FAILED,
} transfer_state;

struct http_transfer {
    http_client *client;
    http_request request;
    http_response response;
    error failure;

    uint64_t received; /* over all attempts */
    char *location;    /* where a redirect has led, or NULL */
    int redirects;
    bool omits_range;
    int failures; /* since the last progress */
    double give_up_at;

    /* The client's lock guards these. */
    transfer_state state;
    bool is_released;
    double not_before;
    http_transfer *next;
};

typedef enum answer_state {
    ANSWER_AWAITED,
    ANSWER_WANTED,  /* its body is the data */
    ANSWER_ENOUGH,  /* its headers were all that was needed */
    ANSWER_OTHER,   /* a redirect or an error */
    ANSWER_REFUSED, /* the transfer's failure says why */
} answer_state;

typedef struct answer_headers {
    int status;
    http_version version;
    bool has_range, has_length, is_chunked;
    uint64_t first, last, length;
    double retry_after;
    char region[40];
} answer_headers;

/* One request and its answer. Only the client's thread uses it. */
typedef struct http_attempt {
    http_transfer *transfer; /* NULL while the slot is free */
    CURL *easy;
    struct curl_slist *sent;
    answer_state state;
    answer_headers headers;
    uint64_t began_at; /* the transfer's `received` */
    uint64_t to_skip;  /* of a stream, what an earlier attempt delivered */
    double last_heard;
    bool is_paused, is_signed, is_forbidden;
    char complaint[1024]; /* the start of an error's body */
    size_t complaint_length;
    char curl_error[CURL_ERROR_SIZE];
} http_attempt;

struct http_client {
    curl_library curl;
    CURLM *multi;
    pthread_t thread;
    double retry_seconds;

    /* The thread's own. */
    http_attempt attempts[MOST_CONNECTIONS];
    bool has_had_answer;

    pthread_mutex_t lock;
    pthread_cond_t changed;
    http_transfer *first, *last; /* the queue */
    bool is_closing;
};

/* A stream's transfer pauses while this much is waiting for its reader. */
#define STREAM_BACKLOG ((size_t)4 * 1024 * 1024)

/* Makes the attempt's handle. What it has made is the caller's to free, even on failure. */
int http_attempt_prepare(http_attempt *attempt, error *err);

/* libcurl's callbacks, whose context is the attempt. */
size_t http_attempt_on_header(char *data, size_t size, size_t count, void *context);
size_t http_attempt_on_body(char *data, size_t size, size_t count, void *context);

typedef enum attempt_outcome {
    OUTCOME_DONE,
    OUTCOME_ASK_AGAIN, /* at once, elsewhere or in another way */
    OUTCOME_TRANSIENT, /* this and the next set the transfer's failure */
    OUTCOME_FAILED,
} attempt_outcome;

attempt_outcome http_attempt_judge(http_attempt *attempt, CURLcode code);

#endif
