/* How a restore's work goes into its ledger. Steps other than SETs are numbered from 1. */
#ifndef PGHAUL_RESTORE_EXEC_LEDGER_RECORD_H
#define PGHAUL_RESTORE_EXEC_LEDGER_RECORD_H

#include "loader/restore/exec/session.h"
#include "loader/restore/exec/statement.h"

/* The rows of a COPY have its number as their unit. These are the other units. */
#define UNIT_STATEMENTS 0
#define UNIT_BEGUN ((uint64_t)1 << 62) /* a statement that can't be in a transaction */
#define UNIT_STOP (UNIT_BEGUN + 1)     /* nothing is recorded from here on; `count` is the line */
#define UNIT_AFTER_SCHEMA (UNIT_BEGUN + 2)
#define UNIT_DEFERRED (UNIT_BEGUN + 3) /* foreign keys that were added as NOT VALID */

static inline bool ledger_record_is_on(restore_context *rs)
{
    return atomic_load(&rs->is_recording);
}

/* Adds an item to the session's next part. */
void ledger_record_add(session *s, const queued_statement *it);

/* Appends the statements that write that part, as the user, and return to `current`. */
void ledger_record_write(buffer *sql, session *s, const set_state *current);

/* Writes one range in a transaction of its own. */
int ledger_record_alone(session *s, ledger_range range, error *err);

/* Marks the ledger as no longer telling the whole truth, so that no run resumes from it. */
int ledger_record_stop(session *s, uint64_t line, error *err);

#endif
