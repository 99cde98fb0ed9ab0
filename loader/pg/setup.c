#include "loader/pg/setup.h"

#include <errno.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "formats/base/clock.h"
#include "loader/pg/module.h"
#include "loader/pg/quote.h"
#include "loader/pg/sqlstate.h"

/* A full pool doesn't refuse: it leaves the first query unanswered until someone else leaves. */
#define PROBE_SECONDS 1.5
#define SLOT_SECONDS 15

typedef struct setup_script {
    buffer *sql;
    const char *is_local; /* an SQL expression */
    bool is_preamble;
    int statements;
} setup_script;

static bool is_named(const char *name, size_t length, const char *other)
{
    return strlen(other) == length && strncasecmp(name, other, length) == 0;
}

/* A pooler carries these from session to session for each client, and libpq has to know them. */
static bool follows_client(const char *name, size_t length)
{
    return is_named(name, length, "client_encoding") || is_named(name, length, "TimeZone") ||
           is_named(name, length, "DateStyle");
}

static void add_slice(setup_script *s, const char *name, size_t length, const char *value)
{
    bool follows = follows_client(name, length);

    if (follows && s->is_preamble)
        return;
    buffer_puts(s->sql, "SELECT pg_catalog.set_config(");
    quote_literal_slice(s->sql, name, length);
    buffer_puts(s->sql, ", ");
    quote_literal(s->sql, value);
    buffer_printf(s->sql, ", %s);", follows ? "false" : s->is_local);
    s->statements++;
}

static void add(setup_script *s, const char *name, const char *value)
{
    add_slice(s, name, strlen(name), value);
}

static void add_list(setup_script *s, const text_list *settings)
{
    for (size_t i = 0; i < settings->count; i++) {
        const char *setting = settings->items[i];
        size_t length = strcspn(setting, "=");

        add_slice(s, setting, length, setting + length + 1);
    }
}

/* What the database and the role have for these comes on top, as it does at a login. */
static void add_server_values(setup_script *s, const text_list *values)
{
    add_list(s, values);
    buffer_puts(s->sql,
                "SELECT pg_catalog.set_config(option_name, option_value, false)"
                " FROM pg_catalog.pg_db_role_setting, pg_catalog.pg_options_to_table(setconfig)"
                " WHERE option_name IN (" PG_LOGIN_SETTINGS ")"
                " AND setrole IN (0, pg_catalog.quote_ident(session_user)::pg_catalog.regrole)"
                " AND (setdatabase = 0 OR setdatabase = (SELECT oid FROM pg_catalog.pg_database"
                "  WHERE datname = pg_catalog.current_database()))"
                " ORDER BY setrole <> 0, setdatabase <> 0;");
    s->statements++;
}

static void add_settings(setup_script *s, const pg_conn *conn, const connection_options *given)
{
    int version = pg_version(conn);

    /* A load is one long statement, and a worker may sit idle while it waits for the others. */
    add(s, "statement_timeout", "0");
    add(s, "lock_timeout", "0");
    add(s, "idle_in_transaction_session_timeout", "0");
    add(s, "default_transaction_isolation", "read committed");
    if (version >= 140000)
        add(s, "idle_session_timeout", "0");
    if (version >= 170000)
        add(s, "transaction_timeout", "0");

    /* Compiling one of the catalog queries can take seconds, to run it in a millisecond. */
    add(s, "jit", "off");
    if (given->server_values.count)
        add_server_values(s, &given->server_values);
    add_list(s, &given->settings);

    /* The server's own settings may have loaded the module. */
    if (pg_module_is_off(given))
        add(s, "pghaul.enabled", "off");
    if (given->date_order)
        add(s, "DateStyle", given->date_order);
    if (given->role)
        add(s, "role", given->role);
}

void pg_session_setup(buffer *sql, const pg_conn *conn, const connection_options *given)
{
    add_settings(&(setup_script){.sql = sql, .is_local = "false"}, conn, given);
}

static int write_preamble(pg_conn *conn, const connection_options *given, error *err)
{
    setup_script s = {
        .sql = &conn->preamble, .is_local = "true", .is_preamble = true, .statements = 1};

    buffer_puts(s.sql, "SET TRANSACTION ISOLATION LEVEL READ COMMITTED;");
    add_settings(&s, conn, given);
    conn->preamble_statements = s.statements;
    return buffer_check(s.sql, err);
}

/* Whether the socket became readable, or the run began to stop, before the deadline. */
static bool wakes_before(double deadline, const pg_conn *conn)
{
    struct pollfd fds[] = {{.fd = PQsocket(conn->raw), .events = POLLIN},
                           {.fd = conn->stop_fd, .events = POLLIN}};
    int ready;

    do {
        double left = deadline - clock_now();

        ready = left > 0 ? poll(fds, 2, (int)(left * 1000) + 1) : 0;
    } while (ready < 0 && errno == EINTR);
    return ready != 0;
}

