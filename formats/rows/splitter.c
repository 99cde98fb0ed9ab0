#include "formats/rows/splitter.h"

#include <string.h>

#include "formats/rows/lines.h"

#define ALWAYS_INLINE __attribute__((always_inline)) inline

/*
 * A value with syntax in it, as the pieces between the syntax. While there is only one piece, as in
 * "abc", the value stays where it is; a second piece moves it to the splitter's buffer.
 */
typedef struct pieces {
    const char *text;
    size_t length;
    size_t next; /* where the piece that is being read began */
    bool moved;
    bool needs_server;
} pieces;

int splitter_start(splitter *split, const batch *in, const dialect *d, classify_fn classify,
                   error *err)
{
    scanner_start(&split->scan, d, classify);
    split->data = in->data.data;
    split->length = in->data.length;
    split->null_length = strlen(d->null);
    split->delimiter_length = dialect_delimiter_length(d);
    split->is_common = (d->format == ROWS_TEXT || d->escape == d->quote) && !d->delimiter_rest[0] &&
                       !d->other_null_count && !d->trims && !d->skips_space && !d->pads;
    split->at = 0;
    split->line = in->first_line;
    split->pending = split->growth = 0;

    /* No row's values are longer than the batch, so the buffer never moves under them. */
    buffer_clear(&split->values);
    buffer_reserve(&split->values, in->data.length);
    return buffer_check(&split->values, err);
}

int splitter_attach(splitter *split, const batch *in, const dialect *d, error *err)
{
    split->scan.dialect = *d;
    split->data = in->data.data;
    split->length = in->data.length;
    split->null_length = strlen(d->null);
    split->at = 0;
    split->line = in->first_line;
    buffer_clear(&split->values);
    buffer_reserve(&split->values, 3 * in->data.length);
    return buffer_check(&split->values, err);
}

static void put_constants(splitter *split, size_t first, const constant_field *all, size_t count)
{
    static const char nothing[BUFFER_SLACK];

    for (size_t i = 0; i < count; i++) {
        const constant_field *c = &all[i];

        split->fields[first + i] = c->text ? (field){c->text, (uint32_t)c->length, FIELD_VALUE}
                                           : (field){nothing, 0, FIELD_NULL};
        split->growth += c->length;
    }
}

static void put_line(splitter *split, size_t index, uint64_t line)
{
    char *end = split->line_text + LINE_DIGITS, *at = end;

    do
        *--at = (char)('0' + line % 10);
    while (line /= 10);
    split->fields[index] = (field){at, (uint32_t)(end - at), FIELD_VALUE};
    split->growth += (size_t)(end - at);
}

void splitter_add_constants(splitter *split, size_t first, uint64_t line)
{
    const dialect *d = &split->scan.dialect;

    put_constants(split, first, d->constants, d->constant_count);
    put_constants(split, first + d->constant_count, d->added, d->added_count);
    if (d->adds_line)
        put_line(split, first + d->constant_count + d->added_count, line);
}

void splitter_free(splitter *split)
{
    buffer_free(&split->state);
    buffer_free(&split->values);
}

static void move_piece(pieces *value, buffer *values, const char *text, size_t length)
{
    if (!value->moved) {
        char *start = values->data + values->length;

        if (value->length)
            memcpy(start, value->text, value->length);
        values->length += value->length;
        value->text = start;
        value->moved = true;
    }
    memcpy(values->data + values->length, text, length);
    values->length += length;
    value->length += length;
}

static inline void end_piece(pieces *value, splitter *split, size_t at)
{
    if (at <= value->next)
        return;
    if (value->length) {
        move_piece(value, &split->values, split->data + value->next, at - value->next);
    } else {
        value->text = split->data + value->next;
        value->length = at - value->next;
    }
}

static int digit_value(char c, int base)
{
    int digit = base;

    if (c >= '0' && c <= '9')
        digit = c - '0';
    else if ((c | 0x20) >= 'a' && (c | 0x20) <= 'f')
        digit = (c | 0x20) - 'a' + 10;
    return digit < base ? digit : -1;
}

/* Reads what follows a backslash. Returns its length, or 0 if it stands for itself. */
static size_t decode_escape(unsigned char *out, const char *text, size_t length)
{
    static const char letters[] = "bfnrtv";
    static const char controls[] = "\b\f\n\r\t\v";
    const char *letter = memchr(letters, text[0], sizeof letters - 1);

    if (letter) {
        *out = (unsigned char)controls[letter - letters];
        return 1;
    }
    int base = text[0] == 'x' ? 16 : 8;
    size_t first = base == 16;
    size_t at = first;
    int value = 0;
    while (at < length && at < 3 && digit_value(text[at], base) >= 0)
        value = value * base + digit_value(text[at++], base);
    *out = (unsigned char)value;
    return at > first ? at : 0;
}

