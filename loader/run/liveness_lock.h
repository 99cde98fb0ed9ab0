/*
 * How one process's connections can be found in the server. Each holds a shared advisory lock on a
 * random number of the process's own, and the one that opened the ledger holds a second, which
 * shows that the process is alive.
 */
#ifndef PGHAUL_RUN_LIVENESS_LOCK_H
#define PGHAUL_RUN_LIVENESS_LOCK_H

#include "loader/pg/connection.h"
#include "loader/run/run.h"

/* An even number that fits a bigint, with room to add to it. */
int liveness_lock_random(uint64_t *out, error *err);

/* The current attempt's token. */
static inline uint64_t liveness_lock_attempt(const run *r)
{
    return r->recovery.process + r->recovery.attempt;
}

/* These append, or run, what marks a connection. */
void liveness_lock_mark(buffer *sql, const run *r);
int liveness_lock_keep(const run *r, pg_conn *conn, error *err);

/* Whether a process still holds its second lock. If `waits`, one that has just died is given a
 * moment to go. */
int liveness_lock_is_alive(bool *out, uint64_t process, bool waits, pg_conn *conn, error *err);

/* Ends the connections that a process has left behind, as far as this user may. */
int liveness_lock_evict(uint64_t process, pg_conn *conn, error *err);

#endif
