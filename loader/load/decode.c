#include "loader/load/decode.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "formats/base/bytes.h"
#include "formats/stream/utf8.h"
#include "loader/load/input.h"

/* So many bad rows can be accidents, even with no good one to show that the file is UTF-8. */
#define FEW_ROWS 5

typedef struct order_mark {
    const char *bytes;
    size_t length;
    const char *encoding;
} order_mark;

/* UTF-32LE's begins with UTF-16LE's. */
static const order_mark marks[] = {
    {"\xef\xbb\xbf", 3, "UTF8"}, {"\xff\xfe\0\0", 4, "UTF-32LE"}, {"\0\0\xfe\xff", 4, "UTF-32BE"},
    {"\xff\xfe", 2, "UTF-16LE"}, {"\xfe\xff", 2, "UTF-16BE"},
};

static bool is_utf8(const charset *set)
{
    return strcmp(set->name, "UTF8") == 0;
}

int decode_choose_charset(const charset **out, const load_options *given, const charset *assumed,
                          error *err)
{
    converter trial = {0};

    *out = given->encoding ? charset_find(given->encoding) : assumed;
    if (*out)
        return 0;
    if (!converter_open(&trial, given->encoding))
        return error_usage(err, "--encoding: \"%s\" is not a known character set", given->encoding);
    converter_close(&trial);
    *out = charset_find("UTF8");
    return 0;
}

/* Whether `name` is a Unicode form such as "UTF-16LE", or that form without its byte order. */
static bool names_form(const char *name, const char *form)
{
    const char *size = form + strlen("UTF-");

    if (strncasecmp(name, "UTF", 3) != 0 && strncasecmp(name, "UCS", 3) != 0)
        return false;
    name += 3 + (name[3] == '-');
    if (strncmp(name, size, 2) == 0)
        name += 2;
    else if (*name++ != (*size == '1' ? '2' : '4'))
        return false;
    return !*name || strcasecmp(name, size + 2) == 0;
}

/*
 * UTF-8's mark overrules an encoding that is converted here, because the rejects of such a file are
 * written in UTF-8, and have to load with the same flags.
 */
static int follow_mark(shape *file, const order_mark *mark, const char *flag, error *err)
{
    bool is_wide = mark != &marks[0];
    bool takes_utf8 = is_utf8(file->charset) || strcmp(file->charset->name, "SQL_ASCII") == 0;

    if (!takes_utf8 || (is_wide && flag && !names_form(flag, mark->encoding))) {
        error_set(err, "the file begins with %s's byte-order mark, so it isn't in %s",
                  is_wide ? mark->encoding : "UTF-8", file->decoded ? flag : file->charset->name);
        return error_hint(err, "use --encoding %s", mark->encoding);
    }
    file->decoded = is_wide ? mark->encoding : NULL;
    stream_skip(file->stream, mark->length);
    return 0;
}

static int follow_no_mark(shape *file, const buffer *start, error *err)
{
    const char *wide = guess_utf16(start->data, start->length);
    const char *flag = file->decoded;

    if (wide && flag && names_form(flag, wide)) {
        file->decoded = wide;
    } else if (wide) {
        error_set(err, "the file has NUL bytes, and looks like %s with no byte-order mark", wide);
        return error_hint(err, "use --encoding %s", wide);
    } else if (flag && start->length && names_form(flag, "UTF-16LE") &&
               names_form(flag, "UTF-16BE")) {
        error_set(err, "the file has no byte-order mark, and doesn't show its byte order");
        return error_hint(err, "use --encoding UTF-16LE or --encoding UTF-16BE");
    }
    return 0;
}

static int choose_decoding(shape *file, const char *flag, error *err)
{
    sample s = {.in = file->stream};
    const buffer *start = &s.text.data;

    if (sample_take(&s, SAMPLE_GLANCE, err))
        return -1;
    file->decoded = flag && !charset_find(flag) ? flag : NULL;
    for (size_t i = 0; i < COUNT_OF(marks); i++)
        if (start->length >= marks[i].length &&
            memcmp(start->data, marks[i].bytes, marks[i].length) == 0)
            return follow_mark(file, &marks[i], flag, err);
    return follow_no_mark(file, start, err);
}

int decode_open(shape *file, const char *path, const load_options *given, converter *shared,
                int stop_fd, error *err)
{
    if (stream_open_file(&file->stream, path, stop_fd, err))
        return -1;
    if (stream_decompress(&file->stream, &file->compression, err) ||
        choose_decoding(file, given->encoding, err) ||
        (file->decoded && stream_transcode(&file->stream, file->decoded, shared, err)))
        return error_at(err, input_name(path), err->line);
    return 0;
}

static int suggest_encoding(const char *text, size_t length, error *err)
{
    const char *likely = guess_legacy_encoding(text, length);

    return error_hint(err, "name the file's character set; the likely one is --encoding %s%s",
                      likely, strcmp(likely, "WIN1252") == 0 ? ", which covers LATIN1" : "");
}

/* Where the first bad byte is, or NULL. The sample's end may cut a good character in two. */
static const char *find_bad_byte(const sample *s)
{
    const buffer *text = &s->text.data;
    size_t valid = utf8_valid_length(text->data, text->length);

    return text->length - valid > (s->is_whole ? 0 : 3) ? text->data + valid : NULL;
}

static bool has_only_bad_rows(sample *s)
{
    size_t bad = 0;
    row r;

    while (sample_next(&r, s)) {
        if (utf8_valid_length(r.raw, r.raw_length) < r.raw_length)
            bad++;
        else if (ascii_length(r.raw, r.raw_length) < r.raw_length)
            return false;
    }
    return bad > FEW_ROWS;
}

int decode_check(sample *s, const shape *file, uint64_t line, bool allows_some, error *err)
{
    if (file->decoded || !is_utf8(file->charset))
        return 0;

    /* A pipe is not kept waiting for more unless its start gives a reason. */
    if (sample_take(s, stream_origin_size(s->in) ? SAMPLE_FULL : SAMPLE_GLANCE, err))
        return -1;
    if (!find_bad_byte(s))
        return 0;
    if (sample_take(s, SAMPLE_FULL, err) || sample_rewind(s, &file->dialect, err))
        return -1;
    if (allows_some && !has_only_bad_rows(s))
        return 0;

    const char *bad = find_bad_byte(s);
    error_set(err, "the file is not valid UTF-8: it has the byte 0x%02x here", (unsigned char)*bad);
    err->line = line + sample_lines_before(s, bad);
    return suggest_encoding(s->text.data.data, s->text.data.length, err);
}

void decode_explain(error *failure, const charset *sent)
{
    char bytes[8] = {0};
    size_t count = 0;

    for (const char *at = failure->message; count < sizeof bytes && (at = strstr(at, "0x")); at++)
        bytes[count++] = (char)strtoul(at, NULL, 16);
    if (sent && is_utf8(sent) && ascii_length(bytes, count) < count)
        suggest_encoding(bytes, count, failure);
    else
        error_hint(failure, "name the file's character set with --encoding");
}
