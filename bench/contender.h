/* Ways to load a workload. A contender is one function, and one row in the table in contender.c. */
#ifndef PGHAUL_BENCH_CONTENDER_H
#define PGHAUL_BENCH_CONTENDER_H

#include "bench/track.h"

/* One workload, ready to be raced on. */
typedef struct heat {
    track *course;
    row_range rows;
    const char *csv;    /* a file of all the rows */
    const char *pghaul; /* the program's path */
    size_t cores;
} heat;

/* The commands whose time is measured. They run at once. */
typedef struct entry {
    command *commands; /* has room for one per core */
    size_t count;
} entry;

typedef struct contender {
    const char *name; /* on the command line */
    const char *label;
    const char *summary;

    /* Does all that isn't timed. The workload's table holds its rows meanwhile. */
    int (*prepare)(entry *out, const heat *race, error *err);
} contender;

/* NULL past the last one. */
const contender *contender_at(size_t index);

bool contender_is_pghaul(const contender *who);

/* psql's \copy of the whole file, which defines the right rows. */
command contender_reference(const heat *race);

#endif
