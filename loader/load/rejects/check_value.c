#include "loader/load/rejects/check_value.h"

#include <string.h>

#include "loader/load/rejects/savepoint.h"
#include "loader/pg/quote.h"

#define SQLSTATE_NOT_NULL "23502"

static const char undo_sql[] = "ROLLBACK TO probe; RELEASE probe";

static bool is_data_exception(const error *err)
{
    return strncmp(err->sqlstate, "22", 2) == 0;
}

/* Such a value means the same in a query as in the file, whatever the file's encoding. */
static bool is_ascii(const field *value)
{
    for (uint32_t i = 0; i < value->length; i++)
        if (value->text[i] & 0x80)
            return false;
    return value->kind == FIELD_VALUE;
}

/* A cast is never stricter than COPY, takes fewer round trips, and uses up no sequence. */
static int cast_value(bool *is_bad, lane *l, const field *value, const column_info *column,
                      error *err)
{
    buffer_clear(&l->sql);
    buffer_puts(&l->sql, "SAVEPOINT probe; SELECT ");
    quote_literal_slice(&l->sql, value->text, value->length);
    buffer_printf(&l->sql, "::%s IS NULL; RELEASE probe", column->type_name);
    if (buffer_check(&l->sql, err))
        return -1;
    if (pg_execute_buffer(l->conn, &l->sql, err) == 0)
        return 0;
    if (err->kind != ERROR_FAILED)
        return -1;
    error_column(err, column->name);
    *is_bad = is_data_exception(err);
    return pg_execute(l->conn, undo_sql, err);
}

/* A trigger may look at rows that are yet to be sent, but runs only once the values are read. */
static bool is_own_fault(const error *why, const table_info *table)
{
    if (table->has_triggers)
        return is_data_exception(why) && why->column[0];
    return is_data_exception(why) || strcmp(why->sqlstate, SQLSTATE_NOT_NULL) == 0;
}

static int copy_row(bool *is_bad, lane *l, const payload *alone, error *err)
{
    result_table before = l->pending;
    const table_info *checked = l->checked;

    if (pg_execute(l->conn, "SAVEPOINT probe", err))
        return -1;
    if (lane_send(l, alone, err) || lane_end_copy(l, err)) {
        if (!trial_blames_row(err))
            return -1;
        *is_bad = is_own_fault(err, alone->plan->table);
    }
    l->pending = before;
    l->checked = checked;
    return lane_abort_copy(l, err) ? -1 : pg_execute(l->conn, undo_sql, err);
}

int probe_row(bool *is_bad, lane *l, const doubt *d, error *err)
{
    payload alone = {.plan = d->plan,
                     .data = d->text,
                     .length = d->length,
                     .rows = 1,
                     .runs = &d->place,
                     .run_count = 1};

    *is_bad = false;
    if (!l->conn)
        return 0;
    if (lane_end_copy(l, err))
        return -1;
    if (d->column && is_ascii(&d->value))
        return cast_value(is_bad, l, &d->value, d->column, err);
    return copy_row(is_bad, l, &alone, err);
}
