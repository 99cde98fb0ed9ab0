/*
 * What the threads of one restore share. The leader reads the dump and has a connection of its
 * own, for statements that must run in order. Workers take tasks from the scheduler.
 */
#ifndef PGHAUL_RESTORE_RESTORE_PRIVATE_H
#define PGHAUL_RESTORE_RESTORE_PRIVATE_H

#include "formats/dump/dump.h"
#include "loader/ledger/ledger.h"
#include "loader/restore/plan/table_state.h"
#include "loader/restore/progress/watcher.h"
#include "loader/restore/restore.h"
#include "loader/run/connector.h"
#include "loader/run/scheduler.h"

/* The least maintenance_work_mem that the server accepts, and the most that every platform does. */
#define LEAST_MEMORY_KB 1024
#define MOST_MEMORY_KB 2097151

/* What one attempt at a restore hands on to the next. No worker uses it. */
typedef struct restore_carryover {
    const restore_request *request;
    double started;
    arena memory;
    const struct after_schema *after_schema;
    char restoring_database[64]; /* is in TimescaleDB's restoring mode; empty if none is */
    first_tables first;          /* workers do announce these */
    bool is_ready;
} restore_carryover;

typedef struct restore_context {
    run *run;
    restore_carryover *carryover;
    const restore_request *request;
    const restore_options *given; /* the request's */
    dump *dump;                   /* the leader's */
    const char *file;             /* as messages have it */
    connector connector;
    scheduler scheduler;
    table_states targets;
    restore_progress progress;
    watcher watcher; /* zeroed if there is none */

    /* The leader changes these only while the workers are idle. */
    const char *database; /* NULL for the one that the options name */
    size_t jobs;
    uint64_t memory_kb; /* for each connection; 0 until that is decided */
    struct {
        size_t cores, fewest_workers, usual_workers, most_workers;
    } builds; /* of indexes */
    amount commit_size;
    bool stops_on_error;
    ledger ledger; /* of the current database */
    atomic_bool is_recording;

    _Atomic uint64_t held;      /* bytes of rows that have been read ahead of their task */
    _Atomic size_t unloaded;    /* tasks with rows, planned and not finished */
    atomic_bool data_has_ended; /* no more of those are expected */
    atomic_bool is_cut;         /* the rest of the dump can't be read */

    /* The run's lock guards these. */
    table_state *pending; /* tables with rows in the leader's open transaction */
    uint64_t pending_statements, shown_errors;
} restore_context;

/* Whether pg_dump wrote the step that the leader has just read. */
static inline bool restore_is_generated(const restore_context *rs)
{
    return rs->dump->info.is_generated;
}

/* Whether the options, whatever the script says, make the first error the last. */
static inline bool restore_must_stop(const restore_context *rs)
{
    return rs->given->exit_on_error || rs->given->transaction_size ||
           rs->run->options->single_transaction;
}

#endif
