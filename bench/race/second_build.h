/* A second pghaul, of another build or with more flags, that runs beside each run of the first. */
#ifndef PGHAUL_BENCH_RACE_SECOND_BUILD_H
#define PGHAUL_BENCH_RACE_SECOND_BUILD_H

#include "bench/race/method.h"

enum {
    MAX_SECOND_BUILD_FLAGS = 8
};

typedef struct second_build {
    const char *pghaul; /* the program's path, or NULL if there is no second build */
    const char *flags[MAX_SECOND_BUILD_FLAGS + 1];
} second_build;

/* Splits `text` at spaces. */
int second_build_set_flags(second_build *out, const char *text, arena *pool, error *err);

/* Turns a copy of one of pghaul's entries into the second build's. They share their files. */
int second_build_take_over(method_entry *copy, const second_build *other, const workload_run *race,
                           error *err);

#endif
