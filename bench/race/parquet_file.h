/* Has pyarrow write a workload's Parquet file, with its defaults, as a user's would be written. */
#ifndef PGHAUL_BENCH_RACE_PARQUET_FILE_H
#define PGHAUL_BENCH_RACE_PARQUET_FILE_H

#include "bench/race/workload_run.h"

/* Whether the python3 on the PATH has pyarrow. */
bool parquet_file_can_write(environment *env);

/* From the workload's CSV file, with the types of its table. */
int parquet_file_write(const char *path, const workload_run *race, error *err);

#endif
