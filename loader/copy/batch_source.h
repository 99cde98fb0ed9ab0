/*
 * The batches of one table's data, for any number of workers. There is no reading thread: a worker
 * locks the feed and cuts its own next batch, which is then still in its cache when it parses it.
 */
#ifndef PGHAUL_COPY_BATCH_SOURCE_H
#define PGHAUL_COPY_BATCH_SOURCE_H

#include <pthread.h>

#include "formats/rows/cutter.h"
#include "loader/copy/plan.h"

typedef struct parcel {
    batch batch;
    source *from; /* NULL when the feed has no more */
    uint64_t number;
} parcel;

/* Fills the batch and its source, or leaves the source NULL at the end. Called under the lock. */
typedef int (*feed_reader)(parcel *out, void *context, error *err);

typedef struct feed {
    feed_reader read;
    void *context;

    /* Guards the reader's state and the members down to `turn_lock`. */
    pthread_mutex_t lock;
    parcel ahead[2]; /* read by feed_look_ahead(), and not yet handed out */
    size_t ahead_count;
    uint64_t count;
    bool ended;
    double serial_seconds; /* of processor time, in the reader */

    /* A resume has yet to check some of what was committed, and may still be refused. */
    atomic_bool holds_commits;

    /* Guards `turn`: the parcel whose rows go next, where workers share one lane. */
    pthread_mutex_t turn_lock;
    pthread_cond_t turn_passed;
    uint64_t turn;
} feed;

void feed_init(feed *f, feed_reader read, void *context);
void feed_free(feed *f);

/* Before any worker starts, reads the first `count` parcels, at most two, into f->ahead. */
int feed_look_ahead(feed *f, size_t count, error *err);

/* After an error, the feed has no more. */
int feed_next(parcel *out, feed *f, error *err);

/* Makes the feed hand out no more. */
void feed_end(feed *f);

/* Whoever takes a parcel for a shared lane must pass its turn, even after a failure. */
void feed_await_turn(feed *f, const parcel *p);
void feed_pass_turn(feed *f);

#endif
