/* Tells real differences from noise, and recommends a command line. */
#ifndef PGHAUL_BENCH_SWEEP_COMPARE_H
#define PGHAUL_BENCH_SWEEP_COMPARE_H

#include "bench/sweep/model.h"

/* The rule, in a sentence. */
extern const char sweep_rule[];

/* Compares runs of the same rounds. A baseline is judged against itself, and gets no verdict. */
void sweep_compare(sweep_variant *v, const sweep_variant *baseline);

/* Judges every variant, and fills the sweep's `trial` with the winners. False if there are none. */
bool sweep_compare_all(sweep *s);

/* Once the trial has had what rounds it can. */
void sweep_recommend(sweep *s);

#endif
