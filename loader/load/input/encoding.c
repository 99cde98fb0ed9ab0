#include "loader/load/input/encoding.h"

#include <string.h>
#include <strings.h>

#include "formats/base/bytes.h"
#include "formats/rows/footer.h"
#include "formats/stream/foreign.h"
#include "formats/stream/utf8.h"
#include "loader/load/detect/named_format.h"
#include "loader/load/input/load_file.h"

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
    converter savepoint = {0};

    *out = given->encoding ? charset_find(given->encoding) : assumed;
    if (*out)
        return 0;
    if (!converter_open(&savepoint, given->encoding))
        return error_usage(err, "--encoding: \"%s\" is not a known character set", given->encoding);
    converter_close(&savepoint);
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
static int follow_mark(file_format *file, const order_mark *mark, const char *flag, error *err)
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

/*
 * The form of UTF-16 in which the sample has a line batch source, or NULL. Those two bytes in the
 * other order are U+0A00, which is no character.
 */
static const char *find_byte_order(const buffer *text)
{
    for (size_t at = 0; at + 2 <= text->length; at += 2) {
        if (memcmp(text->data + at, "\n\0", 2) == 0)
            return "UTF-16LE";
        if (memcmp(text->data + at, "\0\n", 2) == 0)
            return "UTF-16BE";
    }
    return NULL;
}

/* iconv would take UTF-16 in either order, or in this machine's, without complaint. */
static int follow_no_mark(file_format *file, sample *s, error *err)
{
    const char *flag = file->decoded;
    const buffer *start = &s->text.data;
    int orders = flag ? names_form(flag, "UTF-16LE") + names_form(flag, "UTF-16BE") : 0;

    if (!orders || !start->length)
        return 0;
    if (!find_byte_order(start) && sample_take(s, SAMPLE_LARGEST, err))
        return -1;

    const char *form = find_byte_order(start);
    if (form && names_form(flag, form)) {
        file->decoded = form;
    } else if (form) {
        error_set(err, "the file's lines end in the other byte order than that of %s", flag);
        return error_hint(err, "use --encoding %s", form);
    } else if (orders == 2) {
        error_set(err, "the file has no byte-order mark, and doesn't show its byte order");
        return error_hint(err, "use --encoding UTF-16LE or --encoding UTF-16BE");
    }
    return 0;
}

static int choose_decoding(file_format *file, const load_options *given, error *err)
{
    const char *flag = given->encoding;
    sample s = {.in = file->stream};
    const buffer *start = &s.text.data;

    if (sample_take(&s, SAMPLE_GLANCE, err) ||
        foreign_refuse_binary(start->data, start->length, given->delimiter ? given->delimiter : "",
                              err))
        return -1;
    file->decoded = flag && !charset_find(flag) ? flag : NULL;
    for (size_t i = 0; i < COUNT_OF(marks); i++)
        if (start->length >= marks[i].length &&
            memcmp(start->data, marks[i].bytes, marks[i].length) == 0)
            return follow_mark(file, &marks[i], flag, err);
    return follow_no_mark(file, &s, err);
}

static size_t first_line_length(const buffer *text)
{
    const char *end = memchr(text->data, '\n', text->length);

    return end ? (size_t)(end - text->data) : text->length;
}

/* A stray NUL spoils only its row. A file that is full of them from its first line has no rows. */
static int refuse_nuls(stream *in, error *err)
{
    sample s = {.in = in};
    const buffer *start = &s.text.data;
    size_t count = 0, lines = 0;

    if (sample_take(&s, SAMPLE_GLANCE, err))
        return -1;
    if (!memchr(start->data, '\0', first_line_length(start)))
        return 0;
    for (size_t i = 0; i < start->length; i++) {
        count += start->data[i] == '\0';
        lines += start->data[i] == '\n';
    }
    if (count < 3 || count < lines || count < start->length / 32)
        return 0;
    error_set(err, "the file is full of NUL bytes, so it can't be read as text");
    return error_hint(err, "if it is text with no byte-order mark, name its character set with "
                           "--encoding");
}

