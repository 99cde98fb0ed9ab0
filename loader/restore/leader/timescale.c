/*
 * TimescaleDB. Its dump has each chunk as an ordinary table, and the extension's catalog as rows.
 * Until those rows are in, nothing is a hypertable. From then on the extension must neither act on
 * the dump's statements nor run the dump's background jobs, and its restoring mode sees to both.
 *
 * The mode is set for the database, by timescaledb_pre_restore(), and not for each session: after a
 * failure, no job may compress or drop the chunks that a resume has yet to fill. It also stops rows
 * from being routed to chunks, so whenever it is left on, timescale_warn() says so.
 */
#include <stdio.h>
#include <string.h>

#include "formats/sql/token.h"
#include "loader/pg/sqlstate.h"
#include "loader/restore/leader/leader.h"

#define CATALOG_SCHEMA "_timescaledb_catalog"
#define CHUNK_SCHEMA "_timescaledb_internal"

static pg_conn *conn_of(const restore_leader *leader)
{
    return leader->main->writer.conn;
}

/* A switch would undo a script's SET LOCAL. */
static int enter_own_state(restore_leader *leader, error *err)
{
    return leader_is_confined(leader) ? 0 : session_enter(leader->main, leader->section.own, err);
}

static void note_mode(restore_leader *leader, bool is_on)
{
    restore_carryover *kept = leader->context->carryover;

    snprintf(kept->restoring_database, sizeof kept->restoring_database, "%s",
             is_on ? pg_database(conn_of(leader)) : "");
}

int leader_read_timescale_mode(restore_leader *leader, error *err)
{
    static const char sql[] =
        "SELECT pg_catalog.current_setting('timescaledb.restoring', true) = 'on'";
    PGresult *res;

    if (pg_query(&res, conn_of(leader), sql, 0, NULL, err))
        return -1;
    note_mode(leader, pg_get_bool(res, 0, 0));
    PQclear(res);
    return 0;
}

void timescale_warn(run *r, restore_carryover *carryover)
{
    char *database = carryover->restoring_database;
    error what;

    if (*database && !carryover->request->is_discarded) {
        error_set(&what, "database \"%s\" is still in TimescaleDB's restoring mode", database);
        error_detail(&what,
                     "its background jobs are stopped, and its hypertables must not be used");
        error_hint(&what, "finish the restore, or run SELECT timescaledb_post_restore() there");
        run_report(r, "warning", &what);
    }
    *database = '\0';
}

/* The catalog */

static int find_extension(restore_leader *leader, error *err)
{
    static const char sql[] = "SELECT extnamespace::pg_catalog.regnamespace"
                              " FROM pg_catalog.pg_extension WHERE extname = 'timescaledb'";
    PGresult *res;

    if (pg_query(&res, conn_of(leader), sql, 0, NULL, err))
        return -1;
    leader->timescale.schema =
        PQntuples(res) ? arena_text(&leader->memory, PQgetvalue(res, 0, 0)) : NULL;
    PQclear(res);
    return arena_check(&leader->memory, err);
}

static int list_hypertables(restore_leader *leader, error *err)
{
    static const char sql[] = "SELECT schema_name, table_name FROM " CATALOG_SCHEMA ".hypertable";
    PGresult *res;

    if (pg_query(&res, conn_of(leader), sql, 0, NULL, err))
        return -1;
    for (int at = 0; at < PQntuples(res); at++)
        name_map_put(&leader->timescale.hypertables, &leader->memory, PQgetvalue(res, at, 0),
                     PQgetvalue(res, at, 1), leader);
    PQclear(res);
    return arena_check(&leader->memory, err);
}

static int examine(restore_leader *leader, error *err)
{
    timescale *ts = &leader->timescale;

    if (ts->is_examined)
        return 0;
    ts->is_examined = true;
    ts->hypertables = (name_map){0};
    if (leader_flush(leader, err))
        return -1;
    if (session_has_failed_transaction(leader->main))
        return 0;
    if (enter_own_state(leader, err) || find_extension(leader, err))
        return -1;
    return ts->schema ? list_hypertables(leader, err) : 0;
}

/* Restoring mode */

static bool is_in_schema(sql_name name, const char *schema)
{
    return name.schema && strcmp(name.schema, schema) == 0;
}

static bool fills_catalog(const statement *about)
{
    return (about->kind == STATEMENT_COPY || about->kind == STATEMENT_INSERT) &&
           is_in_schema(about->table, CATALOG_SCHEMA);
}

/* A restore of the last section alone shows in no other way that it is TimescaleDB's. */
static bool completes_chunk(const statement *about)
{
    return about->section == SECTION_POST_DATA && about->kind != STATEMENT_DROP &&
           is_in_schema(about->table, CHUNK_SCHEMA);
}

