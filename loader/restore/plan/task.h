/* One piece of a section's work: such as a table's rows, an index or an ANALYZE. */
#ifndef PGHAUL_RESTORE_PLAN_TASK_H
#define PGHAUL_RESTORE_PLAN_TASK_H

#include "loader/restore/exec/session.h"
#include "loader/restore/exec/table_data.h"

typedef enum restore_task_kind {
    TASK_COPY,
    TASK_INSERTS,
    TASK_INDEX,
    TASK_KEY,
    TASK_FOREIGN_KEY,
    TASK_VALIDATION, /* of a foreign key that was deferred */
    TASK_REFRESH,
    TASK_ANALYZE,
    TASK_MARK, /* runs nothing: it is there for other tasks to wait for, or to announce a table */
    TASK_PARTITIONED_KEY, /* a foreign key that becomes a task in the course of the serial part */
    TASK_SERIAL, /* is never a task, but is run in the dump's order once all tasks are done */
} restore_task_kind;

typedef struct restore_task restore_task;
struct restore_task {
    task task; /* first, so that a task is an entry */
    restore_task_kind kind;
    restore_task *next;
    table_state *table, *referenced;
    bool is_generated, is_unique, is_only, has_expression;
    bool may_read_tables;    /* an index's expression calls something of the user's */
    bool is_of_unknown_size; /* its table is partitioned, or is yet to be refreshed */
    bool is_held;            /* an index that is left for its view's refresh */
    bool may_wait;           /* for a foreign key that comes before it in the serial part */
    bool may_defer, comments_on_key;
    const char *name;
    uint64_t column_sum;
    double weight; /* of an index, against a B-tree */
    first_table *announces;
    struct deferred_key *deferred; /* that it adds */
    restore_task **sources;        /* of a refresh: the earlier ones whose views it reads */
    size_t source_count;
    uint64_t source_bytes;
    bool is_late; /* an earlier attempt got past these rows, and created triggers on their table */

    /* One of these, by its kind. */
    queued_statement *item;
    table_data *data;
    statement_list inserts;
};

static inline bool entry_has_rows(const restore_task *entry)
{
    return entry->kind == TASK_COPY || entry->kind == TASK_INSERTS;
}

/* A column that the COPY leaves out takes its default, which may count rows or read other tables.
 */
static inline bool entry_takes_defaults(const restore_task *entry)
{
    return entry->data && entry->data->columns &&
           entry->data->column_count < entry->table->now.column_count;
}

/* Work on a table with less than this is done in batches. */
#define SMALL_TABLE ((uint64_t)128 * 1024)

/* For task.is_small. */
bool restore_task_is_small(const task *t);

/* Does the entries of a turn, and finishes their tasks. Fails only if the restore has to stop. */
int restore_task_run_batch(const task_batch *work, session *s, error *err);

/* Frees what it holds outside its section's arena. It may be called again. */
void restore_task_release(restore_task *entry, restore_context *rs);

#endif
