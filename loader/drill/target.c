#include "loader/drill/target.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "loader/drill/environment.h"
#include "loader/drill/preload.h"
#include "loader/drill/temp_cluster.h"
#include "loader/run/liveness_lock.h"

#define RECONNECT_SECONDS 10

/* The name ends with the token that its drill holds a lock on. Kept ones are named otherwise. */
#define DRILL_NAMES "^pghaul_drill_[0-9]{8}_[0-9]{6}_[0-9a-f]{16}$"
#define TOKEN_DIGITS 16

static int connect_keeper(site *s, error *err)
{
    return pg_connect(&s->keeper, &s->server, NULL, err);
}

int site_open(site *out, run *r, error *err)
{
    out->run = r;
    out->login = r->options->connection;
    out->server = (pg_server){.options = &out->login, .stop_fd = r->stop_fds[0]};
    return out->login.dbname ? connect_keeper(out, err) : 0;
}

static int drop_database(pg_conn *conn, const char *name, error *err)
{
    return pg_executef(conn, err, "DROP DATABASE IF EXISTS %s WITH (FORCE)", name);
}

static int clear_if_dead(site *s, const char *name, error *err)
{
    uint64_t token = strtoull(name + strlen(name) - TOKEN_DIGITS, NULL, 16);
    bool is_alive = token > INT64_MAX;

    if (!is_alive && presence_is_alive(&is_alive, token, false, s->keeper, err))
        return -1;
    if (is_alive)
        return 0;
    if (drop_database(s->keeper, name, err) == 0)
        run_note(s->run, "dropped the database %s, which a killed drill left", name);
    else if (err->kind == ERROR_FAILED)
        run_warn(s->run, "could not drop %s, which a killed drill left: %s", name, err->message);
    else
        return -1;
    return 0;
}

static int clear_dead_drills(site *s, error *err)
{
    static const char sql[] =
        "SELECT datname FROM pg_catalog.pg_database WHERE datname ~ '" DRILL_NAMES "'"
        " AND pg_catalog.pg_get_userbyid(datdba) = current_user"
        " AND datname <> pg_catalog.current_database()";
    PGresult *found;
    int status = 0;

    if (pg_query(&found, s->keeper, sql, 0, NULL, err))
        return -1;
    for (int row = 0; status == 0 && row < PQntuples(found); row++)
        status = clear_if_dead(s, PQgetvalue(found, row, 0), err);
    PQclear(found);
    return status;
}

static int claim_name(site *s, error *err)
{
    time_t now = time(NULL);
    struct tm parts;
    char stamp[20];

    if (presence_random(&s->token, err) ||
        pg_executef(s->keeper, err, "SELECT pg_catalog.pg_advisory_lock_shared(%" PRIu64 ")",
                    s->token))
        return -1;
    strftime(stamp, sizeof stamp, "%Y%m%d_%H%M%S", gmtime_r(&now, &parts));
    snprintf(s->database, sizeof s->database, "pghaul_%s_%s_%016" PRIx64,
             s->run->options->drill.keep ? "kept" : "drill", stamp, s->token);
    return 0;
}

/* A script's encoding is only its client's, and the sets that have lead bytes can't be a server's.
 */
static const char *database_encoding(const specimen *source)
{
    const charset *set = source->info.encoding ? charset_find(source->info.encoding) : NULL;

    return set && !source->is_script && set->leads == LEADS_NONE ? set->name : NULL;
}

static bool is_refusal_of_locale(const error *err)
{
    return err->kind == ERROR_FAILED && strcmp(err->sqlstate, "42501") != 0;
}

/* The locale decides how long text indexes take to build, so the dump's own is tried first. */
static int create_database(site *s, const specimen *source, error *err)
{
    const char *encoding = database_encoding(source);
    buffer sql = {0};

    if (source->creation && !source->is_script) {
        if (pg_executef(s->keeper, err, "CREATE DATABASE %s %s", s->database, source->creation) ==
            0)
            return 0;
        if (!is_refusal_of_locale(err))
            return -1;
        run_warn(s->run,
                 "the database is made without the dump's locale, so indexes on text may "
                 "take another time than in a real recovery: %s",
                 err->message);
    }
    buffer_printf(&sql, "CREATE DATABASE %s TEMPLATE template0", s->database);
    if (encoding)
        buffer_printf(&sql, " ENCODING '%s'", encoding);

    int status = pg_execute_buffer(s->keeper, &sql, err);
    if (status && encoding && is_refusal_of_locale(err)) {
        buffer_puts(&sql, " LC_COLLATE 'C' LC_CTYPE 'C'");
        if (PQserverVersion(s->keeper->raw) >= 150000)
            buffer_puts(&sql, " LOCALE_PROVIDER libc");
        status = pg_execute_buffer(s->keeper, &sql, err);
    }
    buffer_free(&sql);
    return status;
}

