#include "loader/engine/record.h"

int record_fail_at(const row *bad, const source *from, size_t index, error *err)
{
    const copy_plan *plan = from->plan;

    if (index < plan->field_count && plan->fields[index])
        error_column(err, plan->fields[index]->name);
    return error_at(err, from->name, bad->line);
}

int record_explain(const row *bad, const source *from, error *err)
{
    size_t expected = from->plan->field_count;

    if (bad->fault != FAULT_NONE) {
        row_explain_fault(bad, err);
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
        return record_fail_at(bad, from, bad->count, err);
    }
    error_set(err, "extra data after the last column: the row has %zu field%s, not %zu", bad->count,
              bad->count == 1 ? "" : "s", expected);
    return record_fail_at(bad, from, expected - 1, err);
}

/* An open quote has swallowed all that follows it, and may mean that the file is cut off. */
bool record_can_be_rejected(const row *bad, const source *from)
{
    (void)from;
    return bad->fault != FAULT_OPEN_QUOTE;
}
