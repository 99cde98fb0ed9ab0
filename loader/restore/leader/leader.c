/*
 * The restore leader: the one thread that reads the dump, and decides where each step runs.
 *
 * Most statements run in the dump's order on the leader's own connection, many to a query. Table
 * data, indexes, keys and foreign keys instead become tasks in a parallel section, and the
 * scheduler gives each to a worker once the tasks that it depends on are done (see plan/graph.c).
 * Statements that no index or key needs, such as comments and triggers, wait in the section's
 * serial part and run in order when it closes. Materialized views are refreshed in a section of
 * their own (see plan/refresh.c), and so are the keys of --defer-validation checked.
 *
 * The result is the same as that of running the steps one by one, for these reasons:
 *
 * 1. A statement goes into a section only if its kind, judged from its text, is known to be safe
 *    there. Any other is a barrier: the leader closes the section, waits for all its tasks, and
 *    then runs the statement itself. The one exception is pg_dump's large objects, which touch no
 *    table.
 * 2. The leader's queue is run before a task is added, so a task sees all that came before it.
 * 3. Each statement carries the SETs that preceded it, and a connection switches to them first.
 * 4. Other connections can't see into a script's transaction, or share what it left in its session.
 *    While either is so, the leader is "confined", and does all the work on its own connection.
 *
 * Commits are asynchronous, and each writes its own part of the ledger, so a crash loses the work
 * and its record together. One synchronous commit at the end flushes them all before success is
 * reported.
 *
 * Only the leader's thread uses a restore_leader. It touches the workers' sessions, and changes the
 * current database and its ledger, only while no section is open and the workers are therefore
 * idle.
 */
#include "loader/restore/leader/leader.h"

#include <assert.h>
#include <string.h>

#include "loader/ledger/retry.h"
#include "loader/pg/sqlstate.h"
#include "loader/restore/counters.h"
#include "loader/restore/exec/spans.h"
#include "loader/restore/exec/statement_batch.h"
#include "loader/restore/plan/catalog.h"
#include "loader/restore/ready.h"

#define QUEUE_BYTES ((size_t)1024 * 1024)

static const char *choose_own_path(const restore_request *request)
{
    const char *path = request->given->dump.search_path;

    return path ? path : connection_options_find(request->connection, "search_path");
}

void leader_init(restore_leader *leader, restore_context *rs, session *main)
{
    *leader = (restore_leader){.context = rs, .main = main, .state = &set_state_initial};
    leader->states.role = rs->request->connection->role;
    leader->states.search_path = choose_own_path(rs->request);
    section_init(&leader->section, rs, main, &leader->deferred);
}

void leader_free(restore_leader *leader)
{
    session_free(leader->probe_session);
    section_free(&leader->section);
    deferred_keys_clear(&leader->deferred);
    statement_list_clear(&leader->queue);
    arena_free(&leader->states.memory);
    arena_free(&leader->resolved_memory);
    arena_free(&leader->memory);
}

static bool is_generated(const restore_leader *leader)
{
    return restore_is_generated(leader->context);
}

bool leader_is_confined(const restore_leader *leader)
{
    return leader->main->is_pinned ||
           (!leader_is_atomic(leader) && session_in_transaction(leader->main));
}

int leader_flush(restore_leader *leader, error *err)
{
    if (leader->queue.count == 0)
        return 0;

    int status = statement_batch_run(leader->main, leader->queue.items, leader->queue.count, err);
    statement_list_clear(&leader->queue);
    if (status == 0 && leader_is_atomic(leader) && !session_in_transaction(leader->main))
        return error_set(err, "the script ended the transaction of --single-transaction");
    return status;
}

int leader_settle(restore_leader *leader, error *err)
{
    if (leader_flush(leader, err))
        return -1;
    return section_close(&leader->section, err);
}

int leader_run_alone(restore_leader *leader, queued_statement *it, error *err)
{
    it->is_alone = true;
    return leader_flush(leader, err) ? -1 : statement_batch_run(leader->main, &it, 1, err);
}

