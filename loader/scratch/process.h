/*
 * Child programs, run without a shell.
 *
 * A child gets a session of its own, so the terminal's Ctrl-C reaches only the parent, which then
 * decides how each child ends. It inherits no signal setting and no other file, and unless it asks,
 * none of PostgreSQL's PG* variables.
 */
#ifndef PGHAUL_SCRATCH_PROCESS_H
#define PGHAUL_SCRATCH_PROCESS_H

#include <stdatomic.h>
#include <stdbool.h>
#include <sys/types.h>

#include "formats/base/error.h"

typedef struct process_user {
    uid_t uid;
    gid_t gid;
} process_user;

typedef struct process_spec {
    const char *const *argv;      /* ends with NULL; argv[0] is the program's path */
    const char *directory;        /* to start in, or NULL */
    const process_user *user;     /* to become, or NULL */
    int input, output, log;       /* its three standard files; -1 is /dev/null */
    int success;                  /* the exit status that is no failure */
    const char *const *variables; /* NULL, or NAME=VALUE to set, ending with NULL */
    bool keeps_pg_variables;
    const char *confinement; /* NULL, or the only directory to write in: see landlock.h */
} process_spec;

/* A zeroed process is one that isn't running. */
typedef struct process {
    pid_t pid;
    int success;
    char name[64];
} process;

/* Fails if the program could not be executed. */
int process_start(process *out, const process_spec *spec, error *err);

/* Never waits. Fails if the child has ended with any status but its success. */
int process_poll(bool *running, process *child, error *err);

/* Waits for the child to exit with success. If `stop` (which may be NULL) is set, it runs on. */
int process_wait(process *child, const atomic_bool *stop, error *err);

/*
 * Signals a running child, and waits. The child ends its own children: initdb's would leave shared
 * memory behind if signalled. After `grace` seconds its whole process group is killed.
 */
void process_end(process *child, int signal, double grace);

/* The same for a shell, whose own children get the signal too. */
void process_end_group(process *child, int signal, double grace);

/* Sleeps between two polls of something awaited since `started`, or fails if `stop` is set. */
int process_pause(double started, const atomic_bool *stop, error *err);

/* Makes the last lines of a child's log file the error's detail. Returns -1. */
int process_explain(error *err, int log);

#endif
