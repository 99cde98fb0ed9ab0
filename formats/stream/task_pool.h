/* How a stream has work done beside its reader. Whoever supplies the pool supplies the threads. */
#ifndef PGHAUL_STREAM_TASK_POOL_H
#define PGHAUL_STREAM_TASK_POOL_H

#include <stdbool.h>
#include <stddef.h>

/* From post() until collect() returns, it and all that its steps touch are the pool's. */
typedef struct pool_task pool_task;
struct pool_task {
    /* Does a little of the work, and waits for nothing but an input that heeds the stop. False once
     * there is no more. */
    bool (*step)(pool_task *self);

    pool_task *next; /* this and the rest are for the pool's use */
    bool is_out, is_recalled;
};

/* A pool may give a task up after any step, or before the first. */
typedef struct task_pool task_pool;
struct task_pool {
    size_t width; /* how many tasks it can run at once */
    size_t room;  /* the most bytes that one task may produce */

    void (*post)(task_pool *pool, pool_task *work);

    /* Waits for the task to end. With `at_once`, its result isn't wanted. */
    void (*collect)(task_pool *pool, pool_task *work, bool at_once);
};

#endif
