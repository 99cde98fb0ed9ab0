#include "loader/drill/target.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "loader/drill/environment.h"
#include "loader/drill/preload.h"
#include "loader/drill/temp_cluster.h"
#include "loader/pg/module.h"
#include "loader/pg/quote.h"
#include "loader/pg/sqlstate.h"
#include "loader/run/liveness_lock.h"

#define RECONNECT_SECONDS 10

/* The name ends with the token that its drill holds a lock on. Kept ones are named otherwise. */
#define DRILL_NAMES "^pghaul_drill_[0-9]{8}_[0-9]{6}_[0-9a-f]{16}$"
#define TOKEN_DIGITS 16

static int connect_lock_conn(drill_target *target, error *err)
{
    return pg_connect(&target->lock_conn, &target->server, NULL, err);
}

int drill_target_open(drill_target *out, run *r, error *err)
{
    out->run = r;
    out->login = r->options->connection;
    out->server = (pg_server){.options = &out->login, .stop_fd = r->stop_fds[0]};
    return out->login.dbname ? connect_lock_conn(out, err) : 0;
}

static int drop_database(pg_conn *conn, const char *name, error *err)
{
    return pg_executef(conn, err, "DROP DATABASE IF EXISTS %s WITH (FORCE)", name);
}

static int clear_if_dead(drill_target *target, const char *name, error *err)
{
    uint64_t token = strtoull(name + strlen(name) - TOKEN_DIGITS, NULL, 16);
    bool is_alive = token > INT64_MAX;

    if (!is_alive && liveness_lock_is_alive(&is_alive, token, false, target->lock_conn, err))
        return -1;
    if (is_alive)
        return 0;
    if (drop_database(target->lock_conn, name, err) == 0)
        run_note(target->run, "dropped the database %s, which a killed drill left", name);
    else if (err->kind == ERROR_FAILED)
        run_warn(target->run, "could not drop %s, which a killed drill left: %s", name,
                 err->message);
    else
        return -1;
    return 0;
}

static int clear_dead_drills(drill_target *target, error *err)
{
    static const char sql[] =
        "SELECT datname FROM pg_catalog.pg_database WHERE datname ~ '" DRILL_NAMES "'"
        " AND pg_catalog.pg_get_userbyid(datdba) = current_user"
        " AND datname <> pg_catalog.current_database()";
    PGresult *found;
    int status = 0;

    if (pg_query(&found, target->lock_conn, sql, 0, NULL, err))
        return -1;
    for (int row = 0; status == 0 && row < PQntuples(found); row++)
        status = clear_if_dead(target, PQgetvalue(found, row, 0), err);
    PQclear(found);
    return status;
}

static int claim_name(drill_target *target, error *err)
{
    time_t now = time(NULL);
    struct tm parts;
    char stamp[20];

    if (liveness_lock_random(&target->token, err) ||
        pg_executef(target->lock_conn, err,
                    "SELECT pg_catalog.pg_advisory_lock_shared(%" PRIu64 ")", target->token))
        return -1;
    strftime(stamp, sizeof stamp, "%Y%m%d_%H%M%S", gmtime_r(&now, &parts));
    snprintf(target->database, sizeof target->database, "pghaul_%s_%s_%016" PRIx64,
             target->run->options->drill.keep ? "kept" : "drill", stamp, target->token);
    return 0;
}

/* A script's encoding is only its client's, and the sets that have lead bytes can't be a server's.
 */
static const char *database_encoding(const source_dump *source)
{
    const charset *set = source->info.encoding ? charset_find(source->info.encoding) : NULL;

    return set && !source->is_script && set->leads == LEADS_NONE ? set->name : NULL;
}

static bool is_refusal_of_locale(const error *err)
{
    return err->kind == ERROR_FAILED && !sqlstate_is(err, SQLSTATE_NO_PRIVILEGE);
}

/* The locale decides how long text indexes take to build, so the dump's own is tried first. */
static int create_database(drill_target *target, const char *quoted, const source_dump *source,
                           error *err)
{
    const char *encoding = database_encoding(source);
    buffer sql = {0};

    if (source->created && !source->is_script) {
        if (pg_executef(target->lock_conn, err, "CREATE DATABASE %s %s", quoted, source->created) ==
            0)
            return 0;
        if (!is_refusal_of_locale(err))
            return -1;
        run_warn(target->run,
                 "the database is made without the dump's locale, so indexes on text may "
                 "take another time than in a real recovery: %s",
                 err->message);
    }
    buffer_printf(&sql, "CREATE DATABASE %s TEMPLATE template0", quoted);
    if (encoding)
        buffer_printf(&sql, " ENCODING '%s'", encoding);

    int status = pg_execute_buffer(target->lock_conn, &sql, err);
    if (status && encoding && is_refusal_of_locale(err)) {
        buffer_puts(&sql, " LC_COLLATE 'C' LC_CTYPE 'C'");
        if (pg_version(target->lock_conn) >= 150000)
            buffer_puts(&sql, " LOCALE_PROVIDER libc");
        status = pg_execute_buffer(target->lock_conn, &sql, err);
    }
    buffer_free(&sql);
    return status;
}

static int prepare_database(drill_target *target, const source_dump *source, error *err)
{
    if (source->info.is_cluster) {
        error_usage(err, "pg_dumpall's output changes the whole server, so it can't be drilled "
                         "with --dbname");
        return error_hint(err, "without --dbname, a drill starts a server of its own");
    }
    if (clear_dead_drills(target, err) || claim_name(target, err))
        return -1;

    /* A cancelled CREATE DATABASE could still finish, after the DROP that was meant for it. */
    target->lock_conn->stop_fd = -1;
    if (create_database(target, target->database, source, err) == 0)
        return 0;
    if (err->kind == ERROR_FAILED)
        target->database[0] = '\0';
    return -1;
}

