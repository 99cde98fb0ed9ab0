/* Runs a command again after a transient error, and closes its ledgers when it has ended. */
#ifndef PGHAUL_LEDGER_RETRY_H
#define PGHAUL_LEDGER_RETRY_H

#include "loader/ledger/ledger.h"

typedef struct retry_command {
    /* Each call starts from nothing: it connects, opens its inputs and opens its ledger. */
    int (*attempt)(run *r, void *context, error *err);
    void *context;
    const text_list *inputs;
    const connection_options *connection;
    bool is_never_resumed; /* by a later run, so no message speaks of that */
} retry_command;

/* The other functions here, and ledger_open(), may be called only from within an attempt. */
int retry_run(run *r, const retry_command *command, error *err);

/* Whether a failure like this one, now, would lead to another attempt. */
bool retry_would_follow(run *r, const error *failure);

/* Whether every input can be read again from its start. */
bool retry_can_reread(run *r);

/*
 * For an attempt whose work is all durable, while it still has the connection that shows it alive:
 * closes its ledger there. What fails is left to retry_run(). `counts` are as in its report, and
 * an --id keeps them for later tries.
 */
void retry_finish(run *r, result_table counts, pg_conn *conn);

/* What a ledger keeps of the inputs' names. */
const char *retry_name_inputs(arena *memory, run *r);

/* For a run that has nothing to do. A pipe's writer would fail if nobody read it. */
int retry_drain_pipes(run *r, error *err);

#endif
