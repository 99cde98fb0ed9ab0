#include "loader/pg/connect.h"

#include <stdlib.h>
#include <string.h>

#include "formats/base/arena.h"
#include "loader/pg/errand.h"
#include "loader/pg/setup.h"

#define MAX_PARAMETERS 16

/* It owns its strings, because it may outlive the run that gave it up. */
typedef struct attempt {
    arena memory;
    const char *keywords[MAX_PARAMETERS + 1], *values[MAX_PARAMETERS + 1];
    size_t count;
    PGconn *raw;
    bool pings, is_refused;
} attempt;

static void add_parameter(attempt *a, const char *keyword, const char *value)
{
    if (!value)
        return;
    a->keywords[a->count] = keyword;
    a->values[a->count++] = arena_text(&a->memory, value);
}

/* libpq gives no SQLSTATE for a failed login, and a full server answers a ping like any other. */
static bool is_refusal(const attempt *a)
{
    static const char *const passing[] = {"too many", "connection slots", "closed the connection",
                                          "the database system is", "Is the server running"};

    for (size_t i = 0; i < sizeof passing / sizeof *passing; i++)
        if (strstr(PQerrorMessage(a->raw), passing[i]))
            return false;
    return PQpingParams(a->keywords, a->values, 1) == PQPING_OK;
}

static void make_attempt(void *subject)
{
    attempt *a = subject;

    a->raw = PQconnectdbParams(a->keywords, a->values, 1);
    a->is_refused = a->pings && PQstatus(a->raw) != CONNECTION_OK && is_refusal(a);
}

static void free_attempt(void *subject)
{
    attempt *a = subject;

    PQfinish(a->raw);
    arena_free(&a->memory);
    free(a);
}

/* Later parameters win, and only the first "dbname" is read as a connection string. */
static void add_parameters(attempt *a, const pg_server *server, const char *database)
{
    const connection_options *given = server->options;

    /* A peer that has gone silent is noticed within about a minute. */
    add_parameter(a, "keepalives_idle", "30");
    add_parameter(a, "keepalives_interval", "10");
    add_parameter(a, "keepalives_count", "3");
    add_parameter(a, "fallback_application_name", "pghaul");
    add_parameter(a, "host", given->host);
    add_parameter(a, "port", given->port);
    add_parameter(a, "user", given->username);
    add_parameter(a, "password", given->password);
    add_parameter(a, "dbname", given->dbname ? given->dbname : "");
    add_parameter(a, "dbname", database ? database : given->database);
    add_parameter(a, "user", server->user);
    add_parameter(a, "host", server->host);
    add_parameter(a, "hostaddr", server->address);
    add_parameter(a, "port", server->port);
}

static int fail_to_connect(PGconn *raw, error *err)
{
    if (!raw)
        return error_no_memory(err);
    pg_connection_error(raw, err);

    /* libpq quotes a connection string that it can't parse, password and all. */
    if (!PQdb(raw) && (strstr(err->message, "://") || strstr(err->message, "missing \"=\"") ||
                       strstr(err->message, "percent-encoded")))
        return error_usage(err, "the connection string is not valid");
    if (PQconnectionNeedsPassword(raw))
        memcpy(err->sqlstate, "28P01", sizeof err->sqlstate);
    return -1;
}

static int pin_host(pg_server *server, PGconn *raw, error *err)
{
    if (server->host)
        return 0;
    server->host = strdup(PQhost(raw));
    server->address = strdup(PQhostaddr(raw));
    server->port = strdup(PQport(raw));
    return server->host && server->address && server->port ? 0 : error_no_memory(err);
}

int pg_connect(pg_conn **out, pg_server *server, const char *database, error *err)
{
    attempt *a = calloc(1, sizeof *a);
    pg_conn *conn = NULL;

    *out = NULL;
    if (!a)
        return error_no_memory(err);
    add_parameters(a, server, database);
    if (arena_check(&a->memory, err))
        goto done;
    a->pings = server->explains_refusal;
    if (errand_run(make_attempt, free_attempt, a, server->grace > 0 ? -1 : server->stop_fd,
                   server->connect_limit > 0 ? server->connect_limit : -1, err))
        return -1;
    if (PQstatus(a->raw) != CONNECTION_OK) {
        fail_to_connect(a->raw, err);
        if (a->is_refused && !err->sqlstate[0])
            memcpy(err->sqlstate, "28000", sizeof err->sqlstate);
        goto done;
    }
    if (pin_host(server, a->raw, err) || pg_adopt(&conn, a->raw, server->stop_fd, err))
        goto done;
    a->raw = NULL;
    conn->grace = server->grace;
    conn->on_notice = server->on_notice;
    conn->notice_context = server->notice_context;
    if (pg_set_up(conn, server, err))
        pg_close(conn);
    else
        *out = conn;
done:
    free_attempt(a);
    return *out ? 0 : -1;
}

bool pg_encoding_was_chosen(pg_conn *conn)
{
    PQconninfoOption *all = PQconninfo(conn->raw);
    bool chosen =
        strcmp(pg_parameter(conn, "client_encoding"), pg_parameter(conn, "server_encoding")) != 0;

    for (const PQconninfoOption *option = all; option && option->keyword; option++)
        if (strcmp(option->keyword, "client_encoding") == 0 && option->val && *option->val)
            chosen = true;
    PQconninfoFree(all);
    return chosen;
}

int pg_free_slots(int *out, pg_conn *conn, error *err)
{
    /* backend_type may be hidden, but only clients have both a user and a database. */
    static const char sql[] =
        "WITH a AS (SELECT datid, usesysid FROM pg_catalog.pg_stat_get_activity(NULL)"
        "           WHERE datid IS NOT NULL AND usesysid IS NOT NULL)"
        "SELECT least(pg_catalog.current_setting('max_connections')::int"
        "   - pg_catalog.current_setting('superuser_reserved_connections')::int"
        "   - coalesce(pg_catalog.current_setting('reserved_connections', true)::int, 0)"
        "   - (SELECT count(*) FROM a),"
        "  CASE WHEN NOT r.rolsuper AND r.rolconnlimit >= 0"
        "   THEN r.rolconnlimit - (SELECT count(*) FROM a WHERE usesysid = r.oid) END,"
        "  CASE WHEN NOT r.rolsuper AND d.datconnlimit >= 0"
        "   THEN d.datconnlimit - (SELECT count(*) FROM a WHERE datid = d.oid) END)"
        " FROM pg_catalog.pg_roles r, pg_catalog.pg_database d"
        " WHERE r.rolname = session_user AND d.datname = pg_catalog.current_database()";

    return pg_query_count(out, conn, sql, err);
}

void pg_server_free(pg_server *server)
{
    free(server->host);
    free(server->address);
    free(server->port);
    server->host = server->address = server->port = NULL;
}
