#include "loader/job/conninfo.h"

#include <libpq-fe.h>
#include <string.h>

#define LARGEST_PORT 65535

static bool is_uri(const char *text)
{
    return strncmp(text, "postgresql://", 13) == 0 || strncmp(text, "postgres://", 11) == 0;
}

bool conninfo_is_misplaced(const char *text)
{
    return is_uri(text) || strncmp(text, "password=", 9) == 0 || strstr(text, " password=");
}

bool conninfo_is_port_list(const char *text)
{
    for (;; text++) {
        const char *start = text;
        long port = 0;

        while (*text >= '0' && *text <= '9' && port <= LARGEST_PORT)
            port = port * 10 + (*text++ - '0');
        if (text > start && (port == 0 || port > LARGEST_PORT))
            return false;
        if (*text != ',')
            return *text == '\0';
    }
}

/* An unescaped "@" or "/" in a URI's password moves the rest of it into the host or the port. */
static bool is_misread(const PQconninfoOption *parts)
{
    for (; parts->keyword; parts++) {
        const char *value = parts->val;

        if (!value || !*value)
            continue;
        if (strcmp(parts->keyword, "port") == 0 && !conninfo_is_port_list(value))
            return true;
        if (strcmp(parts->keyword, "host") == 0 && !strchr("/@", *value) && strchr(value, '@'))
            return true;
    }
    return false;
}

int conninfo_check(const char *dbname, error *err)
{
    if (!is_uri(dbname) && !strchr(dbname, '='))
        return 0;

    char *cause = NULL;
    PQconninfoOption *parts = PQconninfoParse(dbname, &cause);
    bool may_hold_password = strchr(dbname, '@') || strstr(dbname, "pass");
    int status = -1;

    if (parts && !(is_uri(dbname) && is_misread(parts)))
        status = 0;
    else if (!parts && !cause)
        error_no_memory(err);
    else if (cause && !may_hold_password)
        error_usage(err, "--dbname is not valid: %.*s", (int)strcspn(cause, "\n"), cause);
    else if (is_uri(dbname))
        error_usage(err, "--dbname is not a valid URI; check its host, port and parameters, and "
                         "percent-encode any special characters in its password");
    else
        error_usage(err, "--dbname is not a valid connection string; check its keywords, and put "
                         "single quotes around a value that has spaces");
    PQconninfoFree(parts);
    PQfreemem(cause);
    return status;
}

static void append_part(buffer *out, const PQconninfoOption *part)
{
    bool is_plain = *part->val && !strpbrk(part->val, " \t\n\r\f\v'\\");

    buffer_printf(out, "%s%s=%s", out->length ? " " : "", part->keyword, is_plain ? "" : "'");
    for (const char *at = part->val; *at; at++) {
        if (*at == '\'' || *at == '\\')
            buffer_putc(out, '\\');
        buffer_putc(out, *at);
    }
    buffer_puts(out, is_plain ? "" : "'");
}

void conninfo_without_secrets(buffer *out, const char *dbname)
{
    if (!is_uri(dbname) && !strchr(dbname, '=')) {
        buffer_puts(out, dbname);
        return;
    }

    PQconninfoOption *parts = PQconninfoParse(dbname, NULL);
    for (const PQconninfoOption *part = parts; part && part->keyword; part++)
        if (part->val && !strchr(part->dispchar, '*') && !strstr(part->keyword, "_key"))
            append_part(out, part);
    PQconninfoFree(parts);
}
