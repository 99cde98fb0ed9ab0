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

static void reset(parallel_section *section)
{
    *section = (parallel_section){
        .context = section->context,
        .main = section->main,
        .own = section->own,
        .defers_analysis = section->defers_analysis,
        .range = section->range,
        .is_late = section->is_late,
        .graph = {.context = section->context, .memory = &section->memory},
        .number = section->number + 1,
    };
}

void section_init(parallel_section *section, restore_context *rs, session *main)
{
    *section = (parallel_section){.context = rs, .main = main, .own = &set_state_initial};
    reset(section);
}

void section_free(parallel_section *section)
{
    for (restore_task *entry = section->first; entry; entry = entry->next)
        restore_task_release(entry, section->context);
    arena_free(&section->memory);
    reset(section);
}

/* Waiting */

static int wait_until(parallel_section *section, bool (*is_met)(void *context), void *context,
                      error *err)
{
    task_batch own;
    span_cause woken;

    do {
        double since = clock_now();

        if (scheduler_wait(&own, &woken, &section->context->scheduler, is_met, context, err))
            return -1;
        if (woken.kind == CAUSE_TASK)
            spans_note_wait(section->main, since, woken);
        spans_note_planning(section->main);
        if (own.count && restore_task_run_batch(&own, section->main, err))
            return -1;
    } while (own.count);
    return 0;
}

static bool is_drained(void *context)
{
    return atomic_load(&((table_data *)context)->is_drained);
}

static bool has_room(void *context)
{
    return atomic_load(&((restore_context *)context)->held) < HELD_LIMIT;
}

static int wait_for_reader(parallel_section *section, table_data *data, error *err)
{
    if (data && wait_until(section, is_drained, data, err))
        return -1;
    return wait_until(section, has_room, section->context, err);
}

/* Planning */

static int examine_tables(parallel_section *section, error *err)
{
    table_state **tables = NULL;
    size_t count = 0;

    /* The newest are first, so the unexamined ones are too. */
    for (table_state *target = section->tables; target && !target->now.is_examined;
         target = target->now.next) {
        if (!(tables = arena_extend(&section->memory, tables, count, sizeof(table_state *))))
            return error_no_memory(err);
        tables[count++] = target;
        target->now.is_examined = true;
    }
    if (count == 0 || session_has_failed_transaction(section->main))
        return 0;

    /* A switch would undo a script's SET LOCAL. */
    return !section->defers_analysis && session_enter(section->main, section->own, err)
               ? -1
               : catalog_examine(tables, count, section->main, err);
}

/* One connection can FREEZE, and does as well as several where the others have work of their own.
 */
static void choose_method(parallel_section *section, restore_task *entry)
{
    restore_context *rs = section->context;
    table_data *data = entry->data;
    bool is_minor = data->guess < SPLIT_BYTES || 2 * rs->jobs * data->guess <= section->row_bytes;

    data->is_minor = rs->jobs == 1 || rs->scheduler.is_solo ||
                     (data->guess && is_minor && !rs->run->options->batch_size.rows &&
                      !rs->run->options->batch_size.bytes);
    /* After --after-schema, a table that looks empty may keep rows elsewhere. */
    data->may_freeze =
        entry->table->is_created && !section->defers_analysis && !rs->given->after_schema;
    entry->task.is_urgent = data->access != DATA_ANY_TIME;
}

/* In a script, defaults and triggers may use the session's sequences, or its own variables. */
static int keep_in_session(parallel_section *section, const restore_task *entry, error *err)
{
    scheduler *tasks = &section->context->scheduler;
    const table_facts *table = &entry->table->now;

    if (!entry->data || !entry->data->item.is_alone || tasks->is_solo ||
        !(entry_takes_defaults(entry) || table->has_triggers || table->calls_functions))
        return 0;
    if (scheduler_release(tasks, err) || wait_until(section, NULL, NULL, err))
        return -1;
    scheduler_set_solo(tasks, true);
    return 0;
}

static void note_staleness(const restore_task *entry)
{
    table_state *table = entry->table;
    bool has_rows = atomic_load(&table->size) > 0;

    table->is_stale |=
        entry_has_rows(entry) || (entry->has_expression && has_rows) || table->now.is_unanalyzed;
    if (entry_has_rows(entry) && table->now.root)
        table->now.root->is_stale = true;
    if (entry->referenced)
        entry->referenced->is_stale |= entry->referenced->now.is_unanalyzed;
}

/* Foreign keys are left for plan_ending(). */
static int plan_entries(parallel_section *section, error *err)
{
    if (examine_tables(section, err))
        return -1;
    for (restore_task *entry; (entry = section->unplanned); section->unplanned = entry->next) {
        if (entry->kind == TASK_SERIAL)
            continue;
        note_staleness(entry);
        entry->is_late &= entry->table->now.has_triggers;
        if (keep_in_session(section, entry, err))
            return -1;
        if (entry->data)
            choose_method(section, entry);
        if (entry->kind != TASK_FOREIGN_KEY && graph_add(&section->graph, entry, err))
            return -1;
        if (entry->data && entry->data->access == DATA_IN_ORDER)
            scheduler_gate(&section->context->scheduler, &entry->task);
    }
    section->unplanned_count = section->unplanned_bytes = 0;
    return 0;
}

