/*
 * Judges an answer. No byte of a body is kept before its headers have shown it to be the wanted
 * part of the wanted version. Of a server's own words, only an error's code reaches a message,
 * since the rest may repeat the request's keys.
 */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "formats/base/bytes.h"
#include "formats/base/clock.h"
#include "loader/remote/http_private.h"
#include "loader/remote/url.h"

#define MOST_REDIRECTS 10
#define WORD_CHARACTERS "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-"

/* Versions */

bool http_version_is_telling(const http_version *version)
{
    return version->etag[0] || version->modified;
}

static int report_change(const char *name, error *err)
{
    error_set(err, "\"%s\" changed while it was being read", name);
    return error_hint(err, "wait until the program that writes it has finished");
}

/* Some stores leave the quotes out in one place and not in another. */
static bool is_same_etag(const char *one, const char *other)
{
    one += *one == '"';
    other += *other == '"';

    size_t length = strlen(one), other_length = strlen(other);
    length -= length && one[length - 1] == '"';
    other_length -= other_length && other[other_length - 1] == '"';
    return length == other_length && memcmp(one, other, length) == 0;
}

int http_version_compare(const http_version *before, const http_version *now, const char *name,
                         error *err)
{
    bool have_etags = before->etag[0] && now->etag[0];
    bool are_strong = have_etags && strncmp(before->etag, "W/", 2) != 0;

    if (before->has_size && now->has_size && before->size != now->size) {
        report_change(name, err);
        return error_detail(err, "it had %" PRIu64 " bytes, and now has %" PRIu64, before->size,
                            now->size);
    }
    if (have_etags && !is_same_etag(before->etag, now->etag)) {
        report_change(name, err);
        return error_detail(err, "it has another ETag");
    }
    if (!are_strong && before->modified && now->modified && before->modified != now->modified) {
        report_change(name, err);
        return error_detail(err, "it has another modification time");
    }
    if (http_version_is_telling(before) && !have_etags && !(before->modified && now->modified)) {
        error_set(err, "could not tell whether \"%s\" changed while it was being read", name);
        return error_detail(err, "the server no longer gives its ETag or modification time");
    }
    return 0;
}

/* Headers */

/* Reads digits that are followed by `end`, and moves past both. */
static bool take_number(uint64_t *out, const char **text, char end)
{
    size_t digits = strspn(*text, "0123456789");

    if (digits == 0 || digits > 18 || (*text)[digits] != end)
        return false;
    *out = strtoull(*text, NULL, 10);
    *text += digits + (end != '\0');
    return true;
}

static void parse_range(answer_headers *headers, const char *text)
{
    if (strncasecmp(text, "bytes ", 6) != 0)
        return;
    text += 6;
    headers->has_range =
        take_number(&headers->first, &text, '-') && take_number(&headers->last, &text, '/');
    headers->version.has_size =
        headers->has_range && take_number(&headers->version.size, &text, '\0');
}

static void parse_header(answer_headers *headers, const curl_library *curl, const char *name,
                         const char *value)
{
    size_t length = strlen(value);
    uint64_t seconds;

    if (strcasecmp(name, "Content-Range") == 0) {
        parse_range(headers, value);
    } else if (strcasecmp(name, "Content-Length") == 0) {
        headers->has_length = take_number(&headers->length, &value, '\0');
    } else if (strcasecmp(name, "Transfer-Encoding") == 0) {
        headers->is_chunked = length >= 7 && strcasecmp(value + length - 7, "chunked") == 0;
    } else if (strcasecmp(name, "ETag") == 0 && length < sizeof headers->version.etag) {
        memcpy(headers->version.etag, value, length + 1);
    } else if (strcasecmp(name, "Last-Modified") == 0) {
        time_t modified = curl->curl_getdate(value, NULL);

        headers->version.modified = modified > 0 ? modified : 0;
    } else if (strcasecmp(name, "Retry-After") == 0 && take_number(&seconds, &value, '\0')) {
        headers->retry_after = (double)seconds;
    } else if (strcasecmp(name, "x-amz-bucket-region") == 0) {
        snprintf(headers->region, sizeof headers->region, "%.*s",
                 (int)strspn(value, WORD_CHARACTERS), value);
    }
}

static answer_state refuse(http_attempt *attempt, const char *reason)
{
    http_transfer *transfer = attempt->transfer;

    error_set(&transfer->failure, "could not read \"%s\": %s", transfer->request.name, reason);
    return ANSWER_REFUSED;
}

