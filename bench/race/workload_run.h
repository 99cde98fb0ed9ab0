/* One workload's part of a race, and the steps in which loads and restores differ. */
#ifndef PGHAUL_BENCH_RACE_WORKLOAD_RUN_H
#define PGHAUL_BENCH_RACE_WORKLOAD_RUN_H

#include "bench/race/environment.h"

/* Files that describe a database, line by line, so that equal databases give equal lines. */
typedef struct db_fingerprint {
    const char *schema, *rows;
} db_fingerprint;

typedef struct workload_run {
    environment *env;
    workload_rows rows;
    const char *pghaul; /* the program's path */
    size_t cores;
    long postmaster;  /* its process id */
    uint64_t repeats; /* of a method's commands in one timed run */

    /* bench_ops.prepare() sets the rest. */
    const char *input;    /* the CSV file, or the plain dump */
    const char *conninfo; /* where methods put it */
    uint64_t total_rows;
    struct {
        const char *checksum;
    } load;
    struct {
        const char *archive;
        const char *fingerprint_sql; /* a psql script that gives a fingerprint's rows */
        db_fingerprint source;
        const char *tables; /* that have CSV files, parents first, with spaces between them */
    } restore;
} workload_run;

typedef struct bench_ops {
    const char *verdict; /* what check() proves of every run */

    /* Makes the input and the right answer. */
    int (*prepare)(workload_run *race, error *err);
    /* Before and after each timed run. */
    int (*empty)(const workload_run *race, error *err);
    int (*check)(const workload_run *race, const char *label, bool stores_nothing, error *err);
    /* Removes what the runs left on the server. */
    int (*finish)(const workload_run *race, error *err);
} bench_ops;

extern const bench_ops load_ops, restore_ops, tables_ops;

/* psql's \copy of a file into a load's table. */
command_spec load_copy(const workload_run *race, const char *path, const char *format);

/* What the table's checksum must be once it holds just this file. The table isn't touched. */
int load_checksum_of(const char **out, const workload_run *race, const char *path, error *err);

#endif
