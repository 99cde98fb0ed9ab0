/* The comments with which pg_dump and pg_dumpall begin and end, and whether the last is missing. */
#include <stdio.h>
#include <string.h>
#include <time.h>

#include "formats/dump/script/private.h"

#define DUMP_OPENING " PostgreSQL database dump"
#define CLUSTER_OPENING " PostgreSQL database cluster dump"
#define CLOSING " complete"
#define BYTE_ORDER_MARK "\xef\xbb\xbf"

enum {
    FIRST_LOOK = 256,
    LONGEST_COMMENT = 160 /* more than any that means something */
};

static int say_cut(error *err, uint64_t line, const char *why)
{
    error_set(err, "the dump is cut off: %s", why);
    error_hint(err, "check that pg_dump finished, and that the file was copied to its end");
    err->line = line;
    return -1;
}

static const char *after_prefix(const char *text, const char *prefix)
{
    size_t length = strlen(prefix);

    return strncmp(text, prefix, length) == 0 ? text + length : NULL;
}

/* Whether the text is the start of `whole`, but for any carriage returns. */
static bool is_start_of(const char *whole, const char *text, size_t length)
{
    for (size_t i = 0; i < length; i++)
        if (text[i] != '\r' && (!*whole || *whole++ != text[i]))
            return false;
    return true;
}

static bool looks_like_utf16(const char *data, size_t length)
{
    if (length >= 2 && (memcmp(data, "\xff\xfe", 2) == 0 || memcmp(data, "\xfe\xff", 2) == 0))
        return true;
    return length >= 4 && !data[0] != !data[1] && !data[0] == !data[2] && !data[1] == !data[3];
}

static int check_is_text(const char *data, size_t length, error *err)
{
    const char *newline = memchr(data, '\n', length);

    if (looks_like_utf16(data, length)) {
        error_set(err, "the input is not a dump that can be read: it is in UTF-16");
        error_detail(err, "PowerShell's \">\" writes UTF-16, and may garble other than ASCII");
        error_hint(err, "dump again with pg_dump --file, or try iconv -f UTF-16 -t UTF-8");
    } else if (memchr(data, '\0', newline ? (size_t)(newline - data) : length)) {
        error_set(err, "the input is not a dump: it is no archive, and a NUL byte can't be SQL");
    } else {
        return 0;
    }
    err->line = 1;
    return -1;
}

int header_comments_start(script *s, error *err)
{
    const size_t mark = strlen(BYTE_ORDER_MARK);
    const char *data;
    size_t length;

    /* A failure that follows some bytes is met again once they have been used. */
    if (stream_peek(&data, &length, s->input.in, FIRST_LOOK, err) &&
        (length == 0 || err->kind == ERROR_STOPPED)) {
        err->line = 1;
        return -1;
    }
    if (length > FIRST_LOOK)
        length = FIRST_LOOK;
    if (check_is_text(data, length, err))
        return -1;
    if (length >= mark && memcmp(data, BYTE_ORDER_MARK, mark) == 0) {
        input_skip(&s->input, data, mark);
        data += mark;
        length -= mark;
    }
    s->comments.in_opening = length && data[0] == '-' &&
                             (is_start_of("--\n--" DUMP_OPENING, data, length) ||
                              is_start_of("--\n--" CLUSTER_OPENING, data, length));
    return 0;
}

/* The number that the next `digits` bytes spell, or -1. */
static int number_at(const char *text, int digits)
{
    int number = 0;

    for (int i = 0; i < digits; i++) {
        if (text[i] < '0' || text[i] > '9')
            return -1;
        number = number * 10 + text[i] - '0';
    }
    return number;
}

/* A zone's abbreviation doesn't give its offset, so it is taken for the local one. */
static int64_t parse_time(const char *text)
{
    static const char shape[] = "0000-00-00 00:00:00";

    for (size_t i = 0; shape[i]; i++)
        if (shape[i] == '0' ? number_at(text + i, 1) < 0 : text[i] != shape[i])
            return 0;

    const char *zone = text + strlen(shape);
    struct tm when = {.tm_year = number_at(text, 4) - 1900,
                      .tm_mon = number_at(text + 5, 2) - 1,
                      .tm_mday = number_at(text + 8, 2),
                      .tm_hour = number_at(text + 11, 2),
                      .tm_min = number_at(text + 14, 2),
                      .tm_sec = number_at(text + 17, 2),
                      .tm_isdst = -1};
    if (strcmp(zone, " UTC") == 0 || strcmp(zone, " GMT") == 0)
        return timegm(&when);
    if ((after_prefix(zone, " +") || after_prefix(zone, " -")) && number_at(zone + 2, 2) >= 0) {
        int minutes = number_at(zone + 4, 2);
        int offset = number_at(zone + 2, 2) * 3600 + (minutes > 0 ? minutes * 60 : 0);

        return timegm(&when) + (zone[1] == '+' ? -offset : offset);
    }
    time_t local = mktime(&when);
    return local < 0 ? 0 : local;
}