/* Only a result shows a slot. PgBouncer also sends a NOTICE, to a client that is still waiting. */
static int await_slot(pg_conn *conn, const pg_server *server, error *err)
{
    double deadline = clock_now() + server->slot_limit;

    while (PQisBusy(conn->raw) && wakes_before(deadline, conn))
        if (pg_wait(conn, POLLIN, err))
            return -1;
    if (!PQisBusy(conn->raw))
        return 0;
    error_set(err, "the pooler had no free server connection for %.0f s", server->slot_limit);
    sqlstate_set(err, SQLSTATE_TOO_MANY_CONNECTIONS);
    return error_hint(err, "use fewer --jobs, or a larger pool");
}

static int refuse(error *err)
{
    error_set(err, "this run needs a session of its own, and the connection is through a pooler "
                   "or a proxy");
    error_detail(
        err,
        "transaction pooling loses settings, locks and temporary tables; restore, "
        "verify and drill need them, as does a load that commits in parts, can resume, merges, "
        "defers indexes or sets rows aside");
    return error_hint(err, "give --pool-mode session if each client keeps one session, as in a "
                           "session pool or on Neon's direct endpoint; if not, use an address that "
                           "has no transaction pooling");
}

/* The first connection waits its turn. A later one could be waiting for the run's own. */
static int set_up_pooled(pg_conn *conn, pg_server *server, error *err)
{
    if (server->slot_limit <= 0)
        server->slot_limit = SLOT_SECONDS;
    if (server->options->pools_sessions)
        return 0;
    return server->needs_no_session ? write_preamble(conn, server->options, err) : refuse(err);
}

/* The query that finds a pooler also sets up a direct connection, and leaves a shared one as is. */
int pg_set_up(pg_conn *conn, pg_server *server, error *err)
{
    const connection_options *given = server->options;
    char is_pooled[96];
    buffer sql = {0};
    PGresult *res = NULL;

    snprintf(is_pooled, sizeof is_pooled,
             "pg_catalog.pg_backend_pid() OPERATOR(pg_catalog.<>) (%d)", PQbackendPID(conn->raw));
    add_settings(
        &(setup_script){.sql = &sql, .is_local = given->pools_sessions ? "false" : is_pooled}, conn,
        given);
    buffer_printf(&sql,
                  "SELECT %s, pg_catalog.pg_backend_pid(), "
                  "pg_catalog.current_setting('synchronous_commit'), %s",
                  is_pooled, pg_module_question(conn, server));

    int status = buffer_check(&sql, err) || pg_send(conn, buffer_text(&sql), err) ||
                 (server->slot_limit > 0 && await_slot(conn, server, err)) ||
                 pg_collect(&res, conn, err);
    buffer_free(&sql);
    if (status)
        return -1;
    conn->is_pooled = pg_get_bool(res, 0, 0);
    conn->first_pid = (int)pg_get_int(res, 0, 1);
    if (strcmp(PQgetvalue(res, 0, 2), "off") != 0)
        snprintf(conn->durable_commit, sizeof conn->durable_commit, "%s", PQgetvalue(res, 0, 2));

    bool module_answer = pg_get_bool(res, 0, 3);
    PQclear(res);
    if (conn->is_pooled && set_up_pooled(conn, server, err))
        return -1;
    return pg_module_load(conn, server, module_answer, err);
}

/* Two clients that met one process disprove --pool-mode session, and might starve each other. */
static int check_apart(const pg_conn *conn, pg_conn *const *held, size_t count, error *err)
{
    for (size_t i = 0; i < count; i++) {
        bool is_same = held[i]->first_pid == conn->first_pid;

        for (size_t j = 0; j < i; j++)
            is_same |= held[i]->first_pid == held[j]->first_pid;
        if (is_same) {
            error_set(err, "--pool-mode is session, but the pooler gave two clients one session");
            error_detail(err, "that session may have kept this run's settings");
            return error_hint(err, "leave --pool-mode out, or connect to the server directly");
        }
    }
    return 0;
}

int pg_pool_slots(int *slots, pg_server *server, const pg_conn *conn, size_t wanted, error *err)
{
    if (!conn->is_pooled || *slots <= 0)
        return 0;

    size_t most = wanted < (size_t)*slots ? wanted : (size_t)*slots, count = 0;
    pg_conn **held = calloc(most, sizeof(pg_conn *));
    pg_server probe = *server;

    if (!held)
        return error_no_memory(err);
    probe.slot_limit = PROBE_SECONDS;
    probe.wants_module = false;
    while (count < most && pg_connect(&held[count], &probe, pg_database(conn), err) == 0)
        count++;

    int status =
        count < most && err->kind == ERROR_STOPPED ? -1 : check_apart(conn, held, count, err);
    pg_close_all(held, count);
    free(held);
    *slots = (int)count;
    return status;
}