static void set_fault(row *out, row_fault fault, size_t index)
{
    if (out->fault == FAULT_NONE || fault == FAULT_OPEN_QUOTE) {
        out->fault = fault;
        out->fault_field = index;
    }
}

static void take_backslash(pieces *value, row *out, splitter *split, size_t index)
{
    unsigned char byte;

    if (value->next == split->length) {
        set_fault(out, FAULT_LAST_BACKSLASH, index);
        return;
    }
    if (split->data[value->next] == 'N')
        return;
    size_t used = decode_escape(&byte, split->data + value->next, split->length - value->next);
    if (used) {
        move_piece(value, &split->values, (const char *)&byte, 1);
        value->next += used;
        value->needs_server |= byte == 0 || byte >= 0x80;
    }
}

/* After the escape of a dialect in which it works anywhere. The letters are those of MySQL. */
static void take_escape(pieces *value, row *out, splitter *split)
{
    static const char letters[] = "0bnrtZ";
    static const char controls[] = "\0\b\n\r\t\x1a";

    if (value->next == split->length) {
        set_fault(out, FAULT_LAST_BACKSLASH, out->count);
        return;
    }

    const char *letter = memchr(letters, split->data[value->next], sizeof letters - 1);
    if (!letter || split->scan.dialect.escape != '\\')
        return;
    if (*letter == '0')
        set_fault(out, FAULT_NUL, out->count);
    move_piece(value, &split->values, &controls[letter - letters], 1);
    value->next++;
}

static inline bool spells_first_null(const splitter *split, const char *text, size_t length)
{
    if (length != split->null_length)
        return false;
    for (size_t i = 0; i < length; i++)
        if (text[i] != split->scan.dialect.null[i])
            return false;
    return true;
}

bool splitter_spells_null(const splitter *split, const char *text, size_t length)
{
    const dialect *d = &split->scan.dialect;

    for (size_t i = 0; i < d->other_null_count; i++)
        if (strlen(d->other_nulls[i]) == length && memcmp(d->other_nulls[i], text, length) == 0)
            return true;
    return spells_first_null(split, text, length);
}

/* Visits the next marked byte. At the end of the batch, returns its length with no bit. */
static inline size_t next_mark(uint64_t *bit, uint64_t *pending, splitter *split)
{
    while (!*pending) {
        const block_marks *marks = &split->marks;

        if (split->scan.at >= split->length) {
            *bit = 0;
            return split->length;
        }
        scanner_next(&split->marks, &split->scan, split->data, split->length);
        *pending =
            marks->delimiters | marks->ends | marks->syntax | marks->newlines | marks->oddities;
    }
    size_t at = split->scan.at - BLOCK_SIZE + lowest_bit(*pending);
    *bit = *pending & -*pending;
    *pending ^= *bit;
    return at;
}

/* Where a field ended, and the bit of that separator. */
typedef struct field_end {
    size_t at;
    uint64_t bit;
} field_end;

static bool is_space(char c)
{
    return c == ' ' || c == '\t';
}

static void check_after_quote(row *out, const splitter *split, size_t at, size_t end)
{
    while (at < end && is_space(split->data[at]))
        at++;
    if (at < end)
        set_fault(out, FAULT_AFTER_QUOTE, out->count);
}

/* For a mark that is neither syntax nor a separator. */
static inline void take_other_mark(row *out, splitter *split, field_end mark)
{
    if (mark.bit & split->marks.newlines)
        split->line++;
    else if (split->data[mark.at] == '\0')
        set_fault(out, FAULT_NUL, out->count);
    else
        out->stray_quote = split->scan.dialect.format == ROWS_CSV;
}

