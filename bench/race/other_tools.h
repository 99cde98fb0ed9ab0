/* How other projects' loaders are run. */
#ifndef PGHAUL_BENCH_RACE_OTHER_TOOLS_H
#define PGHAUL_BENCH_RACE_OTHER_TOOLS_H

#include "bench/race/workload_run.h"

/* Each makes the command that loads the CSV file `input` into the race's table. */
int other_tools_pgloader(command_spec *out, const char *program, const char *input,
                         const workload_run *race, error *err);
int other_tools_timescale(command_spec *out, const char *program, const char *input,
                          const workload_run *race, error *err);

#endif
