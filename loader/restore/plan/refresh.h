/* Orders the refreshes of materialized views by what each of them reads, and their indexes after.
 */
#ifndef PGHAUL_RESTORE_PLAN_REFRESH_H
#define PGHAUL_RESTORE_PLAN_REFRESH_H

#include "loader/restore/plan/task.h"

/*
 * Fills in `sources` and `source_bytes` for the refreshes in a list of entries. Where the server
 * won't say, each is taken to read the one before it.
 */
int refresh_find_sources(restore_task *first, arena *memory, session *s, error *err);

/*
 * pg_dump creates a view's indexes while it is empty, so that its refresh would build them one by
 * one. They are held back, to be built side by side after it.
 */
typedef struct held_index {
    restore_task entry;
    queued_statement statement;
    struct held_index *next;
} held_index;

/* Holds an index back if it is of an empty view, and no later entry of its section names it. */
int refresh_hold_index(restore_task *entry, arena *memory, error *err);

#endif
