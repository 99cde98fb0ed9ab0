/*
 * Reads a dump's steps and decides where each one runs: in a window, beside others, or in order on
 * the director's own connection. A statement that isn't known to be safe in a window closes it.
 */
#ifndef PGHAUL_RESTORE_DIRECTOR_H
#define PGHAUL_RESTORE_DIRECTOR_H

#include "loader/restore/window.h"

typedef struct director {
    restoration *restoration;
    session *main;
    session **workers; /* as many as the restore has jobs, or NULL */
    window window;
    item_list queue; /* for its own connection, and not yet sent */

    state_table states;
    const state *state;
    name_map verdicts; /* on the SETs that have been tried */
    name_map roles;    /* known to exist */
    arena memory;

    uint32_t oid_mark;
    bool has_loaded, has_noted_statistics, is_in_doubt;
} director;

void director_init(director *d, restoration *rs, session *main);

/* Restores the whole dump and makes it durable. The main session is open. */
int director_run(director *d, error *err);

/* Once no worker is running. */
void director_free(director *d);

/* For the director's other files. */

/* Runs the queue. */
int director_flush(director *d, error *err);

/* Finishes all that came before: the queue, and the window. */
int director_settle(director *d, error *err);

/* Runs a statement by itself, now. `it` says how that went. */
int director_run_alone(director *d, item *it, error *err);

/* Follows a SET, in director_set.c. */
int director_set(director *d, const step *set, error *err);

/* For --create-roles, in director_roles.c: creates those that a statement names and are missing. */
int director_create_roles(director *d, const statement *about, error *err);

#endif
