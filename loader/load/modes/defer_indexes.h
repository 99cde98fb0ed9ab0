/* --defer-indexes: drops a table's indexes, keys and foreign keys, and builds them again. */
#ifndef PGHAUL_LOAD_MODES_DEFER_INDEXES_H
#define PGHAUL_LOAD_MODES_DEFER_INDEXES_H

#include "loader/copy/copy_writer.h"
#include "loader/run/connector.h"

/* Given its first three members and otherwise zeroed, it has nothing to build. */
typedef struct deferred_indexes {
    connector *connector;
    const table_info *table;
    const ledger *ledger; /* not kept, where the whole load is one transaction */

    arena memory;
    text_list steps; /* pairs: an index's name, or "" for a step that must run in order; its SQL */
} deferred_indexes;

/* Refuses a table whose old rows and indexes could not be brought back after a failure. */
int defer_check(const deferred_indexes *deferred, bool is_one_transaction, pg_conn *conn,
                error *err);

/* Reads what an earlier attempt saved. */
int defer_recall(deferred_indexes *deferred, pg_conn *conn, error *err);

/* In the connection's transaction if it has one, and otherwise in one of its own. */
int defer_drop(deferred_indexes *deferred, pg_conn *conn, error *err);

/* Outside a transaction, the indexes are built on up to `jobs` more connections. */
int defer_build(deferred_indexes *deferred, size_t jobs, pg_conn *conn, error *err);

/* Deletes every row that the ledger's commits added, and forgets them. */
int defer_undo_rows(deferred_indexes *deferred, pg_conn *conn, error *err);

void defer_free(deferred_indexes *deferred);

#endif
