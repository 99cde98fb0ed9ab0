/* Ends a run in its ledger, and removes whatever no later run needs. */
#include <inttypes.h>

#include "loader/ledger/store.h"
#include "loader/pg/quote.h"
#include "loader/pg/sqlstate.h"

/* A pg_dump holds every table until it ends, and tidying up isn't worth waiting for that. */
#define WAIT_BRIEFLY "SET LOCAL lock_timeout = '2s';"

/*
 * The event triggers that a restore has just brought would not have seen the ledger in a plain
 * restore, so they are off within its last statements. The database's own are left alone.
 */
static int write_event_triggers(buffer *sql, bool enables, const ledger_location *place,
                                pg_conn *conn, error *err)
{
    const text_list *names = &place->event_triggers;
    buffer list = {0};
    PGresult *res = NULL;

    if (!names->count)
        return 0;
    for (size_t i = 0; i < names->count; i++) {
        buffer_puts(&list, i ? ", " : "");
        quote_literal(&list, names->items[i]);
    }

    int status =
        buffer_check(&list, err) ||
        pg_queryf(&res, conn, err,
                  "SELECT pg_catalog.string_agg(pg_catalog.format('ALTER EVENT TRIGGER %%I %s "
                  "%%s;', evtname,"
                  "  CASE WHEN %s THEN CASE evtenabled WHEN 'A' THEN 'ALWAYS' WHEN 'R' THEN "
                  "'REPLICA' END END), '')"
                  " FROM pg_catalog.pg_event_trigger WHERE evtname IN (%s) AND evtenabled <> 'D'"
                  " AND pg_catalog.pg_has_role(evtowner, 'USAGE')"
                  " AND oid::bigint > (SELECT mark FROM %s.pghaul_run WHERE number = %" PRIu64 ")",
                  enables ? "ENABLE" : "DISABLE", enables ? "true" : "false", buffer_text(&list),
                  place->schema, place->number);
    if (status == 0)
        buffer_puts(sql, PQgetvalue(res, 0, 0));
    PQclear(res);
    buffer_free(&list);
    return status ? -1 : 0;
}

/* Runs and frees `ddl`. */
static int alter_ledger(buffer *ddl, const ledger_location *place, pg_conn *conn, error *err)
{
    buffer sql = {0};

    store_begin(&sql, conn);
    buffer_puts(&sql, WAIT_BRIEFLY);

    int status = buffer_check(ddl, err) || write_event_triggers(&sql, false, place, conn, err);
    buffer_puts(&sql, buffer_text(ddl));
    status = status || write_event_triggers(&sql, true, place, conn, err) ||
             store_commit(&sql, conn, err);
    buffer_free(&sql);
    buffer_free(ddl);
    return status ? -1 : 0;
}

/* The run's own staging table, and any that an earlier run had to leave. */
static int drop_staging_tables(const ledger_location *place, run *r, pg_conn *conn, error *err)
{
    buffer sql = {0};
    PGresult *res = NULL;

    buffer_printf(&sql,
                  "SELECT pg_catalog.string_agg(pg_catalog.concat($1::pg_catalog.text, '.', "
                  "relname), ', ') FROM pg_catalog.pg_class"
                  " WHERE relname >= 'pghaul_stage_' AND relname < 'pghaul_stagf' AND relname ~ "
                  "'^pghaul_stage_[0-9]+$' AND relkind = 'r'"
                  " AND relnamespace = pg_catalog.to_regnamespace($1)"
                  " AND pg_catalog.pg_has_role(relowner, 'USAGE') AND relname NOT IN (SELECT"
                  " 'pghaul_stage_' || number FROM %s.pghaul_run WHERE state = 'running' AND "
                  "number <> %" PRIu64 ")",
                  place->schema, place->number);

    int status =
        buffer_check(&sql, err) || pg_query(&res, conn, buffer_text(&sql), 1, &place->schema, err);
    buffer_clear(&sql);
    if (status == 0 && !PQgetisnull(res, 0, 0)) {
        buffer_printf(&sql, "DROP TABLE %s;", PQgetvalue(res, 0, 0));
        status = alter_ledger(&sql, place, conn, err);
        if (status && err->kind == ERROR_FAILED) {
            run_warn(r, "the staging table %s is left for the next such load to drop: %s",
                     PQgetvalue(res, 0, 0), err->message);
            status = 0;
        }
    }
    PQclear(res);
    buffer_free(&sql);
    return status ? -1 : 0;
}