void leader_close_workers(restore_leader *leader)
{
    assert(!leader->section.first);
    if (leader->probe_session)
        session_close(leader->probe_session);
    for (size_t i = 0; leader->workers && i < leader->context->jobs; i++)
        session_close(leader->workers[i]);
}

/* Sections */

int leader_open_section(restore_leader *leader, error *err)
{
    restore_context *rs = leader->context;

    if (leader_flush(leader, err) || leader_check_session(leader, err) ||
        (leader_is_confined(leader) && section_close(&leader->section, err)))
        return -1;
    if (!leader->section.first) {
        leader->section.defers_analysis = leader_is_confined(leader);
        scheduler_set_solo(&rs->scheduler, leader_is_confined(leader) || leader_is_atomic(leader));
    }
    return 0;
}

static int leave_section(restore_leader *leader, error *err)
{
    return leader_is_confined(leader) ? section_close(&leader->section, err) : 0;
}

static void end_data_phase(restore_leader *leader)
{
    restore_context *rs = leader->context;

    if (!atomic_exchange(&rs->data_has_ended, true) && !atomic_load(&rs->unloaded))
        run_enter_phase(rs->run, "post-data");
}

static int find_table(table_state **out, restore_leader *leader, sql_name name, error *err)
{
    table_states *targets = &leader->context->targets;

    if (name.schema) {
        *out = table_state_get(targets, name, leader->state->charset);
        return arena_check(&targets->memory, err);
    }
    if (!session_has_failed_transaction(leader->main) &&
        session_enter(leader->main, leader->state, err))
        return -1;
    return catalog_resolve(out, name.name, leader->main, err);
}

/* Leaves *table NULL for rows that are to be passed over. */
static int prepare_for_rows(table_state **table, restore_leader *leader, const step *rows,
                            error *err)
{
    restore_context *rs = leader->context;

    if ((leader->section.is_building && leader_settle(leader, err)) ||
        leader_open_section(leader, err) || find_table(table, leader, rows->about.table, err))
        return -1;
    leader->has_loaded = true;
    atomic_store(&rs->data_has_ended, false);
    progress_set(&rs->progress, &rs->progress.is_planned, false);
    run_enter_phase(rs->run, "data");
    if (!(*table)->has_failed || !rs->given->no_data_for_failed_tables)
        return 0;
    if (!(*table)->is_passed_over)
        run_warn(rs->run, "%s could not be created, so its data is skipped", (*table)->loaded.name);
    (*table)->is_passed_over = true;
    counters_begin_part(rs, *table);
    *table = NULL;
    return 0;
}

static int dispatch_copy(restore_leader *leader, const step *copy, error *err)
{
    table_state *table = NULL;
    int status = prepare_for_rows(&table, leader, copy, err);

    if (status || !table) {
        copy->data->close(copy->data);
        return status;
    }
    return section_add_copy(&leader->section, copy, table, leader->state, err)
               ? -1
               : leave_section(leader, err);
}

/* Only a step of another kind shows that a table has no more INSERTs to come. */
static void end_inserts(restore_leader *leader)
{
    if (leader->inserting)
        counters_end_part(leader->context, leader->inserting, true);
    leader->inserting = NULL;
}

static int dispatch_insert(restore_leader *leader, const step *insert, error *err)
{
    table_state *table;

    if (prepare_for_rows(&table, leader, insert, err))
        return -1;
    if (!table)
        return 0;
    if (table != leader->inserting) {
        end_inserts(leader);
        counters_begin_part(leader->context, leader->inserting = table);
    }
    return section_add_insert(&leader->section, insert, table, leader->state, err);
}

static int dispatch_building(restore_leader *leader, const step *build, error *err)
{
    if ((leader->section.has_refreshes && leader_settle(leader, err)) ||
        leader_open_section(leader, err))
        return -1;
    end_data_phase(leader);
    leader->section.is_building = true;
    return section_add_building(&leader->section, build, leader->state,
                                leader_may_defer(leader, &build->about), err);
}

