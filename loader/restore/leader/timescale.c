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
#include "loader/restore/leader/leader.h"

#define CATALOG_SCHEMA "_timescaledb_catalog"
#define CHUNK_SCHEMA "_timescaledb_internal"

static pg_conn *conn_of(const director *d)
{
    return d->main->lane.conn;
}

/* A switch would undo a script's SET LOCAL. */
static int enter_own_state(director *d, error *err)
{
    return director_is_confined(d) ? 0 : session_enter(d->main, d->window.own, err);
}

static void note_mode(director *d, bool is_on)
{
    recovery *kept = &d->restoration->run->recovery;

    snprintf(kept->restoring_database, sizeof kept->restoring_database, "%s",
             is_on ? PQdb(conn_of(d)->raw) : "");
}

int director_read_timescale_mode(director *d, error *err)
{
    static const char sql[] =
        "SELECT pg_catalog.current_setting('timescaledb.restoring', true) = 'on'";
    PGresult *res;

    if (pg_query(&res, conn_of(d), sql, 0, NULL, err))
        return -1;
    note_mode(d, pg_get_bool(res, 0, 0));
    PQclear(res);
    return 0;
}

void timescale_warn(run *r)
{
    char *database = r->recovery.restoring_database;
    error what;

    if (*database && (!r->result.is_drill || r->options->drill.keep)) {
        error_set(&what, "database \"%s\" is still in TimescaleDB's restoring mode", database);
        error_detail(&what,
                     "its background jobs are stopped, and its hypertables must not be used");
        error_hint(&what, "finish the restore, or run SELECT timescaledb_post_restore() there");
        run_report(r, "warning", &what);
    }
    *database = '\0';
}

/* The catalog */

static int find_extension(director *d, error *err)
{
    static const char sql[] = "SELECT extnamespace::pg_catalog.regnamespace"
                              " FROM pg_catalog.pg_extension WHERE extname = 'timescaledb'";
    PGresult *res;

    if (pg_query(&res, conn_of(d), sql, 0, NULL, err))
        return -1;
    d->timescale.schema = PQntuples(res) ? arena_text(&d->memory, PQgetvalue(res, 0, 0)) : NULL;
    PQclear(res);
    return arena_check(&d->memory, err);
}

static int list_hypertables(director *d, error *err)
{
    static const char sql[] = "SELECT schema_name, table_name FROM " CATALOG_SCHEMA ".hypertable";
    PGresult *res;

    if (pg_query(&res, conn_of(d), sql, 0, NULL, err))
        return -1;
    for (int at = 0; at < PQntuples(res); at++)
        name_map_put(&d->timescale.hypertables, &d->memory, PQgetvalue(res, at, 0),
                     PQgetvalue(res, at, 1), d);
    PQclear(res);
    return arena_check(&d->memory, err);
}

