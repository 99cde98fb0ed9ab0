/*
 * Runs a statement over staged rows of which some are bad. The rows are in a temporary table, where
 * each has a turn, counted from 1. They are tried in runs, each under a savepoint, which halve on
 * failure until the bad row is alone. That depends only on the turns, and so not on --jobs.
 */
#ifndef PGHAUL_LOAD_MODES_STEPS_H
#define PGHAUL_LOAD_MODES_STEPS_H

#include "loader/load/modes/staging.h"

/* The staged rows, with a column whose name is that of their number, followed by _turn. */
#define STEPS_TABLE "pg_temp.pghaul_steps"

typedef struct steps steps;

/* A `source` is what follows a FROM, and gives staged rows. */
typedef struct step_statement {
    /* Runs it for those rows, and adds to the counts, which are dropped if it fails. */
    int (*execute)(merge_counts *counts, const steps *st, const char *source, error *err);

    /* Whether the failure is that of a row. If this is NULL, sqlstate_blames_row() decides. */
    bool (*blames_row)(const error *err);

    /* Adds to the reason why the source's one row has failed. May be NULL. */
    int (*explain)(error *why, const steps *st, const char *source, error *err);
} step_statement;

/* The caller sets the first five members, and zeroes the rest. */
struct steps {
    const step_statement *statement;
    const staging *staging;
    pg_conn *conn;
    merge_counts *counts;
    bool has_next; /* a column that ends in _next has the turn to try if a row is rejected */

    buffer source;
    buffer waiting; /* the turns, as int64_t, of rows whose parent may be later in the input */
};

/* Does all of the source's rows or none. If a row is why it is none, *err says how. */
int steps_try(bool *is_done, steps *st, const char *source, error *err);

/* Does the turns from `first` to before `end`. A bad row is rejected, or else is the error. */
int steps_run(steps *st, int64_t first, int64_t end, error *err);

void steps_free(steps *st);

/* Does all of a table's rows: at once if it can, and otherwise in steps, in the input's order. */
int steps_run_table(merge_counts *counts, const step_statement *statement, const staging *s,
                    const char *table, pg_conn *conn, error *err);

/* For a statement that is a plain INSERT: runs it, counts its rows, and frees its text. */
int steps_insert(merge_counts *counts, const steps *st, buffer *sql, error *err);

#endif
