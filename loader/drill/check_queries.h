/* --check: the user's queries, each of which must return true. */
#ifndef PGHAUL_DRILL_CHECK_QUERIES_H
#define PGHAUL_DRILL_CHECK_QUERIES_H

#include "loader/run/run.h"

/* A zeroed set is empty. */
typedef struct check_queries {
    arena memory;
    struct check_query *items;
    size_t count;
} check_queries;

/* Reads the files that the options name. One that is faulty, or has no query, is wrong usage. */
int queries_read(check_queries *out, run *r, error *err);

/* Adds a check for each query. Fails only if the server can't be asked. */
int queries_run(const check_queries *all, run *r, const connection_options *target, error *err);

void queries_free(check_queries *all);

#endif
