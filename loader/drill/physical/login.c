#include "loader/drill/physical/login.h"

#include <string.h>

#define OWN_SUPERUSER "pghaul_drill"

static const char own_database[] =
    "SELECT pg_catalog.min(datname::text) FROM pg_catalog.pg_database"
    " WHERE datallowconn AND NOT datistemplate AND datconnlimit <> -2 AND datname <> 'postgres'"
    " HAVING pg_catalog.count(*) = 1";

static int choose_database(drill_target *target, pg_conn *conn, error *err)
{
    const char *given = target->run->options->drill.database;
    PGresult *res;

    if (pg_query(&res, conn, own_database, 0, NULL, err))
        return -1;
    snprintf(target->database, sizeof target->database, "%s",
             given            ? given
             : PQntuples(res) ? PQgetvalue(res, 0, 0)
                              : pg_database(conn));
    PQclear(res);
    return 0;
}

static int try_login(drill_target *target, const char *user, const char *database, error *err)
{
    pg_conn *conn = NULL;

    target->superuser = user;
    if (drill_target_log_in(target,
                            arena_printf(&target->memory, "%s user=%s dbname=%s",
                                         cluster_conninfo(target->cluster), user, database),
                            err) ||
        pg_connect(&conn, &target->server, NULL, err))
        return -1;

    int status = strcmp(pg_parameter(conn, "is_superuser"), "on") == 0
                     ? choose_database(target, conn, err)
                     : error_set(err, "the role \"%s\" is not a superuser", user);
    pg_close(conn);
    return status;
}

/* Either database may have been dropped. */
int login_find(connection_options *out, drill_target *target, const cluster_options *server,
               error *err)
{
    static const char *const databases[] = {"postgres", "template1"};
    int status = -1;

    for (size_t i = 0; status && i < 2; i++)
        status = try_login(target, CLUSTER_SUPERUSER, databases[i], err);
    for (size_t i = 0; status && i < 2 && !run_is_stopping(target->run); i++)
        status =
            cluster_run_single(target->cluster, databases[i],
                               "CREATE ROLE " OWN_SUPERUSER " SUPERUSER LOGIN\n", server, err) ||
            try_login(target, OWN_SUPERUSER, databases[i], err);
    *out = target->login;
    out->database = target->database;
    return status ? -1 : 0;
}
