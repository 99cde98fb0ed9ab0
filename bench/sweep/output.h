/* Where a sweep's result goes: standard output, reports and the history. */
#ifndef PGHAUL_BENCH_SWEEP_OUTPUT_H
#define PGHAUL_BENCH_SWEEP_OUTPUT_H

#include "bench/sweep/model.h"

/* Fails, as wrong usage, for an input that can't be read or an output that can't be written. */
int sweep_output_check(const sweep *s, error *err);

/* `failure` is NULL for a sweep that succeeded. One output's failure doesn't stop the others. */
int sweep_output_write(sweep *s, const error *failure, error *err);

#endif