static int major_version(const char *text)
{
    size_t digits = strspn(text, "0123456789");

    return digits <= 3 ? number_at(text, (int)digits) : 0;
}

/* pg_dump 7 wrote no closing comment. Later ones put a class before an entry's OID. */
static bool heads_entry_of_version_7(const char *comment)
{
    const char *data = after_prefix(comment, " Data for");
    const char *id = after_prefix(data ? data : comment, " TOC entry ");

    return id && after_prefix(id + strspn(id, "0123456789"), " (OID ");
}

static void note_facts(script *s, const char *comment)
{
    dump_info *info = &s->base.info;
    const char *version = after_prefix(comment, " Dumped from database version ");
    const char *writer = after_prefix(comment, " Dumped by pg_dump version ");
    const char *started = after_prefix(comment, " Started on ");

    if (version && !info->server_version) {
        snprintf(s->server_version, sizeof s->server_version, "%s", version);
        info->server_version = s->server_version;
    }
    if (writer)
        info->writer_version = major_version(writer);
    if (started && !info->created)
        info->created = parse_time(started);
    s->comments.has_no_closing |= heads_entry_of_version_7(comment);
}

static bool awaits_closing(const header_comments *comments)
{
    return comments->in_dump && !comments->has_no_closing;
}

static int note_comment(script *s, const char *comment, error *err)
{
    header_comments *comments = &s->comments;
    bool opens_dump = strcmp(comment, DUMP_OPENING) == 0;
    bool opens_cluster = strcmp(comment, CLUSTER_OPENING) == 0;
    bool closes_cluster = strcmp(comment, CLUSTER_OPENING CLOSING) == 0;

    if ((awaits_closing(comments) && (opens_dump || opens_cluster || closes_cluster)) ||
        (comments->in_cluster && opens_cluster))
        return say_cut(err, s->text_line, "another goes on here, before its closing comment");
    if (opens_dump || opens_cluster) {
        *(opens_dump ? &comments->in_dump : &comments->in_cluster) = true;
        comments->has_opened = true;
        comments->has_no_closing = false;
        s->base.info.is_cluster |= opens_cluster;
    } else if (closes_cluster) {
        comments->in_cluster = comments->in_dump = false;
    } else if (strcmp(comment, DUMP_OPENING CLOSING) == 0) {
        comments->in_dump = false;
        session_set_schema(s, NULL);
    } else if (comments->in_dump || comments->in_cluster) {
        note_facts(s, comment);
    }
    s->base.info.is_generated = comments->in_dump || comments->in_cluster;
    return 0;
}

int header_comments_read_comment(script *s, error *err)
{
    char comment[LONGEST_COMMENT] = "";
    size_t kept = 0, length, used;
    const char *data;

    do {
        if (input_peek(&data, &length, &s->input, 1, err))
            return -1;
        for (used = 0; used < length && data[used] != '\n' && data[used] != '\r'; used++) {
            if (!data[used])
                return input_fail_at_nul(&s->input, err);
            if (kept < sizeof comment - 1)
                comment[kept++] = data[used];
        }
        if (script_add_remark(s, data, used, err))
            return -1;
        input_skip(&s->input, data, used);
    } while (length && used == length);

    if (length == 0 && kept > 1 && s->comments.has_opened &&
        (after_prefix(DUMP_OPENING, comment) || after_prefix(CLUSTER_OPENING, comment))) {
        s->comments.in_opening = !s->comments.in_dump && !s->comments.in_cluster;
        return 0;
    }
    return note_comment(s, comment, err);
}

int header_comments_check_end(const script *s, error *err)
{
    uint64_t line = input_last_line(&s->input);

    if (s->comments.in_opening)
        return say_cut(err, line, "it ends inside its opening comment");
    if (awaits_closing(&s->comments))
        return say_cut(err, line, "it ends before pg_dump's closing comment");
    if (s->comments.in_cluster)
        return say_cut(err, line, "it ends before pg_dumpall's closing comment");
    if (s->comments.restrict_key)
        return say_cut(err, line, "it ends before the \\unrestrict that matches its \\restrict");
    return 0;
}