/* Its connection has none of the user's --role and --set, which would hide the server's values. */
int drill_target_log_in(drill_target *target, const char *conninfo, error *err)
{
    const text_list *given = &target->run->options->drill.server_settings;
    connection_options bare = {0};
    pg_server server = {.options = &bare, .stop_fd = target->server.stop_fd};
    pg_conn *conn = NULL;

    if (environment_override(&target->login.dbname, &target->memory, conninfo, err))
        return -1;
    bare.dbname = target->login.dbname;

    int status = pg_connect(&conn, &server, NULL, err)
                     ? environment_explain(err)
                     : environment_find_server_values(&target->login.server_values, &target->memory,
                                                      conn, given, err);
    pg_close(conn);
    pg_server_free(&server);
    return status;
}

/* The server is on this machine, but has another working directory. */
static void resolve_module(drill_target *target)
{
    const char *given = target->login.server_module;
    char *path = pg_module_is_file(&target->login) ? realpath(given, NULL) : NULL;

    if (path)
        target->login.server_module = arena_text(&target->memory, path);
    free(path);
}

/* The cluster's own "postgres" makes way for one that has the dump's encoding and locale. */
static int create_in_cluster(drill_target *target, const source_dump *source, error *err)
{
    const char *given = target->run->options->drill.database;
    bool is_initial = given && strcmp(given, "postgres") == 0;
    buffer quoted = {0};

    snprintf(target->database, sizeof target->database, "%s", given ? given : "pghaul_drill");
    quote_name(&quoted, target->database);

    int status =
        buffer_check(&quoted, err) ||
        pg_connect(&target->lock_conn, &target->server, is_initial ? "template1" : NULL, err) ||
        (is_initial && drop_database(target->lock_conn, given, err)) ||
        create_database(target, buffer_text(&quoted), source, err);
    pg_close(target->lock_conn);
    target->lock_conn = NULL;
    buffer_free(&quoted);
    return status ? -1 : 0;
}

static int prepare_cluster(drill_target *target, const source_dump *source, error *err)
{
    if (source->info.is_cluster && target->run->options->drill.database)
        return error_usage(
            err, "pg_dumpall's output names its own databases, so it takes no --database");
    if (temp_cluster_start(&target->cluster, target->run, source, err))
        return -1;
    target->superuser = source->superuser;
    resolve_module(target);
    if (drill_target_log_in(target, cluster_conninfo(target->cluster), err) ||
        preload_for_dump(target->cluster, &target->server, target->run, source, err))
        return -1;
    return source->info.is_cluster ? 0 : create_in_cluster(target, source, err);
}

int drill_target_prepare(connection_options *out, drill_target *target, const source_dump *source,
                         error *err)
{
    if ((target->login.dbname ? prepare_database : prepare_cluster)(target, source, err))
        return -1;
    *out = target->login;
    out->database = target->database[0] ? target->database : NULL;
    return 0;
}

static int remove_database(drill_target *target, error *err)
{
    if (drop_database(target->lock_conn, target->database, err) == 0)
        return 0;
    if (err->kind == ERROR_CONNECTION) {
        pg_close(target->lock_conn);
        target->server.stop_fd = -1;
        target->server.connect_limit = RECONNECT_SECONDS;
        if (connect_lock_conn(target, err) == 0 &&
            drop_database(target->lock_conn, target->database, err) == 0)
            return 0;
    }
    error_set(err, "could not drop the database %s: %s", target->database, err->message);
    return error_hint(err, "the next drill on that server tries again");
}

static void note_kept(drill_target *target)
{
    if (target->cluster && !target->superuser) {
        run_warn(target->run,
                 "the copy and its log are kept in \"%s\"; remove that when you are done",
                 cluster_directory(target->cluster));
        return;
    }

    const char *database = target->database[0] ? target->database : "postgres";
    buffer dbname = {0};
    result *res = run_lock(target->run);

    if (strpbrk(database, " \t\r\n'\\"))
        quote_parameter(&dbname, "dbname", database);
    else
        buffer_printf(&dbname, " dbname=%s", database);
    res->drill.kept = target->cluster ? arena_printf(&res->memory, "host='%s/server' user=%s%s",
                                                     cluster_directory(target->cluster),
                                                     target->superuser, buffer_text(&dbname))
                                      : arena_printf(&res->memory, "dbname=%s", database);

    const char *kept = res->drill.kept;
    run_unlock(target->run);
    buffer_free(&dbname);
    if (!target->cluster) {
        run_warn(target->run, "the database %s is kept; drop it when you are done", database);
        return;
    }

    const char *directory = cluster_directory(target->cluster);
    error what;
    error_set(&what, "the server is kept, and is running: psql \"%s\"", kept);
    error_hint(&what,
               "to remove it: kill -QUIT $(head -1 '%s/server/data/postmaster.pid'); rm -rf '%s'",
               directory, directory);
    run_report(target->run, "warning", &what);
}

int drill_target_close(drill_target *target, error *err)
{
    bool exists = target->cluster || target->database[0];
    bool keeps = exists && target->run->options->drill.keep;
    int status = 0;

    /* Its log is about to be removed, and nothing else says why it ended. */
    if (target->cluster && target->superuser && cluster_check(target->cluster, err))
        run_report(target->run, "warning", err);
    if (keeps)
        note_kept(target);
    if (target->cluster)
        status = (keeps ? cluster_keep : cluster_remove)(target->cluster, err);
    else if (exists && !keeps)
        status = remove_database(target, err);
    pg_close(target->lock_conn);
    pg_server_free(&target->server);
    arena_free(&target->memory);
    return status;
}
