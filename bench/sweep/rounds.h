/* The timed runs of a sweep, and the checks of what each one stored. */
#ifndef PGHAUL_BENCH_SWEEP_ROUNDS_H
#define PGHAUL_BENCH_SWEEP_ROUNDS_H

#include "bench/sweep/model.h"

/* Makes a sample of the size that was asked for, or else of one that suits the budget. */
int sweep_rounds_prepare(sweep *s, error *err);

/* Runs every variant once in each round, for as many rounds as fit. */
int sweep_rounds_run(sweep *s, error *err);

/* The same for the sweep's `trial`. */
int sweep_rounds_confirm(sweep *s, error *err);

#endif