/* The dump would reset the sequences that number chunks, and its rows would miss theirs. */
static int refuse_second_catalog(const restore_leader *leader, const step *next, error *err)
{
    error_set(err, "the dump brings TimescaleDB's catalog, and this database already has "
                   "hypertables");
    error_hint(err, "restore into a new database; if the dump has no hypertable, add -N %s",
               CATALOG_SCHEMA);
    return error_at(err, leader->context->file, next->line);
}

static uint64_t count_data_errors(const restore_leader *leader)
{
    uint64_t count = run_lock(leader->context->run)->data_errors;

    run_unlock(leader->context->run);
    return count;
}

/* No job can see into one transaction, and a rollback would not start the jobs again. */
static int call_pre_restore(restore_leader *leader, error *err)
{
    if (leader_is_atomic(leader))
        return pg_execute(conn_of(leader), "SET timescaledb.restoring = on", err);

    /* The server may act on it even if its answer is lost. */
    note_mode(leader, true);
    if (pg_executef(conn_of(leader), err, "SELECT %s.timescaledb_pre_restore()",
                    leader->timescale.schema) == 0)
        return 0;
    note_mode(leader, err->kind != ERROR_FAILED);
    return -1;
}

static int begin_restoring(restore_leader *leader, error *err)
{
    restore_context *rs = leader->context;
    timescale *ts = &leader->timescale;

    if (leader_settle(leader, err) || enter_own_state(leader, err) ||
        leader_read_timescale_mode(leader, err))
        return -1;

    /* Whoever turned it on before this restore began may have more to restore. */
    ts->is_restoring = true;
    ts->is_users = *rs->carryover->restoring_database && rs->ledger.state != LEDGER_RESUMED;
    ts->data_errors = count_data_errors(leader);
    leader_close_workers(leader);
    if (ts->is_users)
        return 0;
    run_debug(rs->run, "the dump is TimescaleDB's, so the database is put in restoring mode");
    if (call_pre_restore(leader, err) == 0)
        return 0;
    if (sqlstate_is(err, SQLSTATE_NO_PRIVILEGE))
        error_hint(err, "TimescaleDB's dumps must be restored by a superuser");
    return error_object(err, "timescaledb_pre_restore()");
}

/* A session remembers that tables were not hypertables before the catalog came, until a rollback.
 */
static const char *clear_cache_sql(const restore_leader *leader)
{
    return session_in_transaction(leader->main)
               ? "SAVEPOINT pghaul; ROLLBACK TO pghaul; RELEASE pghaul;"
               : "BEGIN; ROLLBACK;";
}

/* Where no job may ever run, as in a drill, the database is back in restoring mode before the
 * commit. */
static int call_post_restore(restore_leader *leader, error *err)
{
    buffer sql = {0};

    buffer_puts(&sql, clear_cache_sql(leader));
    buffer_printf(&sql, "SELECT %s.timescaledb_post_restore();", leader->timescale.schema);
    if (leader->context->request->keeps_jobs_stopped)
        buffer_puts(&sql, "DO $$BEGIN EXECUTE pg_catalog.format('ALTER DATABASE %I SET"
                          " timescaledb.restoring = on', pg_catalog.current_database()); END$$");

    int status = pg_execute_buffer(conn_of(leader), &sql, err);
    buffer_free(&sql);
    return status;
}

static int end_restoring(restore_leader *leader, error *err)
{
    restore_context *rs = leader->context;

    leader->timescale.is_restoring = leader->timescale.is_examined = false;
    if (leader_settle(leader, err) || enter_own_state(leader, err))
        return -1;
    if (leader->timescale.is_users || atomic_load(&rs->is_cut) ||
        count_data_errors(leader) > leader->timescale.data_errors)
        return 0;
    leader_close_workers(leader);
    if (call_post_restore(leader, err) == 0) {
        note_mode(leader, rs->request->keeps_jobs_stopped);
        return 0;
    }
    if (sqlstate_is(err, SQLSTATE_RAISE_EXCEPTION))
        error_hint(err, "restore into a database where CREATE EXTENSION timescaledb VERSION has "
                        "installed the dump's version");
    return error_object(err, "timescaledb_post_restore()");
}

/* What a person added after the dump needs working hypertables. */
static int end_before_script(restore_leader *leader, error *err)
{
    bool is_users = leader->timescale.is_users;

    if (end_restoring(leader, err))
        return -1;
    if (is_users || !*leader->context->carryover->restoring_database)
        return 0;
    if (count_data_errors(leader) == leader->timescale.data_errors)
        return leader_pin(leader, err);
    return error_set(err, "the statements after the dump were not run, since rows of TimescaleDB's "
                          "dump are missing");
}

