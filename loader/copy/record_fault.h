/* Says whether a record has the shape of a row of the table, and if not, why not. */
#ifndef PGHAUL_COPY_RECORD_FAULT_H
#define PGHAUL_COPY_RECORD_FAULT_H

#include "loader/copy/plan.h"

/* Whether a record is sound, and has the plan's fields. */
static inline bool source_fits_row(const input_file *from, const row *r)
{
    size_t count = from->plan->field_count;

    if (r->fault != FAULT_NONE)
        return false;

    /* Where lines end with a delimiter, an empty last field is that and not a NULL. */
    if (from->has_last_delimiter && r->count > 1 && r->count <= count + 1 &&
        !r->fields[r->count - 1].length)
        return r->count == count + 1;
    return r->count == count || (count == 0 && r->blank);
}

/* The same for the splitter's current row, which then has the file's constants too. */
static inline bool source_take_row(const input_file *from, const row *r, splitter *split)
{
    if (!source_fits_row(from, r))
        return false;
    if (from->plan->constant_count)
        splitter_add_constants(split, from->plan->field_count, r->line);
    return true;
}

/* For a record that doesn't fit. Names the file, the line and the column, and returns -1. */
int record_explain(const row *bad, const input_file *from, error *err);

/* Gives *err the place of a record's field, and returns -1. */
int record_fail_at(const row *bad, const input_file *from, size_t index, error *err);

#endif
