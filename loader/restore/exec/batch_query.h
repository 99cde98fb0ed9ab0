/* One query that carries a batch's statements, their rows, and their record in the ledger. */
#ifndef PGHAUL_RESTORE_EXEC_BATCH_QUERY_H
#define PGHAUL_RESTORE_EXEC_BATCH_QUERY_H

#include "loader/restore/exec/session.h"
#include "loader/restore/exec/statement.h"

typedef struct batch_query {
    session *session;
    queued_statement *const *items;
    size_t count;
    bool enclosed; /* a transaction was open before it */

    size_t at, hidden; /* the item whose result comes next, after this many of its SETs' */
    bool rolled_back, committed;
    bool is_recorded;
    error *err;
} batch_query;

/* Citus passes a definition on to its shards as the whole query, so nothing else may be in that. */
static inline bool query_is_private(const session *s, const queued_statement *it)
{
    return s->is_on_citus && it->may_define;
}

/* After a failure, `at` is the item that failed, or `count` for what came after the last. */
int batch_query_exchange(batch_query *attempt);

#endif
