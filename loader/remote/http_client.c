/*
 * The client's thread and its queue.
 *
 * A range is fetched into memory of its own, so it ends whether or not anyone reads it, and then
 * frees its connection. That is why readers can't block each other, however many there are. Only a
 * stream ever pauses, and a run has at most a few of those open.
 */
#include <poll.h>
#include <stdlib.h>
#include <time.h>

#include "formats/base/bytes.h"
#include "formats/base/clock.h"
#include "loader/remote/http_private.h"

#define FIRST_PAUSE 0.1
#define LONGEST_PAUSE 5.0
#define LONGEST_STALL 20.0

/* A server that has never answered is more likely misspelt than restarting. */
#define TRIES_BEFORE_ANY_ANSWER 4

#define STOP_CHECK_NANOSECONDS 20000000L
#define BUSY_POLL_MILLISECONDS 50
#define IDLE_POLL_MILLISECONDS 10000

/* The queue. These are called with the lock held. */

static void enqueue(http_client *client, http_transfer *transfer, bool is_urgent)
{
    http_transfer **place = is_urgent || !client->last ? &client->first : &client->last->next;

    transfer->state = TRANSFER_QUEUED;
    transfer->next = *place;
    *place = transfer;
    if (!transfer->next)
        client->last = transfer;
}

static void dequeue(http_client *client, http_transfer *transfer)
{
    http_transfer **place = &client->first, *before = NULL;

    for (; *place != transfer; place = &before->next)
        before = *place;
    *place = transfer->next;
    if (client->last == transfer)
        client->last = before;
}

static void free_transfer(http_transfer *transfer)
{
    buffer_free(&transfer->response.body);
    free(transfer->location);
    free(transfer);
}

/* The thread */

static double stall_seconds(const http_client *client)
{
    double third = client->retry_seconds / 3;

    if (third <= 0 || third > LONGEST_STALL)
        return LONGEST_STALL;
    return third < 1 ? 1 : third;
}

/* Each pause is twice the last. The clock's low digits keep transfers from returning together. */
static double choose_pause(const http_attempt *attempt, double now)
{
    double pause = FIRST_PAUSE;

    for (int i = 1; i < attempt->transfer->failures && pause < LONGEST_PAUSE; i++)
        pause *= 2;
    if (pause > LONGEST_PAUSE)
        pause = LONGEST_PAUSE;
    pause *= 0.5 + (double)((uint64_t)(now * 1e6) % 64) / 128;
    return pause > attempt->headers.retry_after ? pause : attempt->headers.retry_after;
}

/* Sets when to try again, unless it is time to give up. */
static bool plan_retry(double *when, const http_client *client, const http_attempt *attempt)
{
    http_transfer *transfer = attempt->transfer;
    double now = clock_now();

    if (transfer->received > attempt->began_at)
        transfer->failures = 0;
    if (transfer->failures++ == 0)
        transfer->give_up_at = now + client->retry_seconds;
    if (now >= transfer->give_up_at ||
        (!client->has_had_answer && transfer->failures >= TRIES_BEFORE_ANY_ANSWER)) {
        if (transfer->failures > 1)
            error_detail(&transfer->failure, "gave up after %d tries", transfer->failures);
        return false;
    }
    *when = now + choose_pause(attempt, now);
    if (*when > transfer->give_up_at)
        *when = transfer->give_up_at;

    /* Where a redirect led may have expired. */
    free(transfer->location);
    transfer->location = NULL;
    transfer->redirects = 0;
    return true;
}

static void end_attempt(http_client *client, http_attempt *attempt, attempt_outcome outcome)
{
    http_transfer *transfer = attempt->transfer;
    double when = 0;

    client->has_had_answer |= attempt->headers.status != 0;

    bool goes_on = outcome == OUTCOME_ASK_AGAIN ||
                   (outcome == OUTCOME_TRANSIENT && plan_retry(&when, client, attempt));
    if (attempt->easy) {
        client->curl.curl_multi_remove_handle(client->multi, attempt->easy);
        client->curl.curl_easy_cleanup(attempt->easy);
    }
    client->curl.curl_slist_free_all(attempt->sent);
    attempt->transfer = NULL;

    pthread_mutex_lock(&client->lock);
    transfer->not_before = when;
    if (transfer->is_released)
        free_transfer(transfer);
    else if (goes_on)
        enqueue(client, transfer, true);
    else
        transfer->state = outcome == OUTCOME_DONE ? TRANSFER_DONE : TRANSFER_FAILED;
    pthread_cond_broadcast(&client->changed);
    pthread_mutex_unlock(&client->lock);
}

