/* Times methods on the same rows and the same server, and checks that they store the same. */
#ifndef PGHAUL_BENCH_RACE_RACE_H
#define PGHAUL_BENCH_RACE_RACE_H

#include "bench/arguments.h"

/*
 * Results go to standard output and progress to standard error. Nothing is left behind. `stop_fd`
 * is readable once *stop is set.
 */
int race_run(const bench_arguments *args, const atomic_bool *stop, int stop_fd, error *err);

#endif
