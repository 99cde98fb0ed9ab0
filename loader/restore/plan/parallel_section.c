#include "loader/restore/plan/parallel_section.h"

#include <string.h>

#include "formats/base/bytes.h"
#include "formats/base/clock.h"
#include "loader/pg/sqlstate.h"
#include "loader/restore/counters.h"
#include "loader/restore/exec/spans.h"
#include "loader/restore/exec/statement_batch.h"
#include "loader/restore/plan/catalog.h"
#include "loader/restore/plan/refresh.h"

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
        .deferred = section->deferred,
        .own = section->own,
        .defers_analysis = section->defers_analysis,
        .range = section->range,
        .is_late = section->is_late,
        .graph = {.context = section->context,
                  .memory = &section->memory,
                  .tables = &section->tables},
        .holds_indexes = section->holds_indexes,
        .number = section->number + 1,
    };
}

void section_init(parallel_section *section, restore_context *rs, session *main,
                  deferred_keys *deferred)
{
    *section = (parallel_section){
        .context = rs, .main = main, .deferred = deferred, .own = &set_state_initial};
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
    bool is_minor = data->guess < SPLIT_BYTES ||
                    (2 * rs->jobs * data->guess <= section->row_bytes && !entry->table->first);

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

/* A partition is first with its root. */
static void note_first(parallel_section *section, table_state *table, const charset *encoding)
{
    first_tables *all = &section->context->carryover->first;

    if (!all->count || table->first)
        return;

    first_table *found = first_tables_find(all, table->name, encoding);
    if (!found && table->now.root)
        found = first_tables_find(all, table->now.root->name, encoding);
    if (found) {
        table->first = found;
        found->has_tasks = true;
    }
}

/* Foreign keys, refreshes and validations are left for plan_ending(). */
static int plan_entries(parallel_section *section, error *err)
{
    if (examine_tables(section, err))
        return -1;
    for (restore_task *entry; (entry = section->unplanned); section->unplanned = entry->next) {
        if (entry->kind == TASK_SERIAL || entry->kind == TASK_REFRESH ||
            entry->kind == TASK_VALIDATION)
            continue;
        note_first(section, entry->table, section->own->charset);
        if (refresh_hold_index(entry, &section->context->targets.memory, err))
            return -1;
        section->holds_indexes |= entry->is_held;
        if (entry->is_held)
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
    atomic_fetch_add(&table->stored, data->data->stored);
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

/* Rough ratios, which decide what starts first. */
static double weigh_index(const statement *about)
{
    static const struct {
        const char *method;
        double weight;
    } methods[] = {{"brin", 0.2}, {"gin", 4},      {"gist", 5},
                   {"spgist", 4}, {"ivfflat", 10}, {"hnsw", 200}};
    double weight = about->has_expression ? 1.5 : 1;

    for (size_t i = 0; about->method && i < COUNT_OF(methods); i++)
        if (strcmp(about->method, methods[i].method) == 0)
            weight *= methods[i].weight;

    /* A key's rows are often in order already. An exclusion constraint searches for each row. */
    return about->kind != STATEMENT_KEY ? weight : about->is_unique ? 0.6 * weight : 2 * weight;
}

/* Under pg_dump's empty search_path, a name with no schema is the server's own. */
static bool may_read_tables(const statement *about, const set_state *st)
{
    const setting *path = set_state_find(st, "search_path");

    return about->has_expression && (about->names_schema || !path || !path->value || *path->value);
}

int section_add_building(parallel_section *section, const step *build, const set_state *st,
                         bool may_defer, error *err)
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
    entry->may_read_tables = may_read_tables(about, st);
    entry->is_generated = restore_is_generated(section->context);
    entry->may_defer = may_defer;
    entry->may_wait = kind == TASK_FOREIGN_KEY;
    entry->name = arena_text(&section->memory, about->object.name);
    entry->column_sum = about->column_sum;
    entry->weight = weigh_index(about);
    section->has_indexes = entry->is_generated;
    if (kind == TASK_FOREIGN_KEY)
        entry->referenced =
            touch(section, table_state_get(targets, about->referenced, st->charset));
    else
        entry->item->table = table;
    return arena_check(&section->memory, err) ? -1 : arena_check(&targets->memory, err);
}

int section_add_refresh(parallel_section *section, const step *refresh, const set_state *st,
                        error *err)
{
    table_state *view =
        table_state_get(&section->context->targets, refresh->about.table, st->charset);
    restore_task *entry = view ? add_statement(section, TASK_REFRESH, view, refresh, st) : NULL;

    if (!entry)
        return error_no_memory(err);
    entry->item->is_alone = true;
    entry->item->put_off_on = SQLSTATE_NOT_IN_STATE;
    section->has_refreshes = section->is_building = true;
    return 0;
}

int section_add_validation(parallel_section *section, deferred_key *key, error *err)
{
    restore_task *entry = add_entry(section, TASK_VALIDATION, key->table);

    if (!entry)
        return error_no_memory(err);
    entry->item = &key->validation;
    return 0;
}

int section_start_rows(parallel_section *section, error *err)
{
    return section->unplanned && !section->is_building && !section->context->carryover->first.count
               ? start_entries(section, err)
               : 0;
}

int section_add_serial(queued_statement **out, parallel_section *section, const step *later,
                       const set_state *st, error *err)
{
    const restore_task *previous = section->last;
    restore_task *entry = add_statement(section, TASK_SERIAL, NULL, later, st);

    if (!entry)
        return error_no_memory(err);
    *out = entry->item;
    entry->may_wait = later->about.kind == STATEMENT_COMMENT;
    entry->comments_on_key = entry->may_wait && previous && previous->may_defer &&
                             strcmp(later->about.type, "CONSTRAINT") == 0 &&
                             later->about.object.name &&
                             strcmp(later->about.object.name, previous->name) == 0;
    return 0;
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

/* They follow the view's refresh, if this section has that. */
static int plan_held_indexes(parallel_section *section, table_state *view, error *err)
{
    for (held_index *held; (held = view->held_indexes); view->held_indexes = held->next) {
        restore_task *entry = add_entry(section, TASK_INDEX, view);

        if (!entry)
            return error_no_memory(err);
        *entry = held->entry;
        entry->next = NULL;
        entry->item = &held->statement;
        entry->may_read_tables = false;
        entry->is_of_unknown_size = true;
        section->unplanned = NULL;
        view->now.kind = 'm';
        if (graph_add(&section->graph, entry, err))
            return -1;
    }
    return 0;
}

/* A view follows the indexes and the ANALYZE of those that it reads, which its plan may need. */
static int plan_refreshes(parallel_section *section, error *err)
{
    if (refresh_find_sources(section->first, &section->memory, section->main, err))
        return -1;
    for (restore_task *entry = section->first; entry; entry = entry->next) {
        if (entry->kind != TASK_REFRESH)
            continue;

        table_facts *view = &entry->table->now;
        if (graph_add_free(&section->graph, entry, err))
            return -1;
        for (size_t i = 0; i < entry->source_count; i++)
            graph_follow_all_of(&section->graph, entry->sources[i]->table, entry);
        view->writer = &entry->task;
        entry->table->is_stale = true;
        if (plan_held_indexes(section, entry->table, err) ||
            (can_analyze(section, entry->table) && plan_analysis(section, entry->table, err)))
            return -1;
    }
    return 0;
}

/*
 * Before PostgreSQL 18, a partitioned table can't have such a key, or its partitions' would stay
 * unvalidated. Row security that binds the owner is enabled after the keys, and would hide rows.
 */
static bool can_defer(const parallel_section *section, const table_state *table)
{
    bool is_new_server = pg_version(section->main->writer.conn) >= 180000;

    return (table->now.kind == 'r' || (table->now.kind == 'p' && is_new_server)) &&
           !table->now.forces_row_security;
}

/* The server merges a partition's key with an equal one of its parent's, if both are NOT VALID. */
static bool could_be_merged(const table_state *table)
{
    return table->now.root || table->now.has_partition_key;
}

/* Adding a key as NOT VALID takes no time, so it goes in the serial part. */
static int defer_key(parallel_section *section, restore_task *entry, error *err)
{
    restore_task *comment = entry->next && entry->next->comments_on_key ? entry->next : NULL;
    deferred_key *key =
        deferred_keys_add(section->deferred, entry->item, entry->table, entry->name);

    if (!key)
        return error_no_memory(err);
    key->validation.planned =
        progress_plan(&section->context->progress, SPAN_FOREIGN_KEY, entry->table, 1);
    deferred_key_rewrite(entry->item, &section->memory);
    entry->kind = TASK_SERIAL;
    entry->deferred = key;
    if (comment) {
        deferred_key_hold_comment(key, section->deferred, comment->item);
        comment->item = NULL;
    }
    return arena_check(&section->memory, err) ? -1 : arena_check(&section->deferred->memory, err);
}

static int plan_key(parallel_section *section, restore_task *entry, error *err)
{
    if (entry->kind == TASK_VALIDATION)
        return graph_add_free(&section->graph, entry, err);
    if (entry->kind != TASK_FOREIGN_KEY)
        return 0;
    if (entry->may_defer && !could_be_merged(entry->table) && can_defer(section, entry->table) &&
        can_defer(section, entry->referenced))
        return defer_key(section, entry, err);
    return graph_add(&section->graph, entry, err);
}

static bool is_task(const restore_task *entry)
{
    return entry->kind != TASK_SERIAL && entry->kind != TASK_PARTITIONED_KEY;
}

static int plan_announcement(parallel_section *section, first_table *table, error *err)
{
    restore_task *mark = arena_alloc(&section->memory, 1, sizeof *mark);

    if (!mark)
        return error_no_memory(err);
    *mark = (restore_task){.kind = TASK_MARK, .announces = table};
    if (graph_add_free(&section->graph, mark, err))
        return -1;
    for (restore_task *entry = section->first; entry; entry = entry->next)
        if (is_task(entry) && entry->table->first == table && !entry->referenced)
            scheduler_order(&section->context->scheduler, &entry->task, &mark->task);
    return 0;
}

/* Where a script builds on a partitioned table, that happens in the serial part. */
static int plan_announcements(parallel_section *section, error *err)
{
    first_tables *all = &section->context->carryover->first;

    if (!section->has_indexes || section->graph.is_serial)
        return 0;
    for (size_t i = 0; i < all->count; i++)
        if (all->tables[i].has_tasks && plan_announcement(section, &all->tables[i], err))
            return -1;
    return 0;
}

/* Checking a foreign key without statistics can take a very slow plan, so ANALYZE comes first. */
static int plan_ending(parallel_section *section, error *err)
{
    if (section->has_refreshes)
        return plan_refreshes(section, err);
    for (table_state *target = section->tables;
         section->is_building && !section->defers_analysis && target; target = target->now.next)
        if (can_analyze(section, target) && target->now.kind != 'p' &&
            plan_analysis(section, target, err))
            return -1;
    for (restore_task *entry = section->first; entry; entry = entry->next)
        if (entry->kind == TASK_FOREIGN_KEY && entry->table->now.root)
            entry->table->now.root->now.has_partition_key = true;
    for (restore_task *entry = section->first; entry; entry = entry->next)
        if (plan_key(section, entry, err))
            return -1;
    graph_weigh(section->first);
    return plan_announcements(section, err);
}

/* Rows that have been begun are known by their table's counts, and not by their statement. */
static void tell_progress(parallel_section *section)
{
    restore_progress *progress = &section->context->progress;

    for (restore_task *entry = section->first; entry; entry = entry->next) {
        span_kind kind = entry->item ? entry->item->work : SPAN_DATA;

        if (entry->data)
            progress_plan(progress, SPAN_DATA, entry->table, 1);
        else if (entry->item && !entry->item->planned && entry->kind != TASK_REFRESH)
            entry->item->planned = progress_plan(
                progress, kind, kind == SPAN_SQL ? NULL : entry->table, entry->weight);
    }
    progress_set(progress, &progress->is_planned, section->is_building || !section->row_bytes);
}

static int run_tasks_to_end(parallel_section *section, error *err)
{
    return scheduler_release(&section->context->scheduler, err)
               ? -1
               : wait_until(section, NULL, NULL, err);
}

/* Runs the keys from `first` on side by side, as far as no other statement has to come between. */
static int run_partitioned_keys(parallel_section *section, restore_task *first, error *err)
{
    for (restore_task *entry = first; entry && (is_task(entry) || entry->may_wait);
         entry = entry->next)
        if (entry->kind == TASK_PARTITIONED_KEY && graph_add_free(&section->graph, entry, err))
            return -1;
    return run_tasks_to_end(section, err);
}

static int run_list(parallel_section *section, statement_list *list, error *err)
{
    int status = arena_check(&list->memory, err) ||
                 statement_batch_run(section->main, list->items, list->count, err);

    statement_list_clear(list);
    return status ? -1 : 0;
}

/* A refresh that came too early is run again here, in the dump's order, and analyzed later. */
static int run_serial_steps(parallel_section *section, error *err)
{
    statement_list serial_steps = {0};

    for (restore_task *entry = section->first; entry && !atomic_load(&section->context->is_cut);
         entry = entry->next) {
        bool was_early = entry->kind == TASK_REFRESH && entry->item->failure;

        if (was_early) {
            entry->item->put_off_on = NULL;
            entry->table->is_stale = true;
        }
        if (was_early || (entry->kind == TASK_SERIAL && entry->item))
            statement_list_link(&serial_steps, entry->item);
        if (entry->kind == TASK_PARTITIONED_KEY && !entry->task.done &&
            (run_list(section, &serial_steps, err) || run_partitioned_keys(section, entry, err)))
            return -1;
    }
    return run_list(section, &serial_steps, err);
}

static int finish(parallel_section *section, error *err)
{
    restore_progress *progress = &section->context->progress;

    tell_progress(section);
    if (run_tasks_to_end(section, err) || run_serial_steps(section, err))
        return -1;
    for (restore_task *entry = section->first; entry; entry = entry->next) {
        if (entry->deferred)
            entry->deferred->is_added = entry->item->succeeded;
        if (entry->item)
            progress_finish(progress, entry->item->planned);
    }
    if (section->has_refreshes)
        progress_set(progress, &progress->has_views, false);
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

int section_build_held(parallel_section *section, error *err)
{
    if (section_close(section, err))
        return -1;
    if (!section->holds_indexes)
        return 0;
    section->holds_indexes = false;
    for (table_state *view = section->context->targets.first_here; view; view = view->next)
        if (plan_held_indexes(section, view, err))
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
