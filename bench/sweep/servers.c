#include "bench/sweep/servers.h"

#include "bench/sweep/table.h"

#define SCHEMA_PREFIX "pghaul_sweep_"
#define SCHEMA_COMMENT "scratch space of pghaul-bench sweep"
#define CLEANUP_SECONDS 10

/* A live sweep holds this advisory lock, which the server lets go of when its client dies. */
#define LOCK_OF(name) "hashtextextended(" name ", 0)"

/* Counts and scans must read the table itself, and values must print alike on every server. */
static const char session_sql[] =
    "SET enable_indexscan = off; SET enable_indexonlyscan = off; SET enable_bitmapscan = off;"
    "SET extra_float_digits = 3; SET client_min_messages = error";

static int connect_server(sweep *s, sweep_server *server, const char *dbname, error *err)
{
    server->address =
        (connection_options){.dbname = dbname, .settings = s->given.options.connection.settings};
    server->server = (pg_server){.options = &server->address, .stop_fd = s->watch.halt_fds[0]};
    if (pg_connect(&server->conn, &server->server, NULL, err) < 0)
        return -1;
    return pg_execute(server->conn, session_sql, err);
}

static int read_users_table(sweep *s, error *err)
{
    sweep_server theirs = {0};
    int status = connect_server(s, &theirs, s->args->sweep.dbname, err);

    if (status == 0)
        status = sweep_table_read(s, theirs.conn, err);
    pg_close(theirs.conn);
    pg_server_free(&theirs.server);
    return status;
}

static int start_cluster(sweep *s, sweep_server *server, error *err)
{
    environment *env = &server->env;
    const char *file = s->args->sweep.schema_file;
    cluster_options wanted = {
        .bindir = server->bindir,
        .parent = s->args->scratch_dir,
        .settings = server->settings,
        .setting_count = server->setting_count,
        .stop = &s->watch.halted,
    };

    if (environment_open(env, &wanted, s->watch.halt_fds[0], err) < 0)
        return -1;
    if (!file)
        return 0;
    return environment_do(
        env,
        (command_spec){.argv = {environment_program(env, "psql"), "--no-psqlrc", "--quiet",
                                "--no-password", "--set", "ON_ERROR_STOP=1", "--dbname",
                                cluster_conninfo(env->cluster), "--file", file}},
        err);
}

static int ask(const char **out, sweep *s, sweep_server *server, const char *sql, error *err)
{
    PGresult *res;

    if (pg_query(&res, server->conn, sql, 0, NULL, err) < 0)
        return -1;
    *out = PQntuples(res) && !PQgetisnull(res, 0, 0) ? arena_text(&s->pool, PQgetvalue(res, 0, 0))
                                                     : NULL;
    PQclear(res);
    return arena_check(&s->pool, err);
}

static int refuse_if_published(sweep *s, sweep_server *server, error *err)
{
    const char *name;

    if (ask(&name, s, server, "SELECT pubname FROM pg_publication WHERE puballtables", err) < 0)
        return -1;
    if (!name)
        return 0;
    error_set(err, "the publication \"%s\" would send the sweep's table to its subscribers", name);
    return error_hint(err, "sweep in a throwaway cluster, with --schema-file");
}

static int clear_dead_sweeps(sweep_server *server, error *err)
{
    static const char sql[] =
        "SELECT nspname FROM pg_namespace WHERE CASE WHEN nspname ~ '^" SCHEMA_PREFIX
        "[0-9a-f]{16}$' AND pg_has_role(nspowner, 'USAGE')"
        " AND obj_description(oid, 'pg_namespace') = '" SCHEMA_COMMENT "'"
        " THEN pg_try_advisory_lock(" LOCK_OF("nspname::text") ") END";
    PGresult *res;
    int status = 0;

    if (pg_query(&res, server->conn, sql, 0, NULL, err) < 0)
        return -1;
    for (int i = 0; status == 0 && i < PQntuples(res); i++) {
        const char *name = PQgetvalue(res, i, 0);

        status = pg_executef(server->conn, err, "DROP SCHEMA IF EXISTS %s CASCADE", name);
        if (status == 0)
            fprintf(stderr, "removed the schema %s, which a killed sweep left\n", name);
    }
    PQclear(res);
    return status < 0 ? -1 : pg_execute(server->conn, "SELECT pg_advisory_unlock_all()", err);
}

