/*
 * Breaks the deadlocks that the server can't see. Writers that commit together all wait for each
 * other on the client, so one that waits in the server for another, even by way of an outsider,
 * would wait for ever.
 */
#ifndef PGHAUL_LOAD_WATCHDOG_H
#define PGHAUL_LOAD_WATCHDOG_H

#include "loader/copy/copy_writer.h"

/* What the watchdog knows of one writer. Only `stuck_on` is shared with the writer's thread. */
typedef struct watched_writer {
    const copy_writer *writer;
    int64_t pid; /* on Citus, the global one */
    uint64_t visit;
    bool suspect;
    _Atomic int64_t stuck_on; /* 0, or the process that it waited for when it was cancelled */
} watched_writer;

typedef struct watchdog {
    pg_conn *conn; /* owned */
    watched_writer *watches;
    size_t count;
    bool is_global; /* the writers write to the shards of a Citus cluster */
    buffer sql;     /* finds the writers that are stuck */
} watchdog;

/* Takes `conn` over if it succeeds. With none, the watchdog only explains errors. */
int watchdog_start(watchdog *dog, pg_conn *conn, size_t capacity, bool is_global, error *err);

/* Call it before the writer's thread starts. Writers are numbered in the order of these calls. */
int watchdog_add(watchdog *dog, const copy_writer *writer, error *err);

/* Cancels the statement of a writer that has been stuck for two calls running. */
int watchdog_check(watchdog *dog, error *err);

/*
 * If writer `index` failed because it was cancelled here, or in a deadlock over a key, rewrites
 * *err to give the real cause, and rolls the writer back. A zeroed watchdog will do.
 */
void watchdog_explain(error *err, const watchdog *dog, size_t index, copy_writer *writer);

void watchdog_free(watchdog *dog);

#endif