static void write_forgetting(buffer *sql, const ledger_location *place)
{
    buffer_printf(sql,
                  "DELETE FROM %s.pghaul_part WHERE run = %" PRIu64 ";"
                  "DELETE FROM %s.pghaul_witness WHERE run = %" PRIu64 ";",
                  place->schema, place->number, place->schema, place->number);
}

typedef enum removal {
    REMOVE_RUN,
    REMOVE_TABLES,
    REMOVE_SCHEMA,
} removal;

static int remove_up_to(removal extent, const ledger_location *place, pg_conn *conn, error *err)
{
    const char *s = place->schema;
    buffer sql = {0};

    if (extent == REMOVE_RUN) {
        store_begin(&sql, conn);
        buffer_printf(&sql, "DELETE FROM %s.pghaul_run WHERE number = %" PRIu64 ";", s,
                      place->number);
        write_forgetting(&sql, place);
        return store_commit(&sql, conn, err);
    }
    buffer_printf(&sql, "DROP TABLE %s.pghaul_run, %s.pghaul_part, %s.pghaul_witness;", s, s, s);
    if (extent == REMOVE_SCHEMA)
        buffer_printf(&sql, "DROP SCHEMA %s;", s);
    return alter_ledger(&sql, place, conn, err);
}

static int find_extent(removal *out, const ledger_location *place, pg_conn *conn, error *err)
{
    PGresult *res;

    if (pg_queryf(
            &res, conn, err,
            "SELECT NOT EXISTS (SELECT FROM %s.pghaul_run WHERE number <> %" PRIu64 "),"
            " pg_catalog.obj_description(relnamespace, 'pg_namespace') = " SCHEMA_COMMENT
            " FROM pg_catalog.pg_class WHERE oid = (SELECT tableoid FROM %s.pghaul_run LIMIT 1)",
            place->schema, place->number, place->schema))
        return -1;
    *out = !PQntuples(res) || !pg_get_bool(res, 0, 0) ? REMOVE_RUN
           : pg_get_bool(res, 0, 1)                   ? REMOVE_SCHEMA
                                                      : REMOVE_TABLES;
    PQclear(res);
    return 0;
}

/* The tables may be someone else's, or locked by a pg_dump, and the schema may hold other things.
 */
int store_remove_run(const ledger_location *place, run *r, pg_conn *conn, error *err)
{
    removal extent;
    int status;

    if (drop_staging_tables(place, r, conn, err) || find_extent(&extent, place, conn, err))
        return -1;
    while ((status = remove_up_to(extent, place, conn, err)) && err->kind == ERROR_FAILED &&
           extent > REMOVE_RUN)
        extent--;
    return status;
}

static int leave_publications(const ledger_location *place, run *r, pg_conn *conn, error *err)
{
    buffer sql = {0};

    if (!place->has_own_schema)
        return 0;

    int status = store_write_unlogging(&sql, place->schema, conn, err) ||
                 alter_ledger(&sql, place, conn, err);
    buffer_free(&sql);
    if (status && err->kind == ERROR_FAILED)
        run_warn(r, "the ledger in schema %s stays logged, so a publication could take it in: %s",
                 place->schema, err->message);
    return status && err->kind != ERROR_FAILED ? -1 : 0;
}

