#include "loader/load/rejects/check_value.h"

#include "loader/load/rejects/savepoint.h"
#include "loader/pg/quote.h"
#include "loader/pg/sqlstate.h"

static const char undo_sql[] = "ROLLBACK TO probe; RELEASE probe";

static bool is_data_exception(const error *err)
{
    return sqlstate_in_class(err->sqlstate, SQLCLASS_DATA);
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
static int cast_value(bool *is_bad, copy_writer *writer, const field *value,
                      const column_info *column, error *err)
{
    buffer_clear(&writer->sql);
    buffer_puts(&writer->sql, "SAVEPOINT probe; SELECT ");
    quote_literal_slice(&writer->sql, value->text, value->length);
    buffer_printf(&writer->sql, "::%s IS NULL; RELEASE probe", column->type_name);
    if (buffer_check(&writer->sql, err))
        return -1;
    if (pg_execute_buffer(writer->conn, &writer->sql, err) == 0)
        return 0;
    if (err->kind != ERROR_FAILED)
        return -1;
    error_column(err, column->name);
    *is_bad = is_data_exception(err);
    return pg_execute(writer->conn, undo_sql, err);
}

/* A trigger may look at rows that are yet to be sent, but runs only once the values are read. */
static bool is_own_fault(const error *why, const table_info *table)
{
    if (table->has_triggers)
        return is_data_exception(why) && why->column[0];
    return is_data_exception(why) || sqlstate_is(why, SQLSTATE_NOT_NULL);
}

static int copy_row(bool *is_bad, copy_writer *writer, const encoded_batch *alone, error *err)
{
    result_table before = writer->pending;
    const table_info *checked = writer->checked;

    if (pg_execute(writer->conn, "SAVEPOINT probe", err))
        return -1;
    if (copy_writer_send(writer, alone, err) || copy_writer_end_copy(writer, err)) {
        if (!sqlstate_blames_row(err))
            return -1;
        *is_bad = is_own_fault(err, alone->plan->table);
    }
    writer->pending = before;
    writer->checked = checked;
    return copy_writer_abort_copy(writer, err) ? -1 : pg_execute(writer->conn, undo_sql, err);
}

int check_value(bool *is_bad, copy_writer *writer, const value_check *check, error *err)
{
    encoded_batch alone = {.plan = check->plan,
                           .data = check->text,
                           .length = check->length,
                           .rows = 1,
                           .runs = &check->place,
                           .run_count = 1};

    *is_bad = false;
    if (!writer->conn)
        return 0;
    if (copy_writer_end_copy(writer, err))
        return -1;
    if (check->column && is_ascii(&check->value))
        return cast_value(is_bad, writer, &check->value, check->column, err);
    return copy_row(is_bad, writer, &alone, err);
}