static bool starts_at(const answer_headers *headers, uint64_t offset)
{
    return headers->has_range && headers->first == offset && headers->last >= offset;
}

static answer_state judge_probe(http_attempt *attempt)
{
    const answer_headers *headers = &attempt->headers;
    http_transfer *transfer = attempt->transfer;

    transfer->response.version = headers->version;
    transfer->response.has_ranges = headers->status == 206 && headers->version.has_size;
    if (headers->status == 206 && !starts_at(headers, 0))
        return refuse(attempt, "the server sent another range than was asked for");
    if (headers->status == 206 ||
        (headers->version.has_size && headers->version.size <= transfer->request.length))
        return ANSWER_WANTED;
    return ANSWER_ENOUGH;
}

static answer_state judge_range(http_attempt *attempt)
{
    const answer_headers *headers = &attempt->headers;
    http_transfer *transfer = attempt->transfer;
    const http_request *request = &transfer->request;
    uint64_t offset = request->offset + transfer->received;

    if (http_version_compare(&request->version, &headers->version, request->name,
                             &transfer->failure))
        return ANSWER_REFUSED;
    if (headers->status == 200 && (offset || request->length != request->version.size))
        return refuse(attempt, "the server ignored a request for a range");
    if (headers->status == 206 && !starts_at(headers, offset))
        return refuse(attempt, "the server sent another range than was asked for");
    return buffer_reserve(&transfer->response.body, (size_t)(request->length - transfer->received))
               ? ANSWER_WANTED
               : refuse(attempt, "out of memory");
}

static answer_state judge_whole(http_attempt *attempt)
{
    const answer_headers *headers = &attempt->headers;
    http_transfer *transfer = attempt->transfer;

    if (headers->status != 200)
        return refuse(attempt, "the server sent a range, though none was asked for");
    if (transfer->request.purpose == HTTP_DOCUMENT) {
        buffer_clear(&transfer->response.body);
        return ANSWER_WANTED;
    }
    if (!headers->has_length && !headers->is_chunked) {
        refuse(attempt, "the server doesn't say where the data ends");
        error_detail(&transfer->failure, "with neither Content-Length nor chunks, a dropped "
                                         "connection would look like the end");
        error_hint(&transfer->failure, "download it, check that it is whole, and name the file");
        return ANSWER_REFUSED;
    }
    if (transfer->received && http_version_compare(&transfer->response.version, &headers->version,
                                                   transfer->request.name, &transfer->failure))
        return ANSWER_REFUSED;
    transfer->response.version = headers->version;
    attempt->to_skip = transfer->received;
    return ANSWER_WANTED;
}

static answer_state judge_headers(http_attempt *attempt)
{
    answer_headers *headers = &attempt->headers;
    http_purpose purpose = attempt->transfer->request.purpose;

    if (headers->status != 200 && headers->status != 206)
        return ANSWER_OTHER;
    if (headers->status == 200) {
        headers->version.has_size = headers->has_length && !headers->is_chunked;
        headers->version.size = headers->length;
    }
    if (purpose == HTTP_PROBE)
        return judge_probe(attempt);
    return purpose == HTTP_RANGE ? judge_range(attempt) : judge_whole(attempt);
}

size_t http_attempt_on_header(char *data, size_t size, size_t count, void *context)
{
    http_attempt *attempt = context;
    size_t length = size * count;
    char line[512];

    attempt->last_heard = clock_now();
    while (length && (unsigned char)data[length - 1] <= ' ')
        length--;
    if (attempt->state != ANSWER_AWAITED || length >= sizeof line)
        return size * count;
    memcpy(line, data, length);
    line[length] = '\0';

    char *space = strchr(line, ' '), *colon = strchr(line, ':');
    if (strncmp(line, "HTTP/", 5) == 0 && space) {
        attempt->headers = (answer_headers){.status = (int)strtol(space, NULL, 10)};
    } else if (colon) {
        *colon++ = '\0';
        parse_header(&attempt->headers, &attempt->transfer->client->curl, line,
                     colon + strspn(colon, " \t"));
    } else if (length == 0 && attempt->headers.status >= 200) {
        attempt->state = judge_headers(attempt);
    }
    return attempt->state == ANSWER_REFUSED || attempt->state == ANSWER_ENOUGH ? 0 : size * count;
}

/* The body. As libcurl has it, any result but `length` ends the attempt. */