/* Someone who says how the file is laid out may want its lines as they are. */
static bool describes_layout(const load_options *given)
{
    return given->format || given->delimiter || given->quote || given->escape || given->skip;
}

/* A first line may be long. Leaves the sample taken. */
static int find_text(foreign_text *out, bool *is_one_line, sample *s, error *err)
{
    const buffer *start = &s->text.data;

    if (sample_take(s, SAMPLE_GLANCE, err))
        return -1;
    *out = foreign_find_text(is_one_line, start->data, start->length);
    if (*out == FOREIGN_NONE || s->is_whole || first_line_length(start) < start->length)
        return 0;
    if (sample_take(s, SAMPLE_LARGEST, err))
        return -1;
    *out = foreign_find_text(is_one_line, start->data, start->length);
    return 0;
}

int decode_refuse_text(stream *in, const load_options *given, bool allows_lines, error *err)
{
    sample s = {.in = in};
    const buffer *start = &s.text.data;
    foreign_text format;
    bool is_one_line;

    if (describes_layout(given))
        return 0;
    if (find_text(&format, &is_one_line, &s, err))
        return -1;
    if (format == FOREIGN_NONE ||
        (allows_lines && is_one_line && !memchr(start->data, ',', first_line_length(start))))
        return 0;
    return foreign_refuse_text(format, err);
}

static bool has_suffix(const char *name, const char *suffix)
{
    const char *slash = strrchr(name, '/');
    const char *found = strstr(slash ? slash : name, suffix);

    return found && strchr(".", found[strlen(suffix)]) && !strstr(found, ".csv");
}

int decode_find_json_lines(bool *out, stream *in, const char *name, const load_options *given,
                           error *err)
{
    sample s = {.in = in};
    const buffer *start = &s.text.data;
    foreign_text format;
    bool is_one_line;

    *out = !describes_layout(given) && (has_suffix(name, ".jsonl") || has_suffix(name, ".ndjson"));
    if (*out || describes_layout(given))
        return 0;
    if (find_text(&format, &is_one_line, &s, err))
        return -1;
    if (format != FOREIGN_JSON_LINES && format != FOREIGN_JSON && format != FOREIGN_UNDECIDED)
        return 0;

    const char *first = start->data + strspn(start->data, " \r\n");
    size_t rest = start->length - (size_t)(first - start->data);
    *out = *first == '{' && (is_one_line || !memchr(first, '\n', rest));
    return 0;
}

static int decode_text(file_format *file, const input *from, const options *opts, converter *shared,
                       error *err)
{
    const load_options *given = &opts->load;
    bool has_table = shared != NULL;

    if (choose_decoding(file, given, err) ||
        (file->decoded && stream_transcode(&file->stream, file->decoded, shared, err)) ||
        refuse_nuls(file->stream, err) || named_format_detect_json(file, from, given, err))
        return -1;
    if (dialect_names_fields(&file->dialect))
        return 0;
    return decode_refuse_text(file->stream, given, has_table, err)
               ? -1
               : footer_drop(&file->stream, given->skip_footer, options_record_limit(opts), err);
}

int decode_open(file_format *file, const input *from, const options *opts, converter *shared,
                int stop_fd, error *err)
{
    if (input_open(&file->stream, from, stop_fd, err))
        return -1;
    if (stream_decompress(&file->stream, &file->compression, err) ||
        named_format_detect_parquet(file, from, &opts->load, err) ||
        (file->dialect.format != ROWS_PARQUET && decode_text(file, from, opts, shared, err)))
        return error_at(err, from->name, err->line);
    return 0;
}

int decode_hint(error *err)
{
    return error_hint(err, "name the file's character set with --encoding");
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

int decode_check(sample *s, const file_format *file, uint64_t line, bool allows_some, error *err)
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
    return decode_hint(err);
}
