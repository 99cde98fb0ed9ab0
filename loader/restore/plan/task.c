#include "loader/restore/plan/task.h"

#include "loader/restore/counters.h"
#include "loader/restore/exec/copy_encoded.h"
#include "loader/restore/exec/statement_batch.h"

bool entry_is_small(const task *t)
{
    const entry *e = (const entry *)t;

    switch (e->kind) {
    case ENTRY_COPY:
        return e->fill->is_open ? e->fill->is_small : e->fill->guess < SMALL_ROWS;
    case ENTRY_INSERTS:
        return e->inserts.bytes < SMALL_ROWS;
    case ENTRY_MARK:
        return true;
    default:
        return atomic_load(&e->table->size) < SMALL_TABLE;
    }
}

void entry_release(entry *e, restoration *rs)
{
    if (e->fill)
        fill_close(e->fill);
    atomic_fetch_sub(&rs->held, e->inserts.bytes);
    item_list_clear(&e->inserts);
}

static void finish_rows(entry *e, restoration *rs)
{
    fill *f = e->fill;
    bool is_whole = !f || (f->item.succeeded && !atomic_load(&f->has_failed));

    if (f && is_whole && !f->is_small)
        tally_time(rs, &f->item, f->started);
    if (f)
        tally_passed(rs, e->table, &f->cursor.ours, &f->cursor.earlier);
    tally_end_part(rs, e->table, is_whole);
    entry_release(e, rs);
    if (atomic_fetch_sub(&rs->unloaded, 1) == 1 && atomic_load(&rs->data_has_ended))
        run_enter_phase(rs->run, "post-data");
}

static void leave(entry *e, const session *s)
{
    restoration *rs = s->restoration;

    if (!scheduler_leave(&rs->scheduler, &e->task))
        return;
    if (entry_has_rows(e))
        finish_rows(e, rs);
    scheduler_finish(&rs->scheduler, &e->task, &s->trail);
}

static bool needs_haul(const entry *e)
{
    return e->fill && !e->fill->is_small && !atomic_load(&e->fill->has_failed);
}

static int refuse_late_rows(entry *e, restoration *rs, error *err)
{
    if (e->fill && !fill_abandon(e->fill))
        return 0;
    error_set(err, "the table's triggers have been restored since, and these rows would fire them");
    error_hint(err, "resume with --set session_replication_role=replica, or disable the triggers");
    return tally_failure(rs, e->fill ? &e->fill->item : e->inserts.items[0], err);
}

/* Where the dump has broken off, keys and indexes on half of its tables would only add errors. */
static int gather(item_list *group, entry *e, restoration *rs, error *err)
{
    if (e->fill && fill_open(e->fill, err))
        return -1;
    if (e->fill && fill_is_done(e->fill)) {
        e->fill->item.succeeded = true;
        return 0;
    }
    if (e->is_late)
        return refuse_late_rows(e, rs, err);
    if (e->fill && e->fill->is_small)
        item_list_link(group, &e->fill->item);
    for (size_t i = 0; i < e->inserts.count; i++)
        item_list_link(group, e->inserts.items[i]);
    if (e->item && !atomic_load(&rs->is_cut))
        item_list_link(group, e->item);
    return arena_check(&group->memory, err);
}

static int run_as_group(const turn *work, session *s, error *err)
{
    item_list group = {0};
    int status = 0;

    for (size_t i = 0; status == 0 && i < work->count; i++)
        status = gather(&group, (entry *)work->tasks[i], s->restoration, err);
    if (status == 0)
        status = group_run(s, group.items, group.count, err);
    item_list_clear(&group);
    return status;
}

int entry_take_turn(const turn *work, session *s, error *err)
{
    entry *large[TURN_LIMIT];
    size_t large_count = 0;

    if (work->joins) {
        entry *e = (entry *)work->tasks[0];

        if (haul_join(e->fill, s, err))
            return -1;
        leave(e, s);
        return 0;
    }
    if (run_as_group(work, s, err))
        return -1;
    for (size_t i = 0; i < work->count; i++) {
        entry *e = (entry *)work->tasks[i];

        if (needs_haul(e))
            large[large_count++] = e;
        else
            leave(e, s);
    }
    for (size_t i = 0; i < large_count; i++) {
        if (haul_begin(large[i]->fill, s, err))
            return -1;
        leave(large[i], s);
    }
    return 0;
}
