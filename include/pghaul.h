/*
 * libpghaul: bulk loads and restores for PostgreSQL.
 *
 * Make a job, set options by their long flag names, run it, read the result, free it. The library
 * never prints, exits or installs a signal handler, and keeps no global state: jobs on different
 * threads are independent. One thread uses a job at a time, except for pghaul_job_cancel().
 */
#ifndef PGHAUL_H
#define PGHAUL_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* The library exports what this header declares, and nothing else. */
#ifdef __GNUC__
#pragma GCC visibility push(default)
#endif

typedef struct pghaul_job pghaul_job;

/* These are also the program's exit codes. */
enum {
    PGHAUL_OK = 0,
    PGHAUL_FAILED = 1,
    PGHAUL_USAGE = 2,
    PGHAUL_REJECTS = 3,
    PGHAUL_INTERRUPTED = 130
};

/* The library allocates this, and later versions may add members at its end. */
typedef struct pghaul_progress {
    const char *phase;
    double seconds;
    double fraction;      /* from 0 to 1, or negative where the input's size isn't known */
    uint64_t rows;        /* sent, which is not yet committed */
    uint64_t bytes;       /* of uncompressed input */
    double seconds_left;  /* negative where that can't be known */
    const char *activity; /* what is running, or what it waits for; may be empty */
} pghaul_progress;

/* The library allocates this, and later versions may add members at its end. */
typedef struct pghaul_command {
    const char *name;
    const char *arguments; /* what follows the name on a line of usage */
    const char *help;
} pghaul_command;

/* The library allocates this, and later versions may add members at its end. */
typedef struct pghaul_option {
    const char *name;     /* the long flag, without its dashes */
    char letter;          /* the short flag, or 0 */
    const char *argument; /* what its value is called, or NULL if it takes none */
    const char *group;    /* the heading that it stands under in the help */
    const char *help;
} pghaul_option;

/*
 * Callbacks may run on any of the job's threads, but never two at once. A message's level is
 * "error", "detail", "hint", "warning", "note", "debug" (with the option "verbose"), or "output"
 * for what a program would put on standard output, which carries its own newlines. Progress comes
 * at intervals, so a short job may report none.
 */
typedef void (*pghaul_progress_fn)(const pghaul_progress *progress, void *context);
typedef void (*pghaul_message_fn)(const char *level, const char *text, void *context);

const char *pghaul_version(void);

/* Command number `index`, or NULL past the last one. */
const pghaul_command *pghaul_command_at(size_t index);

/* Option number `index` of a command, or NULL past the last one and for an unknown command. */
const pghaul_option *pghaul_option_at(const char *command, size_t index);

/* Returns PGHAUL_OK, PGHAUL_USAGE for an unknown command, or PGHAUL_FAILED. */
int pghaul_job_new(pghaul_job **out, const char *command);

/*
 * `value` is copied, and is NULL for an option that takes none. Returns as pghaul_job_new().
 *
 * The library never prompts. It takes a password as the option "password-value", which
 * pghaul_option_at() doesn't list, so that no program offers it on a command line.
 */
int pghaul_job_set(pghaul_job *job, const char *name, const char *value);

/* Adds a file to read; "-" is standard input. Returns as pghaul_job_new(). */
int pghaul_job_add_input(pghaul_job *job, const char *path);

void pghaul_job_on_progress(pghaul_job *job, pghaul_progress_fn callback, void *context);
void pghaul_job_on_message(pghaul_job *job, pghaul_message_fn callback, void *context);

/* Runs the job, once, and returns one of the codes above. A failure is also sent as messages. */
int pghaul_job_run(pghaul_job *job);

/* Asks a job to stop and roll back. Safe from any thread, and from a signal handler. */
void pghaul_job_cancel(pghaul_job *job);

/*
 * The result of the run as "json", "text", "html", "prometheus" or "nagios", or NULL. The job owns
 * the string. The option "nagios" neither sends that line nor changes the codes above.
 */
const char *pghaul_job_result(pghaul_job *job, const char *format);

/* Why the last call failed, or NULL. The job owns the string. */
const char *pghaul_job_error(const pghaul_job *job);

/* That failure's SQLSTATE, or NULL. It is "28P01" where the server wants a password. */
const char *pghaul_job_sqlstate(const pghaul_job *job);

void pghaul_job_free(pghaul_job *job);

#ifdef __GNUC__
#pragma GCC visibility pop
#endif

#ifdef __cplusplus
}
#endif

#endif