/* The values of the catalog's sequences follow the last of the dump's rows. */
static bool continues_dump(timescale *ts, const statement *about)
{
    ts->has_all_rows |= about->kind == STATEMENT_SETVAL;
    if (about->kind == STATEMENT_COPY || about->kind == STATEMENT_INSERT)
        return !ts->has_all_rows;
    return about->kind != STATEMENT_OTHER || about->section == SECTION_POST_DATA;
}

/* A person's INSERT into the catalog is a repair, and not a dump. */
static bool may_be_its_dump(const statement *about, bool is_generated)
{
    if (!is_generated)
        return fills_catalog(about) && about->kind == STATEMENT_COPY;
    return fills_catalog(about) || completes_chunk(about);
}

int leader_follow_timescale(restore_leader *leader, const step *next, error *err)
{
    timescale *ts = &leader->timescale;
    const statement *about = &next->about;
    bool is_generated = restore_is_generated(leader->context);

    if (ts->is_restoring)
        return is_generated || (ts->is_bare && continues_dump(ts, about))
                   ? 0
                   : end_before_script(leader, err);
    if (about->kind == STATEMENT_OTHER || strcmp(about->type, "EXTENSION") == 0)
        ts->is_examined = false;
    if (!may_be_its_dump(about, is_generated))
        return 0;
    if ((!leader->position.is_open && leader_open_ledger(leader, true, err)) ||
        examine(leader, err))
        return -1;
    if (!ts->schema || leader->position.is_over ||
        (!fills_catalog(about) && !ts->hypertables.count))
        return 0;
    if (fills_catalog(about) && ts->hypertables.count &&
        leader->position.furthest <= leader->position.number)
        return refuse_second_catalog(leader, next, err);
    ts->is_bare = !is_generated;
    ts->has_all_rows = ts->is_at_foreign_keys = false;
    return begin_restoring(leader, err);
}

int leader_leave_timescale(restore_leader *leader, error *err)
{
    if (leader->timescale.is_restoring && end_restoring(leader, err))
        return -1;

    /* A script may have set the mode, or ended it, by itself. */
    if (!leader->context->request->keeps_jobs_stopped && leader_read_timescale_mode(leader, err))
        return -1;
    timescale_warn(leader->context->run, leader->context->carryover);
    return 0;
}

/* Foreign keys */

static int run_outside_restoring(restore_leader *leader, const step *key, error *err)
{
    arena memory = {0};
    queued_statement it;

    queued_statement_from_step(&it, &memory, key, leader->state);
    it.range = leader->section.range;

    int status = arena_check(&memory, err) || leader_settle(leader, err) ||
                 enter_own_state(leader, err) ||
                 pg_executef(conn_of(leader), err, "%s SET timescaledb.restoring = off",
                             clear_cache_sql(leader)) ||
                 leader_run_alone(leader, &it, err) || enter_own_state(leader, err) ||
                 pg_execute(conn_of(leader), "SET timescaledb.restoring = on", err);
    arena_free(&memory);
    return status ? -1 : 0;
}

/*
 * In restoring mode, such a key would be checked against the hypertable's own empty heap, and its
 * chunks would not get their triggers, which no dump has.
 */
int leader_refer_to_hypertable(bool *is_done, restore_leader *leader, const step *key, error *err)
{
    timescale *ts = &leader->timescale;
    sql_name referenced = key->about.referenced;

    if (!ts->is_restoring || !referenced.schema)
        return 0;
    if (!ts->is_at_foreign_keys) {
        ts->is_at_foreign_keys = true;
        ts->is_examined = false;
        if (leader_settle(leader, err) || examine(leader, err))
            return -1;
    }
    *is_done = name_map_get(&ts->hypertables, referenced.schema, referenced.name) != NULL;
    return *is_done ? run_outside_restoring(leader, key, err) : 0;
}

/* Hypertables that the dump doesn't know of */

static void blank_only(char *text, size_t length)
{
    const sql_context plain = {0};
    tokenizer words = tokenizer_start(text, length, &plain);
    token tok;

    do
        tok = token_next(&words);
    while (tok.kind != TOKEN_END && !token_is_word(tok, "ONLY"));
    memset(text + (tok.text - text), ' ', tok.length);
}

int leader_reach_chunks(step *next, restore_leader *leader, error *err)
{
    statement *about = &next->about;

    if (!about->is_only || about->section != SECTION_POST_DATA || !about->table.schema ||
        !restore_is_generated(leader->context) || leader->timescale.is_restoring ||
        *leader->context->carryover->restoring_database)
        return 0;
    if (examine(leader, err))
        return -1;
    if (!name_map_get(&leader->timescale.hypertables, about->table.schema, about->table.name))
        return 0;

    char *text = (char *)arena_slice(&leader->memory, next->text, next->length);
    if (arena_check(&leader->memory, err))
        return -1;
    blank_only(text, next->length);
    next->text = text;
    about->is_only = false;
    return 0;
}
