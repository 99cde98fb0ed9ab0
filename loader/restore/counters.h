/* The accounts of a restore: what went in, what failed, and what that means. For any thread. */
#ifndef PGHAUL_RESTORE_COUNTERS_H
#define PGHAUL_RESTORE_COUNTERS_H

#include "loader/restore/exec/statement.h"
#include "loader/restore/restore_private.h"

/*
 * Counts and reports an item's failure, whose text is in the dump's encoding. Succeeds if the
 * restore goes on. Otherwise *err is left for the caller to fail the run with.
 */
int counters_failure(restore_context *rs, const queued_statement *it, error *err);

/* The same for a failure that has already stopped the run, and is the run's own. */
void counters_late_failure(restore_context *rs, const queued_statement *it);

/* The dump can't be read any further. Completes *err, which ends the restore, and returns -1. */
int counters_broken_dump(restore_context *rs, const charset *encoding, error *err);

uint64_t counters_count_errors(restore_context *rs);

/* The committed rows of all the tables. */
result_table counters_total(restore_context *rs);

/* Counts the rows of a restore that an earlier run finished, whose tables are no longer known. */
void counters_finished_earlier(restore_context *rs);

/* Reports a failure as a note. */
void counters_harmless(restore_context *rs, const queued_statement *it, error *err);

/* The table is reported as incomplete until as many of its parts have been ended as were begun. */
void counters_begin_part(restore_context *rs, table_state *table);
void counters_end_part(restore_context *rs, table_state *table, bool is_whole);

/* What is `enclosed` in the leader's open transaction counts only once that has committed. */
void counters_rows(restore_context *rs, table_state *table, const result_table *counts,
                   bool enclosed);

/* Rows that were committed by an earlier attempt of this process, and by an earlier run. */
void counters_passed(restore_context *rs, table_state *table, const result_table *ours,
                     const result_table *earlier);

void counters_statements(restore_context *rs, uint64_t count, bool enclosed);

typedef enum transaction_end {
    ENDED_COMMITTED,
    ENDED_UNDONE, /* as the script asked */
    ENDED_FAILED,
} transaction_end;

void counters_end_transaction(restore_context *rs, transaction_end how);

/* Notes how long something took, from `started` until now. */
void counters_time(restore_context *rs, const queued_statement *it, double started);

/* Puts the tables into the run's result and, after a failure or errors, says what is restored. */
void counters_conclude(restore_context *rs, bool has_finished, bool is_in_doubt);

#endif