static int make_schema(sweep *s, sweep_server *server, error *err)
{
    static const char name_sql[] = "SELECT '" SCHEMA_PREFIX "' || left(md5(concat(random(), "
                                   "clock_timestamp(), pg_backend_pid())), 16)";

    if (ask(&server->schema, s, server, name_sql, err) < 0)
        return -1;

    int status = pg_executef(
        server->conn, err,
        "SELECT pg_advisory_lock(" LOCK_OF("'%s'") "); CREATE SCHEMA %s;"
                                                   "COMMENT ON SCHEMA %s IS '" SCHEMA_COMMENT "'",
        server->schema, server->schema, server->schema);
    if (status < 0 && err->kind == ERROR_FAILED) {
        server->schema = NULL;
        error_hint(err, "a sweep on -d makes a schema there; with --schema-file it needs none");
    }
    return status;
}

static int find_caveat(sweep *s, sweep_server *server, error *err)
{
    static const char sql[] =
        "SELECT string_agg(format('%s=%s (%s)', name, value, cost), ', ') FROM (VALUES"
        " ('fsync', 'off', 'not durable'), ('full_page_writes', 'off', 'not safe in a crash'),"
        " ('synchronous_commit', 'off', 'not durable'),"
        " ('wal_level', 'minimal', 'no replicas or archiving')) AS risk(name, value, cost)"
        " WHERE current_setting(name) = value";

    return ask(&server->caveat, s, server, sql, err);
}

static int open_server(sweep *s, sweep_server *server, error *err)
{
    if (s->is_temp_cluster) {
        if (start_cluster(s, server, err) < 0 ||
            connect_server(s, server, cluster_conninfo(server->env.cluster), err) < 0)
            return -1;
    } else if (connect_server(s, server, s->args->sweep.dbname, err) < 0 ||
               refuse_if_published(s, server, err) < 0 || clear_dead_sweeps(server, err) < 0) {
        return -1;
    }
    if ((!s->definition && sweep_table_read(s, server->conn, err) < 0) ||
        find_caveat(s, server, err) < 0 || make_schema(s, server, err) < 0)
        return -1;
    return sweep_table_create(s, server, err);
}

int sweep_servers_open(sweep *s, error *err)
{
    const sweep_arguments *args = &s->args->sweep;

    if (!args->file) {
        s->bare_name = s->args->workloads[0]->name;
        s->definition = s->args->workloads[0]->schema;
    } else if (s->is_temp_cluster && !args->schema_file && read_users_table(s, err) < 0) {
        return -1;
    }
    for (size_t i = 0; i < s->server_count; i++)
        if (open_server(s, &s->servers[i], err) < 0)
            return -1;
    return 0;
}

/* The lock comes free once the first connection is gone, with whatever it was still making. */
static int drop_schema(sweep_server *server, error *err)
{
    pg_conn *conn;

    server->server.stop_fd = -1;
    server->server.connect_limit = CLEANUP_SECONDS;

    int status = pg_connect(&conn, &server->server, NULL, err);
    if (status == 0)
        status = pg_executef(conn, err,
                             "SET lock_timeout = '%ds'; SELECT pg_advisory_lock(" LOCK_OF(
                                 "'%s'") ");"
                                         "DROP SCHEMA IF EXISTS %s CASCADE",
                             CLEANUP_SECONDS, server->schema, server->schema);
    pg_close(conn);
    if (status == 0)
        return 0;
    error_set(err, "could not remove the schema %s: %s", server->schema, err->message);
    return error_hint(err, "drop it, or the next sweep of this database will");
}

int sweep_servers_close(sweep *s, error *err)
{
    int status = 0;

    for (size_t i = 0; i < s->server_count; i++) {
        sweep_server *server = &s->servers[i];

        pg_close(server->conn);
        server->conn = NULL;
        if (!s->is_temp_cluster && server->schema && drop_schema(server, err) < 0)
            status = -1;
        pg_server_free(&server->server);
        if (environment_close(&server->env, err) < 0)
            status = -1;
    }
    return status;
}
