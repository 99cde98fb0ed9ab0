#include "loader/remote/url.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>

#define UNRESERVED "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-._~"

static bool has_scheme(const char *path, const char *scheme)
{
    return strncasecmp(path, scheme, strlen(scheme)) == 0;
}

bool url_is_s3(const char *path)
{
    return has_scheme(path, "s3://");
}

bool url_is_https(const char *path)
{
    return has_scheme(path, "https://");
}

bool url_is_remote(const char *path)
{
    return url_is_s3(path) || url_is_https(path) || has_scheme(path, "http://");
}

/* A password with a bare "/" or "?" makes the URL invalid, but must stay out of that message. */
static const char *find_host(const char *authority)
{
    const char *host = authority, *end = authority + strcspn(authority, "/?#");

    for (const char *at = authority; at < end; at++)
        if (*at == '@')
            host = at + 1;

    const char *colon = *host == '[' ? NULL : memchr(host, ':', (size_t)(end - host));
    const char *last = strrchr(host, '@');
    bool has_port = colon && colon + 1 < end && colon + 1 + strspn(colon + 1, "0123456789") == end;

    return colon && !has_port && last ? last + 1 : host;
}

/* In a key, "?" is a pattern character, unless a signature has been pasted there by mistake. */
static size_t public_length(const char *path, const char *host)
{
    const char *signature = strstr(host, "?X-Amz-");

    if (!url_is_s3(path))
        return strcspn(host, "?#");
    return signature ? (size_t)(signature - host) : strlen(host);
}

static const char *redact(arena *memory, const char *path, bool shows_gaps)
{
    const char *scheme = path + strspn(path, " \t\n");

    /* A mistyped URL is taken for a file's name, but has the same secrets. */
    if (!has_scheme(scheme, "http:/") && !has_scheme(scheme, "https:/") && !url_is_s3(path))
        return path;

    const char *slashes = strchr(scheme, '/');
    const char *authority = slashes + 1 + (slashes[1] == '/'), *host = find_host(authority);
    size_t length = public_length(path, host);

    return arena_printf(memory, "%.*s%s%.*s%s", (int)(authority - path), path,
                        shows_gaps && host > authority ? "...@" : "", (int)length, host,
                        shows_gaps && host[length] == '?' ? "?..." : "");
}

const char *url_name(arena *memory, const char *path)
{
    return redact(memory, path, false);
}

const char *url_with_gaps(arena *memory, const char *path)
{
    return redact(memory, path, true);
}

void url_encode(buffer *out, const char *text, const char *kept)
{
    for (; *text; text++) {
        if (strchr(UNRESERVED, *text) || strchr(kept, *text))
            buffer_putc(out, *text);
        else
            buffer_printf(out, "%%%02X", (unsigned char)*text);
    }
}

bool url_decode(char *text)
{
    char *out = text;

    for (; *text; text++, out++) {
        if (*text != '%') {
            *out = (char)(*text == '+' ? ' ' : *text);
            continue;
        }
        if (strspn(text + 1, "0123456789abcdefABCDEF") < 2)
            return false;
        *out = (char)strtol((char[]){text[1], text[2], '\0'}, NULL, 16);
        if (!*out)
            return false;
        text += 2;
    }
    *out = '\0';
    return true;
}
