/*
 * The threads that decode zstd frames ahead of a reader. They can't use run_tasks(), which waits
 * for its threads: these start only when there is work, and run on while the reader does.
 */
#ifndef PGHAUL_RUN_DECOMPRESS_POOL_H
#define PGHAUL_RUN_DECOMPRESS_POOL_H

#include "formats/stream/task_pool.h"
#include "loader/run/run.h"

/* One reader can't take more than this many decode. */
#define MOST_THREADS 8

/* It must not move. */
typedef struct decompress_pool {
    task_pool pool;
    run *run; /* once that is stopping, every task is given up */

    /* Guards the members below, and those of a task that are the pool's. */
    pthread_mutex_t lock;
    pthread_cond_t posted, ended;
    pool_task *queue;
    size_t unfinished; /* queued or running */
    bool is_closing;
    pthread_t threads[MOST_THREADS];
    size_t thread_count;
} decompress_pool;

void decompress_pool_init(decompress_pool *pool, run *r);

/* Call it once the streams that use the pool are closed. Accepts one that is zeroed. */
void decompress_pool_free(decompress_pool *pool);

#endif