/* All that a view may read is in, and analyzed, before the first of them begins. */
static int dispatch_refresh(restore_leader *leader, const step *refresh, error *err)
{
    if (!leader->section.has_refreshes) {
        leader->section.is_building = true;
        if (leader_flush(leader, err) || section_analyze_all(&leader->section, err) ||
            leader_open_section(leader, err))
            return -1;
    }
    end_data_phase(leader);
    return section_add_refresh(&leader->section, refresh, leader->state, err)
               ? -1
               : leave_section(leader, err);
}

/* Statements */

static bool is_type(const statement *about, const char *type)
{
    return strcmp(about->type, type) == 0;
}

static bool is_named(const statement *about, const char *name)
{
    return about->object.name && strcmp(about->object.name, name) == 0;
}

/*
 * pg_dumpall --clean drops all that it will create. A new cluster has little of that, and can't do
 * without the user who restores, or the template1 that the user may have connected to.
 */
static const char *harmless_in_cleaning(const restore_leader *leader, const statement *about)
{
    const pg_conn *conn = leader->main->writer.conn;

    if (about->kind == STATEMENT_DROP && is_type(about, "ROLE"))
        return is_named(about, pg_user(conn)) ? SQLSTATE_IN_USE : SQLSTATE_UNDEFINED_OBJECT;
    if (about->kind != STATEMENT_GLOBAL)
        return NULL;
    if (is_type(about, "DATABASE") && is_named(about, "template1") &&
        is_named(about, pg_database(conn)))
        return about->creates ? SQLSTATE_DUPLICATE_DATABASE : SQLSTATE_IN_USE;
    if (!about->drops)
        return NULL;
    return is_type(about, "DATABASE") ? SQLSTATE_UNDEFINED_DATABASE : SQLSTATE_UNDEFINED_OBJECT;
}

const char *leader_harmless_failure(const restore_leader *leader, const statement *about)
{
    bool is_public = is_type(about, "SCHEMA") && is_named(about, "public") && is_generated(leader);

    if (about->kind == STATEMENT_COMMENT && (is_type(about, "EXTENSION") || is_public))
        return SQLSTATE_NO_PRIVILEGE;
    if (about->creates && leader->position.may_exist)
        return SQLSTATE_DUPLICATE_OBJECT;
    if (about->creates && is_public)
        return SQLSTATE_DUPLICATE_SCHEMA;
    if (about->creates && is_type(about, "ROLE") &&
        is_named(about, pg_user(leader->main->writer.conn)))
        return SQLSTATE_DUPLICATE_OBJECT;
    return leader->context->dump->info.is_cluster && is_generated(leader)
               ? harmless_in_cleaning(leader, about)
               : NULL;
}

/* A script's INSERT may draw on a sequence, which running it again would not put back. */
static bool can_be_batched(const restore_leader *leader, const statement *about)
{
    switch (about->kind) {
    case STATEMENT_OTHER:
    case STATEMENT_SESSION:
    case STATEMENT_BEGIN:
    case STATEMENT_COMMIT:
    case STATEMENT_ROLLBACK:
    case STATEMENT_GLOBAL:
    case STATEMENT_REFRESH:
        return false;
    case STATEMENT_INSERT:
    case STATEMENT_LARGE_OBJECT:
        return is_generated(leader);
    default:
        return true;
    }
}

/* Two indexes with no name could be given the same one. */
static bool can_be_built_beside(const statement *about)
{
    return about->object.name && about->table.schema &&
           (about->kind == STATEMENT_INDEX || about->kind == STATEMENT_KEY ||
            (about->kind == STATEMENT_FOREIGN_KEY && about->referenced.schema));
}

/* No index or key needs one of these, so they can all wait for the section's end. */
static bool can_wait(const statement *about)
{
    switch (about->kind) {
    case STATEMENT_COMMENT:
    case STATEMENT_LABEL:
    case STATEMENT_SETVAL:
    case STATEMENT_STATISTICS:
        return true;
    case STATEMENT_CREATE:
    case STATEMENT_ALTER:
    case STATEMENT_OWNER:
        return about->section == SECTION_POST_DATA && !is_type(about, "EVENT TRIGGER");
    default:
        return false;
    }
}

