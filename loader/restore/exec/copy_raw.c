#include "loader/restore/exec/copy_raw.h"

#include <inttypes.h>

#include "loader/copy/copy_error.h"
#include "loader/pg/copy.h"
#include "loader/restore/counters.h"

static int send_stream(fill *f, session *s, error *err)
{
    run *r = f->restoration->run;
    parcel *p = &s->pump.parcel;

    pg_copy_started(s->lane.conn);
    while (!pg_copy_has_failed(s->lane.conn)) {
        if (run_is_stopping(r))
            return error_stopped(err);
        if (feed_next(p, &f->feed, err))
            return -1;
        if (!p->from)
            break;
        if (pg_copy_put(s->lane.conn, p->batch.data.data, p->batch.data.length, err))
            return -1;
        if (f->source.unit)
            ledger_part_add(&s->lane.unrecorded,
                            cursor_range(&p->batch, f->source.unit, f->source.seed));
        atomic_fetch_add(&r->rows, p->batch.records);
        atomic_fetch_add(&r->bytes, p->batch.data.length);
    }
    return 0;
}

int verbatim_send(fill *f, session *s, error *err)
{
    const buffer *rows = &f->feed.ahead[0].batch.data;

    if (!f->is_small)
        return send_stream(f, s, err);
    if (rows->length && PQputCopyData(s->lane.conn->raw, rows->data, (int)rows->length) != 1)
        return pg_broken(s->lane.conn, err);
    return 0;
}

void verbatim_locate(error *err, const fill *f, const char *context)
{
    arena memory = {0};
    column_info *infos = arena_alloc(&memory, f->column_count + 1, sizeof *infos);
    table_info table = {.bare_name = f->item.table->name.name};
    copy_plan plan = {
        .table = &table,
        .columns = arena_alloc(&memory, f->column_count + 1, sizeof *plan.columns),
    };

    for (; !memory.broken && plan.column_count < f->column_count; plan.column_count++) {
        infos[plan.column_count].name = f->columns[plan.column_count];
        plan.columns[plan.column_count].info = &infos[plan.column_count];
    }

    uint64_t number = copy_error_row(err, context, &plan);
    if (number && number <= f->records)
        err->line = f->first_line + number - 1;
    arena_free(&memory);
}

/* Only a trigger or a foreign table may rightly store fewer rows than it was sent. */
static int check_count(fill *f, session *s, error *err)
{
    uint64_t stored = f->item.stored;

    if (f->has_options || stored == f->records)
        return 0;
    if (fill_describe(f, s->lane.conn, err))
        return -1;
    if (stored < f->records && (f->table.has_triggers || f->table.has_foreign_part))
        return 0;
    return error_set(err, "the server was sent %" PRIu64 " rows, but counted %" PRIu64, f->records,
                     stored);
}

int verbatim_account(fill *f, session *s, bool enclosed, error *err)
{
    restoration *rs = f->restoration;
    int status = check_count(f, s, err);
    result_table counts = {
        .rows = f->item.stored,
        .skipped = status || f->has_options ? 0 : f->records - f->item.stored,
        .bytes = f->bytes,
        .text_batches = f->feed.count,
    };

    tally_rows(rs, f->item.table, &counts, enclosed);
    if (f->is_small) {
        atomic_fetch_add(&rs->run->rows, counts.rows);
        atomic_fetch_add(&rs->run->bytes, counts.bytes);
    }
    return status ? tally_failure(rs, &f->item, err) : 0;
}
