/*
 * Trying rows on a writer under a savepoint, which always stands while its transaction is open, so
 * that a failure undoes only them.
 */
#ifndef PGHAUL_LOAD_REJECTS_SAVEPOINT_H
#define PGHAUL_LOAD_REJECTS_SAVEPOINT_H

#include "loader/copy/copy_writer.h"

/* A zeroed one, given its writer, is ready. */
typedef struct savepoint {
    copy_writer *writer;
    bool has_savepoint;
    result_table kept;   /* the writer's pending counts at the savepoint */
    unsigned savepoints; /* released in this transaction, with rows in them */
    uint64_t dropped;    /* the writer's count, as `kept` is */
} savepoint;

/* Starts the transaction and its savepoint, unless they are there. */
int savepoint_begin(savepoint *point, error *err);

/* These move the savepoint up to now, and go back to it. */
int savepoint_keep(savepoint *point, error *err);
int savepoint_undo(savepoint *point, error *err);

int savepoint_commit(savepoint *point, error *err);

bool savepoint_lacks_parent(const error *err);

#endif
