/* Where a race is run: a throwaway server, a connection to it, and a directory for files. */
#ifndef PGHAUL_BENCH_RACE_ENVIRONMENT_H
#define PGHAUL_BENCH_RACE_ENVIRONMENT_H

#include <libpq-fe.h>

#include "bench/race/proxy.h"
#include "bench/workloads/workload.h"
#include "formats/base/arena.h"
#include "loader/scratch/cluster.h"

typedef struct track {
    arena pool; /* holds every string that these functions return */
    scratch *cluster;
    PGconn *connection;
    proxy *gate; /* NULL unless it is open */
    const atomic_bool *stop;
    const char **files;
    size_t file_count;
} track;

/* A program to run, and files for its standard input and output; NULL is /dev/null. */
typedef struct command {
    const char *argv[20];
    const char *input, *output;
    int status; /* the exit status that it must have */
} command;

/* Call track_close() afterwards, even if this fails. */
int track_open(track *out, const scratch_options *options, error *err);
int track_close(track *course, error *err);

const char *track_conninfo(track *course, const char *database);

/* `conninfo` reaches the database through a proxy, which adds `round_trip` seconds. One at a time.
 */
int track_open_proxy(const char **conninfo, track *course, const char *database, double round_trip,
                     error *err);
void track_close_proxy(track *course);

/* Runs SQL. Unless `value` is NULL, it gets the first field of the result, which must have one. */
int track_sql(const char **value, track *course, const char *sql, error *err);

/* The path for a file, which track_remove_files() will remove. */
const char *track_file(track *course, const char *name);
void track_remove_files(track *course);

/* Files are flushed to disk as they are made, so that their writing can't slow a timed run. */
int track_generate(track *course, const char *path, const row_range *range, error *err);

/* Makes a small new file that only this user can read. */
int track_write(track *course, const char *path, const char *text, error *err);

/* The path of one of the server's programs. */
const char *track_program(track *course, const char *name);

/* psql, running one command on the server. */
command track_psql(track *course, const char *sql);

/* Runs the commands at once. `seconds` gets the time until the last has succeeded. */
int track_run(double *seconds, track *course, const command *commands, size_t count, error *err);

/* Runs one command, untimed. */
int track_do(track *course, command cmd, error *err);

#endif
