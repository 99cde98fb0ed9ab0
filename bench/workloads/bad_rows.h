/* Lines of lineitem that can't be loaded. Each function can stand in for a workload's write_row. */
#ifndef PGHAUL_BENCH_WORKLOADS_BAD_ROWS_H
#define PGHAUL_BENCH_WORKLOADS_BAD_ROWS_H

#include <stdint.h>

#include "formats/base/buffer.h"

void bad_rows_write_bad(buffer *out, uint64_t seed, uint64_t index);

/* The good row, which one time in a thousand follows a bad one. */
void bad_rows_write_mixed(buffer *out, uint64_t seed, uint64_t index);

#endif
