/*
 * Rows of a table that refers to itself, which failed a foreign key when they came. Their parents
 * may come later, or be among them, even in a cycle. So they wait in a file until the input has
 * ended, and are then tried again, parents first and each cycle as a whole.
 */
#ifndef PGHAUL_LOAD_REJECTS_ORPHANS_H
#define PGHAUL_LOAD_REJECTS_ORPHANS_H

#include <stdio.h>

#include "loader/load/rejects/savepoint.h"

/* A zeroed set is empty. */
typedef struct orphans {
    FILE *spool;
    size_t count;
} orphans;

int orphans_add(orphans *set, input_file *from, const row_place *place, const error *why,
                error *err);

typedef int (*orphan_taker)(void *context, const input_file *from, const char *raw, size_t length,
                            const error *why, error *err);

/* Loads those that can be, and gives the others to `reject`. It uses `enc`, with no hooks. */
int orphans_settle(orphans *set, savepoint *point, encoder *enc, orphan_taker reject, void *context,
                   error *err);

void orphans_free(orphans *set);

#endif
