/* Opens the run's dump, with the parts that its options choose. */
#ifndef PGHAUL_RESTORE_OPEN_DUMP_H
#define PGHAUL_RESTORE_OPEN_DUMP_H

#include "formats/dump/dump.h"
#include "loader/run/decompress_pool.h"
#include "loader/run/run.h"

/* It must not move. */
typedef struct opening {
    dump *dump;
    const char *file; /* as messages have it */
    dump_options parts;
    unpackers unpackers;
    arena memory;
} opening;

/* `out` is zeroed. The caller closes it, whatever the outcome. */
int opening_open(opening *out, run *r, error *err);

/* Adds the dump's name to an error that has a place in it. Returns -1. */
int opening_blame(const opening *in, error *err);

void opening_close(opening *in);

#endif
