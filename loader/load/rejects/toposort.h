/* Puts rows in an order in which each follows those that it needs, but for those in its own cycle.
 */
#ifndef PGHAUL_LOAD_REJECTS_TOPOSORT_H
#define PGHAUL_LOAD_REJECTS_TOPOSORT_H

#include <stddef.h>

#include "formats/base/arena.h"
#include "formats/base/error.h"

typedef struct edge {
    size_t row, needs;
} edge;

/* A group is a cycle of rows that all need each other, or else a single row. */
typedef struct toposort {
    size_t *rows;     /* group by group, and rising within each */
    size_t *starts;   /* of each group in `rows`, and then its length */
    size_t *group_of; /* by row */
    size_t group_count;
} toposort;

/* Rows are numbered from 0. The arrays are allocated from `memory`. */
int toposort_build(toposort *out, arena *memory, size_t row_count, const edge *links,
                   size_t link_count, error *err);

#endif