/* pg_dump puts these among the tables' data, with which they have nothing to do. */
static bool is_large_object_step(const restore_leader *leader, const statement *about)
{
    return is_generated(leader) &&
           ((about->kind == STATEMENT_BEGIN && leader->begins_blobs) ||
            about->kind == STATEMENT_COMMIT || about->kind == STATEMENT_LARGE_OBJECT ||
            is_type(about, "BLOB") || is_type(about, "LARGE OBJECT"));
}

static int dispatch_serial(restore_leader *leader, const step *later, error *err)
{
    statement_kind kind = later->about.kind;
    queued_statement *it;

    if (section_add_serial(&it, &leader->section, later, leader->state, err))
        return -1;
    it->harmless = leader_harmless_failure(leader, &later->about);
    if (!is_generated(leader) || (kind != STATEMENT_SETVAL && kind != STATEMENT_STATISTICS))
        leader->section.is_building = true;
    return 0;
}

static int enqueue(restore_leader *leader, const step *next, error *err)
{
    const statement *about = &next->about;
    queued_statement *it = statement_list_add(&leader->queue, next, leader->state);

    if (!it)
        return error_no_memory(err);
    it->is_alone = !can_be_batched(leader, about);
    it->range = leader->section.range;
    it->harmless = leader_harmless_failure(leader, about);
    if ((it->effect == EFFECT_CREATES || it->effect == EFFECT_INSERTS) && about->table.name &&
        !(it->table =
              table_state_get(&leader->context->targets, about->table, leader->state->charset)))
        return error_no_memory(err);
    if (it->table && it->effect == EFFECT_INSERTS)
        it->table->is_stale = leader->has_loaded = true;
    if (it->table)
        first_tables_find(&leader->context->carryover->first, about->table, leader->state->charset);
    if (it->is_alone || leader->queue.count >= BATCH_LIMIT || leader->queue.bytes >= QUEUE_BYTES)
        return leader_flush(leader, err);
    return 0;
}

/* It may need the database to itself, or change the settings that a new connection starts with. */
static bool changes_logins(const statement *about)
{
    return about->kind == STATEMENT_GLOBAL || is_type(about, "ROLE");
}

/* An event trigger would see them being built. */
static bool leaves_indexes_held(const statement *about)
{
    return about->kind == STATEMENT_PRIVILEGE || can_wait(about);
}

static int prepare_for_barrier(restore_leader *leader, const statement *about, error *err)
{
    restore_context *rs = leader->context;

    if (leader->section.first && leader_settle(leader, err))
        return -1;
    if (leader->section.holds_indexes && !leaves_indexes_held(about) &&
        (leader_flush(leader, err) || section_build_held(&leader->section, err)))
        return -1;
    if (about->kind == STATEMENT_CREATE && about->section == SECTION_PRE_DATA) {
        atomic_store(&rs->data_has_ended, false);
        run_enter_phase(rs->run, "pre-data");
    } else if (about->creates && about->section == SECTION_POST_DATA) {
        end_data_phase(leader);
    }
    leader->is_unsure |= about->kind == STATEMENT_OTHER || changes_logins(about);
    if (changes_logins(about))
        leader_close_workers(leader);
    if (about->kind == STATEMENT_REFRESH && !leader_is_confined(leader))
        return leader_flush(leader, err) ? -1 : section_analyze_all(&leader->section, err);
    return about->kind == STATEMENT_SESSION ? leader_pin(leader, err) : 0;
}

static bool is_left_out(restore_leader *leader, const step *next)
{
    const statement *about = &next->about;

    if (about->kind == STATEMENT_BEGIN || about->kind == STATEMENT_COMMIT)
        return leader_is_atomic(leader);
    if (about->kind != STATEMENT_STATISTICS)
        return false;

    int needed = strstr(next->text, "pg_restore_extended_stats") ? 19 : 18;
    if (pg_version(leader->main->writer.conn) >= needed * 10000)
        return false;
    if (!leader->has_noted_statistics)
        run_note(leader->context->run,
                 "the dump's statistics are left out: they need PostgreSQL %d", needed);
    leader->has_noted_statistics = true;
    return true;
}

