/* What a worker does with table data: take a batch from a batch source, encode it, send it down a
 * writer. */
#ifndef PGHAUL_COPY_COPY_WORKER_H
#define PGHAUL_COPY_COPY_WORKER_H

#include "loader/copy/batch_source.h"
#include "loader/copy/copy_writer.h"
#include "loader/run/run.h"

/* One for each thread. A zeroed worker, given a run, is ready. It is large: keep it off the stack.
 */
typedef struct copy_worker {
    run *run;
    numbered_batch numbered;
    encoder encoder;
    result_waits waits;
} copy_worker;

/* The batches that the run's options ask for. None is larger than a commit. */
cut_limit copy_worker_batch_limit(const options *opts);

/*
 * Works until the batch source has no more, committing whenever `commit_size` is reached; a zeroed
 * size never is. The last COPY and transaction are left open.
 */
int copy_worker_drain(copy_worker *worker, batch_source *batches, copy_writer *writer,
                      amount commit_size, error *err);

/*
 * The same for one of several threads that share a writer. Rows reach it in the input's order. A
 * failure goes to run_fail() before the next thread has its turn.
 */
void copy_worker_drain_in_turn(copy_worker *worker, batch_source *batches, copy_writer *writer,
                               amount commit_size);

/* For a loop like those above. */

/* A long transaction writes to its ledger as it goes, once it has this much to write. */
#define WORKER_UNRECORDED_BYTES ((size_t)256 * 1024)

/* Adds the time since *since to *total, and starts the next interval. */
void copy_worker_charge(double *total, double *since);
bool copy_worker_commit_is_due(const copy_writer *writer, batch_source *batches, amount size);

/* Adds the worker's waits to the run's result, and frees its memory. */
void copy_worker_finish(copy_worker *worker);

#endif
