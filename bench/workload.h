/* Generated tables to load. A workload is one file, and one row in the table in workload.c. */
#ifndef PGHAUL_BENCH_WORKLOAD_H
#define PGHAUL_BENCH_WORKLOAD_H

#include <stdatomic.h>
#include <stdint.h>
#include <stdio.h>

#include "formats/base/buffer.h"

typedef struct workload {
    const char *name; /* also its table's */
    const char *summary;
    const char *schema;
    uint64_t rows; /* at scale 1 */

    /* Appends a CSV line that depends only on the seed and the index. */
    void (*write_row)(buffer *out, uint64_t seed, uint64_t index);
} workload;

/* The rows of a workload from `first` up to, but not including, `end`. */
typedef struct row_range {
    const workload *work;
    uint64_t seed, first, end;
} row_range;

extern const workload lineitem_workload, metrics_workload;

/* NULL past the last one. */
const workload *workload_at(size_t index);

/* Writes CSV with no header, and flushes it. `stop` may be NULL. */
int workload_write(FILE *out, const row_range *range, const atomic_bool *stop, error *err);

#endif
