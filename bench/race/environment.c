#include "bench/race/environment.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "formats/base/clock.h"
#include "loader/scratch/process.h"

enum {
    POLL_MILLISECONDS = 100,
    STOP_SECONDS = 5,
};

typedef struct runner {
    process child;
    int input, output, log;
} runner;

static int connection_error(const environment *env, error *err)
{
    const char *message = PQerrorMessage(env->connection);

    return error_set(err, "%.*s", (int)strcspn(message, "\n"), message);
}

static void ignore_notice(void *context, const char *message)
{
    (void)context;
    (void)message;
}

int environment_open(environment *out, const cluster_options *options, error *err)
{
    *out = (environment){.stop = options->stop};
    if (cluster_start(&out->cluster, options, err) < 0)
        return -1;
    out->connection = PQconnectdb(cluster_conninfo(out->cluster));
    if (PQstatus(out->connection) != CONNECTION_OK)
        return connection_error(out, err);
    PQsetNoticeProcessor(out->connection, ignore_notice, NULL);
    return 0;
}

int environment_close(environment *env, error *err)
{
    environment_close_proxy(env);
    PQfinish(env->connection);
    arena_free(&env->pool);
    return cluster_remove(env->cluster, err);
}

/* In a conninfo, the last value of a keyword holds. */
const char *environment_conninfo(environment *env, const char *database)
{
    return arena_printf(&env->pool, "%s dbname=%s", cluster_conninfo(env->cluster), database);
}

/* The password goes in a file, since any user can read a program's arguments. */
int environment_open_proxy(const char **conninfo, environment *env, const char *database,
                           double round_trip, error *err)
{
    arena *pool = &env->pool;
    const char *passfile = environment_file(env, "pgpass");
    const char *socket =
        arena_printf(pool, "%s/.s.PGSQL.%s", PQhost(env->connection), PQport(env->connection));

    if (arena_check(pool, err) < 0 || proxy_start(&env->self, socket, round_trip, err) < 0)
        return -1;
    *conninfo = arena_printf(
        pool, "%s host=127.0.0.1 port=%u sslmode=disable gssencmode=disable passfile='%s'",
        environment_conninfo(env, database), proxy_port(env->self), passfile);
    return environment_write(env, passfile,
                             arena_printf(pool, "*:*:*:*:%s\n", proxy_password(env->self)), err);
}

void environment_close_proxy(environment *env)
{
    proxy_stop(env->self);
    env->self = NULL;
}

static int await_result(environment *env, error *err)
{
    struct pollfd socket = {.fd = PQsocket(env->connection), .events = POLLIN};

    while (PQisBusy(env->connection)) {
        if (atomic_load(env->stop))
            return error_stopped(err);
        if (poll(&socket, 1, POLL_MILLISECONDS) > 0 && !PQconsumeInput(env->connection))
            return connection_error(env, err);
    }
    return 0;
}

int environment_sql(const char **value, environment *env, const char *sql, error *err)
{
    const char *first = NULL;

    if (arena_check(&env->pool, err) < 0)
        return -1;
    if (!PQsendQuery(env->connection, sql))
        return connection_error(env, err);
    for (;;) {
        if (await_result(env, err) < 0)
            return -1;
        PGresult *result = PQgetResult(env->connection);
        if (!result)
            break;

        bool failed = PQresultStatus(result) == PGRES_FATAL_ERROR;
        if (!first && PQntuples(result) > 0)
            first = arena_text(&env->pool, PQgetvalue(result, 0, 0));
        PQclear(result);
        if (failed)
            return connection_error(env, err);
    }
    if (value)
        *value = first ? first : "";
    return arena_check(&env->pool, err);
}

const char *environment_file(environment *env, const char *name)
{
    const char *path = arena_printf(&env->pool, "%s/%s", cluster_directory(env->cluster), name);
    const char **files = arena_extend(&env->pool, env->files, env->file_count, sizeof *files);

    if (files) {
        env->files = files;
        files[env->file_count++] = path;
    }
    return path;
}

/* This only saves space. Whatever stays goes with the cluster. */
void environment_remove_files(environment *env)
{
    for (size_t i = 0; i < env->file_count; i++)
        unlink(env->files[i]);
    env->files = NULL;
    env->file_count = 0;
}

