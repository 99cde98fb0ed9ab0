/*
 * Turns a section's entries into tasks, ordered by what they need and by the locks that they take,
 * so that no two of them wait for each other in the server. A dump's own dependencies aren't used:
 * an archive's are incomplete, and a plain dump has none.
 */
#ifndef PGHAUL_RESTORE_PLAN_GRAPH_H
#define PGHAUL_RESTORE_PLAN_GRAPH_H

#include "loader/restore/plan/task.h"

/* Given its first three members and otherwise zeroed, a graph is empty. */
typedef struct graph {
    restore_context *context;
    arena *memory;
    table_state *const *tables; /* the head of the section's list */

    struct task_list *since_barrier; /* tasks with rows */
    task *barrier;                   /* the last of them that has to follow all earlier rows */
    task *all_rows;
    bool has_side_effects; /* some of the rows fire triggers */
    bool is_serial;        /* the rest of the section goes to its serial part */
} graph;

/* Adds an entry's task, or leaves it to the serial part. Rows must come before all other entries.
 */
int graph_add(graph *g, restore_task *entry, error *err);

/* Adds a task that follows only what the caller then orders. It locks its tables' families. */
int graph_add_free(graph *g, restore_task *entry, error *err);

/* Has a task follow all that is planned on a table so far. */
void graph_follow_all_of(graph *g, const table_state *table, restore_task *entry);

/* Once all of a section's entries have been added, and before they are released. */
void graph_weigh(restore_task *first);

#endif
