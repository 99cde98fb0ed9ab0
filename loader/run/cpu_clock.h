/* Measures the work that only one thread can do at a time, which no more cores would shorten. */
#ifndef PGHAUL_RUN_CPU_CLOCK_H
#define PGHAUL_RUN_CPU_CLOCK_H

#include <time.h>

#include "loader/run/run.h"

/* Seconds for which the calling thread has run on a processor. */
static inline double cpu_clock_now(void)
{
    struct timespec used;

    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
    return (double)used.tv_sec + (double)used.tv_nsec / 1e9;
}

static inline void serial_record(run *r, double seconds)
{
    run_lock(r)->serial_seconds += seconds;
    run_unlock(r);
}

#endif