int environment_generate(environment *env, const char *path, const row_range *range, error *err)
{
    if (arena_check(&env->pool, err) < 0)
        return -1;
    FILE *file = fopen(path, "wb");
    if (!file)
        return error_system(err, errno, "could not create \"%s\"", path);

    int result = workload_write(file, range, env->stop, err);
    if (result == 0 && fsync(fileno(file)) < 0)
        result = error_system(err, errno, "could not write \"%s\"", path);
    if (fclose(file) != 0 && result == 0)
        result = error_system(err, errno, "could not write \"%s\"", path);
    return result;
}

const char *environment_program(environment *env, const char *name)
{
    return arena_printf(&env->pool, "%s/%s", cluster_bindir(env->cluster), name);
}

command environment_psql(environment *env, const char *sql)
{
    const char *psql = environment_program(env, "psql");

    return (command){.argv = {psql, "--no-psqlrc", "--quiet", "--no-password", "--dbname",
                              cluster_conninfo(env->cluster), "--command", sql}};
}

static int open_file(int *out, const char *path, int flags, error *err)
{
    if (!path)
        return 0;
    *out = open(path, flags | O_CLOEXEC, 0600);
    return *out < 0 ? error_system(err, errno, "could not open \"%s\"", path) : 0;
}

int environment_write(environment *env, const char *path, const char *text, error *err)
{
    int fd = -1;

    if (arena_check(&env->pool, err) < 0 ||
        open_file(&fd, path, O_WRONLY | O_CREAT | O_EXCL, err) < 0)
        return -1;
    int result = dprintf(fd, "%s", text) < 0 ? -1 : 0;
    if (close(fd) < 0 || result < 0)
        return error_system(err, errno, "could not write \"%s\"", path);
    return 0;
}

static int open_files(runner *run, environment *env, const command *cmd, size_t number, error *err)
{
    const char *log = environment_file(env, arena_printf(&env->pool, "command%zu.log", number));

    if (arena_check(&env->pool, err) < 0 || open_file(&run->input, cmd->input, O_RDONLY, err) < 0 ||
        open_file(&run->output, cmd->output, O_WRONLY | O_CREAT | O_TRUNC, err) < 0)
        return -1;
    return open_file(&run->log, log, O_RDWR | O_CREAT | O_TRUNC, err);
}

static int run_all(runner *runners, const command *commands, size_t count, const atomic_bool *stop,
                   error *err)
{
    for (size_t i = 0; i < count; i++) {
        process_spec spec = {
            .argv = commands[i].argv,
            .input = runners[i].input,
            .output = runners[i].output,
            .log = runners[i].log,
            .success = commands[i].status,
        };

        if (process_start(&runners[i].child, &spec, err) < 0)
            return -1;
    }
    for (size_t i = 0; i < count; i++)
        if (process_wait(&runners[i].child, stop, err) < 0)
            return process_explain(err, runners[i].log);
    return 0;
}

static void close_file(int fd)
{
    if (fd >= 0)
        close(fd);
}

int environment_run(double *seconds, environment *env, const command *commands, size_t count,
                    error *err)
{
    runner *runners = arena_alloc(&env->pool, count, sizeof *runners);
    int result = 0;

    if (!runners)
        return error_no_memory(err);
    for (size_t i = 0; i < count; i++) {
        runners[i] = (runner){.input = -1, .output = -1, .log = -1};
        if (result == 0)
            result = open_files(&runners[i], env, &commands[i], i, err);
    }

    double started = clock_now();
    if (result == 0)
        result = run_all(runners, commands, count, env->stop, err);
    *seconds = clock_now() - started;

    for (size_t i = 0; i < count; i++) {
        process_end(&runners[i].child, SIGTERM, STOP_SECONDS);
        if (result == 0 && runners[i].output >= 0 && fsync(runners[i].output) < 0)
            result = error_system(err, errno, "could not write \"%s\"", commands[i].output);
        close_file(runners[i].input);
        close_file(runners[i].output);
        close_file(runners[i].log);
    }
    return result;
}

int environment_do(environment *env, command cmd, error *err)
{
    double seconds;

    return environment_run(&seconds, env, &cmd, 1, err);
}
