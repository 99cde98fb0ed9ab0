/*
 * What all the threads of one run share: its options, its result, the way out to the caller, and
 * the signal to stop. A command is a function that takes a run.
 */
#ifndef PGHAUL_RUN_RUN_H
#define PGHAUL_RUN_RUN_H

#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>

#include "loader/report/result.h"
#include "loader/run/options.h"
#include "pghaul.h"

/* Which attempt of which process this is. Connections are marked with it: see liveness_lock.h. */
typedef struct recovery {
    uint64_t process, attempt; /* a random number, and a count from 0 */
    bool is_wanted;            /* the command has connected, and will keep a ledger */
} recovery;

/* The last run of the same source that succeeded. All is 0 if there is none. */
typedef struct earlier_run {
    double seconds;
    uint64_t bytes;
} earlier_run;

/* What a command knows of its progress, beyond the run's counts. Negative is unknown. */
typedef struct run_estimate {
    double fraction, seconds_left;
    char activity[400];
} run_estimate;

typedef struct run {
    const options *options; /* never change once the run has started */

    struct run *whole; /* the run that this is a part of, or NULL: see run_init_part() */

    /* Set before the run starts. */
    pghaul_progress_fn on_progress;
    pghaul_message_fn on_message;
    void *progress_context, *message_context;
    double started;
    const char *resume_command; /* the command line that would resume it */
    earlier_run earlier;

    /* The thread that shows progress sets these, or leaves it to `done` and `total`. */
    void (*estimate)(run_estimate *out, void *context);
    void *estimate_context;

    /* Only the thread that opens the ledgers writes these. */
    recovery recovery;
    struct retry_state *retry; /* belongs to ledger/; NULL outside retry_run() */

    struct packed_dump *packed_dump; /* belongs to packed_dump.c */
    struct remote_store *remote;     /* has a lock of its own */

    /* Guards the members below it, and is held during callbacks. */
    pthread_mutex_t lock;
    result result;
    const char *phase; /* a literal, or NULL between phases */
    double phase_started;
    bool failed;
    error failure;           /* the first, if `failed` */
    bool saw_damage;         /* an error that was reported had `is_damage` */
    bool failure_is_a_count; /* of errors that the result already has */

    _Atomic uint64_t warnings; /* so far, with those of the server that were too many to show */

    /* Progress. `done` counts towards `total`, in any unit; a total of 0 isn't known. */
    _Atomic uint64_t rows, bytes, done, total;

    /* Once the run is stopping, stop_fds[0] stays readable, which ends every poll() that has it. */
    atomic_bool stopping, cancelled;
    int stop_fds[2];
} run;

int run_init(run *r, const char *command, const options *opts, error *err);
void run_free(run *r);

/*
 * A part has its own options, counts and failure. Its messages go to the whole, and the two stop
 * together. It is never executed or reset.
 */
int run_init_part(run *part, run *whole, const options *opts, error *err);

/*
 * Calls `command` and completes the result: its time, and its status and last messages after a
 * failure. A command that fails may first set result.outcome, and a status of partial or unknown.
 * A run that has already failed or been cancelled is completed without calling the command.
 */
void run_execute(run *r, int (*command)(run *r, error *err));

/* Stops the run at the user's wish. Safe in a signal handler. */
void run_cancel(run *r);

/* Stops the run. The first error that isn't ERROR_STOPPED becomes its failure. */
void run_fail(run *r, const error *err);

/* Once its threads have ended, lets a run that failed go on. False if it has been cancelled. */
bool run_reset(run *r);

static inline bool run_is_stopping(run *r)
{
    return atomic_load(&(r->whole ? r->whole : r)->stopping);
}

/* Sends a message with its detail and hint, and keeps it for the report. The run goes on. */
void run_report(run *r, const char *level, const error *what);
void run_note(run *r, const char *format, ...) PRINTF_LIKE(2, 3);
void run_warn(run *r, const char *format, ...) PRINTF_LIKE(2, 3);

/* Sends a message that the report doesn't keep: one for --verbose, or text for standard output. */
void run_debug(run *r, const char *format, ...) PRINTF_LIKE(2, 3);
void run_output(run *r, const char *text);

/* Ends the current phase and starts the next, or none for NULL. */
void run_enter_phase(run *r, const char *name);

/* Notes on the timeline how much has been sent. Returns the seconds until it should again. */
double run_sample(run *r);

/* Calls the progress callback. */
void run_show_progress(run *r);

/* Gives the result to one thread, until run_unlock(). No other run_ call may come between them. */
result *run_lock(run *r);
void run_unlock(run *r);

#endif