static int dispatch_statement(restore_leader *leader, const step *next, error *err)
{
    const statement *about = &next->about;
    bool is_done = false;

    watcher_pause(&leader->context->watcher, about->kind == STATEMENT_GLOBAL);
    if (about->kind == STATEMENT_FOREIGN_KEY &&
        (leader_resume_deferred(&is_done, leader, next, err) ||
         (!is_done && leader_refer_to_hypertable(&is_done, leader, next, err))))
        return -1;
    if (is_done || is_left_out(leader, next))
        return 0;
    if (leader->context->given->create_roles && leader_create_roles(leader, about, err))
        return -1;

    /* A rollback would undo the SET, and the state would not know. */
    if (about->kind == STATEMENT_SET)
        return leader_is_confined(leader) && leader_pin(leader, err)
                   ? -1
                   : leader_set(leader, next, err);
    if (is_large_object_step(leader, about))
        return !leader_is_confined(leader) && section_start_rows(&leader->section, err)
                   ? -1
                   : enqueue(leader, next, err);
    if (!leader_is_confined(leader)) {
        if (about->kind == STATEMENT_INSERT && is_generated(leader) && about->table.schema)
            return dispatch_insert(leader, next, err);
        if (about->kind == STATEMENT_REFRESH && is_generated(leader) && about->table.schema)
            return dispatch_refresh(leader, next, err);
        if (can_be_built_beside(about))
            return dispatch_building(leader, next, err);
        if (leader->section.first && can_wait(about))
            return dispatch_serial(leader, next, err);
    }
    return prepare_for_barrier(leader, about, err) ? -1 : enqueue(leader, next, err);
}

/* Databases */

static int enter_database(restore_leader *leader, error *err)
{
    const charset *chosen = leader->context->connector.chosen;

    assert(!leader->section.first); /* the workers read the ledger that this frees */
    leader->state = &set_state_initial;
    leader->verdicts = leader->resolved = (name_map){0};
    leader->timescale = (timescale){0};
    leader->position = (resume_position){.number = leader->position.number};
    atomic_store(&leader->context->is_recording, false);
    ledger_free(&leader->context->ledger);
    leader->has_loaded = leader->is_unsure = leader->silences_triggers = false;
    if (chosen) {
        const char *sql = arena_printf(&leader->memory, "SET client_encoding = '%s'", chosen->name);

        leader->state = set_state_with(&leader->states, leader->state,
                                       &(setting){"client_encoding", sql, chosen->name});
    }
    leader->section.own = leader->state;
    return leader_read_timescale_mode(leader, err)
               ? -1
               : catalog_mark(&leader->oid_mark, leader->main, err);
}

/* psql would say nothing, and the transaction's work would be lost. */
static int end_script_transaction(restore_leader *leader, error *err)
{
    if (leader_is_atomic(leader) || !session_in_transaction(leader->main))
        return 0;
    if (pg_execute(leader->main->writer.conn, "ROLLBACK", err))
        return -1;
    counters_end_transaction(leader->context, ENDED_FAILED);
    error_set(err, "a transaction was left open, and was rolled back");
    return counters_failure(
        leader->context, &(queued_statement){.state = leader->state, .effect = EFFECT_OTHER_DATA},
        err);
}

static int return_to_own_state(restore_leader *leader, error *err)
{
    if (leader->main->is_pinned) {
        leader->main->is_pinned = false;
        leader->main->state = &set_state_initial;
    }
    return session_enter(leader->main, leader->section.own, err);
}

