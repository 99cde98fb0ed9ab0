/* Runs that send the server rows that it gave back earlier: INSERTs, and pre-encoded COPY. */
#ifndef PGHAUL_BENCH_SWEEP_REPLAY_H
#define PGHAUL_BENCH_SWEEP_REPLAY_H

#include "bench/sweep/model.h"

/* Reads what the variants need from the baseline's table, which must hold the sample. */
int sweep_replay_prepare(sweep *s, size_t connections, error *err);

/* One of the sweep's scripts, on one connection and in one transaction. */
int sweep_replay_inserts(double *seconds, sweep *s, sweep_variant *v, error *err);

int sweep_replay_encoded(double *seconds, sweep *s, sweep_variant *v, error *err);

#endif