static int prepare_database(site *s, const specimen *source, error *err)
{
    if (source->info.is_cluster) {
        error_usage(err, "pg_dumpall's output changes the whole server, so it can't be drilled "
                         "with --dbname");
        return error_hint(err, "without --dbname, a drill starts a server of its own");
    }
    if (clear_dead_drills(s, err) || claim_name(s, err))
        return -1;

    /* A cancelled CREATE DATABASE could still finish, after the DROP that was meant for it. */
    s->keeper->stop_fd = -1;
    if (create_database(s, source, err) == 0)
        return 0;
    if (err->kind == ERROR_FAILED)
        s->database[0] = '\0';
    return -1;
}

/* Its connection has none of the user's --role and --set, which would hide the server's values. */
static int ignore_environment(site *s, error *err)
{
    const text_list *given = &s->run->options->drill.server_settings;
    connection_options bare = {0};
    pg_server server = {.options = &bare, .stop_fd = s->server.stop_fd};
    pg_conn *conn = NULL;

    if (environment_override(&s->login.dbname, &s->memory, scratch_conninfo(s->cluster), err))
        return -1;
    bare.dbname = s->login.dbname;

    int status =
        pg_connect(&conn, &server, NULL, err)
            ? environment_explain(err)
            : environment_find_server_values(&s->login.server_values, &s->memory, conn, given, err);
    pg_close(conn);
    pg_server_free(&server);
    return status;
}

static int prepare_cluster(site *s, const specimen *source, error *err)
{
    if (throwaway_start(&s->cluster, s->run, source, err))
        return -1;
    s->superuser = source->superuser;
    if (ignore_environment(s, err) || preload_for_dump(s->cluster, &s->server, s->run, source, err))
        return -1;
    if (source->info.is_cluster)
        return 0;
    snprintf(s->database, sizeof s->database, "pghaul_drill");

    int status = connect_keeper(s, err) || create_database(s, source, err);
    pg_close(s->keeper);
    s->keeper = NULL;
    return status ? -1 : 0;
}

int site_prepare(connection_options *out, site *s, const specimen *source, error *err)
{
    if ((s->login.dbname ? prepare_database : prepare_cluster)(s, source, err))
        return -1;
    *out = s->login;
    out->database = s->database[0] ? s->database : NULL;
    return 0;
}

static int remove_database(site *s, error *err)
{
    if (drop_database(s->keeper, s->database, err) == 0)
        return 0;
    if (err->kind == ERROR_CONNECTION) {
        pg_close(s->keeper);
        s->server.stop_fd = -1;
        s->server.connect_limit = RECONNECT_SECONDS;
        if (connect_keeper(s, err) == 0 && drop_database(s->keeper, s->database, err) == 0)
            return 0;
    }
    error_set(err, "could not drop the database %s: %s", s->database, err->message);
    return error_hint(err, "the next drill on that server tries again");
}

static void note_kept(site *s)
{
    const char *database = s->database[0] ? s->database : "postgres";
    result *res = run_lock(s->run);

    res->drill.kept = s->cluster
                          ? arena_printf(&res->memory, "host='%s/server' user=%s dbname=%s",
                                         scratch_directory(s->cluster), s->superuser, database)
                          : arena_printf(&res->memory, "dbname=%s", database);

    const char *kept = res->drill.kept;
    run_unlock(s->run);
    if (!s->cluster) {
        run_warn(s->run, "the database %s is kept; drop it when you are done", database);
        return;
    }

    const char *directory = scratch_directory(s->cluster);
    error what;
    error_set(&what, "the server is kept, and is running: psql \"%s\"", kept);
    error_hint(&what,
               "to remove it: kill -QUIT $(head -1 '%s/server/data/postmaster.pid'); rm -rf '%s'",
               directory, directory);
    run_report(s->run, "warning", &what);
}

int site_close(site *s, error *err)
{
    bool exists = s->cluster || s->database[0];
    bool keeps = exists && s->run->options->drill.keep;
    int status = 0;

    /* Its log is about to be removed, and nothing else says why it ended. */
    if (s->cluster && scratch_check(s->cluster, err))
        run_report(s->run, "warning", err);
    if (keeps)
        note_kept(s);
    if (s->cluster)
        status = (keeps ? scratch_keep : scratch_remove)(s->cluster, err);
    else if (exists && !keeps)
        status = remove_database(s, err);
    pg_close(s->keeper);
    pg_server_free(&s->server);
    arena_free(&s->memory);
    return status;
}
