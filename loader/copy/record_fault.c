#include "loader/copy/record_fault.h"

int record_fail_at(const row *bad, const input_file *from, size_t index, error *err)
{
    const copy_plan *plan = from->plan;

    if (index < plan->field_count && plan->fields[index])
        error_column(err, plan->fields[index]->name);
    return error_at(err, from->name, bad->line);
}

static void add_hint(const row *bad, const input_file *from, error *err)
{
    bad_record record = {.row = bad,
                         .expected_fields = from->plan->field_count,
                         .is_first = from->first_line == bad->line,
                         .follows_header = from->header.count > 0};

    if (input_format_of(&from->dialect)->hint)
        input_format_of(&from->dialect)->hint(&record, &from->dialect, err);
}

int record_explain(const row *bad, const input_file *from, error *err)
{
    size_t expected = from->plan->field_count;

    if (bad->fault != FAULT_NONE) {
        row_explain_fault(bad, err);
        add_hint(bad, from, err);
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
        add_hint(bad, from, err);
        return record_fail_at(bad, from, bad->count, err);
    }
    error_set(err, "extra data after the last column: the row has %zu field%s, not %zu", bad->count,
              bad->count == 1 ? "" : "s", expected);
    add_hint(bad, from, err);
    return record_fail_at(bad, from, expected - 1, err);
}
