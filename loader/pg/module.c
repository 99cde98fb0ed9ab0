#include "loader/pg/module.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "loader/pg/quote.h"

#define OLDEST_SERVER 150000

/* The module sends this as a ParameterStatus: a count, and perhaps a space and an obstacle. */
#define COPY_STATUS "pghaul.copy"

#define ASK_VERSION                                                                                \
    "SELECT pg_catalog.current_setting('pghaul.version', true), "                                  \
    "pg_catalog.current_setting('pghaul.failure', true)"

#define INSTALLED "/plugins/pghaul.so"
#define LOAD_INSTALLED "LOAD '$libdir" INSTALLED "';"

/*
 * A LOAD that fails leaves an error in the server's log. A superuser can look for the file first.
 * Any other role has to try in PL/pgSQL, whose start takes a millisecond or two.
 */
static const char has_file_sql[] =
    "(SELECT (pg_catalog.pg_stat_file(pg_catalog.concat(setting, '" INSTALLED "'), true)).size"
    " IS NOT NULL FROM pg_catalog.pg_config() WHERE name OPERATOR(pg_catalog.=) 'PKGLIBDIR')";
static const char has_plpgsql_sql[] =
    "(SELECT pg_catalog.has_language_privilege(oid, 'USAGE') FROM pg_catalog.pg_language"
    " WHERE lanname OPERATOR(pg_catalog.=) 'plpgsql')";
static const char try_sql[] =
    "DO $$BEGIN " LOAD_INSTALLED " EXCEPTION WHEN OTHERS THEN"
    " PERFORM pg_catalog.set_config('pghaul.failure', SQLERRM, true); END$$;" ASK_VERSION;

bool pg_module_is_off(const connection_options *given)
{
    return given->server_module && strcmp(given->server_module, "off") == 0;
}

static bool is_auto(const connection_options *given)
{
    return !given->server_module || strcmp(given->server_module, "auto") == 0;
}

bool pg_module_is_file(const connection_options *given)
{
    return !is_auto(given) && !pg_module_is_off(given);
}

static bool is_superuser(const pg_conn *conn, const connection_options *given)
{
    return strcmp(pg_parameter(conn, "is_superuser"), "on") == 0 && !given->role &&
           !connection_options_find(given, "role") &&
           !connection_options_find(given, "session_authorization");
}

const char *pg_module_question(const pg_conn *conn, const pg_server *server)
{
    if (!server->wants_module || !is_auto(server->options) || server->module_obstacle[0] ||
        pg_version(conn) < OLDEST_SERVER)
        return "false";
    if (is_superuser(conn, server->options))
        return has_file_sql;
    return server->has_few_rows ? "false" : has_plpgsql_sql;
}

/* Threads share the server from the second connection on, and only read it then. */
static int go_without(pg_server *server, const char *reason, bool could_help)
{
    if (!server->has_tried_module) {
        snprintf(server->module_obstacle, sizeof server->module_obstacle, "%.250s", reason);
        server->lacks_module = could_help;
    }
    return 0;
}

/* A session of a pool would keep the module for its later clients. */
static int load_installed(pg_conn *conn, pg_server *server, bool answer, error *err)
{
    static const char absent[] = "it is not installed on the server";
    bool has_looked = is_superuser(conn, server->options);
    PGresult *res;

    if (pg_version(conn) < OLDEST_SERVER)
        return go_without(server, "it needs PostgreSQL 15 or later", false);
    if (conn->is_pooled)
        return go_without(server, "the connection is through a pooler", false);
    if (has_looked && !answer)
        return go_without(server, absent, true);
    if (!has_looked && server->has_few_rows)
        return go_without(server, "the input is too small to be worth looking for it", false);
    if (!answer)
        return go_without(server, "looking for it needs the right to use PL/pgSQL", false);
    if (pg_query(&res, conn, has_looked ? LOAD_INSTALLED ASK_VERSION : try_sql, 0, NULL, err))
        return err->kind == ERROR_FAILED ? go_without(server, err->message, false) : -1;

    /* In any language, only the message about a missing file has its name as it was given. */
    const char *failure = PQgetvalue(res, 0, 1);
    bool is_absent = strstr(failure, "$libdir") != NULL;

    conn->has_module = *PQgetvalue(res, 0, 0);
    if (!conn->has_module)
        go_without(server, is_absent ? absent : failure, is_absent);
    PQclear(res);
    return 0;
}

static int explain_file(const char *path, error *err)
{
    error cause = *err;

    if (err->kind != ERROR_FAILED)
        return -1;
    error_set(err, "could not load the server module \"%s\"", path);
    memcpy(err->sqlstate, cause.sqlstate, sizeof err->sqlstate);
    error_detail(err, "%s%s%s", cause.message, cause.detail[0] ? ": " : "", cause.detail);
    return error_hint(err, "give the absolute path of a pghaul.so that was built for this server, "
                           "and that the server can read; outside $libdir/plugins, only a "
                           "superuser may load it");
}

/* The right to load it is the login's, and --role may have less. */
static int load_file(pg_conn *conn, const char *path, error *err)
{
    buffer sql = {0};
    PGresult *res = NULL;

    if (pg_is_shared(conn)) {
        error_usage(err, "--server-module FILE needs a session of its own, and the connection is "
                         "through a pooler");
        return error_hint(err, "give --pool-mode session if each client keeps one session");
    }
    buffer_puts(&sql, "SET LOCAL ROLE NONE; LOAD ");
    quote_literal(&sql, path);
    buffer_puts(&sql, ";" ASK_VERSION);

    int status = buffer_check(&sql, err) || pg_query(&res, conn, buffer_text(&sql), 0, NULL, err);
    conn->has_module = status == 0 && *PQgetvalue(res, 0, 0);
    if (status == 0 && !conn->has_module)
        error_set(err, "it is some other library");
    PQclear(res);
    buffer_free(&sql);
    return conn->has_module ? 0 : explain_file(path, err);
}

int pg_module_load(pg_conn *conn, pg_server *server, bool answer, error *err)
{
    const connection_options *given = server->options;

    if (!server->wants_module || server->module_obstacle[0] || pg_module_is_off(given))
        return 0;
    if (is_auto(given) ? load_installed(conn, server, answer, err)
                       : load_file(conn, given->server_module, err))
        return -1;
    if (!server->has_tried_module)
        server->has_tried_module = true;
    return 0;
}

unsigned long pg_module_count(const pg_conn *conn)
{
    return strtoul(pg_parameter(conn, COPY_STATUS), NULL, 10);
}

const char *pg_module_obstacle(const pg_conn *conn, unsigned long before)
{
    const char *space = strchr(pg_parameter(conn, COPY_STATUS), ' ');

    if (pg_module_count(conn) == before)
        return conn->has_module ? "it is disabled, or another library runs its COPY" : "";
    return space ? space + 1 : NULL;
}