static int examine(director *d, error *err)
{
    timescale *ts = &d->timescale;

    if (ts->is_examined)
        return 0;
    ts->is_examined = true;
    ts->hypertables = (name_map){0};
    if (director_flush(d, err))
        return -1;
    if (session_has_failed_transaction(d->main))
        return 0;
    if (enter_own_state(d, err) || find_extension(d, err))
        return -1;
    return ts->schema ? list_hypertables(d, err) : 0;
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
static int refuse_second_catalog(const director *d, const step *next, error *err)
{
    error_set(err, "the dump brings TimescaleDB's catalog, and this database already has "
                   "hypertables");
    error_hint(err, "restore into a new database; if the dump has no hypertable, add -N %s",
               CATALOG_SCHEMA);
    return error_at(err, d->restoration->file, next->line);
}

static uint64_t count_data_errors(const director *d)
{
    uint64_t count = run_lock(d->restoration->run)->data_errors;

    run_unlock(d->restoration->run);
    return count;
}

/* No job can see into one transaction, and a rollback would not start the jobs again. */
static int call_pre_restore(director *d, error *err)
{
    if (director_is_atomic(d))
        return pg_execute(conn_of(d), "SET timescaledb.restoring = on", err);

    /* The server may act on it even if its answer is lost. */
    note_mode(d, true);
    if (pg_executef(conn_of(d), err, "SELECT %s.timescaledb_pre_restore()", d->timescale.schema) ==
        0)
        return 0;
    note_mode(d, err->kind != ERROR_FAILED);
    return -1;
}

static int begin_restoring(director *d, error *err)
{
    restoration *rs = d->restoration;
    timescale *ts = &d->timescale;

    if (director_settle(d, err) || enter_own_state(d, err) || director_read_timescale_mode(d, err))
        return -1;

    /* Whoever turned it on before this restore began may have more to restore. */
    ts->is_restoring = true;
    ts->is_users = *rs->run->recovery.restoring_database && rs->ledger.state != LEDGER_RESUMED;
    ts->data_errors = count_data_errors(d);
    director_close_workers(d);
    if (ts->is_users)
        return 0;
    run_debug(rs->run, "the dump is TimescaleDB's, so the database is put in restoring mode");
    if (call_pre_restore(d, err) == 0)
        return 0;
    if (strcmp(err->sqlstate, "42501") == 0)
        error_hint(err, "TimescaleDB's dumps must be restored by a superuser");
    return error_object(err, "timescaledb_pre_restore()");
}

/* A session remembers that tables were not hypertables before the catalog came, until a rollback.
 */
static const char *clear_cache_sql(const director *d)
{
    return session_in_transaction(d->main) ? "SAVEPOINT pghaul; ROLLBACK TO pghaul; RELEASE pghaul;"
                                           : "BEGIN; ROLLBACK;";
}

/* A drill's jobs must never run, so its database is back in restoring mode before the commit. */
static int call_post_restore(director *d, error *err)
{
    buffer sql = {0};

    buffer_puts(&sql, clear_cache_sql(d));
    buffer_printf(&sql, "SELECT %s.timescaledb_post_restore();", d->timescale.schema);
    if (d->restoration->run->result.is_drill)
        buffer_puts(&sql, "DO $$BEGIN EXECUTE pg_catalog.format('ALTER DATABASE %I SET"
                          " timescaledb.restoring = on', pg_catalog.current_database()); END$$");

    int status = pg_execute_buffer(conn_of(d), &sql, err);
    buffer_free(&sql);
    return status;
}

static int end_restoring(director *d, error *err)
{
    restoration *rs = d->restoration;

    d->timescale.is_restoring = d->timescale.is_examined = false;
    if (director_settle(d, err) || enter_own_state(d, err))
        return -1;
    if (d->timescale.is_users || atomic_load(&rs->is_cut) ||
        count_data_errors(d) > d->timescale.data_errors)
        return 0;
    director_close_workers(d);
    if (call_post_restore(d, err) == 0) {
        note_mode(d, rs->run->result.is_drill);
        return 0;
    }
    if (strcmp(err->sqlstate, "P0001") == 0)
        error_hint(err, "restore into a database where CREATE EXTENSION timescaledb VERSION has "
                        "installed the dump's version");
    return error_object(err, "timescaledb_post_restore()");
}

/* What a person added after the dump needs working hypertables. */
static int end_before_script(director *d, error *err)
{
    bool is_users = d->timescale.is_users;

    if (end_restoring(d, err))
        return -1;
    if (is_users || !*d->restoration->run->recovery.restoring_database)
        return 0;
    if (count_data_errors(d) == d->timescale.data_errors)
        return director_pin(d, err);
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

int director_follow_timescale(director *d, const step *next, error *err)
{
    timescale *ts = &d->timescale;
    const statement *about = &next->about;
    bool is_generated = restoration_is_generated(d->restoration);

    if (ts->is_restoring)
        return is_generated || (ts->is_bare && continues_dump(ts, about))
                   ? 0
                   : end_before_script(d, err);
    if (about->kind == STATEMENT_OTHER || strcmp(about->type, "EXTENSION") == 0)
        ts->is_examined = false;
    if (!may_be_its_dump(about, is_generated))
        return 0;
    if ((!d->bookmark.is_open && director_open_ledger(d, true, err)) || examine(d, err))
        return -1;
    if (!ts->schema || d->bookmark.is_over || (!fills_catalog(about) && !ts->hypertables.count))
        return 0;
    if (fills_catalog(about) && ts->hypertables.count && d->bookmark.furthest <= d->bookmark.number)
        return refuse_second_catalog(d, next, err);
    ts->is_bare = !is_generated;
    ts->has_all_rows = ts->is_at_foreign_keys = false;
    return begin_restoring(d, err);
}

int director_leave_timescale(director *d, error *err)
{
    if (d->timescale.is_restoring && end_restoring(d, err))
        return -1;

    /* A script may have set the mode, or ended it, by itself. */
    if (!d->restoration->run->result.is_drill && director_read_timescale_mode(d, err))
        return -1;
    timescale_warn(d->restoration->run);
    return 0;
}

/* Foreign keys */

static int run_outside_restoring(director *d, const step *key, error *err)
{
    arena memory = {0};
    item it;

    item_from_step(&it, &memory, key, d->state);
    it.range = d->window.range;

    int status =
        arena_check(&memory, err) || director_settle(d, err) || enter_own_state(d, err) ||
        pg_executef(conn_of(d), err, "%s SET timescaledb.restoring = off", clear_cache_sql(d)) ||
        director_run_alone(d, &it, err) || enter_own_state(d, err) ||
        pg_execute(conn_of(d), "SET timescaledb.restoring = on", err);
    arena_free(&memory);
    return status ? -1 : 0;
}

/*
 * In restoring mode, such a key would be checked against the hypertable's own empty heap, and its
 * chunks would not get their triggers, which no dump has.
 */
int director_refer_to_hypertable(bool *is_done, director *d, const step *key, error *err)
{
    timescale *ts = &d->timescale;
    sql_name referenced = key->about.referenced;

    if (!ts->is_restoring || !referenced.schema)
        return 0;
    if (!ts->is_at_foreign_keys) {
        ts->is_at_foreign_keys = true;
        ts->is_examined = false;
        if (director_settle(d, err) || examine(d, err))
            return -1;
    }
    *is_done = name_map_get(&ts->hypertables, referenced.schema, referenced.name) != NULL;
    return *is_done ? run_outside_restoring(d, key, err) : 0;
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

int director_reach_chunks(step *next, director *d, error *err)
{
    statement *about = &next->about;

    if (!about->is_only || about->section != SECTION_POST_DATA || !about->table.schema ||
        !restoration_is_generated(d->restoration) || d->timescale.is_restoring ||
        *d->restoration->run->recovery.restoring_database)
        return 0;
    if (examine(d, err))
        return -1;
    if (!name_map_get(&d->timescale.hypertables, about->table.schema, about->table.name))
        return 0;

    char *text = (char *)arena_slice(&d->memory, next->text, next->length);
    if (arena_check(&d->memory, err))
        return -1;
    blank_only(text, next->length);
    next->text = text;
    about->is_only = false;
    return 0;
}
