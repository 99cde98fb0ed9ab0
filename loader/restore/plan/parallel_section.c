#include "loader/restore/plan/parallel_section.h"

#include <string.h>

#include "formats/base/clock.h"
#include "loader/restore/counters.h"
#include "loader/restore/exec/spans.h"
#include "loader/restore/exec/statement_batch.h"
#include "loader/restore/plan/catalog.h"

/* Rows that are read ahead are planned this many at a time, with one question to the catalog. */
#define PLAN_COUNT 512
#define PLAN_BYTES ((uint64_t)4 * 1024 * 1024)
#define HELD_LIMIT (4 * PLAN_BYTES)

#define INSERTS_BYTES ((size_t)256 * 1024)

/* No table below this size is split, if its size is known. */
#define SPLIT_BYTES ((uint64_t)2 * 1024 * 1024)

static void reset(window *w)
{
    *w = (window){
        .restoration = w->restoration,
        .main = w->main,
        .own = w->own,
        .defers_analysis = w->defers_analysis,
        .range = w->range,
        .is_late = w->is_late,
        .graph = {.restoration = w->restoration, .memory = &w->memory},
        .number = w->number + 1,
    };
}

void window_init(window *w, restoration *rs, session *main)
{
    *w = (window){.restoration = rs, .main = main, .own = &state_initial};
    reset(w);
}

void window_free(window *w)
{
    for (entry *e = w->first; e; e = e->next)
        entry_release(e, w->restoration);
    arena_free(&w->memory);
    reset(w);
}

/* Waiting */

static int wait_until(window *w, bool (*is_met)(void *context), void *context, error *err)
{
    turn own;
    span_cause woken;

    do {
        double since = clock_now();

        if (scheduler_wait(&own, &woken, &w->restoration->scheduler, is_met, context, err))
            return -1;
        if (woken.kind == CAUSE_TASK)
            spans_note_wait(w->main, since, woken);
        spans_note_planning(w->main);
        if (own.count && entry_take_turn(&own, w->main, err))
            return -1;
    } while (own.count);
    return 0;
}

static bool is_drained(void *context)
{
    return atomic_load(&((fill *)context)->is_drained);
}

static bool has_room(void *context)
{
    return atomic_load(&((restoration *)context)->held) < HELD_LIMIT;
}

static int wait_for_reader(window *w, fill *f, error *err)
{
    if (f && wait_until(w, is_drained, f, err))
        return -1;
    return wait_until(w, has_room, w->restoration, err);
}

/* Planning */

static int examine_tables(window *w, error *err)
{
    target **tables = NULL;
    size_t count = 0;

    /* The newest are first, so the unexamined ones are too. */
    for (target *t = w->tables; t && !t->now.is_examined; t = t->now.next) {
        if (!(tables = arena_extend(&w->memory, tables, count, sizeof(target *))))
            return error_no_memory(err);
        tables[count++] = t;
        t->now.is_examined = true;
    }
    if (count == 0 || session_has_failed_transaction(w->main))
        return 0;

    /* A switch would undo a script's SET LOCAL. */
    return !w->defers_analysis && session_enter(w->main, w->own, err)
               ? -1
               : catalog_examine(tables, count, w->main, err);
}

/* One connection can FREEZE, and does as well as several where the others have work of their own.
 */
static void choose_method(window *w, entry *e)
{
    restoration *rs = w->restoration;
    fill *f = e->fill;
    bool is_minor = f->guess < SPLIT_BYTES || 2 * rs->jobs * f->guess <= w->row_bytes;

    f->is_minor = rs->jobs == 1 || rs->scheduler.is_solo ||
                  (f->guess && is_minor && !rs->run->options->batch_size.rows &&
                   !rs->run->options->batch_size.bytes);
    /* After --after-schema, a table that looks empty may keep rows elsewhere. */
    f->may_freeze = e->table->is_created && !w->defers_analysis && !rs->given->after_schema;
    e->task.is_urgent = f->access != DATA_ANY_TIME;
}

/* In a script, defaults and triggers may use the session's sequences, or its own variables. */
static int keep_in_session(window *w, const entry *e, error *err)
{
    scheduler *tasks = &w->restoration->scheduler;
    const standing *table = &e->table->now;

    if (!e->fill || !e->fill->item.is_alone || tasks->is_solo ||
        !(entry_takes_defaults(e) || table->has_triggers || table->calls_functions))
        return 0;
    if (scheduler_release(tasks, err) || wait_until(w, NULL, NULL, err))
        return -1;
    scheduler_set_solo(tasks, true);
    return 0;
}

static void note_staleness(const entry *e)
{
    target *table = e->table;
    bool has_rows = atomic_load(&table->size) > 0;

    table->is_stale |=
        entry_has_rows(e) || (e->has_expression && has_rows) || table->now.is_unanalyzed;
    if (entry_has_rows(e) && table->now.root)
        table->now.root->is_stale = true;
    if (e->referenced)
        e->referenced->is_stale |= e->referenced->now.is_unanalyzed;
}

