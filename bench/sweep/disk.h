/* The sequential rates of the disk under a sweep's directory. */
#ifndef PGHAUL_BENCH_SWEEP_DISK_H
#define PGHAUL_BENCH_SWEEP_DISK_H

#include "bench/sweep/model.h"

/* Writes a file of about the sample's size, and flushes it. */
int sweep_disk_write(double *seconds, sweep *s, sweep_variant *v, error *err);

/* Reads that file with none of it cached, and removes it. */
int sweep_disk_read(double *seconds, sweep *s, sweep_variant *v, error *err);

/* Notes whose disk that is. */
void sweep_disk_describe(sweep *s);

#endif
