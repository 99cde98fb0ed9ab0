/* A race's times, as a table of medians. */
#ifndef PGHAUL_BENCH_RACE_RESULTS_H
#define PGHAUL_BENCH_RACE_RESULTS_H

#include "bench/race/method.h"

enum {
    MAX_ROUNDS = 100
};

typedef struct times {
    const method *who;
    uint64_t rows, bytes; /* of its own input, or 0 */
    bool is_sample;       /* its rows are a part of the workload's, so its ratios are per row */
    const char *failure;  /* why it has no figures, or NULL */
    double seconds[MAX_ROUNDS];
    double client[MAX_ROUNDS], server[MAX_ROUNDS], serial[MAX_ROUNDS]; /* CPU seconds, or NAN */
} times;

typedef struct results {
    const char *workload, *verdict;
    uint64_t rows, bytes, repeats;
    const times *lines; /* ratios are to the first that didn't fail */
    size_t count, rounds;
} results;

void results_print(const results *table);

#endif
