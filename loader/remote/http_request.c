/* Sets up one attempt: its URL, headers and signature, and where it may connect. */
#include <inttypes.h>
#include <netinet/in.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>

#include "formats/base/bytes.h"
#include "formats/base/portable.h"
#include "loader/remote/http_private.h"

/* The SHA-256 of a GET's empty body. libcurl 7.88 doesn't send it by itself. */
#define EMPTY_BODY_HASH "e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855"

#define RECEIVE_BYTES (512L * 1024)

/* Clouds give out a machine's own keys at these addresses, so no URL or redirect may lead there. */
static bool is_metadata_address(const struct sockaddr *address)
{
    static const unsigned char amazon[] = {0xfd, 0x00, 0x0e, 0xc2},
                               alibaba[] = {100, 100, 100, 200};
    const unsigned char *bytes;

    if (address->sa_family == AF_INET6) {
        const struct in6_addr *six = &((const struct sockaddr_in6 *)address)->sin6_addr;

        if (!IN6_IS_ADDR_V4MAPPED(six))
            return IN6_IS_ADDR_LINKLOCAL(six) || memcmp(six->s6_addr, amazon, sizeof amazon) == 0;
        bytes = six->s6_addr + 12;
    } else {
        bytes = (const unsigned char *)&((const struct sockaddr_in *)address)->sin_addr;
    }
    return (bytes[0] == 169 && bytes[1] == 254) || memcmp(bytes, alibaba, sizeof alibaba) == 0;
}

static curl_socket_t open_socket(void *context, curlsocktype type, struct curl_sockaddr *address)
{
    http_attempt *attempt = context;

    (void)type;
    if (!is_metadata_address(&address->addr))
        return socket_open(address->family);
    attempt->is_forbidden = true;
    return CURL_SOCKET_BAD;
}

static bool have_same_part(const curl_library *curl, CURLU *one, CURLU *other, CURLUPart part)
{
    char *a = NULL, *b = NULL;
    bool is_same = curl->curl_url_get(one, part, &a, CURLU_DEFAULT_PORT) == CURLUE_OK &&
                   curl->curl_url_get(other, part, &b, CURLU_DEFAULT_PORT) == CURLUE_OK &&
                   strcasecmp(a, b) == 0;

    curl->curl_free(a);
    curl->curl_free(b);
    return is_same;
}

static bool have_same_origin(const curl_library *curl, const char *one, const char *other)
{
    CURLU *a = curl->curl_url(), *b = curl->curl_url();
    bool is_same = a && b && curl->curl_url_set(a, CURLUPART_URL, one, 0) == CURLUE_OK &&
                   curl->curl_url_set(b, CURLUPART_URL, other, 0) == CURLUE_OK &&
                   have_same_part(curl, a, b, CURLUPART_SCHEME) &&
                   have_same_part(curl, a, b, CURLUPART_HOST) &&
                   have_same_part(curl, a, b, CURLUPART_PORT);

    curl->curl_url_cleanup(a);
    curl->curl_url_cleanup(b);
    return is_same;
}

PRINTF_LIKE(2, 3)
static bool add_header(http_attempt *attempt, const char *format, ...)
{
    const curl_library *curl = &attempt->transfer->client->curl;
    buffer line = {0};
    va_list args;

    va_start(args, format);
    buffer_vprintf(&line, format, args);
    va_end(args);

    const char *text = buffer_text(&line);
    struct curl_slist *longer = line.broken ? NULL : curl->curl_slist_append(attempt->sent, text);
    if (longer)
        attempt->sent = longer;
    buffer_free(&line);
    return longer != NULL;
}

#define SET(option, value)                                                                         \
    (attempt->transfer->client->curl.curl_easy_setopt(attempt->easy, option, value) == CURLE_OK)

