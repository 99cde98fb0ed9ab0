/* Runs one function on several threads, while the calling thread shows progress and keeps watch. */
#ifndef PGHAUL_RUN_THREADS_H
#define PGHAUL_RUN_THREADS_H

#include "loader/run/run.h"

typedef struct thread_group {
    run *run;
    size_t size;
    int (*work)(void *context, size_t index, error *err); /* returns soon after a stop */
    void (*tick)(void *context); /* about five times a second; may be NULL */
    void *context;
    bool spares_run; /* an error stops only this group, and the caller decides about the run */
    bool is_nested;  /* the caller is itself such a thread, so another one shows progress */

    atomic_bool has_failed;
    error failure; /* written by whoever sets has_failed, and read once all have ended */
} thread_group;

/*
 * Returns when every thread has. The first error wins: it fails the run at once, or with
 * `spares_run` it goes to *err. Once the run is stopping, the error here is ERROR_STOPPED.
 */
int run_tasks(thread_group *group, error *err);

static inline bool thread_group_is_stopping(thread_group *group)
{
    return run_is_stopping(group->run) || atomic_load(&group->has_failed);
}

#endif
