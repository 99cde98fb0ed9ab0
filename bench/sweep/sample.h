/* The file that a sweep loads: a workload's first rows, or those of the user's file. */
#ifndef PGHAUL_BENCH_SWEEP_SAMPLE_H
#define PGHAUL_BENCH_SWEEP_SAMPLE_H

#include "bench/sweep/model.h"

/* Writes it anew, with at most `rows` records of data, and flushes it. */
int sweep_sample_write(sweep *s, uint64_t rows, error *err);

#endif
