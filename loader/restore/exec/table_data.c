#include "loader/restore/exec/table_data.h"

#include <string.h>

#include "formats/base/clock.h"
#include "loader/copy/copy_worker.h"
#include "loader/restore/counters.h"
#include "loader/run/cpu_clock.h"

static void close_data(table_data *data)
{
    if (!data->data)
        return;
    if (data->item.table && data->data->stored > data->progress)
        atomic_fetch_add(&data->item.table->passed, data->data->stored - data->progress);
    data->data->close(data->data);
    data->data = NULL;
    atomic_store(&data->is_drained, true);
    if (data->access != DATA_ANY_TIME)
        scheduler_notify(&data->context->scheduler, data->task);
}

static void count_batch(table_data *data, const batch *read)
{
    if (data->records == 0) {
        data->first_line = read->first_line;
        data->source.dialect = data->data->dialect;
    }
    data->records += read->records;
    data->bytes += read->data.length;
    atomic_store(&data->task->cost_done, data->bytes);
}

static int cut_rows(batch *out, void *context, cut_limit limit, error *err)
{
    table_data *data = context;
    int status = data->data->next(out, data->data, limit, err);
    table_state *table = data->item.table;

    if (status == 0 && out->records) {
        atomic_fetch_add(&table->read_rows, out->records);
        atomic_fetch_add(&table->read_bytes, out->data.length);
    }
    atomic_fetch_add(&table->passed, data->data->progress - data->progress);
    atomic_fetch_add(&data->context->run->done, data->data->progress - data->progress);
    data->progress = data->data->progress;
    return status;
}

static int read_rows(numbered_batch *out, void *context, error *err)
{
    table_data *data = context;
    run *r = data->context->run;
    int status = cursor_next(&out->batch, &data->cursor, cut_rows, data,
                             copy_worker_batch_limit(r->options), err);
    uint64_t size =
        data->bytes + data->cursor.ours.bytes + data->cursor.earlier.bytes + out->batch.data.length;

    if (size > atomic_load(&data->item.table->size))
        atomic_store(&data->item.table->size, size);
    atomic_store(&data->batches.holds_commits, data->cursor.left > 0);

    /* If this isn't the dump that the ledger speaks of, none of the rest should go in. */
    if (status && data->cursor.left && err->kind == ERROR_FAILED) {
        error_object(err, data->item.object);
        error_at(err, data->context->file, err->line);
        run_fail(r, err);
    }
    if (status == 0 && out->batch.records) {
        count_batch(data, &out->batch);
        out->from = &data->source;
        return 0;
    }
    if (status && data->data->is_fatal && err->kind != ERROR_STOPPED)
        atomic_store(&data->context->is_cut, true);
    close_data(data);
    return status;
}

void table_data_init(table_data *data, restore_context *rs, arena *memory, const step *from,
                     const set_state *st)
{
    const statement *about = &from->about;

    data->context = rs;
    data->data = from->data;
    data->access = from->data->access;
    data->guess = from->data->size;
    data->has_options = about->has_options;
    data->source.name = rs->file;
    data->source.trusts_server = true;
    batch_source_init(&data->batches, read_rows, data);
    queued_statement_from_step(&data->item, memory, from, st);
    data->item.data = data;
    if (about->columns &&
        (data->columns = arena_alloc(memory, about->column_count, sizeof(char *))))
        for (; data->column_count < about->column_count; data->column_count++)
            data->columns[data->column_count] =
                arena_text(memory, about->columns[data->column_count]);
}

void table_data_record_as(table_data *data, ledger_range step_range)
{
    data->source.unit = step_range.first;
    data->source.seed = step_range.hash;
    cursor_start(&data->cursor, &data->context->ledger, data->source.unit, data->source.seed, 0);
}

/* A batch has room for far more than a small table needs, and thousands may be waiting. */
static int shrink(buffer *rows, error *err)
{
    buffer snug = {0};

    buffer_append(&snug, rows->data, rows->length);
    buffer_free(rows);
    *rows = snug;
    return buffer_check(rows, err);
}

int table_data_open(table_data *data, error *err)
{
    numbered_batch *ahead = data->batches.ahead;

    if (data->is_open || atomic_load(&data->has_failed))
        return 0;
    data->is_open = true;
    data->started = clock_now();
    if (batch_source_look_ahead(&data->batches, 2, err)) {
        table_data_abandon(data);
        return counters_failure(data->context, &data->item, err);
    }
    data->is_small = data->batches.ended && data->bytes < SMALL_ROWS &&
                     (data->context->run->options->wire != WIRE_BINARY || !data->bytes);
    for (size_t i = data->batches.ahead_count; i < 2; i++)
        buffer_free(&ahead[i].batch.data);
    if (data->is_small && data->bytes && shrink(&ahead[0].batch.data, err))
        return -1;
    if (data->is_small && data->records && data->source.unit)
        data->item.range = cursor_range(&ahead[0].batch, data->source.unit, data->source.seed);
    data->held = ahead[0].batch.data.capacity + ahead[1].batch.data.capacity;
    atomic_fetch_add(&data->context->held, data->held);
    return 0;
}

/* TimescaleDB's triggers aren't counted as a table's, but one turns these rows into updates. */
int table_data_describe(table_data *data, pg_conn *conn, error *err)
{
    if (table_describe(&data->table, &data->memory, conn, data->item.table->quoted, err))
        return -1;
    data->table.has_triggers |= strcmp(data->table.name, "_timescaledb_catalog.metadata") == 0;
    return 0;
}

bool table_data_abandon(table_data *data)
{
    if (atomic_exchange(&data->has_failed, true))
        return false;
    batch_source_end(&data->batches);
    close_data(data);
    return true;
}

void table_data_close(table_data *data)
{
    if (!data->batches.read)
        return;
    close_data(data);
    serial_record(data->context->run, data->batches.serial_seconds);
    batch_source_free(&data->batches);
    data->batches.read = NULL;
    arena_free(&data->memory);
    atomic_fetch_sub(&data->context->held, data->held);
}
