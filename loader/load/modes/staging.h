/*
 * --on-conflict, --replace, --expr and --where. The rows are loaded, in parallel, into an unlogged
 * table of the run's own, and then go into the target in one transaction. It is in the ledger's
 * schema, and goes with the ledger; with no ledger it is temporary, and so has one connection.
 *
 * With --expr or --where that table holds fields, and the transaction begins by making a second,
 * temporary one of rows. An append needs the second only if a row is bad.
 *
 * Rules and triggers can make a statement do less than it says. So that transaction checks its own
 * effect before it commits, and a failure leaves the old rows.
 */
#ifndef PGHAUL_LOAD_MODES_STAGING_H
#define PGHAUL_LOAD_MODES_STAGING_H

#include "loader/copy/copy_writer.h"
#include "loader/load/input/expressions.h"
#include "loader/load/rejects/reject_file.h"

/* A column or an expression of a unique index. */
typedef struct key_part {
    const column_info *column; /* or NULL */
    const char *sql, *name;
    const char
        *as_indexed; /* a cast and a COLLATE, as far as the index compares it in its own way */
} key_part;

/* A column that the index reads. */
typedef struct key_input {
    const column_info *column;
    const char *fallback; /* SQL for its value if the input lacks it, or NULL if it is needed */
} key_input;

typedef struct column_default {
    const column_info *column;
    const char *sql;
} column_default;

typedef struct upsert_key {
    uint32_t index;
    key_part *parts;
    key_input *inputs;
    size_t part_count, input_count;
    const char *condition; /* of a partial index, or NULL */
    bool is_plain;         /* it has no condition and no expression */
    bool has_distinct_nulls;
} upsert_key;

typedef struct staged_file {
    const input_file *from;
    const struct staged_file *earlier;
} staged_file;

typedef struct merge_counts {
    result_table rows;
    uint64_t renumbered; /* rows of an upsert that keep an identity other than the input's */
} merge_counts;

typedef struct staging {
    run *run;
    const table_info *table;
    const load_options *given;
    const char *copy_name, *copy_bare_name; /* of the table that the input is copied to */
    bool is_shared;                         /* other connections can see that */
    const char *name;             /* of the table of rows: the same, unless there is `sql` */
    const copy_plan *plan;        /* of those rows */
    const expressions *sql;       /* or NULL */
    const copy_plan *fields_plan; /* of what the SQL reads */
    const char *merge;            /* the statement that gives the counts */

    const char *alias; /* the table's own name, quoted, for the user's SQL */

    /* For rows that only the merge finds to be bad. Any of these may be NULL. */
    const char *number_column, *record_column;
    const staged_file *files; /* guarded as the reader is */
    rejects *rejects;

    bool deletes_apart; /* for --replace */

    /* For --on-conflict. */
    upsert_key key;
    column_default *missing; /* the columns to take from the stored row, which the input lacks */
    size_t missing_count;
    bool may_cancel_updates;
    bool is_parallel; /* several connections have filled the staging table */
    bool is_split;    /* into an UPDATE and a plain INSERT */
} staging;

static inline bool staging_is_needed(const load_options *given)
{
    return given->on_conflict || given->replace || options_row_sql(given);
}

/* Of a load that needs a staging table: whether it only adds rows. */
static inline bool staging_appends(const load_options *given)
{
    return !given->on_conflict && !given->replace;
}

/* Finds the key, and refuses a table that can't be replaced safely. Changes nothing. */
int staging_plan(staging *out, arena *memory, const table_info *table, const expressions *sql,
                 run *r, const ledger *lg, pg_conn *conn, error *err);

/* Creates it with the plan's columns, and has the server check the statement that will empty it. */
int staging_create(staging *s, arena *memory, const copy_plan *plan, pg_conn *conn, error *err);

/*
 * Moves its `staged` rows into the target, in the writer's transaction, and adds the outcome to the
 * writer's pending counts. The staging table is not dropped there, as that could wait with the
 * target locked. *filtered is how many rows --where kept from an upsert or a replacement.
 */
int staging_merge(uint64_t *filtered, const staging *s, uint64_t staged, copy_writer *writer,
                  error *err);

/* staged_rows.c. The reader calls this for each batch. */
int staged_rows_note_file(staging *s, arena *memory, const input_file *from, error *err);

/* SQL for a staged row's record. */
const char *staged_rows_record(const staging *s);

/*
 * Row `at` of `res` starts with a staged row's number and record. Sets it aside, or without
 * --rejects fails with `why` at the row's place.
 */
int staged_rows_reject(const staging *s, const PGresult *res, int at, const error *why, error *err);

/* For append.c, replace.c and upsert.c. */

/* What, in the table or its partitions, can change a statement's effect. */
typedef struct interference {
    bool has_rules, has_triggers;
    bool may_cancel_updates;
} interference;

int staging_find_interference(interference *out, const staging *s, pg_conn *conn, error *err);

/* Makes the table of rows, for a load that has `sql`. */
int staging_create_computed(const staging *s, pg_conn *conn, error *err);

/* SQL that checks the deferred constraints, unless other tables' rows may yet satisfy them. */
const char *staging_check_deferred(const staging *s, const pg_conn *conn);

/* These append the INSERT of the plan's columns, as far as its SELECT and as far as its FROM. */
void staging_write_into(buffer *sql, const staging *s);
void staging_write_insert(buffer *sql, const staging *s);

void append_write_check(buffer *sql, const staging *s);
int append_run(merge_counts *counts, const staging *s, pg_conn *conn, error *err);

/* Inserts the table of rows, which have their numbers, and finds any bad ones. */
int append_rows(merge_counts *counts, const staging *s, pg_conn *conn, error *err);

int replace_plan(staging *s, pg_conn *conn, error *err);
void replace_write(buffer *sql, const staging *s);
int replace_check_delete(const staging *s, pg_conn *conn, error *err);
int replace_check_slice(const staging *s, pg_conn *conn, error *err);
int replace_run(result_table *counts, const staging *s, uint64_t staged, pg_conn *conn, error *err);

int upsert_plan(staging *s, arena *memory, pg_conn *conn, error *err);
int upsert_prepare(buffer *sql, staging *s, arena *memory, pg_conn *conn, error *err);
int upsert_run(result_table *counts, const staging *s, uint64_t staged, pg_conn *conn, error *err);

#endif