/* Foreign keys are left for plan_ending(). */
static int plan_entries(window *w, error *err)
{
    if (examine_tables(w, err))
        return -1;
    for (entry *e; (e = w->unplanned); w->unplanned = e->next) {
        if (e->kind == ENTRY_TAIL)
            continue;
        note_staleness(e);
        e->is_late &= e->table->now.has_triggers;
        if (keep_in_session(w, e, err))
            return -1;
        if (e->fill)
            choose_method(w, e);
        if (e->kind != ENTRY_FOREIGN_KEY && graph_add(&w->graph, e, err))
            return -1;
        if (e->fill && e->fill->access == DATA_IN_ORDER)
            scheduler_gate(&w->restoration->scheduler, &e->task);
    }
    w->unplanned_count = w->unplanned_bytes = 0;
    return 0;
}

static int start_entries(window *w, error *err)
{
    return plan_entries(w, err) ? -1 : scheduler_release(&w->restoration->scheduler, err);
}

/* Adding */

static target *touch(window *w, target *t)
{
    if (t && t->now.window != w->number) {
        t->now = (standing){.window = w->number, .next = w->tables};
        w->tables = t;
    }
    return t;
}

static entry *add_entry(window *w, entry_kind kind, target *table)
{
    restoration *rs = w->restoration;
    entry *e = arena_alloc(&w->memory, 1, sizeof *e);

    if (!e)
        return NULL;
    e->kind = kind;
    e->table = touch(w, table);
    *(w->last ? &w->last->next : &w->first) = e;
    w->last = e;
    w->unplanned = w->unplanned ? w->unplanned : e;
    w->unplanned_count++;
    if (entry_has_rows(e)) {
        e->is_late = w->is_late && table->is_created;
        tally_begin_part(rs, table);
        atomic_fetch_add(&rs->unloaded, 1);
    }
    return e;
}

static bool is_time_to_plan(const window *w)
{
    return w->unplanned_count >= PLAN_COUNT || w->unplanned_bytes >= PLAN_BYTES;
}

static int read_now(window *w, fill *f, error *err)
{
    if (fill_open(f, err))
        return -1;
    w->unplanned_bytes += f->held;
    if (atomic_load(&f->is_drained) && !is_time_to_plan(w))
        return 0;
    return start_entries(w, err) ? -1 : wait_for_reader(w, f, err);
}

int window_add_copy(window *w, const step *copy, target *table, const state *st, error *err)
{
    fill *f = arena_alloc(&w->memory, 1, sizeof *f);
    entry *e = f ? add_entry(w, ENTRY_COPY, table) : NULL;

    if (!e) {
        copy->data->close(copy->data);
        return error_no_memory(err);
    }
    fill_init(f, w->restoration, &w->memory, copy, st);
    f->task = &e->task;
    f->item.table = table;
    f->item.is_alone = !restoration_is_generated(w->restoration);
    f->item.notes_storage = !f->item.is_alone;
    if (w->range.count)
        fill_record_as(f, w->range);
    e->fill = f;
    w->row_bytes += f->guess;
    if (f->guess > atomic_load(&table->size))
        atomic_store(&table->size, f->guess);
    if (f->access == DATA_IN_ORDER && !w->unread)
        w->unread = e;
    if (arena_check(&w->memory, err))
        return -1;
    return f->access == DATA_NOW ? read_now(w, f, err) : 0;
}

int window_add_insert(window *w, const step *insert, target *table, const state *st, error *err)
{
    entry *e = w->unplanned ? w->last : NULL;

    if (!e || e->kind != ENTRY_INSERTS || e->table != table || e->inserts.bytes >= INSERTS_BYTES) {
        if (is_time_to_plan(w) && (start_entries(w, err) || wait_for_reader(w, NULL, err)))
            return -1;
        if (!(e = add_entry(w, ENTRY_INSERTS, table)))
            return error_no_memory(err);
    }

    size_t before = e->inserts.bytes;
    item *it = item_list_add(&e->inserts, insert, st);
    atomic_fetch_add(&w->restoration->held, e->inserts.bytes - before);
    if (!it)
        return error_no_memory(err);
    it->table = table;
    it->range = w->range;
    it->notes_storage = true;
    w->unplanned_bytes += insert->length;
    atomic_fetch_add(&table->size, insert->length);
    return 0;
}

static entry *add_statement(window *w, entry_kind kind, target *table, const step *from,
                            const state *st)
{
    item *it = arena_alloc(&w->memory, 1, sizeof *it);
    entry *e = it ? add_entry(w, kind, table) : NULL;

    if (e) {
        item_from_step(it, &w->memory, from, st);
        it->range = kind == ENTRY_ANALYZE ? (ledger_range){0} : w->range;
        e->item = it;
    }
    return w->memory.broken ? NULL : e;
}

