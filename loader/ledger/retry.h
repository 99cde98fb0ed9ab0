/* Runs a command again after a passing fault, and closes its ledgers when it has ended. */
#ifndef PGHAUL_LEDGER_RETRY_H
#define PGHAUL_LEDGER_RETRY_H

#include "loader/ledger/ledger.h"

/* Each call of `attempt` starts from nothing: it connects, opens its inputs and opens its ledger.
 */
int recover_run(run *r, int (*attempt)(run *r, error *err), error *err);

/* Whether a failure like this one, now, would lead to another attempt. */
bool recover_would_retry(run *r, const error *failure);

/* Whether every input can be read again from its start. */
bool recover_can_reread(const run *r);

/*
 * For an attempt whose work is all durable, while it still has the connection that shows it alive:
 * closes its ledger there. What fails is left to recover_run(). `counts` are as in its report, and
 * an --id keeps them for later tries.
 */
void recover_finish(run *r, result_table counts, pg_conn *conn);

/* What a ledger keeps of the inputs' names. */
const char *recover_name_inputs(arena *memory, const run *r);

/* For a run that has nothing to do. A pipe's writer would fail if nobody read it. */
int recover_drain_pipes(run *r, error *err);

#endif
