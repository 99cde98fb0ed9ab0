/* How large a sweep's sample should be, and whether it was large enough. */
#ifndef PGHAUL_BENCH_SWEEP_SIZE_H
#define PGHAUL_BENCH_SWEEP_SIZE_H

#include "bench/sweep/model.h"

/* Loads growing samples into the baseline's empty table, until it knows what suits the budget. */
int sweep_size_choose(uint64_t *rows, sweep *s, error *err);

/* Whether fixed costs rule the judged baseline, as they would not rule the whole input. */
bool sweep_size_misleads(const sweep *s);

#endif
