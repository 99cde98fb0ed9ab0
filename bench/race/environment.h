/* Where a race is run: a throwaway server, a connection to it, and a directory for files. */
#ifndef PGHAUL_BENCH_RACE_ENVIRONMENT_H
#define PGHAUL_BENCH_RACE_ENVIRONMENT_H

#include "bench/race/file_server.h"
#include "bench/race/proxy.h"
#include "bench/workloads/workload.h"
#include "formats/base/arena.h"
#include "loader/pg/connection.h"
#include "loader/scratch/cluster.h"

typedef struct environment {
    arena pool; /* holds every string that these functions return */
    scratch_cluster *cluster;
    pg_conn *conn;
    proxy *proxy;       /* NULL unless it is open */
    file_server *store; /* the same */
    const atomic_bool *stop;
    const char **files;
    size_t file_count;
} environment;

/* A program to run, and files for its standard input and output; NULL is /dev/null. */
typedef struct command_spec {
    const char *argv[20];
    const char *input, *output;
    int status; /* the exit status that it must have */
} command_spec;

/* `stop_fd` is readable once options->stop is set. Close *out, even if this fails. */
int environment_open(environment *out, const cluster_options *options, int stop_fd, error *err);
int environment_close(environment *env, error *err);

const char *environment_conninfo(environment *env, const char *database);

/* `conninfo` goes through a proxy that adds `round_trip` seconds. Only one may be open. */
int environment_open_proxy(const char **conninfo, environment *env, const char *database,
                           double round_trip, error *err);
void environment_close_proxy(environment *env);

/* Serves a file over HTTP, `round_trip` seconds away, until the files are removed. Only one may be.
 */
int environment_serve(const char **url, environment *env, const char *path, double round_trip,
                      error *err);

/* Runs SQL. Unless `value` is NULL, it gets the first field of the last result. */
int environment_sql(const char **value, environment *env, const char *sql, error *err);

/* The path for a file, which environment_remove_files() will remove. */
const char *environment_file(environment *env, const char *name);
void environment_remove_files(environment *env);

/* Files are flushed to disk as they are made, so that their writing can't slow a timed run. */
int environment_generate(environment *env, const char *path, const workload_rows *range,
                         error *err);

/* Makes a small new file that only this user can read. */
int environment_write(environment *env, const char *path, const char *text, error *err);

/* The path of one of the server's programs. */
const char *environment_program(environment *env, const char *name);

/* psql, running one command on the server. */
command_spec environment_psql(environment *env, const char *sql);

/* Runs the commands at once. `seconds` gets the time until the last has succeeded. */
int environment_run(double *seconds, environment *env, const command_spec *commands, size_t count,
                    error *err);

/* Runs one command, untimed. */
int environment_do(environment *env, command_spec cmd, error *err);

#endif
