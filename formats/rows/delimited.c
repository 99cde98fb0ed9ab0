#include "formats/rows/delimited.h"

#include <xxhash.h>

#include "formats/rows/lines.h"

static int start_rows(splitter *split, const batch *in, const dialect *d, error *err)
{
    return splitter_start(split, in, d, NULL, err);
}

static bool is_copy_text(const batch *in, const dialect *d)
{
    return dialect_is_plain_text(d) && in->lines == in->records && !in->unterminated;
}

static void describe(buffer *out, const dialect *d)
{
    buffer_printf(out, ", delimiter '%s'",
                  dialect_delimiter_text((char[LONGEST_DELIMITER + 1]){0}, d));
    if (d->format == ROWS_CSV && !d->quote)
        buffer_puts(out, ", no quote");
    else if (d->format == ROWS_CSV)
        buffer_printf(out, ", quote '%c'", d->quote);
    if (d->format == ROWS_CSV && d->escape != d->quote)
        buffer_printf(out, ", escape '%s'", (char[]){d->escape, '\0'});
    for (size_t i = 0; i < d->other_null_count; i++)
        buffer_printf(out, ", null '%s'", d->other_nulls[i]);
    buffer_printf(out, ", null '%s'", d->null);
}

static uint64_t hash_text(const char *text, uint64_t hash)
{
    return XXH3_64bits_withSeed(text, strlen(text), hash);
}

/* A dialect that COPY has too adds nothing, so that every release gives it the same hash. */
static uint64_t hash_extensions(const dialect *d, uint64_t hash)
{
    char marks[] = {(char)d->escapes_anywhere, (char)d->trims, (char)d->skips_space, (char)d->pads};

    if (d->escapes_anywhere || d->trims || d->skips_space || d->pads)
        hash = XXH3_64bits_withSeed(marks, sizeof marks, hash);
    if (d->delimiter_rest[0])
        hash = hash_text(d->delimiter_rest, hash);
    for (size_t i = 0; i < d->other_null_count; i++)
        hash = XXH3_64bits_withSeed(d->other_nulls[i], strlen(d->other_nulls[i]) + 1, hash);
    return hash;
}

static uint64_t hash_settings(const dialect *d, bool has_last_delimiter, const char *encoding,
                              const char *const *columns, size_t count)
{
    char marks[] = {(char)d->format, d->delimiter, d->quote, d->escape, (char)has_last_delimiter};
    uint64_t hash = XXH3_64bits_withSeed(marks, sizeof marks, 0);

    hash = hash_text(encoding, hash_text(d->null, hash));
    for (size_t i = 0; i < count; i++)
        hash = hash_text(columns[i], hash);
    return hash_extensions(d, hash);
}

static bool has_text(const row *r, const char *text, size_t length)
{
    for (size_t at = 0; at + length <= r->raw_length; at++)
        if (memcmp(r->raw + at, text, length) == 0)
            return true;
    return false;
}

/* Names the flag, if there is one, under which the record would have a row's fields. */
static void hint_at_width(const bad_record *record, const dialect *d, error *err)
{
    const row *bad = record->row;
    line_counts plain = lines_count(bad->raw, bad->raw_length, d);
    bool is_csv = d->format == ROWS_CSV;
    bool is_short = bad->count < record->expected_fields;

    if (is_csv && !d->escapes_anywhere &&
        (has_text(bad, (char[]){'\\', d->delimiter}, 2) || has_text(bad, "\\\n", 2) ||
         (d->quote && has_text(bad, (char[]){'\\', d->quote}, 2))))
        error_hint(err, "if a backslash escapes the character after it, use --escape-anywhere");
    else if (bad->is_quoted && plain.whole == plain.lines)
        error_hint(err, "if the file's quotes are ordinary characters, use --quote none");
    else if (is_short && bad->count == 1 && record->is_first)
        error_hint(err, "name what separates the fields with --delimiter, such as '|~|' or "
                        "'\\x05'; or, if the rest of the row is NULL, use --pad-short-rows");
    else if (is_short)
        error_hint(err, "use --pad-short-rows if the missing fields are NULL, or --rejects FILE "
                        "to load the other rows");
    else if (record->is_first && !record->follows_header)
        error_hint(err, "to leave a field out, write - for it in --columns; or use --rejects FILE "
                        "to load the other rows");
}