static int mark_finished(const ledger_location *place, const result_table *total, pg_conn *conn,
                         error *err)
{
    buffer sql = {0};

    store_begin(&sql, conn);
    buffer_printf(&sql,
                  "UPDATE %s.pghaul_run SET state = 'finished', changed = pg_catalog.now(),"
                  " rows = %" PRIu64 ", rejected = %" PRIu64 ", skipped = %" PRIu64 ", inputs = ",
                  place->schema, total->rows, total->rejected, total->skipped);
    quote_literal(&sql, place->finished_inputs);
    buffer_printf(&sql, " WHERE number = %" PRIu64 ";", place->number);
    write_forgetting(&sql, place);
    return store_commit(&sql, conn, err);
}

static int set_state(const ledger_location *place, const char *state, pg_conn *conn, error *err)
{
    buffer sql = {0};

    store_begin(&sql, conn);
    buffer_printf(&sql,
                  "UPDATE %s.pghaul_run SET state = '%s', changed = pg_catalog.now()"
                  " WHERE number = %" PRIu64 ";",
                  place->schema, state, place->number);
    return store_commit(&sql, conn, err);
}

static int finish(ledger_location *place, bool keeps_entry, run *r, pg_conn *conn, error *err)
{
    if (drop_staging_tables(place, r, conn, err) ||
        mark_finished(place, &r->retry->total, conn, err) ||
        (keeps_entry && leave_publications(place, r, conn, err)))
        return -1;
    place->is_removed = keeps_entry;
    return 0;
}

static int keep_for_resume(const ledger_location *place, bool has_ended, run *r, pg_conn *conn,
                           error *err)
{
    if (set_state(place, has_ended && !r->options->id ? "ended" : "running", conn, err) ||
        (has_ended && leave_publications(place, r, conn, err)))
        return -1;
    if (place->has_own_schema && !r->retry->is_never_resumed)
        run_note(r,
                 "the ledger stays in database %s, for --resume; to remove it, run: DROP SCHEMA %s "
                 "CASCADE",
                 place->database, place->schema);
    return 0;
}

static int close_locked(ledger_location *place, run *r, pg_conn *conn, ledger_verdict verdict,
                        error *err)
{
    stored_run found = {.schema = place->schema, .number = place->number};
    PGresult *res;

    if (pg_queryf(&res, conn, err,
                  "SELECT process, id IS NOT NULL FROM %s.pghaul_run WHERE number = %" PRIu64,
                  place->schema, place->number) &&
        !sqlstate_is(err, SQLSTATE_UNDEFINED_TABLE))
        return -1;

    bool is_there = res && PQntuples(res);
    bool is_ours = is_there && (uint64_t)pg_get_int(res, 0, 0) == r->recovery.process;
    bool keeps_entry = is_there && pg_get_bool(res, 0, 1);
    PQclear(res);
    if (!is_ours) {
        place->is_removed = true;
        return 0;
    }
    if (verdict == VERDICT_FINISHING || (verdict == VERDICT_FINISHED && keeps_entry))
        return finish(place, keeps_entry, r, conn, err);
    if (verdict != VERDICT_FINISHED) {
        r->recovery.attempt++;
        found.process = r->recovery.process;
        if (store_take_over(&found, r, conn, err))
            return -1;
        if (found.has_work)
            return keep_for_resume(place, verdict == VERDICT_ENDED, r, conn, err);
    }
    if (store_remove_run(place, r, conn, err))
        return -1;
    place->is_removed = true;
    return 0;
}

int ledger_close(ledger_location *place, run *r, pg_conn *conn, ledger_verdict verdict, error *err)
{
    if (pg_execute(conn, "SELECT pg_catalog.pg_advisory_lock(" STORE_LOCK ")", err) ||
        close_locked(place, r, conn, verdict, err))
        return -1;
    return pg_execute(conn, "SELECT pg_catalog.pg_advisory_unlock(" STORE_LOCK ")", err);
}