static http_transfer *take_due(http_client *client, double now)
{
    pthread_mutex_lock(&client->lock);

    http_transfer *transfer = client->first;
    while (transfer && transfer->not_before > now)
        transfer = transfer->next;
    if (transfer) {
        dequeue(client, transfer);
        transfer->state = TRANSFER_RUNNING;
    }
    pthread_mutex_unlock(&client->lock);
    return transfer;
}

static void begin_attempts(http_client *client)
{
    double now = clock_now();

    for (size_t i = 0; i < MOST_CONNECTIONS; i++) {
        http_attempt *attempt = &client->attempts[i];

        if (attempt->transfer)
            continue;

        http_transfer *transfer = take_due(client, now);
        if (!transfer)
            return;
        *attempt =
            (http_attempt){.transfer = transfer, .began_at = transfer->received, .last_heard = now};
        if (http_attempt_prepare(attempt, &transfer->failure) ||
            (client->curl.curl_multi_add_handle(client->multi, attempt->easy) != CURLM_OK &&
             error_no_memory(&transfer->failure)))
            end_attempt(client, attempt, OUTCOME_FAILED);
    }
}

/* Sees to an attempt that was cancelled, has stalled, or whose reader has caught up. */
static void watch_attempt(http_client *client, http_attempt *attempt, double now)
{
    const http_transfer *transfer = attempt->transfer;

    pthread_mutex_lock(&client->lock);
    bool is_released = transfer->is_released;
    bool resumes = attempt->is_paused && transfer->response.body.length < STREAM_BACKLOG;
    pthread_mutex_unlock(&client->lock);

    if (attempt->is_paused)
        attempt->last_heard = now;
    if (is_released) {
        end_attempt(client, attempt, OUTCOME_FAILED);
    } else if (resumes) {
        attempt->is_paused = false;

        CURLcode code = client->curl.curl_easy_pause(attempt->easy, CURLPAUSE_CONT);
        if (code != CURLE_OK)
            end_attempt(client, attempt, http_attempt_judge(attempt, code));
    } else if (now - attempt->last_heard > stall_seconds(client)) {
        end_attempt(client, attempt, http_attempt_judge(attempt, CURLE_OPERATION_TIMEDOUT));
    }
}

/* Returns whether any attempt is still running. */
static bool advance_attempts(http_client *client)
{
    CURLMsg *message;
    int count;
    CURLMcode status = client->curl.curl_multi_perform(client->multi, &count);
    bool is_busy = false;

    while ((message = client->curl.curl_multi_info_read(client->multi, &count))) {
        char *context = NULL;

        client->curl.curl_easy_getinfo(message->easy_handle, CURLINFO_PRIVATE, &context);

        http_attempt *attempt = (http_attempt *)(void *)context;
        end_attempt(client, attempt, http_attempt_judge(attempt, message->data.result));
    }

    double now = clock_now();
    for (size_t i = 0; i < MOST_CONNECTIONS; i++) {
        http_attempt *attempt = &client->attempts[i];

        if (attempt->transfer && status != CURLM_OK)
            end_attempt(client, attempt, http_attempt_judge(attempt, CURLE_OUT_OF_MEMORY));
        else if (attempt->transfer)
            watch_attempt(client, attempt, now);
        is_busy |= attempt->transfer != NULL;
    }
    return is_busy;
}

static void *run_client(void *context)
{
    http_client *client = context;

    for (;;) {
        bool is_busy = advance_attempts(client);

        pthread_mutex_lock(&client->lock);
        bool is_closing = client->is_closing;
        is_busy |= client->first != NULL;
        pthread_mutex_unlock(&client->lock);

        if (is_closing && !is_busy)
            return NULL;
        begin_attempts(client);
        client->curl.curl_multi_poll(client->multi, NULL, 0,
                                     is_busy ? BUSY_POLL_MILLISECONDS : IDLE_POLL_MILLISECONDS,
                                     NULL);
    }
}

/* The client */

static void free_client(http_client *client)
{
    if (client->multi)
        client->curl.curl_multi_cleanup(client->multi);
    client->curl.curl_global_cleanup();
    pthread_cond_destroy(&client->changed);
    pthread_mutex_destroy(&client->lock);
    free(client);
}

