#include "loader/restore/exec/table_data.h"

#include <string.h>

#include "formats/base/clock.h"
#include "loader/copy/copy_worker.h"
#include "loader/restore/counters.h"
#include "loader/run/cpu_clock.h"

static void close_data(fill *f)
{
    if (!f->data)
        return;
    f->data->close(f->data);
    f->data = NULL;
    atomic_store(&f->is_drained, true);
    if (f->access != DATA_ANY_TIME)
        scheduler_notify(&f->restoration->scheduler, f->task);
}

static void count_batch(fill *f, const batch *read)
{
    if (f->records == 0) {
        f->first_line = read->first_line;
        f->source.dialect = f->data->dialect;
    }
    f->records += read->records;
    f->bytes += read->data.length;
    atomic_store(&f->task->cost_done, f->bytes);
}

static int cut_rows(batch *out, void *context, cut_limit limit, error *err)
{
    fill *f = context;
    int status = f->data->next(out, f->data, limit, err);

    atomic_fetch_add(&f->restoration->run->done, f->data->progress - f->progress);
    f->progress = f->data->progress;
    return status;
}

static int read_rows(parcel *out, void *context, error *err)
{
    fill *f = context;
    run *r = f->restoration->run;
    int status =
        cursor_next(&out->batch, &f->cursor, cut_rows, f, pump_batch_limit(r->options), err);
    uint64_t size =
        f->bytes + f->cursor.ours.bytes + f->cursor.earlier.bytes + out->batch.data.length;

    if (size > atomic_load(&f->item.table->size))
        atomic_store(&f->item.table->size, size);
    atomic_store(&f->feed.holds_commits, f->cursor.left > 0);

    /* If this isn't the dump that the ledger speaks of, none of the rest should go in. */
    if (status && f->cursor.left && err->kind == ERROR_FAILED) {
        error_object(err, f->item.object);
        error_at(err, f->restoration->file, err->line);
        run_fail(r, err);
    }
    if (status == 0 && out->batch.records) {
        count_batch(f, &out->batch);
        out->from = &f->source;
        return 0;
    }
    if (status && f->data->is_fatal && err->kind != ERROR_STOPPED)
        atomic_store(&f->restoration->is_cut, true);
    close_data(f);
    return status;
}

void fill_init(fill *f, restoration *rs, arena *memory, const step *from, const state *st)
{
    const statement *about = &from->about;

    f->restoration = rs;
    f->data = from->data;
    f->access = from->data->access;
    f->guess = from->data->size;
    f->has_options = about->has_options;
    f->source.name = rs->file;
    f->source.trusts_server = true;
    feed_init(&f->feed, read_rows, f);
    item_from_step(&f->item, memory, from, st);
    f->item.fill = f;
    if (about->columns && (f->columns = arena_alloc(memory, about->column_count, sizeof(char *))))
        for (; f->column_count < about->column_count; f->column_count++)
            f->columns[f->column_count] = arena_text(memory, about->columns[f->column_count]);
}

void fill_record_as(fill *f, ledger_range step_range)
{
    f->source.unit = step_range.first;
    f->source.seed = step_range.hash;
    cursor_start(&f->cursor, &f->restoration->ledger, f->source.unit, f->source.seed, 0);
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

int fill_open(fill *f, error *err)
{
    parcel *ahead = f->feed.ahead;

    if (f->is_open || atomic_load(&f->has_failed))
        return 0;
    f->is_open = true;
    f->started = clock_now();
    if (feed_look_ahead(&f->feed, 2, err)) {
        fill_abandon(f);
        return tally_failure(f->restoration, &f->item, err);
    }
    f->is_small = f->feed.ended && f->bytes < SMALL_ROWS &&
                  (f->restoration->run->options->wire != WIRE_BINARY || !f->bytes);
    for (size_t i = f->feed.ahead_count; i < 2; i++)
        buffer_free(&ahead[i].batch.data);
    if (f->is_small && f->bytes && shrink(&ahead[0].batch.data, err))
        return -1;
    if (f->is_small && f->records && f->source.unit)
        f->item.range = cursor_range(&ahead[0].batch, f->source.unit, f->source.seed);
    f->held = ahead[0].batch.data.capacity + ahead[1].batch.data.capacity;
    atomic_fetch_add(&f->restoration->held, f->held);
    return 0;
}

/* TimescaleDB's triggers aren't counted as a table's, but one turns these rows into updates. */
int fill_describe(fill *f, pg_conn *conn, error *err)
{
    if (table_describe(&f->table, &f->memory, conn, f->item.table->quoted, err))
        return -1;
    f->table.has_triggers |= strcmp(f->table.name, "_timescaledb_catalog.metadata") == 0;
    return 0;
}

bool fill_abandon(fill *f)
{
    if (atomic_exchange(&f->has_failed, true))
        return false;
    feed_end(&f->feed);
    close_data(f);
    return true;
}

void fill_close(fill *f)
{
    if (!f->feed.read)
        return;
    close_data(f);
    serial_record(f->restoration->run, f->feed.serial_seconds);
    feed_free(&f->feed);
    f->feed.read = NULL;
    arena_free(&f->memory);
    atomic_fetch_sub(&f->restoration->held, f->held);
}
