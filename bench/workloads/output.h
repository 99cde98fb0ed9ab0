/* Generated text on its way to a file. Writers append to `text`, and spill after each row. */
#ifndef PGHAUL_BENCH_WORKLOADS_OUTPUT_H
#define PGHAUL_BENCH_WORKLOADS_OUTPUT_H

#include <stdatomic.h>
#include <stdio.h>

#include "formats/base/buffer.h"

typedef struct output_text {
    buffer text;
    FILE *file;
    const char *name;        /* the workload's */
    const atomic_bool *stop; /* may be NULL */
} output_text;

/* Writes the text out and flushes the file. */
int output_flush(output_text *out, error *err);

/* The same, but only once there is enough to be worth a write. */
int output_spill(output_text *out, error *err);

#endif