static void hint(const bad_record *bad, const dialect *d, error *err)
{
    if (bad->row->fault == FAULT_NONE)
        hint_at_width(bad, d, err);
    else if (bad->row->fault != FAULT_NUL && d->escape == d->quote && d->quote &&
             has_text(bad->row, (char[]){'\\', d->quote}, 2))
        error_hint(err, "if a backslash escapes a quote, use --escape '\\' or "
                        "--escape-anywhere; if quotes are ordinary characters, --quote none");
}

/*
 * An open quote has swallowed all that follows it, and may mean that the file is cut off. One that
 * a later row's quote has closed has swallowed the rows between, which are not bad.
 */
static bool can_reject(const row *bad, const dialect *d)
{
    if (bad->fault == FAULT_OPEN_QUOTE || bad->fault == FAULT_TWO_READINGS)
        return false;
    return !bad->is_quoted || bad->fault == FAULT_NUL ||
           !lines_count(bad->raw, bad->raw_length, d).later_wide;
}

static void write_constant(buffer *out, const char *text, size_t length, const dialect *d)
{
    bool is_quoted = text && d->format == ROWS_CSV && d->quote;

    buffer_append(out, &d->quote, is_quoted);
    buffer_puts(out, text ? "" : d->null);
    for (size_t i = 0; text && i < length; i++) {
        if (is_quoted && (text[i] == d->quote || text[i] == d->escape))
            buffer_putc(out, d->escape);
        else if (d->format == ROWS_TEXT && (strchr("\\\r\n", text[i]) || text[i] == d->delimiter))
            buffer_putc(out, '\\');
        buffer_putc(out, text[i]);
    }
    buffer_append(out, &d->quote, is_quoted);
    buffer_puts(out, dialect_delimiter_text((char[LONGEST_DELIMITER + 1]){0}, d));
}

/* The constants go first, where a row with too few fields doesn't move them. */
static void write_record(buffer *out, const char *raw, size_t length, bool is_header,
                         const dialect *d)
{
    for (const constant_field *c = d->constants; c && c < d->constants + d->constant_count; c++)
        write_constant(out, is_header ? c->name : c->text, is_header ? strlen(c->name) : c->length,
                       d);
    buffer_append(out, raw, length);
}

void delimited_write_header(buffer *out, const char *raw, size_t length, const dialect *d)
{
    write_record(out, raw, length, true, d);
}

static void write_reject(buffer *out, const char *raw, size_t length, const dialect *d)
{
    write_record(out, raw, length, false, d);
    if (length && raw[length - 1] != '\n' && raw[length - 1] != '\r')
        buffer_puts(out, d->line_end == LINE_END_CRLF ? "\r\n"
                         : d->line_end == LINE_END_CR ? "\r"
                                                      : "\n");
}

const input_format csv_format = {
    .name = "csv",
    .empty_is_null = true,
    .next_batch = cutter_next,
    .start_rows = start_rows,
    .next_row = splitter_next,
    .is_empty_row = row_is_empty,
    .describe = describe,
    .hash = hash_settings,
    .hint = hint,
    .can_reject = can_reject,
    .write_reject = write_reject,
};

const input_format copy_text_format = {
    .name = "text",
    .next_batch = cutter_next,
    .start_rows = start_rows,
    .next_row = splitter_next,
    .is_copy_text = is_copy_text,
    .describe = describe,
    .hash = hash_settings,
    .hint = hint,
    .can_reject = can_reject,
    .write_reject = write_reject,
};
