/*
 * --on-conflict and --replace. The rows are loaded, in parallel, into an unlogged table of the
 * run's own, and then go into the target in one transaction. It is in the ledger's schema, and goes
 * with the ledger; with no ledger it is temporary, and so has one connection.
 */
#ifndef PGHAUL_LOAD_STAGE_H
#define PGHAUL_LOAD_STAGE_H

#include "loader/engine/lane.h"
#include "loader/load/columns.h"

typedef struct stage {
    const table_info *table;
    const load_options *given;
    const char *name, *bare_name;
    bool is_shared; /* other connections can see it */
    bool deletes_apart, has_distinct_nulls;
    column_list key;
    const char *merge; /* the statement that gives the counts */
} stage;

static inline bool stage_is_needed(const load_options *given)
{
    return given->on_conflict || given->replace;
}

/* Finds the key, and refuses a table that can't be replaced safely. Changes nothing. */
int stage_plan(stage *out, arena *memory, const table_info *table, const load_options *given,
               const ledger *lg, pg_conn *conn, error *err);

/* Creates it with the plan's columns, and has the server check the statement that will empty it. */
int stage_create(stage *s, arena *memory, const copy_plan *plan, pg_conn *conn, error *err);

/*
 * Moves its `staged` rows into the target, in the lane's transaction, and adds the outcome to the
 * lane's pending counts.
 */
int stage_merge(const stage *s, uint64_t staged, lane *l, error *err);

#endif
