/* A second pghaul, of another build or with more flags, that runs beside each run of the first. */
#ifndef PGHAUL_BENCH_RACE_SECOND_BUILD_H
#define PGHAUL_BENCH_RACE_SECOND_BUILD_H

#include "bench/race/method.h"

enum {
    MAX_RIVAL_FLAGS = 8
};

typedef struct rival {
    const char *pghaul; /* the program's path, or NULL if there is no rival */
    const char *flags[MAX_RIVAL_FLAGS + 1];
} rival;

/* Splits `text` at spaces. */
int rival_set_flags(rival *out, const char *text, arena *pool, error *err);

/* The contender that stands for the rival's run of `original`. NULL if there is no memory. */
const contender *rival_of(const contender *original, arena *pool);

/* Turns a copy of one of pghaul's prepared entries into the rival's. They share their files. */
int rival_take_over(entry *copy, const rival *other, const heat *race, error *err);

#endif