static int start_entries(parallel_section *section, error *err)
{
    return plan_entries(section, err) ? -1 : scheduler_release(&section->context->scheduler, err);
}

/* Adding */

static table_state *touch(parallel_section *section, table_state *target)
{
    if (target && target->now.section != section->number) {
        target->now = (table_facts){.section = section->number, .next = section->tables};
        section->tables = target;
    }
    return target;
}

static restore_task *add_entry(parallel_section *section, restore_task_kind kind,
                               table_state *table)
{
    restore_context *rs = section->context;
    restore_task *entry = arena_alloc(&section->memory, 1, sizeof *entry);

    if (!entry)
        return NULL;
    entry->kind = kind;
    entry->table = touch(section, table);
    *(section->last ? &section->last->next : &section->first) = entry;
    section->last = entry;
    section->unplanned = section->unplanned ? section->unplanned : entry;
    section->unplanned_count++;
    if (entry_has_rows(entry)) {
        entry->is_late = section->is_late && table->is_created;
        counters_begin_part(rs, table);
        atomic_fetch_add(&rs->unloaded, 1);
    }
    return entry;
}

static bool is_time_to_plan(const parallel_section *section)
{
    return section->unplanned_count >= PLAN_COUNT || section->unplanned_bytes >= PLAN_BYTES;
}

static int read_now(parallel_section *section, table_data *data, error *err)
{
    if (table_data_open(data, err))
        return -1;
    section->unplanned_bytes += data->held;
    if (atomic_load(&data->is_drained) && !is_time_to_plan(section))
        return 0;
    return start_entries(section, err) ? -1 : wait_for_reader(section, data, err);
}

int section_add_copy(parallel_section *section, const step *copy, table_state *table,
                     const set_state *st, error *err)
{
    table_data *data = arena_alloc(&section->memory, 1, sizeof *data);
    restore_task *entry = data ? add_entry(section, TASK_COPY, table) : NULL;

    if (!entry) {
        copy->data->close(copy->data);
        return error_no_memory(err);
    }
    table_data_init(data, section->context, &section->memory, copy, st);
    data->task = &entry->task;
    data->item.table = table;
    data->item.is_alone = !restore_is_generated(section->context);
    data->item.notes_storage = !data->item.is_alone;
    if (section->range.count)
        table_data_record_as(data, section->range);
    entry->data = data;
    section->row_bytes += data->guess;
    if (data->guess > atomic_load(&table->size))
        atomic_store(&table->size, data->guess);
    if (data->access == DATA_IN_ORDER && !section->unread)
        section->unread = entry;
    if (arena_check(&section->memory, err))
        return -1;
    return data->access == DATA_NOW ? read_now(section, data, err) : 0;
}

int section_add_insert(parallel_section *section, const step *insert, table_state *table,
                       const set_state *st, error *err)
{
    restore_task *entry = section->unplanned ? section->last : NULL;

    if (!entry || entry->kind != TASK_INSERTS || entry->table != table ||
        entry->inserts.bytes >= INSERTS_BYTES) {
        if (is_time_to_plan(section) &&
            (start_entries(section, err) || wait_for_reader(section, NULL, err)))
            return -1;
        if (!(entry = add_entry(section, TASK_INSERTS, table)))
            return error_no_memory(err);
    }

    size_t before = entry->inserts.bytes;
    queued_statement *it = statement_list_add(&entry->inserts, insert, st);
    atomic_fetch_add(&section->context->held, entry->inserts.bytes - before);
    if (!it)
        return error_no_memory(err);
    it->table = table;
    it->range = section->range;
    it->notes_storage = true;
    section->unplanned_bytes += insert->length;
    atomic_fetch_add(&table->size, insert->length);
    return 0;
}

static restore_task *add_statement(parallel_section *section, restore_task_kind kind,
                                   table_state *table, const step *from, const set_state *st)
{
    queued_statement *it = arena_alloc(&section->memory, 1, sizeof *it);
    restore_task *entry = it ? add_entry(section, kind, table) : NULL;

    if (entry) {
        queued_statement_from_step(it, &section->memory, from, st);
        it->range = kind == TASK_ANALYZE ? (ledger_range){0} : section->range;
        entry->item = it;
    }
    return section->memory.broken ? NULL : entry;
}

