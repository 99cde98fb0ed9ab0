/*
 * The batches of one table's data, for any number of workers. There is no reading thread: a worker
 * locks the batch source and cuts its own next batch, which is then still in its cache when it
 * parses it.
 */
#ifndef PGHAUL_COPY_BATCH_SOURCE_H
#define PGHAUL_COPY_BATCH_SOURCE_H

#include <pthread.h>

#include "formats/rows/cutter.h"
#include "loader/copy/plan.h"

typedef struct numbered_batch {
    batch batch;
    input_file *from; /* NULL when the batch source has no more */
    uint64_t number;
} numbered_batch;

/* Fills the batch and its file, or leaves the file NULL at the end. Called under the lock. */
typedef int (*batch_reader)(numbered_batch *out, void *context, error *err);

typedef struct batch_source {
    batch_reader read;
    void *context;

    /* Guards the reader's state and the members down to `turn_lock`. */
    pthread_mutex_t lock;
    numbered_batch ahead[2]; /* read by batch_source_look_ahead(), and not yet handed out */
    size_t ahead_count;
    uint64_t count;
    bool ended;
    double serial_seconds; /* of processor time, in the reader */

    /* A resume has yet to check some of what was committed, and may still be refused. */
    atomic_bool holds_commits;

    /* Guards `turn`: the batch whose rows go next, where workers share one writer. */
    pthread_mutex_t turn_lock;
    pthread_cond_t turn_passed;
    uint64_t turn;
} batch_source;

void batch_source_init(batch_source *batches, batch_reader read, void *context);
void batch_source_free(batch_source *batches);

/* Before any worker starts, reads the first `count` batches, at most two, into `ahead`. */
int batch_source_look_ahead(batch_source *batches, size_t count, error *err);

/* After an error, the batch source has no more. */
int batch_source_next(numbered_batch *out, batch_source *batches, error *err);

/* Makes the batch source hand out no more. */
void batch_source_end(batch_source *batches);

/* Whoever takes a batch for a shared writer must pass its turn, even after a failure. */
void batch_source_await_turn(batch_source *batches, const numbered_batch *numbered);
void batch_source_pass_turn(batch_source *batches);

#endif
