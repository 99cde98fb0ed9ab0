/*
 * A stretch of a dump whose statements may run side by side: rows first, then indexes and keys.
 * Closing it waits for all of them, and then runs its tail: what else the stretch held, in order.
 * Only the director uses it.
 */
#ifndef PGHAUL_RESTORE_PLAN_PARALLEL_SECTION_H
#define PGHAUL_RESTORE_PLAN_PARALLEL_SECTION_H

#include "loader/restore/plan/graph.h"

typedef struct window {
    restoration *restoration;
    session *main;
    const state *own;     /* for pghaul's own statements; the director keeps it current */
    bool defers_analysis; /* a script's session or transaction is no place for ANALYZE */
    ledger_range range;   /* of the step that is being added; the director sets it */
    bool is_late;         /* an earlier attempt got past that step */

    arena memory;
    graph graph;
    uint64_t number;
    entry *first, *last;
    entry *unplanned, *unread; /* the first of each */
    size_t unplanned_count;
    uint64_t unplanned_bytes, row_bytes;
    target *tables;
    bool is_building; /* it holds more than rows */
} window;

void window_init(window *w, restoration *rs, session *main);

/* Once no worker is running. */
void window_free(window *w);

/* Takes the step's data over, whatever the outcome. It may wait for workers to read it. */
int window_add_copy(window *w, const step *copy, target *table, const state *st, error *err);
int window_add_insert(window *w, const step *insert, target *table, const state *st, error *err);

/* An index, a key or a foreign key, whose tables have their schemas. */
int window_add_building(window *w, const step *build, const state *st, error *err);

/* The caller may complete *out. */
int window_add_tail(item **out, window *w, const step *later, const state *st, error *err);

/* Has all the data that comes in order read. */
int window_read_data(window *w, error *err);

int window_close(window *w, error *err);

/* Analyzes every stale table of the current database. The window is closed before and after. */
int window_analyze_all(window *w, error *err);

#endif