int http_client_open(http_client **out, double retry_seconds, error *err)
{
    static const char *const names[] = {CURL_FUNCTIONS(LIBRARY_NAME)};
    http_client *client = calloc(1, sizeof *client);

    *out = NULL;
    if (!client)
        return error_no_memory(err);
    if (library_load(&client->curl, "curl", 4, names, COUNT_OF(names), "URLs", err) ||
        (client->curl.curl_global_init(CURL_GLOBAL_DEFAULT) != CURLE_OK &&
         error_set(err, "could not initialize libcurl"))) {
        free(client);
        return -1;
    }
    client->retry_seconds = retry_seconds;
    client->lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    client->changed = (pthread_cond_t)PTHREAD_COND_INITIALIZER;
    client->multi = client->curl.curl_multi_init();
    if (!client->multi) {
        free_client(client);
        return error_no_memory(err);
    }
    client->curl.curl_multi_setopt(client->multi, CURLMOPT_MAXCONNECTS, 2L * MOST_CONNECTIONS);

    int code = pthread_create(&client->thread, NULL, run_client, client);
    if (code) {
        free_client(client);
        return error_system(err, code, "could not start a thread");
    }
    *out = client;
    return 0;
}

void http_client_close(http_client *client)
{
    if (!client)
        return;
    pthread_mutex_lock(&client->lock);
    client->is_closing = true;
    pthread_mutex_unlock(&client->lock);
    client->curl.curl_multi_wakeup(client->multi);
    pthread_join(client->thread, NULL);
    free_client(client);
}

/* Transfers */

http_transfer *http_start(http_client *client, const http_request *request)
{
    http_transfer *transfer = calloc(1, sizeof *transfer);

    if (!transfer)
        return NULL;
    transfer->client = client;
    transfer->request = *request;
    pthread_mutex_lock(&client->lock);
    enqueue(client, transfer, false);
    pthread_mutex_unlock(&client->lock);
    client->curl.curl_multi_wakeup(client->multi);
    return transfer;
}

static bool is_ready(const http_transfer *transfer)
{
    return transfer->state >= TRANSFER_DONE ||
           (transfer->request.purpose == HTTP_STREAM && transfer->response.body.length);
}

/* No call waits for both a condition and a descriptor, so the descriptor is looked at often. */
static int await_ready(http_transfer *transfer, int stop_fd, error *err)
{
    http_client *client = transfer->client;

    if (transfer->state == TRANSFER_QUEUED) {
        dequeue(client, transfer);
        enqueue(client, transfer, true);
    }
    while (!is_ready(transfer)) {
        struct timespec until;

        if (poll(&(struct pollfd){.fd = stop_fd, .events = POLLIN}, 1, 0) > 0)
            return error_stopped(err);
        clock_gettime(CLOCK_REALTIME, &until);
        until.tv_nsec += STOP_CHECK_NANOSECONDS;
        until.tv_sec += until.tv_nsec / 1000000000L;
        until.tv_nsec %= 1000000000L;
        pthread_cond_timedwait(&client->changed, &client->lock, &until);
    }
    if (transfer->state != TRANSFER_FAILED)
        return 0;
    *err = transfer->failure;
    return -1;
}

int http_wait(http_transfer *transfer, int stop_fd, error *err)
{
    pthread_mutex_lock(&transfer->client->lock);
    int status = await_ready(transfer, stop_fd, err);
    pthread_mutex_unlock(&transfer->client->lock);
    return status;
}

const http_response *http_response_of(const http_transfer *transfer)
{
    return &transfer->response;
}

int http_take(buffer *block, http_transfer *transfer, int stop_fd, error *err)
{
    http_client *client = transfer->client;

    buffer_clear(block);
    pthread_mutex_lock(&client->lock);

    int status = await_ready(transfer, stop_fd, err);
    if (status == 0) {
        buffer emptied = *block;

        *block = transfer->response.body;
        transfer->response.body = emptied;
    }
    pthread_mutex_unlock(&client->lock);
    if (block->length >= STREAM_BACKLOG)
        client->curl.curl_multi_wakeup(client->multi);
    return status;
}

bool http_is_ready(http_transfer *transfer)
{
    pthread_mutex_lock(&transfer->client->lock);
    bool answer = is_ready(transfer);
    pthread_mutex_unlock(&transfer->client->lock);
    return answer;
}

bool http_has_failed(http_transfer *transfer)
{
    pthread_mutex_lock(&transfer->client->lock);
    bool answer = transfer->state == TRANSFER_FAILED;
    pthread_mutex_unlock(&transfer->client->lock);
    return answer;
}

void http_release(http_transfer *transfer)
{
    if (!transfer)
        return;

    http_client *client = transfer->client;
    pthread_mutex_lock(&client->lock);
    bool is_running = transfer->is_released = transfer->state == TRANSFER_RUNNING;
    if (transfer->state == TRANSFER_QUEUED)
        dequeue(client, transfer);
    pthread_mutex_unlock(&client->lock);

    if (is_running)
        client->curl.curl_multi_wakeup(client->multi);
    else
        free_transfer(transfer);
}
