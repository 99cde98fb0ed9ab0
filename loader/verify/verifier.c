#include "loader/verify/verifier.h"

#include <string.h>

#include "loader/pg/quote.h"

void verifier_settings(buffer *sql, const pg_conn *conn)
{
    buffer_printf(sql, "SET client_encoding = '%s';", pg_parameter(conn, "client_encoding"));
    buffer_puts(sql, "SET search_path = ''; SET datestyle = ISO; SET intervalstyle = postgres;"
                     "SET extra_float_digits = 3; SET bytea_output = hex;"
                     "SET quote_all_identifiers = off; SET timezone = ");
    quote_literal(sql, pg_parameter(conn, "TimeZone"));
    buffer_putc(sql, ';');
}

/* The dump's event triggers must not take the verification for the user's DDL. */
static const char writing_settings[] =
    "SET default_transaction_read_only = off;"
    "SELECT set_config(name, CASE vartype WHEN 'bool' THEN 'off' ELSE 'replica' END, false)"
    " FROM pg_settings WHERE current_setting('is_superuser')::bool"
    " AND name IN ('event_triggers', 'session_replication_role')";

/* In its restoring mode, which a drill's database is in, TimescaleDB shows rows as they are stored.
 */
static const char reading_settings[] =
    "SET default_transaction_read_only = on;"
    "SELECT set_config(name, 'on', false) FROM pg_settings WHERE name = 'timescaledb.restoring'"
    " AND (context = 'user' OR current_setting('is_superuser')::bool)";

static int prepare(const verifier *v, pg_conn *conn, error *err)
{
    buffer sql = {0};

    /* A policy must raise an error rather than hide rows, and a count must come from the table. */
    verifier_settings(&sql, conn);
    buffer_puts(&sql, "SET row_security = off; SET enable_indexonlyscan = off;"
                      "SET max_parallel_workers_per_gather = 0; SET client_min_messages = error;");
    buffer_puts(&sql, v->request->is_read_only ? reading_settings : writing_settings);

    int status = pg_execute_buffer(conn, &sql, err);
    buffer_free(&sql);
    return status;
}

int verifier_connect_worker(pg_conn **out, verifier *v, size_t worker, const expected_database *db,
                            error *err)
{
    pg_conn **conn = &v->conns[worker];

    if (v->places[worker] != db) {
        pg_close(*conn);
        *conn = NULL;
        v->places[worker] = NULL;
        if (connector_open(conn, &v->connector, db->name, err) || prepare(v, *conn, err))
            return -1;
        v->places[worker] = db;
    }
    *out = *conn;
    return 0;
}

int verifier_connect(pg_conn **out, verifier *v, const expected_database *db, error *err)
{
    return verifier_connect_worker(out, v, v->jobs, db, err);
}

static int choose_jobs(verifier *v, error *err)
{
    arena *memory = &v->expected.memory;
    const expected_database *db = expected_get_database(&v->expected, NULL);
    size_t jobs = connector_wanted_jobs(v->run->options);
    pg_conn *conn;

    v->conns = arena_alloc(memory, jobs + 1, sizeof(pg_conn *));
    v->places = arena_alloc(memory, jobs + 1, sizeof(expected_database *));
    if (arena_check(memory, err) || connector_open(&conn, &v->connector, NULL, err))
        return -1;

    int status = connector_fit_jobs(&jobs, &v->connector, conn, 1, err) || prepare(v, conn, err);
    v->jobs = jobs;
    v->conns[jobs] = conn;
    v->places[jobs] = db;
    return status ? -1 : 0;
}

int verifier_init(verifier *v, run *r, const verify_request *request, error *err)
{
    *v = (verifier){.run = r, .request = request, .workers = {.run = r, .spares_run = true}};

    int code = pthread_mutex_init(&v->lock, NULL);
    if (code)
        return error_system(err, code, "could not create a lock");
    connector_init(&v->connector, r, request->connection);
    if (choose_jobs(v, err) == 0)
        return 0;
    verifier_free(v);
    return -1;
}

void verifier_free(verifier *v)
{
    if (v->conns)
        pg_close_all(v->conns, v->jobs + 1);
    connector_free(&v->connector);
    finding_free(&v->rows);
    finding_free(&v->objects);
    finding_free(&v->validity);
    finding_free(&v->sequences);
    finding_free(&v->contents);
    finding_free(&v->amcheck);
    expected_free(&v->expected);
    pthread_mutex_destroy(&v->lock);
}

int verifier_share(verifier *v, size_t most, verifier_work work, void *context, error *err)
{
    v->workers.size = most < v->jobs ? most : v->jobs;
    v->workers.work = work;
    v->workers.context = context;
    return run_tasks(&v->workers, err);
}

void verifier_keep_saved_error(saved_error *out, verifier *v, arena *memory, const error *what)
{
    pthread_mutex_lock(&v->lock);
    if (!out->message) {
        out->message = arena_text(memory, what->message);
        memcpy(out->sqlstate, what->sqlstate, sizeof out->sqlstate);
    }
    pthread_mutex_unlock(&v->lock);
}
