/* How a stream has work done beside its reader. Whoever supplies the pool supplies the threads. */
#ifndef PGHAUL_STREAM_TASK_POOL_H
#define PGHAUL_STREAM_TASK_POOL_H

#include <stdbool.h>
#include <stddef.h>

/* From post() until collect() returns, it and all that its steps touch are the pool's. */
typedef struct errand errand;
struct errand {
    /* Does a little of the work, and never waits. False once there is no more. */
    bool (*step)(errand *self);

    errand *next; /* this and the rest are for the pool's use */
    bool is_out, is_recalled;
};

/* A pool may give an errand up after any step, or before the first. */
typedef struct errand_pool errand_pool;
struct errand_pool {
    size_t width; /* how many errands it can run at once */
    size_t room;  /* the most bytes that one errand may produce */

    void (*post)(errand_pool *pool, errand *work);

    /* Waits for the errand to end. With `at_once`, its result isn't wanted. */
    void (*collect)(errand_pool *pool, errand *work, bool at_once);
};

#endif
