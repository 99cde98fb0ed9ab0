#include "loader/copy/record_fault.h"

#include "formats/rows/lines.h"

int record_fail_at(const row *bad, const input_file *from, size_t index, error *err)
{
    const copy_plan *plan = from->plan;

    if (index < plan->field_count && plan->fields[index])
        error_column(err, plan->fields[index]->name);
    return error_at(err, from->name, bad->line);
}

static bool has_text(const row *r, const char *text, size_t length)
{
    for (size_t at = 0; at + length <= r->raw_length; at++)
        if (memcmp(r->raw + at, text, length) == 0)
            return true;
    return false;
}

/* Names the flag, if there is one, under which the record would have a row's fields. */
static void hint_at_width(const row *bad, const input_file *from, error *err)
{
    const dialect *d = &from->dialect;
    line_counts plain = lines_count(bad->raw, bad->raw_length, d);
    bool is_csv = d->format == ROWS_CSV;
    bool is_short = bad->count < from->plan->field_count;

    if (is_csv && !d->escapes_anywhere &&
        (has_text(bad, (char[]){'\\', d->delimiter}, 2) || has_text(bad, "\\\n", 2) ||
         (d->quote && has_text(bad, (char[]){'\\', d->quote}, 2))))
        error_hint(err, "if a backslash escapes the character after it, use --escape-anywhere");
    else if (bad->is_quoted && plain.whole == plain.lines)
        error_hint(err, "if the file's quotes are ordinary characters, use --quote none");
    else if (is_short && bad->count == 1 && from->first_line == bad->line)
        error_hint(err, "name what separates the fields with --delimiter, such as '|~|' or "
                        "'\\x05'; or, if the rest of the row is NULL, use --pad-short-rows");
    else if (is_short)
        error_hint(err, "use --pad-short-rows if the missing fields are NULL, or --rejects FILE "
                        "to load the other rows");
    else if (from->first_line == bad->line && !from->header.count)
        error_hint(err, "to leave a field out, write - for it in --columns; or use --rejects FILE "
                        "to load the other rows");
}

int record_explain(const row *bad, const input_file *from, error *err)
{
    size_t expected = from->plan->field_count;

    if (bad->fault != FAULT_NONE) {
        row_explain_fault(bad, err);
        if (bad->fault != FAULT_NUL && from->dialect.escape == from->dialect.quote &&
            from->dialect.quote && has_text(bad, (char[]){'\\', from->dialect.quote}, 2))
            error_hint(err, "if a backslash escapes a quote, use --escape '\\' or "
                            "--escape-anywhere; if quotes are ordinary characters, --quote none");
        return record_fail_at(bad, from, bad->fault_field, err);
    }
    if (from->has_last_delimiter && bad->count == expected) {
        error_set(err, "missing data: before its last delimiter the row has %zu field%s, not %zu",
                  expected - 1, expected == 2 ? "" : "s", expected);
        return record_fail_at(bad, from, expected - 1, err);
    }
    if (bad->count < expected) {
        error_set(err, "missing data: the row has %zu field%s, not %zu", bad->count,
                  bad->count == 1 ? "" : "s", expected);
        hint_at_width(bad, from, err);
        return record_fail_at(bad, from, bad->count, err);
    }
    error_set(err, "extra data after the last column: the row has %zu field%s, not %zu", bad->count,
              bad->count == 1 ? "" : "s", expected);
    hint_at_width(bad, from, err);
    return record_fail_at(bad, from, expected - 1, err);
}

/*
 * An open quote has swallowed all that follows it, and may mean that the file is cut off. One that
 * a later row's quote has closed has swallowed the rows between, which are not bad.
 */
bool record_can_be_rejected(const row *bad, const input_file *from)
{
    if (bad->fault == FAULT_OPEN_QUOTE || bad->fault == FAULT_TWO_READINGS)
        return false;
    return !bad->is_quoted || bad->fault == FAULT_NUL ||
           !lines_count(bad->raw, bad->raw_length, &from->dialect).later_wide;
}