/* Reads a field of a common dialect from its first mark on, when that mark isn't its end. */
static ALWAYS_INLINE field_end take_marked_field(field *to, row *out, splitter *split, size_t start,
                                                 field_end mark)
{
    const char *raw = split->data + start;
    pieces value = {.text = raw, .next = start};
    bool is_text = split->scan.dialect.format == ROWS_TEXT;
    bool quoted = false;

    while (mark.bit & ~(split->marks.delimiters | split->marks.ends)) {
        if (mark.bit & split->marks.syntax) {
            end_piece(&value, split, mark.at);
            value.next = mark.at + 1;
            quoted = !is_text;
            if (is_text)
                take_backslash(&value, out, split, out->count);
        } else {
            take_other_mark(out, split, mark);
        }
        mark.at = next_mark(&mark.bit, &split->pending, split);
    }
    if (mark.at > value.next) {
        if (quoted)
            check_after_quote(out, split, value.next, mark.at);
        end_piece(&value, split, mark.at);
    }

    out->is_quoted |= quoted;
    if (!quoted && spells_first_null(split, raw, mark.at - start))
        *to = (field){raw, (uint32_t)(mark.at - start), FIELD_NULL};
    else if (value.needs_server)
        *to = (field){raw, (uint32_t)(mark.at - start), FIELD_ESCAPED};
    else
        *to = (field){value.text, (uint32_t)value.length, FIELD_VALUE};
    return mark;
}

/* Reads a field of any dialect from its first mark on. */
static field_end take_any_field(field *to, row *out, splitter *split, size_t start, field_end mark)
{
    const dialect *d = &split->scan.dialect;
    const char *data = split->data;
    bool doubles = d->escape == d->quote || d->escapes_anywhere;
    size_t quotes = 0, after_quote = 0;

    while (start < mark.at &&
           (d->trims ? is_space(data[start]) : d->skips_space && out->count && data[start] == ' '))
        start++;

    pieces value = {.text = data + start, .next = start};
    size_t kept = start; /* nothing before this is trimmed from the end */
    while (mark.bit & ~(split->marks.delimiters | split->marks.ends)) {
        if (mark.bit & split->marks.syntax) {
            bool is_quote = d->quote && data[mark.at] == d->quote;

            end_piece(&value, split, mark.at);
            value.next = mark.at + 1;
            kept = mark.at + (is_quote ? 1 : 2);
            quotes += is_quote;
            if (is_quote)
                after_quote = value.next;
            else if (d->format == ROWS_TEXT)
                take_backslash(&value, out, split, out->count);
            else if (d->escapes_anywhere)
                take_escape(&value, out, split);
        } else {
            take_other_mark(out, split, mark);
        }
        mark.at = next_mark(&mark.bit, &split->pending, split);
    }

    size_t end = mark.at;
    while (d->trims && end > kept && is_space(data[end - 1]))
        end--;
    end_piece(&value, split, end);
    if (quotes > 2 && !doubles)
        set_fault(out, FAULT_AFTER_QUOTE, out->count);
    if (quotes)
        check_after_quote(out, split, after_quote, end);

    out->is_quoted |= quotes > 0;
    *to = (field){data + start, (uint32_t)(end - start), FIELD_NULL};
    if (!quotes && splitter_spells_null(split, to->text, to->length))
        return mark;
    if (d->escapes_anywhere && to->length == 2 && to->text[0] == d->escape && to->text[1] == 'N')
        set_fault(out, FAULT_UNNAMED_NULL, out->count);
    if (value.needs_server)
        to->kind = FIELD_ESCAPED;
    else
        *to = (field){value.text, (uint32_t)value.length, FIELD_VALUE};
    return mark;
}

/*
 * Asks whether a record would be rows if its quotes were ordinary characters. Much tab-separated
 * text is written with no quoting, so there that is a fault. A short line among many others
 * doesn't clear the record: it may be a bad row.
 */
static __attribute__((noinline)) void weigh_quotes(row *out, const dialect *d)
{
    if (!d->doubts_quotes || d->width < 2)
        return;

    line_counts plain = lines_count(out->raw, out->raw_length, d);
    if (!plain.first_is_whole || !plain.last_is_whole || plain.whole * 2 <= plain.lines ||
        plain.delimiters < out->count || (plain.lines == 1 && plain.delimiters + 1 < d->width))
        return;
    if (d->delimiter != '\t') {
        out->holds_rows = plain.lines > 1;
    } else if (out->fault != FAULT_OPEN_QUOTE) {
        out->fault = FAULT_TWO_READINGS;
        out->fault_field = MAX_FIELDS;
    }
}

static void pad_row(row *out, splitter *split)
{
    const dialect *d = &split->scan.dialect;

    if (out->count >= d->width || d->width > MAX_FIELDS || out->blank ||
        (d->format == ROWS_CSV && row_is_empty(out, d)))
        return;
    weigh_quotes(out, d);
    while (out->fault == FAULT_NONE && out->count < d->width)
        split->fields[out->count++] = (field){out->raw, 0, FIELD_NULL};
}

