/*
 * --on-conflict and --replace. The rows are loaded, in parallel, into an unlogged table of the
 * run's own, and then go into the target in one transaction. It is in the ledger's schema, and goes
 * with the ledger; with no ledger it is temporary, and so has one connection.
 *
 * Rules and triggers can make a statement do less than it says. So that transaction checks its own
 * effect before it commits, and a failure leaves the old rows.
 */
#ifndef PGHAUL_LOAD_MODES_STAGING_H
#define PGHAUL_LOAD_MODES_STAGING_H

#include "loader/copy/copy_writer.h"
#include "loader/load/input/columns.h"

typedef struct stage {
    run *run;
    const table_info *table;
    const load_options *given;
    const char *name, *bare_name;
    bool is_shared; /* other connections can see it */
    const copy_plan *plan;
    const char *merge; /* the statement that gives the counts */

    bool deletes_apart; /* for --replace */

    /* For --on-conflict. */
    column_list key;
    bool has_distinct_nulls;
    const char *number_column;
} stage;

static inline bool stage_is_needed(const load_options *given)
{
    return given->on_conflict || given->replace;
}

/* Finds the key, and refuses a table that can't be replaced safely. Changes nothing. */
int stage_plan(stage *out, arena *memory, const table_info *table, run *r, const ledger *lg,
               pg_conn *conn, error *err);

/* Creates it with the plan's columns, and has the server check the statement that will empty it. */
int stage_create(stage *s, arena *memory, const copy_plan *plan, pg_conn *conn, error *err);

/*
 * Moves its `staged` rows into the target, in the lane's transaction, and adds the outcome to the
 * lane's pending counts. The stage is not dropped there, as that could wait with the target locked.
 */
int stage_merge(const stage *s, uint64_t staged, lane *l, error *err);

/* For replace.c and upsert.c. */

/* What, in the table or its partitions, can change a statement's effect. */
typedef struct interference {
    bool has_rules, has_triggers;
    bool may_cancel_updates;
} interference;

int stage_find_interference(interference *out, const stage *s, pg_conn *conn, error *err);

/* Appends the INSERT of the plan's columns, as far as its FROM. */
void stage_write_insert(buffer *sql, const stage *s);

int replace_plan(stage *s, pg_conn *conn, error *err);
void replace_write(buffer *sql, const stage *s);
int replace_run(result_table *counts, const stage *s, uint64_t staged, pg_conn *conn, error *err);

int upsert_plan(stage *s, arena *memory, pg_conn *conn, error *err);
int upsert_write(buffer *sql, const stage *s, error *err);
int upsert_run(result_table *counts, const stage *s, pg_conn *conn, error *err);

#endif
