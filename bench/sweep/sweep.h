/* Finds how fast a table can be loaded, with which settings, and what the ceilings are. */
#ifndef PGHAUL_BENCH_SWEEP_SWEEP_H
#define PGHAUL_BENCH_SWEEP_SWEEP_H

#include "bench/arguments.h"

/* Results go to standard output and progress to standard error. Nothing is left behind. */
int sweep_run(const bench_arguments *args, const atomic_bool *stop, error *err);

#endif
