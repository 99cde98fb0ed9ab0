#include "loader/restore/leader/leader.h"

#include <string.h>
#include <strings.h>

#include "loader/restore/counters.h"
#include "loader/restore/exec/statement_batch.h"
#include "loader/restore/plan/catalog.h"

#define QUEUE_BYTES ((size_t)1024 * 1024)

#define SQLSTATE_NO_PRIVILEGE "42501"
#define SQLSTATE_DUPLICATE_OBJECT "42710"
#define SQLSTATE_DUPLICATE_SCHEMA "42P06"
#define SQLSTATE_DUPLICATE_DATABASE "42P04"
#define SQLSTATE_UNDEFINED_OBJECT "42704"
#define SQLSTATE_UNDEFINED_DATABASE "3D000"
#define SQLSTATE_IN_USE "55006"

static const char *choose_own_path(const options *opts)
{
    static const char prefix[] = "search_path=";
    const text_list *given = &opts->connection.settings;
    const char *path = opts->restore.dump.search_path;

    for (size_t i = given->count; !path && i-- > 0;)
        if (strncasecmp(given->items[i], prefix, strlen(prefix)) == 0)
            path = given->items[i] + strlen(prefix);
    return path;
}

void director_init(director *d, restoration *rs, session *main)
{
    *d = (director){.restoration = rs, .main = main, .state = &state_initial};
    d->states.role = rs->run->options->connection.role;
    d->states.search_path = choose_own_path(rs->run->options);
    window_init(&d->window, rs, main);
}

void director_free(director *d)
{
    session_free(d->witness);
    window_free(&d->window);
    item_list_clear(&d->queue);
    arena_free(&d->states.memory);
    arena_free(&d->resolved_memory);
    arena_free(&d->memory);
}

static bool is_generated(const director *d)
{
    return restoration_is_generated(d->restoration);
}

bool director_is_confined(const director *d)
{
    return d->main->is_pinned || (!director_is_atomic(d) && session_in_transaction(d->main));
}

int director_flush(director *d, error *err)
{
    if (d->queue.count == 0)
        return 0;

    int status = group_run(d->main, d->queue.items, d->queue.count, err);
    item_list_clear(&d->queue);
    if (status == 0 && director_is_atomic(d) && !session_in_transaction(d->main))
        return error_set(err, "the script ended the transaction of --single-transaction");
    return status;
}

int director_settle(director *d, error *err)
{
    if (director_flush(d, err))
        return -1;
    return window_close(&d->window, err);
}

int director_run_alone(director *d, item *it, error *err)
{
    it->is_alone = true;
    return director_flush(d, err) ? -1 : group_run(d->main, &it, 1, err);
}

void director_close_workers(director *d)
{
    if (d->witness)
        session_close(d->witness);
    for (size_t i = 0; d->workers && i < d->restoration->jobs; i++)
        session_close(d->workers[i]);
}

/* Windows */

int director_open_window(director *d, error *err)
{
    restoration *rs = d->restoration;

    if (director_flush(d, err) || director_check_session(d, err) ||
        (director_is_confined(d) && window_close(&d->window, err)))
        return -1;
    if (!d->window.first) {
        d->window.defers_analysis = director_is_confined(d);
        scheduler_set_solo(&rs->scheduler, director_is_confined(d) || director_is_atomic(d));
    }
    return 0;
}

static int leave_window(director *d, error *err)
{
    return director_is_confined(d) ? window_close(&d->window, err) : 0;
}

static void end_data_phase(director *d)
{
    restoration *rs = d->restoration;

    if (!atomic_exchange(&rs->data_has_ended, true) && !atomic_load(&rs->unloaded))
        run_enter_phase(rs->run, "post-data");
}

static int find_table(target **out, director *d, sql_name name, error *err)
{
    target_set *targets = &d->restoration->targets;

    if (name.schema) {
        *out = target_get(targets, name, d->state->charset);
        return arena_check(&targets->memory, err);
    }
    if (!session_has_failed_transaction(d->main) && session_enter(d->main, d->state, err))
        return -1;
    return catalog_resolve(out, name.name, d->main, err);
}

