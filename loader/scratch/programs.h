/* Finds installed programs. */
#ifndef PGHAUL_SCRATCH_PROGRAMS_H
#define PGHAUL_SCRATCH_PROGRAMS_H

#include "formats/base/arena.h"

/* The full path, links resolved, of a program named by a path or found on the PATH; else NULL. */
const char *programs_find(arena *pool, const char *name);

/*
 * The directory of a PostgreSQL server's programs: `wanted` unless that is NULL, else that of the
 * newest packaged version, else that of the initdb on the PATH.
 */
int programs_find_server(const char **out, arena *pool, const char *wanted, error *err);

#endif
