/* Runs that go through pghaul's own library. */
#ifndef PGHAUL_BENCH_SWEEP_LOAD_H
#define PGHAUL_BENCH_SWEEP_LOAD_H

#include "bench/sweep/model.h"

/* Loads the sample with the variant's flags, or for SWEEP_ENCODE only encodes it. */
int sweep_load(double *seconds, sweep *s, sweep_variant *v, error *err);

#endif