static size_t keep_complaint(http_attempt *attempt, const char *data, size_t length)
{
    size_t room = sizeof attempt->complaint - 1 - attempt->complaint_length;
    size_t kept = length < room ? length : room;

    memcpy(attempt->complaint + attempt->complaint_length, data, kept);
    attempt->complaint_length += kept;
    return kept;
}

static size_t pass_to_reader(http_attempt *attempt, const char *data, size_t length)
{
    http_transfer *transfer = attempt->transfer;
    http_client *client = transfer->client;
    buffer *body = &transfer->response.body;
    size_t skipped = attempt->to_skip < length ? (size_t)attempt->to_skip : length;

    pthread_mutex_lock(&client->lock);
    attempt->is_paused = body->length >= STREAM_BACKLOG;
    if (!attempt->is_paused)
        buffer_append(body, data + skipped, length - skipped);

    bool is_broken = body->broken;
    pthread_cond_broadcast(&client->changed);
    pthread_mutex_unlock(&client->lock);

    if (is_broken) {
        attempt->state = refuse(attempt, "out of memory");
        return 0;
    }
    if (attempt->is_paused)
        return CURL_WRITEFUNC_PAUSE;
    attempt->to_skip -= skipped;
    transfer->received += length - skipped;
    return length;
}

size_t http_attempt_on_body(char *data, size_t size, size_t count, void *context)
{
    http_attempt *attempt = context;
    http_transfer *transfer = attempt->transfer;
    buffer *body = &transfer->response.body;
    size_t length = size * count;

    attempt->last_heard = clock_now();
    if (attempt->state != ANSWER_WANTED)
        return keep_complaint(attempt, data, length);
    if (transfer->request.purpose == HTTP_STREAM)
        return pass_to_reader(attempt, data, length);
    if (length > transfer->request.length - body->length) {
        attempt->state = refuse(attempt, "the server sent more than was asked for");
        return 0;
    }
    buffer_append(body, data, length);
    if (body->broken) {
        attempt->state = refuse(attempt, "out of memory");
        return 0;
    }
    if (transfer->request.purpose == HTTP_RANGE)
        transfer->received += length;
    return length;
}

/* The outcome */

static attempt_outcome fail(http_attempt *attempt, const char *reason)
{
    refuse(attempt, reason);
    return OUTCOME_FAILED;
}

static attempt_outcome follow(http_attempt *attempt, const char *location)
{
    http_transfer *transfer = attempt->transfer;
    const char *from = transfer->location ? transfer->location : transfer->request.url;

    if (!url_is_remote(location) || url_is_s3(location))
        return fail(attempt, "the server redirects to a URL that is neither https nor http");
    if (url_is_https(from) && !url_is_https(location))
        return fail(attempt, "the server redirects from https to http");
    if (++transfer->redirects > MOST_REDIRECTS)
        return fail(attempt, "the server redirects too many times");
    free(transfer->location);
    transfer->location = strdup(location);
    return transfer->location ? OUTCOME_ASK_AGAIN : fail(attempt, "out of memory");
}

static void hint_at_status(const http_attempt *attempt, error *err)
{
    const answer_headers *headers = &attempt->headers;
    const http_access *access = attempt->transfer->request.access;

    if (!access->is_s3)
        return;
    if (headers->region[0] && strcmp(headers->region, access->region) != 0 &&
        (headers->status == 301 || headers->status == 400))
        error_hint(err, "the bucket is in another region; set AWS_REGION=%s", headers->region);
    else if (headers->status == 403 && !access->key_id)
        error_hint(err, "no keys were found, so the request was not signed; set AWS_PROFILE, or "
                        "AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY");
    else if (headers->status == 403 && !attempt->is_signed)
        error_detail(err, "the request was redirected to another host, which is sent no keys");
}

