/* The accounts of a restore: what went in, what failed, and what that means. For any thread. */
#ifndef PGHAUL_RESTORE_COUNTERS_H
#define PGHAUL_RESTORE_COUNTERS_H

#include "loader/restore/exec/statement.h"
#include "loader/restore/restore_private.h"

/*
 * Counts and reports an item's failure, whose text is in the dump's encoding. Succeeds if the
 * restore goes on. Otherwise *err is left for the caller to fail the run with.
 */
int tally_failure(restoration *rs, const item *it, error *err);

/* The same for a failure that has already stopped the run, and is the run's own. */
void tally_late_failure(restoration *rs, const item *it);

/* The dump can't be read any further. Completes *err, which ends the restore, and returns -1. */
int tally_broken_dump(restoration *rs, const charset *encoding, error *err);

uint64_t tally_count_errors(restoration *rs);

/* The committed rows of all the tables. */
result_table tally_total(restoration *rs);

/* Counts the rows of a restore that an earlier run finished, whose tables are no longer known. */
void tally_finished_earlier(restoration *rs);

/* Reports a failure as a note. */
void tally_harmless(restoration *rs, const item *it, error *err);

/* The table is reported as incomplete until as many of its parts have been ended as were begun. */
void tally_begin_part(restoration *rs, target *table);
void tally_end_part(restoration *rs, target *table, bool is_whole);

/* What is `enclosed` in the director's open transaction counts only once that has committed. */
void tally_rows(restoration *rs, target *table, const result_table *counts, bool enclosed);

/* Rows that were committed by an earlier attempt of this process, and by an earlier run. */
void tally_passed(restoration *rs, target *table, const result_table *ours,
                  const result_table *earlier);

void tally_statements(restoration *rs, uint64_t count, bool enclosed);

typedef enum transaction_end {
    ENDED_COMMITTED,
    ENDED_UNDONE, /* as the script asked */
    ENDED_FAILED,
} transaction_end;

void tally_end_transaction(restoration *rs, transaction_end how);

/* Notes how long something took, from `started` until now. */
void tally_time(restoration *rs, const item *it, double started);

/* Puts the tables into the run's result and, after a failure or errors, says what is restored. */
void tally_conclude(restoration *rs, bool has_finished, bool is_in_doubt);

#endif
