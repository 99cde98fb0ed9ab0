/* Opens a restore's dump, with the parts that its options choose. */
#ifndef PGHAUL_RESTORE_OPEN_DUMP_H
#define PGHAUL_RESTORE_OPEN_DUMP_H

#include "formats/dump/dump.h"
#include "loader/restore/restore.h"
#include "loader/run/decompress_pool.h"

/* It must not move. */
typedef struct opened_dump {
    dump *dump;
    const char *file; /* as messages have it */
    dump_options parts;
    decompress_pool pool;
    arena memory;
} opened_dump;

/* `out` is zeroed. The caller closes it, whatever the outcome. */
int open_dump(opened_dump *out, run *r, const restore_request *request, error *err);

/* Adds the dump's name to an error that has a place in it. Returns -1. */
int opened_dump_blame(const opened_dump *in, error *err);

void opened_dump_close(opened_dump *in);

#endif