static ALWAYS_INLINE void end_row(row *out, splitter *split, field_end end)
{
    const dialect *d = &split->scan.dialect;
    size_t next = end.at;

    if (end.bit) {
        line_end ending = line_end_at(split->data, end.at, split->length);

        if (d->format == ROWS_TEXT && ending != d->line_end)
            set_fault(out, FAULT_LINE_END, out->count - 1);
        next += line_end_length(ending);
    } else if (split->scan.in_quote) {
        set_fault(out, FAULT_OPEN_QUOTE, out->count - 1);
    }
    out->blank = end.at == split->at;
    out->raw_length = next - split->at;
    split->at = next;
    if (split->line++ != out->line)
        weigh_quotes(out, d);
}

static __attribute__((noinline)) void split_any_row(row *out, splitter *split)
{
    size_t start = split->at;
    field_end end;

    do {
        field *to = &split->fields[out->count < MAX_FIELDS ? out->count : MAX_FIELDS];

        end.at = next_mark(&end.bit, &split->pending, split);
        end = take_any_field(to, out, split, start, end);
        out->count++;
        start = end.at + split->delimiter_length;
    } while (end.bit & split->marks.delimiters);
    end_row(out, split, end);
    if (split->scan.dialect.pads)
        pad_row(out, split);
}

bool splitter_next(row *out, splitter *split)
{
    uint64_t pending = split->pending;
    size_t start = split->at;
    size_t count = 0;
    field_end end;

    if (start >= split->length)
        return false;
    *out = (row){.fields = split->fields, .raw = split->data + start, .line = split->line};
    split->values.length = split->growth = 0;
    if (__builtin_expect(!split->is_common, 0)) {
        split_any_row(out, split);
        return true;
    }
    do {
        field *to = &split->fields[count < MAX_FIELDS ? count : MAX_FIELDS];

        end.at = next_mark(&end.bit, &pending, split);
        if (__builtin_expect(!(end.bit & ~(split->marks.delimiters | split->marks.ends)), 1)) {
            const char *text = split->data + start;
            size_t length = end.at - start;

            *to = (field){text, (uint32_t)length,
                          spells_first_null(split, text, length) ? FIELD_NULL : FIELD_VALUE};
        } else {
            out->count = count;
            split->pending = pending;
            end = take_marked_field(to, out, split, start, end);
            pending = split->pending;
        }
        count++;
        start = end.at + 1;
    } while (end.bit & split->marks.delimiters);

    split->pending = pending;
    out->count = count;
    end_row(out, split, end);
    return true;
}

/* Spaces between delimiters are values, unless the dialect drops them. */
bool row_has_only_separators(const row *r, const dialect *d)
{
    bool has_delimiter = false, has_space = false;

    for (size_t at = 0; at < r->raw_length; at++) {
        char c = r->raw[at];

        if (dialect_delimiter_at(d, r->raw + at, r->raw_length - at)) {
            has_delimiter = true;
            at += dialect_delimiter_length(d) - 1;
        } else if (is_space(c)) {
            has_space = true;
        } else if (c != '\r' && c != '\n') {
            return false;
        }
    }
    return !has_delimiter || !has_space || d->trims || d->skips_space;
}

int row_explain_fault(const row *bad, error *err)
{
    switch (bad->fault) {
    case FAULT_NUL:
        error_set(err, "the value holds a NUL byte, which PostgreSQL can't store");
        return error_hint(err, "the file may be damaged, or be in UTF-16");
    case FAULT_OPEN_QUOTE:
        error_set(err, "unclosed quote: the input ends inside a quoted value");
        return error_hint(
            err,
            "the file may be cut off; if its quotes are ordinary characters, use --quote none");
    case FAULT_AFTER_QUOTE:
        error_set(err, "there is text after the closing quote of a value");
        return error_hint(err, "write a quote inside quotes twice; if the file's quotes are "
                               "ordinary characters, use --quote none");
    case FAULT_TWO_READINGS:
        error_set(err, "the file reads two ways: a quote here may enclose a value, or be an "
                       "ordinary character");
        return error_hint(
            err,
            "use --quote none to keep quotes as typed, or --quote '\"' if they enclose values");
    case FAULT_UNNAMED_NULL:
        error_set(err, "the value is \\N, which is not one of the NULL strings");
        return error_hint(err, "if it means NULL, use --null '\\N'");
    case FAULT_DESCRIBED:
    case FAULT_UNKNOWN_NAME:
        *err = *bad->why;
        return -1;
    case FAULT_LAST_BACKSLASH:
        return error_set(err, "the input ends in the middle of a backslash escape");
    default:
        error_set(err, "this line doesn't end as the first line does");
        return error_hint(err, "in text format, write a carriage return in a value as \\r, and a "
                               "newline as \\n");
    }
}
