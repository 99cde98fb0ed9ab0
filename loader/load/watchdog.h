/*
 * Breaks the deadlocks that the server can't see. Lanes that commit together all wait for each
 * other on the client, so one that waits in the server for another, even by way of an outsider,
 * would wait for ever.
 */
#ifndef PGHAUL_LOAD_WATCHDOG_H
#define PGHAUL_LOAD_WATCHDOG_H

#include "loader/copy/copy_writer.h"

/* What the watchdog knows of one lane. Only `stuck_on` is shared with the lane's thread. */
typedef struct watch {
    const lane *lane;
    int64_t pid; /* on Citus, the global one */
    uint64_t visit;
    bool suspect;
    _Atomic int64_t stuck_on; /* 0, or the process that it waited for when it was cancelled */
} watch;

typedef struct watchdog {
    pg_conn *conn; /* owned */
    watch *watches;
    size_t count;
    bool is_global; /* the lanes write to the shards of a Citus cluster */
    buffer sql;     /* finds the lanes that are stuck */
} watchdog;

/* Takes `conn` over if it succeeds. With none, the watchdog only explains errors. */
int watchdog_start(watchdog *dog, pg_conn *conn, size_t capacity, bool is_global, error *err);

/* Call it before the lane's thread starts. Lanes are numbered in the order of these calls. */
int watchdog_add(watchdog *dog, const lane *l, error *err);

/* Cancels the statement of a lane that has been stuck for two calls running. */
int watchdog_check(watchdog *dog, error *err);

/*
 * If lane `index` failed because it was cancelled here, or in a deadlock over a key, rewrites *err
 * to give the real cause, and rolls the lane back. A zeroed watchdog will do.
 */
void watchdog_explain(error *err, const watchdog *dog, size_t index, lane *l);

void watchdog_free(watchdog *dog);

#endif
