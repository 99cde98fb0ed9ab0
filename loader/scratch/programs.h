/* Finds installed programs. */
#ifndef PGHAUL_SCRATCH_PROGRAMS_H
#define PGHAUL_SCRATCH_PROGRAMS_H

#include "formats/base/arena.h"

/* The full path, links resolved, of a program named by a path or found on the PATH; else NULL. */
const char *programs_find(arena *pool, const char *name);

typedef struct server_programs {
    const char *directory;
    int version; /* the major one */
} server_programs;

/*
 * A PostgreSQL server: the one in `wanted`, unless that is NULL. Otherwise, among the packaged ones
 * and the one on the PATH, the oldest that is no older than `suited`; or else, or for 0, the
 * newest.
 */
int programs_find_server(server_programs *out, arena *pool, const char *wanted, int suited,
                         error *err);

#endif
