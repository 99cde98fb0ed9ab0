/* Ways to load or restore. A contender is one row in the table in contender.c, with a function or a
 * variant. */
#ifndef PGHAUL_BENCH_RACE_METHOD_H
#define PGHAUL_BENCH_RACE_METHOD_H

#include "bench/race/workload_run.h"
#include "bench/workloads/compress.h"

/* The commands whose time is measured. They run at once. */
typedef struct entry {
    command *commands; /* has room for one per core */
    size_t count;
    uint64_t rows, bytes; /* of its input, or 0 if they count as the workload's */
    bool stores_nothing;
    const char *checksum; /* of the rows that it must store, if they are only a sample; or NULL */
    const char *report;   /* where pghaul writes its JSON report, or NULL */
} entry;

/* How a run of `pghaul load` differs from one of the workload's file with default flags. */
typedef struct variant {
    void (*write_row)(buffer *out, uint64_t seed, uint64_t index); /* or NULL for that file */
    double share; /* of the workload's rows, or 0 for all */
    const char *flags[8];
    bool takes_rejects;  /* it is given --rejects, and a file */
    bool stores_nothing; /* otherwise it must store the workload's rows */
    int status;          /* its exit status */
    compression packing;
} variant;

/* Another project's loader. It may be missing, and its failure doesn't end the race. */
typedef struct peer {
    const char *program; /* on the PATH */
    int (*command)(command *out, const char *program, const char *input, const heat *race,
                   error *err);
    double share; /* of the workload's rows, or 0 for all */
} peer;

typedef struct contender {
    const char *name; /* on the command line */
    const char *label;
    const char *summary;
    unsigned kinds; /* of the workloads that it takes part in */
    bool is_pghaul;
    const char *rival; /* the name of the contender that it is compared with, or NULL */

    /* Does all that isn't timed. A load's table holds its rows meanwhile. */
    int (*prepare)(entry *out, const heat *race, error *err);
    variant load; /* where there is no function, and no program */
    peer other;
} contender;

/* NULL past the last one. */
const contender *contender_at(size_t index);

int contender_prepare(entry *out, const contender *who, const heat *race, error *err);

/* Whether it needs a program that isn't on the PATH. */
bool contender_is_missing(const contender *who, arena *pool);

bool contender_takes(const contender *who, const workload *work);

#endif
