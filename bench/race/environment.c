#include "bench/race/environment.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "formats/base/clock.h"
#include "loader/scratch/process.h"

enum {
    STOP_SECONDS = 5,
};

typedef struct runner {
    process child;
    int input, output, log;
} runner;

/* Not pg_connect(), whose session settings would hide the server's own from the race's record. */
int environment_open(environment *out, const cluster_options *options, int stop_fd, error *err)
{
    *out = (environment){.stop = options->stop};
    if (cluster_start(&out->cluster, options, err) < 0)
        return -1;

    PGconn *raw = PQconnectdb(cluster_conninfo(out->cluster));
    int status = PQstatus(raw) == CONNECTION_OK ? pg_adopt(&out->conn, raw, stop_fd, err)
                                                : pg_connection_error(raw, err);
    if (status < 0)
        PQfinish(raw);
    return status;
}

int environment_close(environment *env, error *err)
{
    environment_close_proxy(env);
    file_server_stop(env->store);
    pg_close(env->conn);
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
        arena_printf(pool, "%s/.s.PGSQL.%s", PQhost(env->conn->raw), PQport(env->conn->raw));

    if (arena_check(pool, err) < 0 || proxy_start(&env->proxy, socket, round_trip, err) < 0)
        return -1;
    *conninfo = arena_printf(
        pool, "%s host=127.0.0.1 port=%u sslmode=disable gssencmode=disable passfile='%s'",
        environment_conninfo(env, database), proxy_port(env->proxy), passfile);
    return environment_write(env, passfile,
                             arena_printf(pool, "*:*:*:*:%s\n", proxy_password(env->proxy)), err);
}

void environment_close_proxy(environment *env)
{
    proxy_stop(env->proxy);
    env->proxy = NULL;
}

int environment_serve(const char **url, environment *env, const char *path, double round_trip,
                      error *err)
{
    /* The user's HTTP proxy could not reach this machine's loopback address. */
    if (setenv("no_proxy", "127.0.0.1", 1) < 0)
        return error_no_memory(err);
    if (file_server_start(&env->store, path, round_trip, err) < 0)
        return -1;
    *url = arena_printf(&env->pool, "http://127.0.0.1:%u/input", file_server_port(env->store));
    return arena_check(&env->pool, err);
}

int environment_sql(const char **value, environment *env, const char *sql, error *err)
{
    PGresult *res;

    if (arena_check(&env->pool, err) < 0 || pg_query(&res, env->conn, sql, 0, NULL, err) < 0)
        return -1;
    if (value)
        *value = PQntuples(res) ? arena_text(&env->pool, PQgetvalue(res, 0, 0)) : "";
    PQclear(res);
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
    file_server_stop(env->store);
    env->store = NULL;
    for (size_t i = 0; i < env->file_count; i++)
        unlink(env->files[i]);
    env->files = NULL;
    env->file_count = 0;
}

int environment_generate(environment *env, const char *path, const workload_rows *range, error *err)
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

command_spec environment_psql(environment *env, const char *sql)
{
    const char *psql = environment_program(env, "psql");

    return (command_spec){.argv = {psql, "--no-psqlrc", "--quiet", "--no-password", "--dbname",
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

static int open_files(runner *run, environment *env, const command_spec *cmd, size_t number,
                      error *err)
{
    const char *log = environment_file(env, arena_printf(&env->pool, "command%zu.log", number));

    if (arena_check(&env->pool, err) < 0 || open_file(&run->input, cmd->input, O_RDONLY, err) < 0 ||
        open_file(&run->output, cmd->output, O_WRONLY | O_CREAT | O_TRUNC, err) < 0)
        return -1;
    return open_file(&run->log, log, O_RDWR | O_CREAT | O_TRUNC, err);
}

static int run_all(runner *runners, const command_spec *commands, size_t count,
                   const atomic_bool *stop, error *err)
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

int environment_run(double *seconds, environment *env, const command_spec *commands, size_t count,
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

int environment_do(environment *env, command_spec cmd, error *err)
{
    double seconds;

    return environment_run(&seconds, env, &cmd, 1, err);
}
