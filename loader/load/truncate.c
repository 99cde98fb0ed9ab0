#include "loader/load/truncate.h"

#include <stdlib.h>
#include <string.h>

#include "loader/pg/copy.h"
#include "loader/pg/quote.h"

int truncate_within(lane *l, const table_info *table, error *err)
{
    bool is_plain = table->kind == 'r';

    /* COPY fills no table that inherits from this one, so none of them is emptied. */
    if (lane_begin(l, err) ||
        pg_executef(l->conn, err, "TRUNCATE %s%s", is_plain ? "ONLY " : "", table->name))
        return -1;
    l->freeze = is_plain;
    return 0;
}

/* It has the real table's name, so that the server's errors read the same. */
static int create_stand_in(buffer *name, lane *l, const copy_plan *plan, error *err)
{
    buffer sql = {0};

    buffer_puts(name, "pg_temp.");
    quote_name(name, plan->table->bare_name);
    buffer_printf(&sql, "CREATE TABLE %s (", buffer_text(name));
    for (size_t i = 0; i < plan->column_count; i++)
        buffer_printf(&sql, "%s%s %s", i ? ", " : "", plan->columns[i].info->quoted,
                      plan->columns[i].info->type_name);
    buffer_putc(&sql, ')');

    int status = buffer_check(name, err) || lane_begin(l, err) ? -1 : 0;
    if (status == 0)
        status = pg_execute_buffer(l->conn, &sql, err);
    buffer_free(&sql);
    return status;
}

/* Someone who may not make temporary tables gets only the client's checks. */
static int try_on_stand_in(lane *l, payload rows, error *err)
{
    copy_plan plan = *rows.plan;
    buffer name = {0};
    int status = create_stand_in(&name, l, &plan, err);

    plan.target = buffer_text(&name);
    rows.plan = &plan;
    if (status == 0)
        status = lane_send(l, &rows, err) || lane_end_copy(l, err) ? -1 : 0;
    else if (strcmp(err->sqlstate, "42501") == 0)
        status = 0;
    l->plan = NULL;
    buffer_free(&name);
    return status ? -1 : lane_rollback(l, err);
}

/* The right to empty a table is not the right to fill it, and row security forbids COPY. */
static int try_empty_copy(lane *l, const copy_plan *plan, error *err)
{
    uint64_t rows;

    buffer_clear(&l->sql);
    buffer_printf(&l->sql, "COPY %s FROM STDIN", plan->target);
    if (buffer_check(&l->sql, err) || pg_copy_begin(l->conn, buffer_text(&l->sql), err))
        return -1;
    return pg_copy_end(&rows, &l->context, l->conn, err);
}

static int try_first_batch(lane *l, const parcel *first, error *err)
{
    encoder *enc = calloc(1, sizeof *enc);
    payload rows;

    if (!enc)
        return error_no_memory(err);

    int status = encode_batch(&rows, enc, &first->batch, first->from, err);
    rows.range.count = 0;
    if (status == 0)
        status = try_on_stand_in(l, rows, err);
    encoder_free(enc);
    free(enc);
    return status;
}

int truncate_before(lane *l, const parcel *first, bool has_rejects, error *err)
{
    const copy_plan *plan = first->from->plan;

    if ((!has_rejects && try_first_batch(l, first, err)) || truncate_within(l, plan->table, err) ||
        try_empty_copy(l, plan, err))
        return -1;
    return lane_commit(l, err);
}
