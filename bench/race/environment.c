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

static int connection_error(const track *course, error *err)
{
    const char *message = PQerrorMessage(course->connection);

    return error_set(err, "%.*s", (int)strcspn(message, "\n"), message);
}

static void ignore_notice(void *context, const char *message)
{
    (void)context;
    (void)message;
}

int track_open(track *out, const scratch_options *options, error *err)
{
    *out = (track){.stop = options->stop};
    if (scratch_start(&out->cluster, options, err) < 0)
        return -1;
    out->connection = PQconnectdb(scratch_conninfo(out->cluster));
    if (PQstatus(out->connection) != CONNECTION_OK)
        return connection_error(out, err);
    PQsetNoticeProcessor(out->connection, ignore_notice, NULL);
    return 0;
}

int track_close(track *course, error *err)
{
    track_close_proxy(course);
    PQfinish(course->connection);
    arena_free(&course->pool);
    return scratch_remove(course->cluster, err);
}

/* In a conninfo, the last value of a keyword holds. */
const char *track_conninfo(track *course, const char *database)
{
    return arena_printf(&course->pool, "%s dbname=%s", scratch_conninfo(course->cluster), database);
}

/* The password goes in a file, since any user can read a program's arguments. */
int track_open_proxy(const char **conninfo, track *course, const char *database, double round_trip,
                     error *err)
{
    arena *pool = &course->pool;
    const char *passfile = track_file(course, "pgpass");
    const char *socket = arena_printf(pool, "%s/.s.PGSQL.%s", PQhost(course->connection),
                                      PQport(course->connection));

    if (arena_check(pool, err) < 0 || proxy_start(&course->gate, socket, round_trip, err) < 0)
        return -1;
    *conninfo = arena_printf(
        pool, "%s host=127.0.0.1 port=%u sslmode=disable gssencmode=disable passfile='%s'",
        track_conninfo(course, database), proxy_port(course->gate), passfile);
    return track_write(course, passfile,
                       arena_printf(pool, "*:*:*:*:%s\n", proxy_password(course->gate)), err);
}

void track_close_proxy(track *course)
{
    proxy_stop(course->gate);
    course->gate = NULL;
}

static int await_result(track *course, error *err)
{
    struct pollfd socket = {.fd = PQsocket(course->connection), .events = POLLIN};

    while (PQisBusy(course->connection)) {
        if (atomic_load(course->stop))
            return error_stopped(err);
        if (poll(&socket, 1, POLL_MILLISECONDS) > 0 && !PQconsumeInput(course->connection))
            return connection_error(course, err);
    }
    return 0;
}

int track_sql(const char **value, track *course, const char *sql, error *err)
{
    const char *first = NULL;

    if (arena_check(&course->pool, err) < 0)
        return -1;
    if (!PQsendQuery(course->connection, sql))
        return connection_error(course, err);
    for (;;) {
        if (await_result(course, err) < 0)
            return -1;
        PGresult *result = PQgetResult(course->connection);
        if (!result)
            break;

        bool failed = PQresultStatus(result) == PGRES_FATAL_ERROR;
        if (!first && PQntuples(result) > 0)
            first = arena_text(&course->pool, PQgetvalue(result, 0, 0));
        PQclear(result);
        if (failed)
            return connection_error(course, err);
    }
    if (value)
        *value = first ? first : "";
    return arena_check(&course->pool, err);
}

const char *track_file(track *course, const char *name)
{
    const char *path =
        arena_printf(&course->pool, "%s/%s", scratch_directory(course->cluster), name);
    const char **files =
        arena_extend(&course->pool, course->files, course->file_count, sizeof *files);

    if (files) {
        course->files = files;
        files[course->file_count++] = path;
    }
    return path;
}

/* This only saves space. Whatever stays goes with the cluster. */
void track_remove_files(track *course)
{
    for (size_t i = 0; i < course->file_count; i++)
        unlink(course->files[i]);
    course->files = NULL;
    course->file_count = 0;
}

int track_generate(track *course, const char *path, const row_range *range, error *err)
{
    if (arena_check(&course->pool, err) < 0)
        return -1;
    FILE *file = fopen(path, "wb");
    if (!file)
        return error_system(err, errno, "could not create \"%s\"", path);

    int result = workload_write(file, range, course->stop, err);
    if (result == 0 && fsync(fileno(file)) < 0)
        result = error_system(err, errno, "could not write \"%s\"", path);
    if (fclose(file) != 0 && result == 0)
        result = error_system(err, errno, "could not write \"%s\"", path);
    return result;
}

const char *track_program(track *course, const char *name)
{
    return arena_printf(&course->pool, "%s/%s", scratch_bindir(course->cluster), name);
}

command track_psql(track *course, const char *sql)
{
    const char *psql = track_program(course, "psql");

    return (command){.argv = {psql, "--no-psqlrc", "--quiet", "--no-password", "--dbname",
                              scratch_conninfo(course->cluster), "--command", sql}};
}

static int open_file(int *out, const char *path, int flags, error *err)
{
    if (!path)
        return 0;
    *out = open(path, flags | O_CLOEXEC, 0600);
    return *out < 0 ? error_system(err, errno, "could not open \"%s\"", path) : 0;
}

int track_write(track *course, const char *path, const char *text, error *err)
{
    int fd = -1;

    if (arena_check(&course->pool, err) < 0 ||
        open_file(&fd, path, O_WRONLY | O_CREAT | O_EXCL, err) < 0)
        return -1;
    int result = dprintf(fd, "%s", text) < 0 ? -1 : 0;
    if (close(fd) < 0 || result < 0)
        return error_system(err, errno, "could not write \"%s\"", path);
    return 0;
}

static int open_files(runner *run, track *course, const command *cmd, size_t number, error *err)
{
    const char *log = track_file(course, arena_printf(&course->pool, "command%zu.log", number));

    if (arena_check(&course->pool, err) < 0 ||
        open_file(&run->input, cmd->input, O_RDONLY, err) < 0 ||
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

int track_run(double *seconds, track *course, const command *commands, size_t count, error *err)
{
    runner *runners = arena_alloc(&course->pool, count, sizeof *runners);
    int result = 0;

    if (!runners)
        return error_no_memory(err);
    for (size_t i = 0; i < count; i++) {
        runners[i] = (runner){.input = -1, .output = -1, .log = -1};
        if (result == 0)
            result = open_files(&runners[i], course, &commands[i], i, err);
    }

    double started = clock_now();
    if (result == 0)
        result = run_all(runners, commands, count, course->stop, err);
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

int track_do(track *course, command cmd, error *err)
{
    double seconds;

    return track_run(&seconds, course, &cmd, 1, err);
}
