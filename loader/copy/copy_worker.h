/* What a worker does with table data: take a batch from a feed, encode it, send it down a lane. */
#ifndef PGHAUL_COPY_COPY_WORKER_H
#define PGHAUL_COPY_COPY_WORKER_H

#include "loader/copy/batch_source.h"
#include "loader/copy/copy_writer.h"
#include "loader/run/run.h"

/* One for each thread. A zeroed pump, given a run, is ready. It is large: keep it off the stack. */
typedef struct pump {
    run *run;
    parcel parcel;
    encoder encoder;
    result_waits waits;
} pump;

/* The batches that the run's options ask for. None is larger than a commit. */
cut_limit pump_batch_limit(const options *opts);

/*
 * Works until the feed has no more, committing whenever `commit_size` is reached; a zeroed size
 * never is. The last COPY and transaction are left open.
 */
int pump_drain(pump *p, feed *f, lane *l, amount commit_size, error *err);

/*
 * The same for one of several threads that share a lane. Rows reach it in the input's order. A
 * failure goes to run_fail() before the next thread has its turn.
 */
void pump_drain_in_turn(pump *p, feed *f, lane *l, amount commit_size);

/* For a loop like those above. */

/* A long transaction writes to its ledger as it goes, once it has this much to write. */
#define PUMP_UNRECORDED_BYTES ((size_t)256 * 1024)

/* Adds the time since *since to *total, and starts the next stretch. */
void pump_charge(double *total, double *since);
bool pump_commit_is_due(const lane *l, feed *f, amount size);

/* Adds the pump's waits to the run's result, and frees its memory. */
void pump_finish(pump *p);

#endif