/* Leaves *table NULL for rows that are to be passed over. */
static int prepare_for_rows(target **table, director *d, const step *rows, error *err)
{
    restoration *rs = d->restoration;

    if ((d->window.is_building && director_settle(d, err)) || director_open_window(d, err) ||
        find_table(table, d, rows->about.table, err))
        return -1;
    d->has_loaded = true;
    atomic_store(&rs->data_has_ended, false);
    run_enter_phase(rs->run, "data");
    if (!(*table)->has_failed || !rs->given->no_data_for_failed_tables)
        return 0;
    if (!(*table)->is_passed_over)
        run_warn(rs->run, "%s could not be created, so its data is skipped", (*table)->loaded.name);
    (*table)->is_passed_over = true;
    tally_begin_part(rs, *table);
    *table = NULL;
    return 0;
}

static int direct_copy(director *d, const step *copy, error *err)
{
    target *table = NULL;
    int status = prepare_for_rows(&table, d, copy, err);

    if (status || !table) {
        copy->data->close(copy->data);
        return status;
    }
    return window_add_copy(&d->window, copy, table, d->state, err) ? -1 : leave_window(d, err);
}

/* Only a step of another kind shows that a table has no more INSERTs to come. */
static void end_inserts(director *d)
{
    if (d->inserting)
        tally_end_part(d->restoration, d->inserting, true);
    d->inserting = NULL;
}

static int direct_insert(director *d, const step *insert, error *err)
{
    target *table;

    if (prepare_for_rows(&table, d, insert, err))
        return -1;
    if (!table)
        return 0;
    if (table != d->inserting) {
        end_inserts(d);
        tally_begin_part(d->restoration, d->inserting = table);
    }
    return window_add_insert(&d->window, insert, table, d->state, err);
}

