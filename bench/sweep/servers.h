/* A sweep's servers, each with a scratch schema that holds the table's copy. */
#ifndef PGHAUL_BENCH_SWEEP_SERVERS_H
#define PGHAUL_BENCH_SWEEP_SERVERS_H

#include "bench/sweep/model.h"

/* Call sweep_servers_close() afterwards, even if this fails. */
int sweep_servers_open(sweep *s, error *err);

/* Removes every schema and cluster, even after a halt. */
int sweep_servers_close(sweep *s, error *err);

#endif
