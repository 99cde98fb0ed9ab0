#include "loader/pg/connect.h"

#include <stdlib.h>
#include <string.h>

#include "loader/pg/blocking_call.h"
#include "loader/pg/quote.h"
#include "loader/pg/setup.h"
#include "loader/pg/sqlstate.h"

#define SQLSTATE_LENGTH 5

/* It owns its memory, because it may outlive the run that gave it up. */
typedef struct connect_attempt {
    buffer conninfo;
    PGconn *raw;
    bool explains_refusal, is_later;
    error failure; /* of the first try, if `raw` has no connection */
} connect_attempt;

/* Each line of the text ends ":  CODE" if a server sent it, in any language. The last counts. */
static void find_sqlstate(char *out, const char *text)
{
    while ((text = strstr(text, ":  "))) {
        text += strlen(":  ");
        if (strspn(text, "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ") == SQLSTATE_LENGTH &&
            text[SQLSTATE_LENGTH] == '\n')
            memcpy(out, text, SQLSTATE_LENGTH);
    }
}

/* No answer at all, or one of these classes, comes from a server that is away, full or starting. */
static bool may_pass(const char *sqlstate)
{
    return !sqlstate[0] ||
           sqlstate_in_class(sqlstate,
                             SQLCLASS_CONNECTION SQLCLASS_RESOURCES SQLCLASS_INTERVENTION);
}

/*
 * libpq shows a failed login's SQLSTATE only in its message, and only at a verbosity that can't be
 * set before the first try. So this tries again, and may succeed.
 */
static void explain_failure(connect_attempt *a)
{
    char sqlstate[SQLSTATE_LENGTH + 1] = "";

    PQsetErrorVerbosity(a->raw, PQERRORS_SQLSTATE);
    PQreset(a->raw);
    PQsetErrorVerbosity(a->raw, PQERRORS_DEFAULT);
    find_sqlstate(sqlstate, PQerrorMessage(a->raw));
    if (may_pass(sqlstate))
        return;

    /* PAM, which RDS uses for its tokens, turns a password down with 28000. */
    bool is_password =
        sqlstate_in_class(sqlstate, SQLCLASS_LOGIN) && PQconnectionUsedPassword(a->raw);
    sqlstate_set(&a->failure, is_password ? SQLSTATE_INVALID_PASSWORD : SQLSTATE_LOGIN_REFUSED);
}

static void make_attempt(void *subject)
{
    connect_attempt *a = subject;

    a->raw = PQconnectdb(buffer_text(&a->conninfo));
    if (!a->raw) {
        error_no_memory(&a->failure);
        return;
    }
    if (PQstatus(a->raw) == CONNECTION_OK)
        return;
    pg_connection_error(a->raw, &a->failure);
    if (PQconnectionNeedsPassword(a->raw))
        sqlstate_set(&a->failure, SQLSTATE_INVALID_PASSWORD);
    else if (a->explains_refusal || (a->is_later && PQconnectionUsedPassword(a->raw)))
        explain_failure(a);
}

static void free_attempt(void *subject)
{
    connect_attempt *a = subject;

    PQfinish(a->raw);
    buffer_free(&a->conninfo);
    free(a);
}

static void add_given(buffer *out, const char *keyword, const char *value)
{
    if (value && *value)
        quote_parameter(out, keyword, value);
}

static bool is_conninfo(const char *dbname)
{
    return strchr(dbname, '=') || strncmp(dbname, "postgresql://", 13) == 0 ||
           strncmp(dbname, "postgres://", 11) == 0;
}

/* libpq's own message would quote a string that it can't parse, password and all. */
static int add_dbname(buffer *out, const char *dbname, error *err)
{
    if (!dbname || !is_conninfo(dbname)) {
        add_given(out, "dbname", dbname);
        return 0;
    }

    PQconninfoOption *parts = PQconninfoParse(dbname, NULL);
    if (!parts)
        return error_usage(err, "the connection string is not valid");
    for (const PQconninfoOption *part = parts; part->keyword; part++)
        if (part->val)
            quote_parameter(out, part->keyword, part->val);
    PQconninfoFree(parts);
    return 0;
}

/* All three are written even if empty, or a list that was given for several hosts would stay. */
static void add_pinned_host(buffer *out, const pg_server *server)
{
    quote_parameter(out, "host", server->host);
    quote_parameter(out, "hostaddr", server->address ? server->address : "");
    quote_parameter(out, "port", server->port);
}

/* Later parameters win. It is one string because libpq's arrays can't hold an empty value. */
static int write_conninfo(buffer *out, const pg_server *server, const char *database, error *err)
{
    const connection_options *given = server->options;

    /* A peer that has gone silent is noticed within about a minute. */
    buffer_puts(out, "keepalives_idle=30 keepalives_interval=10 keepalives_count=3");
    add_given(out, "fallback_application_name", "pghaul");
    add_given(out, "host", given->host);
    add_given(out, "port", given->port);
    add_given(out, "user", given->username);
    add_given(out, "password", given->password);
    if (add_dbname(out, given->dbname, err))
        return -1;
    add_given(out, "dbname", database ? database : given->database);
    add_given(out, "user", server->user);
    if (server->host)
        add_pinned_host(out, server);
    return buffer_check(out, err);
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
    connect_attempt *a = calloc(1, sizeof *a);
    pg_conn *conn = NULL;

    *out = NULL;
    if (!a)
        return error_no_memory(err);
    if (write_conninfo(&a->conninfo, server, database, err))
        goto done;
    a->explains_refusal = server->explains_refusal;
    a->is_later = server->host != NULL;
    if (blocking_call_run(make_attempt, free_attempt, a, server->grace > 0 ? -1 : server->stop_fd,
                          server->connect_limit > 0 ? server->connect_limit : -1, err))
        return -1;
    if (PQstatus(a->raw) != CONNECTION_OK) {
        *err = a->failure;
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
    return pg_was_given(conn, "client_encoding") ||
           strcmp(pg_parameter(conn, "client_encoding"), pg_parameter(conn, "server_encoding")) !=
               0;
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
