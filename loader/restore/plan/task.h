/* One piece of a window's work: a table's rows, an index, a key or an ANALYZE. */
#ifndef PGHAUL_RESTORE_PLAN_TASK_H
#define PGHAUL_RESTORE_PLAN_TASK_H

#include "loader/restore/exec/session.h"
#include "loader/restore/exec/table_data.h"

typedef enum entry_kind {
    ENTRY_COPY,
    ENTRY_INSERTS,
    ENTRY_INDEX,
    ENTRY_KEY,
    ENTRY_FOREIGN_KEY,
    ENTRY_ANALYZE,
    ENTRY_MARK, /* does nothing: it is there for other tasks to wait for */
    ENTRY_TAIL, /* is never a task, but is run in the dump's order once all tasks are done */
} entry_kind;

typedef struct entry entry;
struct entry {
    task task; /* first, so that a task is an entry */
    entry_kind kind;
    entry *next;
    target *table, *referenced;
    bool is_unique, is_only, has_expression;
    bool is_late; /* an earlier attempt got past these rows, and created triggers on their table */

    /* One of these, by its kind. */
    item *item;
    fill *fill;
    item_list inserts;
};

static inline bool entry_has_rows(const entry *e)
{
    return e->kind == ENTRY_COPY || e->kind == ENTRY_INSERTS;
}

/* A column that the COPY leaves out takes its default, which may count rows or read other tables.
 */
static inline bool entry_takes_defaults(const entry *e)
{
    return e->fill && e->fill->columns && e->fill->column_count < e->table->now.column_count;
}

/* Work on a table with less than this is done in groups. */
#define SMALL_TABLE ((uint64_t)128 * 1024)

/* For task.is_small. */
bool entry_is_small(const task *t);

/* Does the entries of a turn, and finishes their tasks. Fails only if the restore has to stop. */
int entry_take_turn(const turn *work, session *s, error *err);

/* Frees what it holds outside its window's arena. It may be called again. */
void entry_release(entry *e, restoration *rs);

#endif
