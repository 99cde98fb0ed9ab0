/* Generated text on its way to a file. Writers append to `text`, and spill after each row. */
#ifndef PGHAUL_BENCH_WORKLOADS_OUTPUT_H
#define PGHAUL_BENCH_WORKLOADS_OUTPUT_H

#include <stdatomic.h>
#include <stdio.h>

#include "formats/base/buffer.h"

typedef struct sheet {
    buffer text;
    FILE *file;
    const char *name;        /* the workload's */
    const atomic_bool *stop; /* may be NULL */
} sheet;

/* Writes the text out and flushes the file. */
int sheet_flush(sheet *out, error *err);

/* The same, but only once there is enough to be worth a write. */
int sheet_spill(sheet *out, error *err);

#endif
