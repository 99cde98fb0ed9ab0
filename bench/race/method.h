/* Ways to load or restore. A method is one row in the table in method.c, with a function or a
 * variant. */
#ifndef PGHAUL_BENCH_RACE_METHOD_H
#define PGHAUL_BENCH_RACE_METHOD_H

#include "bench/race/workload_run.h"
#include "bench/workloads/compress.h"

/* The commands whose time is measured. They run at once. */
typedef struct method_entry {
    command_spec *commands; /* has room for one per core */
    size_t count;
    uint64_t rows, bytes; /* of its input, or 0 if they count as the workload's */
    bool stores_nothing;
    const char *checksum; /* of the rows that it must store, if they are only a sample; or NULL */
    bool ends_when_ready; /* its time is its report's ready_seconds */
    const char *report;   /* where pghaul writes its JSON report, or NULL */
} method_entry;

/* How a run of `pghaul load` differs from one of the workload's file with default flags. */
typedef struct variant {
    void (*write_row)(buffer *out, uint64_t seed, uint64_t index); /* or NULL for that file */
    double share; /* of the workload's rows, or 0 for all */
    const char *flags[8];
    bool takes_rejects;  /* it is given --rejects, and a file */
    bool stores_nothing; /* otherwise it must store the workload's rows */
    int status;          /* its exit status */
    compression packing;
    bool is_parquet;
    bool is_on_stdin;
} variant;

/* Another project's loader. It may be missing, and its failure doesn't end the race. */
typedef struct peer {
    const char *program; /* on the PATH */
    int (*command)(command_spec *out, const char *program, const char *input,
                   const workload_run *race, error *err);
    double share; /* of the workload's rows, or 0 for all */
} peer;

typedef struct method {
    const char *name; /* on the command line */
    const char *label;
    const char *summary;
    unsigned kinds; /* of the workloads that it takes part in */
    bool is_pghaul;
    const char *second_build; /* the name of the method that it is compared with, or NULL */

    /* Does all that isn't timed. A load's table holds its rows meanwhile. */
    int (*prepare)(method_entry *out, const workload_run *race, error *err);
    variant load; /* where there is no function, and no program */
    peer other;
    const char *only_workload; /* the one of those kinds that it takes part in, or NULL for all */
} method;

/* NULL past the last one. */
const method *method_at(size_t index);

int method_prepare(method_entry *out, const method *who, const workload_run *race, error *err);

/* A copy of a method, with `prefix` and `suffix` around its names. NULL if there is no memory. */
const method *method_twin(const method *original, const char *prefix, const char *suffix,
                          arena *pool);

/* Gives a copied entry a command of its own, with more flags. Their list ends with NULL. */
int method_add_flags(method_entry *copy, const char *const *flags, arena *pool, error *err);

/* Whether it needs a program that isn't on the PATH. */
bool method_is_missing(const method *who, arena *pool);

bool method_takes(const method *who, const workload *work);

#endif