static bool ask_for_range(http_attempt *attempt)
{
    const http_request *request = &attempt->transfer->request;
    const char *etag = request->version.etag;

    if (attempt->transfer->omits_range ||
        (request->purpose != HTTP_PROBE && request->purpose != HTTP_RANGE))
        return true;

    /* A weak ETag never satisfies If-Match. It is still compared with the answer's. */
    return add_header(attempt, "Range: bytes=%" PRIu64 "-%" PRIu64,
                      request->offset + attempt->began_at, request->offset + request->length - 1) &&
           (etag[0] != '"' || add_header(attempt, "If-Match: %s", etag));
}

static bool sign(http_attempt *attempt)
{
    const http_transfer *transfer = attempt->transfer;
    const http_access *access = transfer->request.access;
    char scope[96];

    attempt->is_signed =
        access->key_id &&
        (!transfer->location ||
         have_same_origin(&transfer->client->curl, transfer->request.url, transfer->location));
    if (!attempt->is_signed)
        return true;
    snprintf(scope, sizeof scope, "aws:amz:%s:s3", access->region);
    return SET(CURLOPT_AWS_SIGV4, scope) && SET(CURLOPT_USERNAME, access->key_id) &&
           SET(CURLOPT_PASSWORD, access->secret) &&
           add_header(attempt, "x-amz-content-sha256: " EMPTY_BODY_HASH) &&
           (!access->token || add_header(attempt, "x-amz-security-token: %s", access->token));
}

/* With HTTP/2, all the ranges would share one connection, and stores limit each one's rate. */
static bool set_connection(http_attempt *attempt)
{
    const char *bundle = attempt->transfer->request.access->ca_bundle;

#if LIBCURL_VERSION_NUM >= 0x075700
    /* Otherwise, cancelling would wait for a name server that doesn't answer. */
    (void)SET(CURLOPT_QUICK_EXIT, 1L);
#endif
    if (bundle)
        (void)SET(CURLOPT_CAPATH, (char *)NULL);
    return (!bundle || SET(CURLOPT_CAINFO, bundle)) && SET(CURLOPT_SSL_VERIFYPEER, 1L) &&
           SET(CURLOPT_SSL_VERIFYHOST, 2L) && SET(CURLOPT_NOSIGNAL, 1L) &&
           SET(CURLOPT_HTTP_VERSION, (long)CURL_HTTP_VERSION_1_1) &&
           SET(CURLOPT_BUFFERSIZE, RECEIVE_BYTES) && SET(CURLOPT_SUPPRESS_CONNECT_HEADERS, 1L) &&
           SET(CURLOPT_OPENSOCKETFUNCTION, open_socket) && SET(CURLOPT_OPENSOCKETDATA, attempt);
}

static bool set_callbacks(http_attempt *attempt)
{
    return SET(CURLOPT_PRIVATE, attempt) && SET(CURLOPT_ERRORBUFFER, attempt->curl_error) &&
           SET(CURLOPT_HEADERFUNCTION, http_attempt_on_header) &&
           SET(CURLOPT_HEADERDATA, attempt) && SET(CURLOPT_WRITEFUNCTION, http_attempt_on_body) &&
           SET(CURLOPT_WRITEDATA, attempt);
}

/* libcurl is never told to follow a redirect, since it would take the session token along. */
int http_attempt_prepare(http_attempt *attempt, error *err)
{
    const http_transfer *transfer = attempt->transfer;
    const http_request *request = &transfer->request;

    attempt->easy = transfer->client->curl.curl_easy_init();
    if (attempt->easy && SET(CURLOPT_URL, transfer->location ? transfer->location : request->url) &&
        SET(CURLOPT_PATH_AS_IS, (long)request->access->is_s3) && SET(CURLOPT_USERAGENT, "pghaul") &&
        set_connection(attempt) && set_callbacks(attempt) && ask_for_range(attempt) &&
        sign(attempt) && SET(CURLOPT_HTTPHEADER, attempt->sent))
        return 0;
    error_set(err, "could not prepare a request for \"%s\"", request->name);
    return error_detail(err, "there is no memory, or libcurl is older than 7.75 or lacks TLS");
}
