#include "loader/restore/fill.h"

#include "formats/base/clock.h"
#include "loader/engine/pump.h"
#include "loader/restore/tally.h"

static void close_data(fill *f)
{
    if (!f->data)
        return;
    f->data->close(f->data);
    f->data = NULL;
    atomic_store(&f->is_drained, true);
    if (f->access != DATA_ANY_TIME)
        scheduler_notify(&f->restoration->scheduler);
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
    if (f->bytes > atomic_load(&f->item.table->size))
        atomic_store(&f->item.table->size, f->bytes);
}

static int read_rows(parcel *out, void *context, error *err)
{
    fill *f = context;
    run *r = f->restoration->run;
    int status = f->data->next(&out->batch, f->data, pump_batch_limit(r->options), err);

    atomic_fetch_add(&r->done, f->data->progress - f->progress);
    f->progress = f->data->progress;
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
    f->held = ahead[0].batch.data.capacity + ahead[1].batch.data.capacity;
    atomic_fetch_add(&f->restoration->held, f->held);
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
    feed_free(&f->feed);
    f->feed.read = NULL;
    arena_free(&f->memory);
    atomic_fetch_sub(&f->restoration->held, f->held);
}
