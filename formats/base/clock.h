/* Elapsed time, unaffected by changes to the date. */
#ifndef PGHAUL_BASE_CLOCK_H
#define PGHAUL_BASE_CLOCK_H

#include <time.h>

/* Seconds since some fixed moment. */
static inline double clock_now(void)
{
    struct timespec now;

    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

#endif
