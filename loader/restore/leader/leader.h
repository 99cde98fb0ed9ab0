/*
 * Reads a dump's steps and decides where each one runs: in a window, beside others, or in order on
 * the director's own connection. A statement that isn't known to be safe in a window closes it.
 */
#ifndef PGHAUL_RESTORE_LEADER_LEADER_H
#define PGHAUL_RESTORE_LEADER_LEADER_H

#include "loader/restore/plan/parallel_section.h"

/* Where the director stands in the current database's ledger. */
typedef struct bookmark {
    bool is_open, is_over; /* the second: the whole restore was done by an earlier run */
    uint64_t number;       /* of the last step */

    const ledger_range *next; /* of the statements that are done */
    size_t left;
    uint64_t sum;             /* of the hashes so far in that range */
    uint64_t furthest, begun; /* the last step that was done, and the last that was marked begun */
    bool may_exist;           /* what the current step creates */

    ledger_range transaction; /* the script's own, so far */
    uint64_t errors;          /* as it began */
    bool is_written;
} bookmark;

/* What the director knows of TimescaleDB in the current database. */
typedef struct timescale {
    bool is_examined;   /* the next two are current */
    const char *schema; /* the extension's, quoted; NULL if it isn't there */
    name_map hypertables;

    bool is_restoring; /* its dump is under way */
    bool is_users;     /* restoring mode was on already, and is not this run's to end */
    bool is_bare;      /* the dump has lost pg_dump's comments, so nothing marks its end */
    bool has_all_rows;
    bool is_at_foreign_keys;
    uint64_t data_errors; /* as it began */
} timescale;

typedef struct director {
    restoration *restoration;
    session *main;
    session **workers; /* as many as the restore has jobs, or NULL */
    session *witness;  /* stands in for a worker's session, where there is none */
    window window;
    item_list queue; /* for its own connection, and not yet sent */

    state_table states;
    const state *state;
    name_map verdicts; /* on the SETs that have been tried */
    name_map roles;    /* known to exist */
    name_map visited;  /* the places of the ledgers that this attempt has opened */
    arena memory;
    bookmark bookmark;
    timescale timescale;
    uint64_t line; /* of the last step */

    /* The tables that a run of a script's INSERTs have named with no schema. */
    name_map resolved;
    arena resolved_memory;

    bool is_unsure;      /* a statement may have changed its session, or what a new one is like */
    bool is_past_schema; /* --after-schema has had its turn */
    bool holds_begin, begins_blobs;
    target *inserting; /* the table of the last step, if that was an INSERT */
    uint32_t oid_mark;
    bool has_loaded, has_noted_statistics, is_in_doubt;
} director;

void director_init(director *d, restoration *rs, session *main);

/* Restores the whole dump and makes it durable. The main session is open. */
int director_run(director *d, error *err);

/* Once no worker is running. */
void director_free(director *d);

/* After the last attempt: warns if a database is left in TimescaleDB's restoring mode. */
void timescale_warn(run *r);

/* For the director's other files. */

static inline bool director_is_atomic(const director *d)
{
    return d->restoration->run->options->single_transaction;
}

/* Other connections can't see into a script's transaction, or share what it left in its session. */
bool director_is_confined(const director *d);

/* Takes a COPY's data over, whatever the outcome. */
int director_take(director *d, const step *next, error *err);

int director_change_database(director *d, const step *connect, error *err);
int director_open_window(director *d, error *err);

/* While no window is open. */
void director_close_workers(director *d);

/* Runs the queue. */
int director_flush(director *d, error *err);

/* Finishes all that came before: the queue, and the window. */
int director_settle(director *d, error *err);

/* Runs a statement by itself, now. `it` says how that went. */
int director_run_alone(director *d, item *it, error *err);

int director_set(director *d, const step *set, error *err);
int director_pin(director *d, error *err);

/* Pins the script if its session is no longer what a worker's would be. */
int director_check_session(director *d, error *err);

/* The SQLSTATE of a failure of this statement that would do no harm, or NULL. */
const char *director_harmless_failure(const director *d, const statement *about);

/* Unless `is_wanted`, it only looks for one. */
int director_open_ledger(director *d, bool is_wanted, error *err);

/* Before and after each statement or COPY. One that doesn't run has been accounted for. */
int director_consult(bool *runs, director *d, const step *next, error *err);
int director_conclude_step(director *d, error *err);

/* Fails if the ledger has steps that the dump has not had. */
int director_check_end(director *d, error *err);

/* Before each step: runs --after-schema, if this is the first that follows the schema. */
int director_after_schema(director *d, const step *next, error *err);

/* Notes whether the database is in TimescaleDB's restoring mode, for timescale_warn(). */
int director_read_timescale_mode(director *d, error *err);

/* Before each statement or COPY: begins restoring mode at TimescaleDB's dump, and ends it after. */
int director_follow_timescale(director *d, const step *next, error *err);

/* Once all else in a database is done. */
int director_leave_timescale(director *d, error *err);

/* Takes pg_dump's ONLY out of a statement on a table that has since been made a hypertable. */
int director_reach_chunks(step *next, director *d, error *err);

/* Runs a dump's foreign key now if it refers to a hypertable, and then sets *is_done. */
int director_refer_to_hypertable(bool *is_done, director *d, const step *key, error *err);

/* For --create-roles: creates those that a statement names and are missing. */
int director_create_roles(director *d, const statement *about, error *err);

#endif
