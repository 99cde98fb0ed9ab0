/*
 * Runs statements many to a query, which makes them one transaction and one round trip. Where one
 * fails, those around it are run again without it, so the outcome is that of running each alone.
 */
#ifndef PGHAUL_RESTORE_EXEC_STATEMENT_BATCH_H
#define PGHAUL_RESTORE_EXEC_STATEMENT_BATCH_H

#include "loader/restore/exec/session.h"
#include "loader/restore/exec/statement.h"

/* A transaction holds a few locks for each statement, and the server's lock table is small. */
#define BATCH_LIMIT 200

/* Accounts for every item. Fails only if the restore has to stop. */
int statement_batch_run(session *s, queued_statement *const *items, size_t count, error *err);

#endif