static attempt_outcome judge_status(http_attempt *attempt)
{
    http_transfer *transfer = attempt->transfer;
    const http_request *request = &transfer->request;
    int status = attempt->headers.status;
    char *location = NULL;

    transfer->client->curl.curl_easy_getinfo(attempt->easy, CURLINFO_REDIRECT_URL, &location);
    if (status / 100 == 3 && location)
        return follow(attempt, location);

    /* An empty object has no first byte, but only an answer without a range proves it empty. */
    if (status == 416 && request->purpose == HTTP_PROBE && !transfer->omits_range) {
        transfer->omits_range = true;
        return OUTCOME_ASK_AGAIN;
    }
    if (request->purpose == HTTP_RANGE && (status == 404 || status == 412 || status == 416)) {
        report_change(request->name, &transfer->failure);
        error_detail(&transfer->failure, "it has been %s", status == 404 ? "removed" : "replaced");
        return OUTCOME_FAILED;
    }

    const char *tag = strstr(attempt->complaint, "<Code>");
    const char *code = tag ? tag + strlen("<Code>") : "";
    int length = (int)strspn(code, WORD_CHARACTERS);
    error_set(&transfer->failure, "could not read \"%s\": HTTP status %d%s%.*s%s", request->name,
              status, length ? " (" : "", length, code, length ? ")" : "");
    hint_at_status(attempt, &transfer->failure);

    bool is_transient = status == 408 || status == 429 || (status >= 500 && status != 501) ||
                        strncmp(code, "RequestTimeout<", strlen("RequestTimeout<")) == 0;
    return is_transient ? OUTCOME_TRANSIENT : OUTCOME_FAILED;
}

static bool is_transient_code(CURLcode code)
{
    static const CURLcode codes[] = {
        CURLE_COULDNT_RESOLVE_PROXY, CURLE_COULDNT_RESOLVE_HOST, CURLE_COULDNT_CONNECT,
        CURLE_PARTIAL_FILE,          CURLE_OPERATION_TIMEDOUT,   CURLE_SSL_CONNECT_ERROR,
        CURLE_GOT_NOTHING,           CURLE_SEND_ERROR,           CURLE_RECV_ERROR,
    };

    for (size_t i = 0; i < COUNT_OF(codes); i++)
        if (codes[i] == code)
            return true;
    return false;
}

/* libcurl's own sentence is used only where it is known to name a host or a file, and no more. */
static attempt_outcome judge_interruption(http_attempt *attempt, CURLcode code)
{
    http_transfer *transfer = attempt->transfer;
    bool is_safe = code == CURLE_PEER_FAILED_VERIFICATION || code == CURLE_SSL_CACERT_BADFILE ||
                   code == CURLE_SSL_CONNECT_ERROR || code == CURLE_COULDNT_CONNECT;

    if (attempt->is_forbidden)
        return fail(attempt, "it leads to a link-local or metadata address, which is never used");
    if (code == CURLE_OPERATION_TIMEDOUT)
        refuse(attempt, "the server stopped sending");
    else if (code == CURLE_PARTIAL_FILE || code == CURLE_GOT_NOTHING)
        refuse(attempt, "the connection closed before the end of the data");
    else if (is_safe && attempt->curl_error[0])
        refuse(attempt, attempt->curl_error);
    else
        refuse(attempt, transfer->client->curl.curl_easy_strerror(code));

    if (code == CURLE_PEER_FAILED_VERIFICATION)
        error_hint(&transfer->failure, "to trust a private authority, name its certificate in %s",
                   transfer->request.access->is_s3 ? "AWS_CA_BUNDLE" : "CURL_CA_BUNDLE");
    if (transfer->request.purpose == HTTP_STREAM && transfer->received &&
        !http_version_is_telling(&transfer->response.version)) {
        error_detail(&transfer->failure, "the server gives no ETag or modification time, so a "
                                         "second try could get other data");
        return OUTCOME_FAILED;
    }
    return is_transient_code(code) ? OUTCOME_TRANSIENT : OUTCOME_FAILED;
}

attempt_outcome http_attempt_judge(http_attempt *attempt, CURLcode code)
{
    http_transfer *transfer = attempt->transfer;
    http_purpose purpose = transfer->request.purpose;

    transfer->response.status = attempt->headers.status;
    if (attempt->state == ANSWER_REFUSED)
        return OUTCOME_FAILED;
    if (attempt->state == ANSWER_OTHER)
        return judge_status(attempt);
    if (attempt->state == ANSWER_AWAITED)
        return judge_interruption(attempt, code == CURLE_OK ? CURLE_GOT_NOTHING : code);

    /* A probe's bytes only save a round trip, so however few of them came will do. */
    if (purpose == HTTP_PROBE ||
        (purpose == HTTP_RANGE && transfer->received == transfer->request.length))
        return OUTCOME_DONE;
    if (code == CURLE_OK && (purpose == HTTP_RANGE || attempt->to_skip))
        code = CURLE_PARTIAL_FILE;
    return code == CURLE_OK ? OUTCOME_DONE : judge_interruption(attempt, code);
}