static int analyze_the_rest(restore_leader *leader, error *err)
{
    restore_context *rs = leader->context;

    if (rs->given->no_analyze || atomic_load(&rs->is_cut))
        return 0;
    if (!session_can_analyze(leader->main)) {
        run_note(rs->run, "on Citus, --single-transaction leaves the tables to be analyzed later");
        return 0;
    }
    run_enter_phase(rs->run, "analyze");
    if (leader_open_section(leader, err) ||
        catalog_find_stale(leader->oid_mark, leader->has_loaded, leader->main, err))
        return -1;
    return section_analyze_all(&leader->section, err);
}

/* For those that no section could announce. */
static void announce_first_tables(restore_context *rs)
{
    first_tables *all = &rs->carryover->first;

    for (size_t i = 0; i < all->count && !counters_count_errors(rs); i++)
        if (all->tables[i].has_tasks)
            first_table_announce(&all->tables[i], rs->run);
}

static int leave_database(restore_leader *leader, error *err)
{
    restore_context *rs = leader->context;

    leader->section.is_building = true;
    if (leader_flush(leader, err) || end_script_transaction(leader, err) ||
        section_build_held(&leader->section, err) || return_to_own_state(leader, err))
        return -1;
    leader->is_unsure = false;
    leader->section.is_building = false;
    progress_set(&rs->progress, &rs->progress.has_views, false);
    if (analyze_the_rest(leader, err) || leader_leave_timescale(leader, err))
        return -1;
    announce_first_tables(rs);
    return 0;
}

static int change_database(restore_leader *leader, const step *connect, error *err)
{
    restore_context *rs = leader->context;

    if (leader_is_atomic(leader)) {
        error_set(err, "the dump connects to another database, which --single-transaction can't");
        return error_at(err, rs->file, connect->line);
    }
    if (leave_database(leader, err) || leader_validate_keys(leader, err))
        return -1;
    leader_close_workers(leader);
    session_close(leader->main);
    table_states_leave_database(&rs->targets);
    if (connect->text)
        rs->database = arena_text(&leader->memory, connect->text);
    if (connect->user)
        rs->connector.server.user = arena_text(&leader->memory, connect->user);
    if (arena_check(&leader->memory, err))
        return -1;

    /* A database that isn't there must not pass for a lost connection, and be tried again. */
    rs->connector.server.explains_refusal = true;
    if (session_open(leader->main, err))
        return error_at(err, rs->file, connect->line);
    run_enter_phase(rs->run, "pre-data");
    if (enter_database(leader, err))
        return -1;

    /* Even an empty database then shows that it is done, and isn't dropped again. */
    return rs->run->options->id ? leader_open_ledger(leader, true, err) : 0;
}

/* Steps */

static int refuse(restore_leader *leader, const step *refused, error *err)
{
    if (leader_settle(leader, err))
        return -1;
    error_set(err, "%s", refused->text);
    return counters_failure(
        leader->context, &(queued_statement){.state = leader->state, .line = refused->line}, err);
}

/* The table is analyzed later and elsewhere, where the script's search_path doesn't hold. */
static int qualify_insert(statement *about, restore_leader *leader, error *err)
{
    if (about->kind != STATEMENT_INSERT) {
        leader->resolved = (name_map){0};
        arena_free(&leader->resolved_memory);
        return 0;
    }
    if (about->table.schema || !about->table.name || is_generated(leader))
        return 0;

    table_state *table = name_map_get(&leader->resolved, NULL, about->table.name);
    if (!table) {
        if (leader_flush(leader, err) || find_table(&table, leader, about->table, err))
            return -1;
        name_map_put(&leader->resolved, &leader->resolved_memory, NULL, about->table.name, table);
    }
    about->table = table->name;
    return arena_check(&leader->resolved_memory, err);
}

static void tell_progress(restore_context *rs, const statement *about)
{
    restore_progress *progress = &rs->progress;

    if (about->kind != STATEMENT_CREATE)
        return;
    if (is_type(about, "TABLE"))
        progress_set(progress, &progress->has_schema, true);
    else if (is_type(about, "MATERIALIZED VIEW"))
        progress_set(progress, &progress->has_views, true);
    progress_set(progress, &progress->is_cluster, rs->dump->info.is_cluster);
}

