/* Ends whatever a sweep is waiting for, at a signal or at the end of its budget. */
#ifndef PGHAUL_BENCH_SWEEP_DEADLINE_H
#define PGHAUL_BENCH_SWEEP_DEADLINE_H

#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>

#include "formats/base/error.h"
#include "pghaul.h"

typedef struct sweep_deadline {
    const atomic_bool *signalled;
    double deadline; /* by clock_now() */
    atomic_bool halted;
    int halt_fds[2]; /* the first is readable once `halted` is set */
    int quit_fds[2];
    bool is_running;
    pthread_t thread;
    pthread_mutex_t lock; /* guards `job` */
    pghaul_job *job;
} sweep_deadline;

int sweep_deadline_start(sweep_deadline *out, const atomic_bool *signalled, double deadline,
                         error *err);

/* pghaul_job_run(), cancelled by a halt. */
int sweep_deadline_run(sweep_deadline *watch, pghaul_job *job);

/* Takes a zeroed watch too. */
void sweep_deadline_end(sweep_deadline *watch);

#endif
