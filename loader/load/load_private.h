/* One attempt at a load: what the files of this folder share. */
#ifndef PGHAUL_LOAD_LOAD_PRIVATE_H
#define PGHAUL_LOAD_LOAD_PRIVATE_H

#include "loader/load/input/reader.h"
#include "loader/load/modes/create.h"
#include "loader/load/modes/defer_indexes.h"
#include "loader/load/modes/staging.h"
#include "loader/load/parallel_copy.h"
#include "loader/load/rejects/reject_file.h"

/* A ledger's unit for a load that has gone from its stage to the table. Files count from 1. */
#define UNIT_MERGED 0

typedef struct load {
    run *run;
    arena memory;
    connector connector;
    pg_conn *conn; /* until the crew has it */
    table_info table;
    time_zone zone;
    ledger ledger;
    ledger no_ledger; /* for rows that only go to the stage */
    rejects *rejects;
    intake intake;
    reader reader;
    feed feed;
    crew crew;
    size_t jobs;
    bool needs_one_connection;

    creation creation;
    row_screen *vet; /* in a dry run */
    stage stage;
    bool is_staging; /* the crew's counts are not the table's */
    deferral deferral;
    bool builds_within; /* the deferred indexes, in the crew's one transaction */
    bool is_one_transaction, has_tried_to_build, was_taken_back;
} load;

/* A resumed run's TRUNCATE has been done. */
static inline bool load_truncates(const load *ld)
{
    return ld->run->options->load.truncate && ld->ledger.state != LEDGER_RESUMED;
}

/* method.c: whether it commits as it goes, unasked, so that its connections can create chunks. */
bool load_commits_for_chunks(const load *ld);

/* method.c: sets the jobs and the crew's ways, once the first batches have been read. */
int load_choose_method(load *ld, error *err);
void load_note_serial_order(load *ld);

/* preview.c: prints what --dry-run would do. */
int load_preview(load *ld, error *err);

/* finish.c: all that follows the crew's commit, on a connection in no transaction. */
int load_finish(load *ld, pg_conn *conn, error *err);

/* For a resume after the merge: reads the input, and refuses any but the one that was merged. */
int load_check_merged(load *ld, const ledger_range *merged, error *err);

/* For the crew: what has to be done, or be true, before its last commit. */
int load_before_commit(void *context, error *err);

/* After a failure, once the crew has gone: builds the indexes that were deferred. */
void load_repair(load *ld);

/* outcome.c */
result_table load_count_committed(const load *ld);
void load_record_result(load *ld, crew_tally tally, result_table loaded, bool failed);
crew_tally load_tally(const load *ld);
void load_explain_failure(load *ld);

#endif
