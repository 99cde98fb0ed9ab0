/* The threads that decode zstd frames ahead of a reader. One starts only when it has work. */
#ifndef PGHAUL_RUN_DECOMPRESS_POOL_H
#define PGHAUL_RUN_DECOMPRESS_POOL_H

#include "formats/stream/task_pool.h"
#include "loader/run/run.h"

/* One reader can't take more than this many decode. */
#define MOST_UNPACKERS 8

/* It must not move. */
typedef struct unpackers {
    errand_pool pool;
    run *run; /* once that is stopping, every errand is given up */

    /* Guards the members below, and those of an errand that are the pool's. */
    pthread_mutex_t lock;
    pthread_cond_t posted, ended;
    errand *queue;
    size_t unfinished; /* queued or running */
    bool is_closing;
    pthread_t threads[MOST_UNPACKERS];
    size_t thread_count;
} unpackers;

void unpackers_init(unpackers *u, run *r);

/* Call it once the streams that use the pool are closed. Accepts one that is zeroed. */
void unpackers_free(unpackers *u);

#endif
