/* Turns a sweep's options into its variants and the servers that they need. */
#ifndef PGHAUL_BENCH_SWEEP_PLAN_H
#define PGHAUL_BENCH_SWEEP_PLAN_H

#include "bench/sweep/model.h"

/* Starts nothing, and fails as wrong usage. */
int sweep_plan(sweep *s, error *err);

/* Adds what can be known only once the servers are open: versions, caveats, and what can't run. */
void sweep_plan_settle(sweep *s);

/* Splits a --load-option. The value is NULL if there is no "=". */
sweep_flag sweep_plan_flag(arena *pool, const char *text);

#endif