/* The ledger knows a statement by its text in the dump, so that is changed only afterwards. */
static int prepare_step(bool *runs, step *next, restore_leader *leader, error *err)
{
    tell_progress(leader->context, &next->about);

    /* What a person has added to the dump may need a view's indexes. */
    if (leader->has_views && !is_generated(leader)) {
        leader->has_views = false;
        if (leader_flush(leader, err) || section_build_held(&leader->section, err))
            return -1;
    }
    leader->has_views |= is_generated(leader) && is_type(&next->about, "MATERIALIZED VIEW");
    if (leader_after_schema(leader, next, err) || leader_guard_deferred(leader, next, err) ||
        leader_follow_timescale(leader, next, err) || qualify_insert(&next->about, leader, err) ||
        leader_consult(runs, leader, next, err))
        return -1;
    return *runs ? leader_reach_chunks(next, leader, err) : 0;
}

static int dispatch_work(restore_leader *leader, const step *given, error *err)
{
    step next = *given;
    bool runs = false;
    int status = prepare_step(&runs, &next, leader, err);

    leader->line = next.line;
    if (status || !runs) {
        if (next.kind == STEP_COPY)
            next.data->close(next.data);
        return status;
    }
    if ((next.kind == STEP_COPY ? dispatch_copy : dispatch_statement)(leader, &next, err))
        return -1;
    return leader_conclude_step(leader, err);
}

static int dispatch(restore_leader *leader, const step *next, error *err)
{
    restore_context *rs = leader->context;

    switch (next->kind) {
    case STEP_SQL:
    case STEP_COPY:
        return dispatch_work(leader, next, err);
    case STEP_CONNECT:
        return leader_after_schema(leader, next, err) ? -1 : change_database(leader, next, err);
    case STEP_REFUSED:
        return refuse(leader, next, err);
    case STEP_DATA_IS_NEEDED:
        return leader_flush(leader, err) ? -1 : section_read_data(&leader->section, err);
    case STEP_END:
        return leader_after_schema(leader, next, err);
    default:
        if (leader_settle(leader, err))
            return -1;
        if (next->kind == STEP_ECHO)
            run_output(rs->run, next->text);
        else
            rs->stops_on_error = next->kind == STEP_STOP_ON_ERROR || restore_must_stop(rs);
        return 0;
    }
}

/*
 * The transaction around pg_dump's large objects may run beside an open section. Any other must not
 * have the section's work inside it, and only the step after the BEGIN tells which it is.
 * This takes a COPY's data over, whatever the outcome.
 */
static int take_step(restore_leader *leader, const step *next, error *err)
{
    static const step begin = {.kind = STEP_SQL,
                               .text = "BEGIN;",
                               .length = 6,
                               .about = {.kind = STATEMENT_BEGIN, .type = ""}};
    statement_kind kind = next->kind == STEP_SQL ? next->about.kind : STATEMENT_OTHER;

    if (kind != STATEMENT_INSERT && next->kind != STEP_DATA_IS_NEEDED)
        end_inserts(leader);
    if (leader->holds_begin && next->kind != STEP_DATA_IS_NEEDED) {
        leader->holds_begin = false;
        leader->begins_blobs = kind == STATEMENT_LARGE_OBJECT;

        int status = dispatch_work(leader, &begin, err);
        leader->begins_blobs = false;
        if (status && next->kind == STEP_COPY)
            next->data->close(next->data);
        if (status)
            return -1;
    }
    leader->holds_begin |=
        kind == STATEMENT_BEGIN && is_generated(leader) && !strcmp(next->text, begin.text);
    return leader->holds_begin && kind == STATEMENT_BEGIN ? 0 : dispatch(leader, next, err);
}

/* The whole dump */

