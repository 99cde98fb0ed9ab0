#include "loader/restore/exec/copy_raw.h"

#include <inttypes.h>

#include "loader/copy/copy_error.h"
#include "loader/pg/copy.h"
#include "loader/restore/counters.h"

static int send_stream(table_data *data, session *s, error *err)
{
    run *r = data->context->run;
    numbered_batch *numbered = &s->worker.numbered;

    while (!pg_copy_has_failed(s->writer.conn)) {
        if (run_is_stopping(r))
            return error_stopped(err);
        if (batch_source_next(numbered, &data->batches, err))
            return -1;
        if (!numbered->from)
            break;
        if (pg_copy_put(s->writer.conn, numbered->batch.data.data, numbered->batch.data.length,
                        err))
            return -1;
        if (data->source.unit)
            ledger_part_add(&s->writer.unrecorded,
                            cursor_range(&numbered->batch, data->source.unit, data->source.seed));
        atomic_fetch_add(&r->rows, numbered->batch.records);
        atomic_fetch_add(&r->bytes, numbered->batch.data.length);
    }
    return 0;
}

int copy_raw_send(table_data *data, session *s, error *err)
{
    const buffer *rows = &data->batches.ahead[0].batch.data;

    if (!data->is_small)
        return send_stream(data, s, err);
    return pg_copy_queue(s->writer.conn, rows->data, rows->length, err);
}

void copy_raw_locate(error *err, const table_data *data, const char *context)
{
    arena memory = {0};
    column_info *infos = arena_alloc(&memory, data->column_count + 1, sizeof *infos);
    table_info table = {.bare_name = data->item.table->name.name};
    copy_plan plan = {
        .table = &table,
        .columns = arena_alloc(&memory, data->column_count + 1, sizeof *plan.columns),
    };

    for (; !memory.broken && plan.column_count < data->column_count; plan.column_count++) {
        infos[plan.column_count].name = data->columns[plan.column_count];
        plan.columns[plan.column_count].info = &infos[plan.column_count];
    }

    uint64_t number = copy_error_row(err, context, &plan);
    if (number && number <= data->records)
        err->line = data->first_line + number - 1;
    arena_free(&memory);
}

/* Only a trigger or a foreign table may rightly store fewer rows than it was sent. */
static int check_count(table_data *data, session *s, error *err)
{
    uint64_t stored = data->item.stored;

    if (data->has_options || stored == data->records)
        return 0;
    if (table_data_describe(data, s->writer.conn, err))
        return -1;
    if (stored < data->records && (data->table.has_triggers || data->table.has_foreign_part))
        return 0;
    return error_set(err, "the server was sent %" PRIu64 " rows, but counted %" PRIu64,
                     data->records, stored);
}

int copy_raw_account(table_data *data, session *s, bool enclosed, error *err)
{
    restore_context *rs = data->context;
    int status = check_count(data, s, err);
    result_table counts = {
        .rows = data->item.stored,
        .skipped = status || data->has_options ? 0 : data->records - data->item.stored,
        .bytes = data->bytes,
        .text_batches = data->batches.count,
    };

    counters_rows(rs, data->item.table, &counts, enclosed);
    if (data->is_small) {
        atomic_fetch_add(&rs->run->rows, counts.rows);
        atomic_fetch_add(&rs->run->bytes, counts.bytes);
    }
    return status ? counters_failure(rs, &data->item, err) : 0;
}
