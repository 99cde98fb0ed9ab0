/* How other projects' loaders are run. */
#ifndef PGHAUL_BENCH_RACE_OTHER_TOOLS_H
#define PGHAUL_BENCH_RACE_OTHER_TOOLS_H

#include "bench/race/workload_run.h"

/* Each makes the command that loads the CSV file `input` into the race's table. */
int peers_pgloader(command *out, const char *program, const char *input, const heat *race,
                   error *err);
int peers_timescale(command *out, const char *program, const char *input, const heat *race,
                    error *err);

#endif