/* What was read before the dump broke off is still restored, and flushed, so the report is true. */
static int break_off(restore_leader *leader, error *err)
{
    error later;

    counters_broken_dump(leader->context, leader->state->charset, err);
    if (err->kind != ERROR_FAILED || leader_is_atomic(leader))
        return -1;
    if (leader_flush(leader, &later) ||
        (session_in_transaction(leader->main) &&
         pg_execute(leader->main->writer.conn, "ROLLBACK", &later)) ||
        leader_settle(leader, &later) || return_to_own_state(leader, &later) ||
        pg_make_durable(leader->main->writer.conn, &later))
        if (later.kind != ERROR_STOPPED)
            run_report(leader->context->run, "error", &later);
    return -1;
}

static int commit_everything(restore_leader *leader, error *err)
{
    copy_writer *writer = &leader->main->writer;

    writer->ledger = NULL;
    writer->in_transaction = true;
    int status = copy_writer_commit(writer, err);
    leader->is_in_doubt = writer->in_doubt;
    if (status == 0)
        counters_end_transaction(leader->context, ENDED_COMMITTED);
    return status;
}

/* Otherwise a ledger is opened by the first step that needs one, which may be in another database.
 */
static int begin(restore_leader *leader, error *err)
{
    const options *opts = leader->context->run->options;

    if (enter_database(leader, err) ||
        ((leader_is_atomic(leader) || opts->id) &&
         leader_open_ledger(leader, leader_is_atomic(leader) && ledger_is_required(opts), err)))
        return -1;
    return leader_is_atomic(leader) ? pg_execute(leader->main->writer.conn, "BEGIN", err) : 0;
}

static int make_durable(restore_leader *leader, error *err)
{
    restore_context *rs = leader->context;
    session *s = leader->main;
    queued_statement flush = {.object = "the last commit", .state = s->state, .work = SPAN_COMMIT};

    run_enter_phase(rs->run, "flush");
    spans_note_planning(s);
    progress_begin(&rs->progress, s, &(queued_statement *){&flush}, 1);
    if (leader_is_atomic(leader) && commit_everything(leader, err))
        return -1;
    s->writer.conn->grace = 1;
    if (pg_make_durable(s->writer.conn, err))
        return -1;
    progress_end(&rs->progress, s);
    span_writer_mark(&s->spans, SPAN_COMMIT, "flush", 0);
    return 0;
}

static int finish(restore_leader *leader, error *err)
{
    restore_context *rs = leader->context;
    size_t waiting = 0;

    if (leader_check_end(leader, err) || leave_database(leader, err))
        return -1;
    for (const deferred_key *key = leader->deferred.first; key; key = key->next)
        waiting++;
    if (waiting && ready_is_reached(rs) &&
        ledger_forget_storage(&rs->ledger, leader->main->writer.conn, err))
        return -1;
    if (make_durable(leader, err))
        return -1;
    if (first_tables_check_seen(&rs->carryover->first, err))
        run_warn(rs->run, "%s", err->message);
    if (ready_announce(rs, waiting, err))
        return -1;
    if (waiting) {
        leader->main->writer.conn->grace = 0;
        run_enter_phase(rs->run, "validation");
        if (leader_validate_keys(leader, err) || return_to_own_state(leader, err) ||
            make_durable(leader, err))
            return -1;
    }
    if (counters_count_errors(rs) == 0)
        retry_finish(rs->run, counters_total(rs), leader->main->writer.conn);
    return 0;
}

int leader_run(restore_leader *leader, error *err)
{
    restore_context *rs = leader->context;
    step next = {.kind = STEP_SQL};

    run_enter_phase(rs->run, "pre-data");
    if (begin(leader, err))
        return -1;
    while (next.kind != STEP_END && !atomic_load(&rs->is_cut) && !leader->position.is_over) {
        if (run_is_stopping(rs->run))
            return error_stopped(err);
        if (dump_next(&next, rs->dump, err))
            return break_off(leader, err);
        if (take_step(leader, &next, err))
            return -1;
    }
    if (!leader->position.is_over)
        return finish(leader, err);
    counters_finished_earlier(rs);
    return ready_announce(rs, 0, err) ? -1 : retry_drain_pipes(rs->run, err);
}
