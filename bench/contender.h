/* Ways to load or restore. A contender is one function, and one row in the table in contender.c. */
#ifndef PGHAUL_BENCH_CONTENDER_H
#define PGHAUL_BENCH_CONTENDER_H

#include "bench/heat.h"

/* The commands whose time is measured. They run at once. */
typedef struct entry {
    command *commands; /* has room for one per core */
    size_t count;
} entry;

typedef struct contender {
    const char *name; /* on the command line */
    const char *label;
    const char *summary;
    unsigned kinds; /* of the workloads that it takes part in */
    bool is_pghaul;
    const char *rival; /* the name of the contender that it is meant to replace, or NULL */

    /* Does all that isn't timed. A load's table holds its rows meanwhile. */
    int (*prepare)(entry *out, const heat *race, error *err);
} contender;

/* NULL past the last one. */
const contender *contender_at(size_t index);

bool contender_takes(const contender *who, const workload *work);

#endif