int section_add_building(parallel_section *section, const step *build, const set_state *st,
                         error *err)
{
    const statement *about = &build->about;
    table_states *targets = &section->context->targets;
    table_state *table = table_state_get(targets, about->table, st->charset);
    restore_task_kind kind = about->kind == STATEMENT_INDEX ? TASK_INDEX
                             : about->kind == STATEMENT_KEY ? TASK_KEY
                                                            : TASK_FOREIGN_KEY;
    restore_task *entry = table ? add_statement(section, kind, table, build, st) : NULL;

    if (!entry)
        return error_no_memory(err);
    entry->is_unique = about->is_unique;
    entry->is_only = about->is_only;
    entry->has_expression = about->has_expression;
    if (kind == TASK_FOREIGN_KEY)
        entry->referenced =
            touch(section, table_state_get(targets, about->referenced, st->charset));
    return arena_check(&targets->memory, err);
}

int section_add_serial(queued_statement **out, parallel_section *section, const step *later,
                       const set_state *st, error *err)
{
    restore_task *entry = add_statement(section, TASK_SERIAL, NULL, later, st);

    *out = entry ? entry->item : NULL;
    return entry ? 0 : error_no_memory(err);
}

/* Closing */

int section_read_data(parallel_section *section, error *err)
{
    restore_context *rs = section->context;

    if (section->unread && start_entries(section, err))
        return -1;
    for (restore_task *entry; (entry = section->unread); section->unread = entry->next) {
        if (!entry->data || entry->data->access != DATA_IN_ORDER)
            continue;
        if (atomic_load(&rs->is_cut))
            table_data_abandon(entry->data);
        else if (table_data_open(entry->data, err))
            return -1;
        scheduler_open(&rs->scheduler, &entry->task);
        if (wait_for_reader(section, entry->data, err))
            return -1;
    }
    return 0;
}

static int plan_analysis(parallel_section *section, table_state *table, error *err)
{
    const char *sql = arena_printf(&section->memory, "ANALYZE %s", table->quoted);
    step analyze = {
        .text = sql,
        .length = strlen(sql),
        .about = {.type = "ANALYZE", .object = table->name},
    };
    restore_task *entry = add_statement(section, TASK_ANALYZE, table, &analyze, section->own);

    if (!entry)
        return error_no_memory(err);
    entry->item->is_counted = false;
    entry->item->is_timed = true;
    entry->item->work = SPAN_ANALYZE;
    table->is_stale = false;
    table->is_analyzed = true;
    section->unplanned = NULL;
    return graph_add(&section->graph, entry, err);
}

/* A name with no schema meant something only under the script's search_path. */
static bool can_analyze(const parallel_section *section, const table_state *target)
{
    return target->is_stale && target->name.schema && target->now.kind &&
           strchr("rmp", target->now.kind) && !section->context->given->no_analyze &&
           session_can_analyze(section->main);
}

/* Checking a foreign key without statistics can take a very slow plan, so ANALYZE comes first. */
static int plan_ending(parallel_section *section, error *err)
{
    for (table_state *target = section->tables;
         section->is_building && !section->defers_analysis && target; target = target->now.next)
        if (can_analyze(section, target) && target->now.kind != 'p' &&
            plan_analysis(section, target, err))
            return -1;
    for (restore_task *entry = section->first; entry; entry = entry->next)
        if (entry->kind == TASK_FOREIGN_KEY && graph_add(&section->graph, entry, err))
            return -1;
    graph_weigh(section->first);
    return 0;
}

static int run_serial_steps(parallel_section *section, error *err)
{
    statement_list serial_steps = {0};

    for (restore_task *entry = section->first; entry && !atomic_load(&section->context->is_cut);
         entry = entry->next)
        if (entry->kind == TASK_SERIAL)
            statement_list_link(&serial_steps, entry->item);

    int status =
        arena_check(&serial_steps.memory, err)
            ? -1
            : statement_batch_run(section->main, serial_steps.items, serial_steps.count, err);
    statement_list_clear(&serial_steps);
    return status;
}

static int finish(parallel_section *section, error *err)
{
    if (scheduler_release(&section->context->scheduler, err) ||
        wait_until(section, NULL, NULL, err) || run_serial_steps(section, err))
        return -1;
    section_free(section);
    return 0;
}

int section_close(parallel_section *section, error *err)
{
    if (!section->first)
        return 0;
    if (section_read_data(section, err) || plan_entries(section, err) || plan_ending(section, err))
        return -1;
    return finish(section, err);
}

int section_analyze_all(parallel_section *section, error *err)
{
    if (section_close(section, err))
        return -1;
    for (table_state *target = section->context->targets.first_here; target; target = target->next)
        if (target->is_stale && !section->context->given->no_analyze)
            touch(section, target);
    if (examine_tables(section, err))
        return -1;
    for (table_state *target = section->tables; target; target = target->now.next) {
        bool comes_with_root = target->now.root && target->now.root->is_stale;

        target->is_analyzed |= comes_with_root;
        target->is_stale &= !comes_with_root;
    }
    for (table_state *target = section->tables; target; target = target->now.next) {
        if (can_analyze(section, target) && plan_analysis(section, target, err))
            return -1;
        target->is_stale = false;
    }
    return finish(section, err);
}
