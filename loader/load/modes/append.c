/*
 * Adds the rows that --expr and --where make to the table's own, in the input's order.
 *
 * One statement takes them from the staged fields to the table. If a row spoils that, the SQL is
 * first run for all the rows, and only then are they inserted, in steps. So a subquery on the table
 * finds the same rows there, whether or not some other row is bad.
 */
#include "loader/load/modes/compute.h"
#include "loader/pg/sqlstate.h"

/* It needs the same rights as the real INSERT. */
void append_write_check(buffer *sql, const staging *s)
{
    staging_write_into(sql, s);
    for (size_t i = 0; i < s->plan->column_count; i++)
        buffer_puts(sql, i ? ", NULL" : "SELECT NULL");
}

static int insert_fields(merge_counts *counts, const steps *st, const char *source, error *err)
{
    buffer query = {0};

    compute_write_insert(&query, st->staging, false, source);
    return steps_insert(counts, st, &query, err);
}

static int insert_rows(merge_counts *counts, const steps *st, const char *source, error *err)
{
    buffer query = {0};

    staging_write_insert(&query, st->staging);
    buffer_printf(&query, "%s ORDER BY %s", source, st->staging->number_column);
    return steps_insert(counts, st, &query, err);
}

int append_rows(merge_counts *counts, const staging *s, pg_conn *conn, error *err)
{
    static const step_statement insert = {.execute = insert_rows};

    return steps_run_table(counts, &insert, s, s->name, conn, err);
}

int append_run(merge_counts *counts, const staging *s, pg_conn *conn, error *err)
{
    static const step_statement direct = {insert_fields, compute_blames_row, NULL};
    steps st = {.statement = &direct, .staging = s, .conn = conn, .counts = counts};
    merge_counts made = {0};
    bool is_done;

    if (steps_try(&is_done, &st, s->copy_name, err))
        return -1;
    if (is_done)
        return 0;

    error why = *err;
    if (staging_create_computed(s, conn, err)) {
        if (!sqlstate_is(err, SQLSTATE_NO_PRIVILEGE))
            return -1;
        *err = why;
        return error_hint(err, "to find the row, pghaul needs the right to make temporary tables");
    }
    if (compute_rows(&made, s, conn, err) || append_rows(counts, s, conn, err))
        return -1;
    counts->rows.rejected += made.rows.rejected;
    return pg_executef(conn, err, "DROP TABLE %s", s->name);
}
