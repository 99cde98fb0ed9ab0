/* Runs one function on several threads, while the calling thread shows progress and keeps watch. */
#ifndef PGHAUL_RUN_THREADS_H
#define PGHAUL_RUN_THREADS_H

#include "loader/run/run.h"

typedef struct thread_group {
    run *run;
    size_t size;
    void (*work)(void *context, size_t index); /* must return soon after the run is stopped */
    void (*tick)(void *context);               /* about five times a second; may be NULL */
    void *context;
} thread_group;

/* Returns when every thread has. A thread that can't be started fails the run. */
void run_threads(const thread_group *threads);

#endif
