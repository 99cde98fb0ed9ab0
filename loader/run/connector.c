#ifndef _GNU_SOURCE
#define _GNU_SOURCE /* for sched_getaffinity() */
#endif

#include "loader/run/connector.h"

#include <sched.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "formats/base/bytes.h"
#include "loader/pg/setup.h"
#include "loader/pg/sqlstate.h"
#include "loader/run/liveness_lock.h"

/* A trigger may raise one for every row. */
#define NOTICE_LIMIT 50

/* Beyond this, connections mostly wait for each other in the server's WAL and relation locks. */
#define LARGEST_DEFAULT_JOBS 32

/* These come of how a drill sets up its own server, and say nothing about the backup. */
static bool is_expected(const run *r, const error *notice)
{
    static const char *const phrases[] = {
        "is insufficient to publish logical changes",
        "subscription was created, but is not connected",
        "tables were not subscribed",
        "setting an MD5-encrypted password",
    };

    for (size_t i = 0; r->result.drill.is_temp_cluster && i < COUNT_OF(phrases); i++)
        if (strstr(notice->message, phrases[i]))
            return true;
    return false;
}

static void pass_notice(const char *severity, const error *notice, void *context)
{
    connector *c = context;
    uint64_t count = atomic_fetch_add(&c->notices, 1);
    bool warns = strcmp(severity, "WARNING") == 0 && !is_expected(c->run, notice);

    if (count >= NOTICE_LIMIT && warns)
        atomic_fetch_add(&c->run->warnings, 1);
    if (count < NOTICE_LIMIT)
        run_report(c->run, warns ? "warning" : "note", notice);
    else if (count == NOTICE_LIMIT)
        run_note(c->run, "further notices from the server are not shown");
}

void connector_init(connector *c, run *r, const connection_options *target)
{
    *c = (connector){.run = r};
    c->server = (pg_server){
        .options = target,
        .stop_fd = r->stop_fds[0],
        .on_notice = pass_notice,
        .notice_context = c,
    };
}

void connector_free(connector *c)
{
    pg_server_free(&c->server);
}

static void describe_server(connector *c, pg_conn *conn)
{
    result *res = run_lock(c->run);

    if (!res->server.version) {
        res->server.version = arena_text(&res->memory, pg_parameter(conn, "server_version"));
        res->libpq_version = PQlibVersion();
        res->server.host = arena_text(&res->memory, pg_host(conn));
        res->server.port = arena_text(&res->memory, pg_port(conn));
        res->server.database = arena_text(&res->memory, pg_database(conn));
        res->server.user = arena_text(&res->memory, pg_user(conn));
        if (pg_encoding_was_chosen(conn))
            c->chosen = charset_find(pg_parameter(conn, "client_encoding"));
    }
    res->server.has_module |= conn->has_module;
    if (c->server.module_obstacle[0] && !res->server.module_obstacle)
        res->server.module_obstacle = arena_text(&res->memory, c->server.module_obstacle);
    res->advice_inputs.lacks_module |= c->server.lacks_module;
    run_unlock(c->run);
}

/* It goes in the message, which is all that is shown where the run goes on without this one. */
static void explain_expiry(error *err)
{
    size_t length = strlen(err->message);

    snprintf(err->message + length, sizeof err->message - length,
             "; this run logged in earlier, so its password or token may have expired");
    error_hint(err, "keep a current one in a password file (~/.pgpass or PGPASSFILE), which is "
                    "read for each new connection unless a password is given in another way");
}

/* Asking for a password means starting again, which is safe only before any work. */
static void refuse_later_login(connector *c, error *err)
{
    sqlstate_set(err, SQLSTATE_LOGIN_REFUSED);
    if (!c->server.user)
        explain_expiry(err);
}

int connector_open(pg_conn **out, connector *c, const char *database, error *err)
{
    bool is_first = !c->server.host && !c->run->recovery.is_wanted;

    if (pg_connect(out, &c->server, database, err)) {
        if (!is_first && sqlstate_is(err, SQLSTATE_INVALID_PASSWORD))
            refuse_later_login(c, err);
        return -1;
    }
    describe_server(c, *out);

    bool is_raw = strcmp(pg_parameter(*out, "server_encoding"), "SQL_ASCII") == 0;
    const char *encoding = is_raw ? "SQL_ASCII" : "UTF8";
    buffer sql = {0};
    if (strcmp(pg_parameter(*out, "client_encoding"), encoding) != 0)
        buffer_printf(&sql, "SET client_encoding = '%s';", encoding);
    if (c->run->recovery.is_wanted)
        liveness_lock_mark(&sql, c->run);

    int status = sql.length || sql.broken ? pg_execute_buffer(*out, &sql, err) : 0;
    buffer_free(&sql);
    if (status == 0)
        return 0;
    pg_close(*out);
    *out = NULL;
    return -1;
}

size_t connector_processors(void)
{
    long count = sysconf(_SC_NPROCESSORS_ONLN);

#ifdef CPU_COUNT
    cpu_set_t allowed;

    if (sched_getaffinity(0, sizeof allowed, &allowed) == 0)
        count = CPU_COUNT(&allowed);
#endif
    return count > 0 ? (size_t)count : 1;
}

size_t connector_wanted_jobs(const options *opts)
{
    size_t processors = connector_processors();

    if (opts->jobs)
        return (size_t)opts->jobs;
    return processors < LARGEST_DEFAULT_JOBS ? processors : LARGEST_DEFAULT_JOBS;
}

int connector_fit_jobs(size_t *jobs, connector *c, pg_conn *conn, size_t spare, error *err)
{
    int slots;

    if (*jobs <= 1)
        return 0;
    if (pg_free_slots(&slots, conn, err) ||
        pg_pool_slots(&slots, &c->server, conn, *jobs - 1 + spare, err))
        return -1;

    size_t possible = (size_t)slots > spare ? (size_t)slots - spare + 1 : 1;
    if (possible < *jobs) {
        run_note(c->run, "using %zu connection%s, not %zu: the %s has too few free slots", possible,
                 possible == 1 ? "" : "s", *jobs, conn->is_pooled ? "pool" : "server");
        *jobs = possible;
    }
    return 0;
}
