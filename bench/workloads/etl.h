/* Lineitem as a European spreadsheet saves it. It can stand in for a workload's write_row. */
#ifndef PGHAUL_BENCH_WORKLOADS_ETL_H
#define PGHAUL_BENCH_WORKLOADS_ETL_H

#include <stdint.h>

#include "formats/base/buffer.h"

void etl_write_european(buffer *out, uint64_t seed, uint64_t index);

/* A row of lineitem, as it is. */
void etl_write_plain(buffer *out, uint64_t seed, uint64_t index);

#endif