static int direct_building(director *d, const step *build, error *err)
{
    if (director_open_window(d, err))
        return -1;
    end_data_phase(d);
    d->window.is_building = true;
    return window_add_building(&d->window, build, d->state, err);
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
static const char *harmless_in_cleaning(const director *d, const statement *about)
{
    PGconn *raw = d->main->lane.conn->raw;

    if (about->kind == STATEMENT_DROP && is_type(about, "ROLE"))
        return is_named(about, PQuser(raw)) ? SQLSTATE_IN_USE : SQLSTATE_UNDEFINED_OBJECT;
    if (about->kind != STATEMENT_GLOBAL)
        return NULL;
    if (is_type(about, "DATABASE") && is_named(about, "template1") && is_named(about, PQdb(raw)))
        return about->creates ? SQLSTATE_DUPLICATE_DATABASE : SQLSTATE_IN_USE;
    if (!about->drops)
        return NULL;
    return is_type(about, "DATABASE") ? SQLSTATE_UNDEFINED_DATABASE : SQLSTATE_UNDEFINED_OBJECT;
}

const char *director_harmless_failure(const director *d, const statement *about)
{
    bool is_public = is_type(about, "SCHEMA") && is_named(about, "public") && is_generated(d);

    if (about->kind == STATEMENT_COMMENT && (is_type(about, "EXTENSION") || is_public))
        return SQLSTATE_NO_PRIVILEGE;
    if (about->creates && d->bookmark.may_exist)
        return SQLSTATE_DUPLICATE_OBJECT;
    if (about->creates && is_public)
        return SQLSTATE_DUPLICATE_SCHEMA;
    if (about->creates && is_type(about, "ROLE") &&
        is_named(about, PQuser(d->main->lane.conn->raw)))
        return SQLSTATE_DUPLICATE_OBJECT;
    return d->restoration->dump->info.is_cluster && is_generated(d) ? harmless_in_cleaning(d, about)
                                                                    : NULL;
}

/* A script's INSERT may draw on a sequence, which running it again would not put back. */
static bool can_be_grouped(const director *d, const statement *about)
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
        return is_generated(d);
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

/* No index or key needs one of these, so they can all wait for the window's end. */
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
static bool is_aside(const director *d, const statement *about)
{
    return is_generated(d) &&
           ((about->kind == STATEMENT_BEGIN && d->begins_blobs) ||
            about->kind == STATEMENT_COMMIT || about->kind == STATEMENT_LARGE_OBJECT ||
            is_type(about, "BLOB") || is_type(about, "LARGE OBJECT"));
}

static int direct_tail(director *d, const step *later, error *err)
{
    statement_kind kind = later->about.kind;
    item *it;

    if (window_add_tail(&it, &d->window, later, d->state, err))
        return -1;
    it->harmless = director_harmless_failure(d, &later->about);
    if (!is_generated(d) || (kind != STATEMENT_SETVAL && kind != STATEMENT_STATISTICS))
        d->window.is_building = true;
    return 0;
}

static int enqueue(director *d, const step *next, error *err)
{
    const statement *about = &next->about;
    item *it = item_list_add(&d->queue, next, d->state);

    if (!it)
        return error_no_memory(err);
    it->is_alone = !can_be_grouped(d, about);
    it->range = d->window.range;
    it->harmless = director_harmless_failure(d, about);
    if ((it->effect == EFFECT_CREATES || it->effect == EFFECT_INSERTS) && about->table.name &&
        !(it->table = target_get(&d->restoration->targets, about->table, d->state->charset)))
        return error_no_memory(err);
    if (it->table && it->effect == EFFECT_INSERTS)
        it->table->is_stale = d->has_loaded = true;
    if (it->is_alone || d->queue.count >= GROUP_LIMIT || d->queue.bytes >= QUEUE_BYTES)
        return director_flush(d, err);
    return 0;
}

/* It may need the database to itself, or change the settings that a new connection starts with. */
static bool changes_logins(const statement *about)
{
    return about->kind == STATEMENT_GLOBAL || is_type(about, "ROLE");
}

static int prepare_for_barrier(director *d, const statement *about, error *err)
{
    restoration *rs = d->restoration;

    if (d->window.first && director_settle(d, err))
        return -1;
    if (about->kind == STATEMENT_CREATE && about->section == SECTION_PRE_DATA) {
        atomic_store(&rs->data_has_ended, false);
        run_enter_phase(rs->run, "pre-data");
    } else if (about->creates && about->section == SECTION_POST_DATA) {
        end_data_phase(d);
    }
    d->is_unsure |= about->kind == STATEMENT_OTHER || changes_logins(about);
    if (changes_logins(about))
        director_close_workers(d);
    if (about->kind == STATEMENT_REFRESH && !director_is_confined(d))
        return director_flush(d, err) ? -1 : window_analyze_all(&d->window, err);
    return about->kind == STATEMENT_SESSION ? director_pin(d, err) : 0;
}

static bool is_left_out(director *d, const step *next)
{
    const statement *about = &next->about;

    if (about->kind == STATEMENT_BEGIN || about->kind == STATEMENT_COMMIT)
        return director_is_atomic(d);
    if (about->kind != STATEMENT_STATISTICS)
        return false;

    int needed = strstr(next->text, "pg_restore_extended_stats") ? 19 : 18;
    if (PQserverVersion(d->main->lane.conn->raw) >= needed * 10000)
        return false;
    if (!d->has_noted_statistics)
        run_note(d->restoration->run, "the dump's statistics are left out: they need PostgreSQL %d",
                 needed);
    d->has_noted_statistics = true;
    return true;
}

static int direct_statement(director *d, const step *next, error *err)
{
    const statement *about = &next->about;
    bool is_done = false;

    if (about->kind == STATEMENT_FOREIGN_KEY &&
        director_refer_to_hypertable(&is_done, d, next, err))
        return -1;
    if (is_done || is_left_out(d, next))
        return 0;
    if (d->restoration->given->create_roles && director_create_roles(d, about, err))
        return -1;

    /* A rollback would undo the SET, and the state would not know. */
    if (about->kind == STATEMENT_SET)
        return director_is_confined(d) && director_pin(d, err) ? -1 : director_set(d, next, err);
    if (is_aside(d, about))
        return enqueue(d, next, err);
    if (!director_is_confined(d)) {
        if (about->kind == STATEMENT_INSERT && is_generated(d) && about->table.schema)
            return direct_insert(d, next, err);
        if (can_be_built_beside(about))
            return direct_building(d, next, err);
        if (d->window.first && can_wait(about))
            return direct_tail(d, next, err);
    }
    return prepare_for_barrier(d, about, err) ? -1 : enqueue(d, next, err);
}

/* Steps */

static int refuse(director *d, const step *refused, error *err)
{
    if (director_settle(d, err))
        return -1;
    error_set(err, "%s", refused->text);
    return tally_failure(d->restoration, &(item){.state = d->state, .line = refused->line}, err);
}

/* The table is analyzed later and elsewhere, where the script's search_path doesn't hold. */
static int qualify_insert(statement *about, director *d, error *err)
{
    if (about->kind != STATEMENT_INSERT) {
        d->resolved = (name_map){0};
        arena_free(&d->resolved_memory);
        return 0;
    }
    if (about->table.schema || !about->table.name || is_generated(d))
        return 0;

    target *table = name_map_get(&d->resolved, NULL, about->table.name);
    if (!table) {
        if (director_flush(d, err) || find_table(&table, d, about->table, err))
            return -1;
        name_map_put(&d->resolved, &d->resolved_memory, NULL, about->table.name, table);
    }
    about->table = table->name;
    return arena_check(&d->resolved_memory, err);
}

/* The ledger knows a statement by its text in the dump, so that is changed only afterwards. */
static int prepare_step(bool *runs, step *next, director *d, error *err)
{
    if (director_after_schema(d, next, err) || director_follow_timescale(d, next, err) ||
        qualify_insert(&next->about, d, err) || director_consult(runs, d, next, err))
        return -1;
    return *runs ? director_reach_chunks(next, d, err) : 0;
}

static int direct_work(director *d, const step *given, error *err)
{
    step next = *given;
    bool runs = false;
    int status = prepare_step(&runs, &next, d, err);

    d->line = next.line;
    if (status || !runs) {
        if (next.kind == STEP_COPY)
            next.data->close(next.data);
        return status;
    }
    if ((next.kind == STEP_COPY ? direct_copy : direct_statement)(d, &next, err))
        return -1;
    return director_conclude_step(d, err);
}

static int direct(director *d, const step *next, error *err)
{
    restoration *rs = d->restoration;

    switch (next->kind) {
    case STEP_SQL:
    case STEP_COPY:
        return direct_work(d, next, err);
    case STEP_CONNECT:
        return director_after_schema(d, next, err) ? -1 : director_change_database(d, next, err);
    case STEP_REFUSED:
        return refuse(d, next, err);
    case STEP_DATA_IS_NEEDED:
        return director_flush(d, err) ? -1 : window_read_data(&d->window, err);
    case STEP_END:
        return director_after_schema(d, next, err);
    default:
        if (director_settle(d, err))
            return -1;
        if (next->kind == STEP_ECHO)
            run_output(rs->run, next->text);
        else
            rs->stops_on_error = next->kind == STEP_STOP_ON_ERROR || restoration_must_stop(rs);
        return 0;
    }
}

/*
 * The transaction around pg_dump's large objects may run beside an open window. Any other must not
 * have the window's work inside it, and only the step after the BEGIN tells which it is.
 */
int director_take(director *d, const step *next, error *err)
{
    static const step begin = {.kind = STEP_SQL,
                               .text = "BEGIN;",
                               .length = 6,
                               .about = {.kind = STATEMENT_BEGIN, .type = ""}};
    statement_kind kind = next->kind == STEP_SQL ? next->about.kind : STATEMENT_OTHER;

    if (kind != STATEMENT_INSERT && next->kind != STEP_DATA_IS_NEEDED)
        end_inserts(d);
    if (d->holds_begin && next->kind != STEP_DATA_IS_NEEDED) {
        d->holds_begin = false;
        d->begins_blobs = kind == STATEMENT_LARGE_OBJECT;

        int status = direct_work(d, &begin, err);
        d->begins_blobs = false;
        if (status && next->kind == STEP_COPY)
            next->data->close(next->data);
        if (status)
            return -1;
    }
    d->holds_begin |= kind == STATEMENT_BEGIN && is_generated(d) && !strcmp(next->text, begin.text);
    return d->holds_begin && kind == STATEMENT_BEGIN ? 0 : direct(d, next, err);
}
