/*
 * Reads a dump's steps and decides where each one runs: in a section, beside others, or in order on
 * the leader's own connection. A statement that isn't known to be safe in a section closes it.
 */
#ifndef PGHAUL_RESTORE_LEADER_LEADER_H
#define PGHAUL_RESTORE_LEADER_LEADER_H

#include "loader/restore/plan/parallel_section.h"

/* Where the leader stands in the current database's ledger. */
typedef struct resume_position {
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
} resume_position;

/* What the leader knows of TimescaleDB in the current database. */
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

typedef struct restore_leader {
    restore_context *context;
    session *main;
    session **workers;      /* as many as the restore has jobs, or NULL */
    session *probe_session; /* stands in for a worker's session, where there is none */
    parallel_section section;
    deferred_keys deferred;
    bool has_views;         /* pg_dump's, materialized */
    bool has_deferred;      /* a key may be in that list, or on its way there */
    bool silences_triggers; /* the dump's event triggers have come since */
    statement_list queue;   /* for its own connection, and not yet sent */

    set_states states;
    const set_state *state;
    name_map verdicts;        /* on the SETs that have been tried */
    const char *session_role; /* with --create-roles, that of SET SESSION AUTHORIZATION, or NULL */
    name_map roles;           /* known to exist */
    name_map visited;         /* the places of the ledgers that this attempt has opened */
    arena memory;
    resume_position position;
    timescale timescale;
    uint64_t line; /* of the last step */

    /* The tables that a run of a script's INSERTs have named with no schema. */
    name_map resolved;
    arena resolved_memory;

    bool is_unsure;      /* a statement may have changed its session, or what a new one is like */
    bool is_past_schema; /* --after-schema has had its turn */
    bool holds_begin, begins_blobs;
    table_state *inserting; /* the table of the last step, if that was an INSERT */
    uint32_t oid_mark;
    bool has_loaded, has_noted_statistics, is_in_doubt;
} restore_leader;

void leader_init(restore_leader *leader, restore_context *rs, session *main);

/* Restores the whole dump and makes it durable. The main session is open. */
int leader_run(restore_leader *leader, error *err);

/* Once no worker is running. */
void leader_free(restore_leader *leader);

/* After the last attempt: warns if a database is left in TimescaleDB's restoring mode. */
void timescale_warn(run *r, restore_carryover *carryover);

/* For the leader's other files. */

static inline bool leader_is_atomic(const restore_leader *leader)
{
    return leader->context->run->options->single_transaction;
}

/* Other connections can't see into a script's transaction, or share what it left in its session. */
bool leader_is_confined(const restore_leader *leader);

int leader_open_section(restore_leader *leader, error *err);

/* While no section is open. */
void leader_close_workers(restore_leader *leader);

/* Runs the queue. */
int leader_flush(restore_leader *leader, error *err);

/* Finishes all that came before: the queue, and the section. */
int leader_settle(restore_leader *leader, error *err);

/* Runs a statement by itself, now. `it` says how that went. */
int leader_run_alone(restore_leader *leader, queued_statement *it, error *err);

int leader_set(restore_leader *leader, const step *set, error *err);
int leader_pin(restore_leader *leader, error *err);

/* Pins the script if its session is no longer what a worker's would be. */
int leader_check_session(restore_leader *leader, error *err);

/* The SQLSTATE of a failure of this statement that would do no harm, or NULL. */
const char *leader_harmless_failure(const restore_leader *leader, const statement *about);

/* Unless `is_wanted`, it only looks for one. */
int leader_open_ledger(restore_leader *leader, bool is_wanted, error *err);

/* Before and after each statement or COPY. One that doesn't run has been accounted for. */
int leader_consult(bool *runs, restore_leader *leader, const step *next, error *err);
int leader_conclude_step(restore_leader *leader, error *err);

/* Fails if the ledger has steps that the dump has not had. */
int leader_check_end(restore_leader *leader, error *err);

/* Before each step: runs --after-schema, if this is the first that follows the schema. */
int leader_after_schema(restore_leader *leader, const step *next, error *err);

/* Notes whether the database is in TimescaleDB's restoring mode, for timescale_warn(). */
int leader_read_timescale_mode(restore_leader *leader, error *err);

/* Before each statement or COPY: begins restoring mode at TimescaleDB's dump, and ends it after. */
int leader_follow_timescale(restore_leader *leader, const step *next, error *err);

/* Once all else in a database is done. */
int leader_leave_timescale(restore_leader *leader, error *err);

/* Takes pg_dump's ONLY out of a statement on a table that has since been made a hypertable. */
int leader_reach_chunks(step *next, restore_leader *leader, error *err);

/* Runs a dump's foreign key now if it refers to a hypertable, and then sets *is_done. */
int leader_refer_to_hypertable(bool *is_done, restore_leader *leader, const step *key, error *err);

/* Whether --defer-validation applies to this statement, as far as the dump can tell. */
bool leader_may_defer(restore_leader *leader, const statement *about);

/* Sets *is_done if an earlier attempt has added this foreign key, and only its validation is left.
 */
int leader_resume_deferred(bool *is_done, restore_leader *leader, const step *key, error *err);

/* Before each step: validates the deferred keys now, if they can't wait until after it. */
int leader_guard_deferred(restore_leader *leader, const step *next, error *err);
int leader_validate_keys(restore_leader *leader, error *err);

/* For --create-roles: creates those that a statement names and are missing. */
int leader_create_roles(restore_leader *leader, const statement *about, error *err);

#endif
