/* A race's times, as a table of medians. */
#ifndef PGHAUL_BENCH_STANDINGS_H
#define PGHAUL_BENCH_STANDINGS_H

#include "bench/contender.h"

enum {
    MAX_ROUNDS = 100
};

typedef struct times {
    const contender *who;
    uint64_t rows, bytes; /* of its own input, or 0 */
    double seconds[MAX_ROUNDS];
} times;

typedef struct standings {
    const char *workload, *verdict;
    uint64_t rows, bytes;
    const times *lines; /* ratios are to the first */
    size_t count, rounds;
} standings;

void standings_print(const standings *table);

#endif
