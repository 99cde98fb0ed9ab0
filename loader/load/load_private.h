/* One attempt at a load: what the files of this folder share. */
#ifndef PGHAUL_LOAD_LOAD_PRIVATE_H
#define PGHAUL_LOAD_LOAD_PRIVATE_H

#include "loader/load/input/reader.h"
#include "loader/load/modes/create.h"
#include "loader/load/modes/defer_indexes.h"
#include "loader/load/modes/staging.h"
#include "loader/load/parallel_copy.h"
#include "loader/load/rejects/reject_file.h"

/* A ledger's unit for a load that has gone from its staging table to the table. Files count from 1.
 */
#define UNIT_MERGED 0

/* What --tables lends to the load of one of its tables. */
typedef struct load_share {
    pg_conn *conn; /* NULL afterwards, unless the load has succeeded */
    const charset *chosen;
    input *inputs;
    size_t input_count;
    const ledger *ledger;
    uint64_t first_unit;
    bool only_checks; /* that the inputs begin well, before the tables are emptied */
    bool is_emptied;
} load_share;

/* What one attempt at a load hands on to the next. */
typedef struct load_carryover {
    bool needs_one_connection; /* two connections met on one key */
    bool has_emptied;          /* a TRUNCATE has been committed */
    uint32_t created;          /* the table that --create has made, or 0 */
    load_share *share;         /* NULL without --tables */
} load_carryover;

typedef struct load {
    run *run;
    load_carryover *carryover;
    load_share *share; /* the carryover's */
    arena memory;
    connector connector;
    pg_conn *conn; /* until the parallel copy has it */
    table_info table;
    time_zone zone;
    ledger ledger;
    ledger no_ledger; /* for rows that only go to the staging table */
    rejects *rejects;
    expressions sql;
    input_context context;
    reader reader;
    batch_source batches;
    parallel_copy parallel;
    size_t jobs;
    bool needs_one_connection;

    created_table created;
    row_check *check; /* in a dry run */
    staging staging;
    bool is_staging; /* the parallel copy's counts are not the table's */
    deferred_indexes deferred;
    bool builds_within; /* the deferred indexes, in the parallel copy's one transaction */
    bool is_one_transaction, has_tried_to_build, rows_were_undone;
} load;

/* A resumed run's TRUNCATE has been done. */
static inline bool load_truncates(const load *ld)
{
    return ld->run->options->load.truncate && ld->ledger.state != LEDGER_RESUMED;
}

/* Whether this run has emptied the table, alone or with the others of --tables. */
static inline bool load_has_emptied(const load *ld)
{
    return load_truncates(ld) || (ld->share && ld->share->is_emptied);
}

/* The columns of the table that the rows fill, or NULL if that isn't known. */
static inline const copy_plan *load_filled_columns(const load *ld)
{
    return ld->context.sql ? ld->staging.plan : ld->context.last_plan;
}

/* load.c: one attempt, as a retry_command has it, with a load_carryover. */
int load_attempt(run *r, void *carryover, error *err);

/* strategy.c: what the options alone ask for. The second rules out a transaction pooler. */
bool load_wants_ledger(const options *opts);
bool load_needs_session(const options *opts);

/* Whether it commits as it goes, unasked, so that its connections can create chunks. */
bool load_commits_for_chunks(const load *ld);

/* Chooses the connections and their commits, once the first batches have been read. */
int load_choose_strategy(load *ld, error *err);
void load_note_serial_order(load *ld);

/* dry_run.c: prints what --dry-run would do. */
int load_dry_run(load *ld, error *err);

/* finish.c: all that follows the parallel copy's commit, on a connection in no transaction. */
int load_finish(load *ld, pg_conn *conn, error *err);

/* For a resume after the merge: reads the input, and refuses any but the one that was merged. */
int load_check_merged(load *ld, const ledger_range *merged, error *err);

/* For the parallel copy: what has to be done, or be true, before its last commit. */
int load_before_commit(void *context, error *err);

/* After a failure, once the parallel copy has gone: builds the indexes that were deferred. */
void load_rebuild_indexes(load *ld);

/* outcome.c */
result_table load_count_committed(const load *ld);
void load_record_result(load *ld, copy_counts counts, result_table loaded, bool failed);
copy_counts load_counts(const load *ld);
void load_explain_failure(load *ld);

#endif