int window_add_building(window *w, const step *build, const state *st, error *err)
{
    const statement *about = &build->about;
    target_set *targets = &w->restoration->targets;
    target *table = target_get(targets, about->table, st->charset);
    entry_kind kind = about->kind == STATEMENT_INDEX ? ENTRY_INDEX
                      : about->kind == STATEMENT_KEY ? ENTRY_KEY
                                                     : ENTRY_FOREIGN_KEY;
    entry *e = table ? add_statement(w, kind, table, build, st) : NULL;

    if (!e)
        return error_no_memory(err);
    e->is_unique = about->is_unique;
    e->is_only = about->is_only;
    e->has_expression = about->has_expression;
    if (kind == ENTRY_FOREIGN_KEY)
        e->referenced = touch(w, target_get(targets, about->referenced, st->charset));
    return arena_check(&targets->memory, err);
}

int window_add_tail(item **out, window *w, const step *later, const state *st, error *err)
{
    entry *e = add_statement(w, ENTRY_TAIL, NULL, later, st);

    *out = e ? e->item : NULL;
    return e ? 0 : error_no_memory(err);
}

/* Closing */

int window_read_data(window *w, error *err)
{
    restoration *rs = w->restoration;

    if (w->unread && start_entries(w, err))
        return -1;
    for (entry *e; (e = w->unread); w->unread = e->next) {
        if (!e->fill || e->fill->access != DATA_IN_ORDER)
            continue;
        if (atomic_load(&rs->is_cut))
            fill_abandon(e->fill);
        else if (fill_open(e->fill, err))
            return -1;
        scheduler_open(&rs->scheduler, &e->task);
        if (wait_for_reader(w, e->fill, err))
            return -1;
    }
    return 0;
}

static int plan_analysis(window *w, target *table, error *err)
{
    const char *sql = arena_printf(&w->memory, "ANALYZE %s", table->quoted);
    step analyze = {
        .text = sql,
        .length = strlen(sql),
        .about = {.type = "ANALYZE", .object = table->name},
    };
    entry *e = add_statement(w, ENTRY_ANALYZE, table, &analyze, w->own);

    if (!e)
        return error_no_memory(err);
    e->item->is_counted = false;
    e->item->is_timed = true;
    e->item->work = SPAN_ANALYZE;
    table->is_stale = false;
    table->is_analyzed = true;
    w->unplanned = NULL;
    return graph_add(&w->graph, e, err);
}

/* A name with no schema meant something only under the script's search_path. */
static bool can_analyze(const window *w, const target *t)
{
    return t->is_stale && t->name.schema && t->now.kind && strchr("rmp", t->now.kind) &&
           !w->restoration->given->no_analyze && session_can_analyze(w->main);
}

/* Checking a foreign key without statistics can take a very slow plan, so ANALYZE comes first. */
static int plan_ending(window *w, error *err)
{
    for (target *t = w->tables; w->is_building && !w->defers_analysis && t; t = t->now.next)
        if (can_analyze(w, t) && t->now.kind != 'p' && plan_analysis(w, t, err))
            return -1;
    for (entry *e = w->first; e; e = e->next)
        if (e->kind == ENTRY_FOREIGN_KEY && graph_add(&w->graph, e, err))
            return -1;
    graph_weigh(w->first);
    return 0;
}

static int run_tail(window *w, error *err)
{
    item_list tail = {0};

    for (entry *e = w->first; e && !atomic_load(&w->restoration->is_cut); e = e->next)
        if (e->kind == ENTRY_TAIL)
            item_list_link(&tail, e->item);

    int status =
        arena_check(&tail.memory, err) ? -1 : group_run(w->main, tail.items, tail.count, err);
    item_list_clear(&tail);
    return status;
}

static int finish(window *w, error *err)
{
    if (scheduler_release(&w->restoration->scheduler, err) || wait_until(w, NULL, NULL, err) ||
        run_tail(w, err))
        return -1;
    window_free(w);
    return 0;
}

int window_close(window *w, error *err)
{
    if (!w->first)
        return 0;
    if (window_read_data(w, err) || plan_entries(w, err) || plan_ending(w, err))
        return -1;
    return finish(w, err);
}

int window_analyze_all(window *w, error *err)
{
    if (window_close(w, err))
        return -1;
    for (target *t = w->restoration->targets.first_here; t; t = t->next)
        if (t->is_stale && !w->restoration->given->no_analyze)
            touch(w, t);
    if (examine_tables(w, err))
        return -1;
    for (target *t = w->tables; t; t = t->now.next) {
        bool comes_with_root = t->now.root && t->now.root->is_stale;

        t->is_analyzed |= comes_with_root;
        t->is_stale &= !comes_with_root;
    }
    for (target *t = w->tables; t; t = t->now.next) {
        if (can_analyze(w, t) && plan_analysis(w, t, err))
            return -1;
        t->is_stale = false;
    }
    return finish(w, err);
}
