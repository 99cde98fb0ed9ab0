/*
 * Trying rows on a lane under a savepoint, which always stands while its transaction is open, so
 * that a failure undoes only them.
 */
#ifndef PGHAUL_LOAD_REJECTS_SAVEPOINT_H
#define PGHAUL_LOAD_REJECTS_SAVEPOINT_H

#include "loader/copy/copy_writer.h"

/* A zeroed trial, given its lane, is ready. */
typedef struct trial {
    lane *lane;
    bool has_savepoint;
    result_table kept;   /* the lane's pending counts at the savepoint */
    unsigned savepoints; /* released in this transaction, with rows in them */
    uint64_t dropped;    /* the lane's count, as `kept` is */
} trial;

/* Starts the transaction and its savepoint, unless they are there. */
int trial_begin(trial *t, error *err);

/* These move the savepoint up to now, and go back to it. */
int trial_keep(trial *t, error *err);
int trial_undo(trial *t, error *err);

int trial_commit(trial *t, error *err);

/* Whether an error is a row's own fault, rather than the table's or the server's. */
bool trial_blames_row(const error *err);

bool trial_lacks_parent(const error *err);

#endif
