/*
 * A part of a dump whose statements may run side by side: rows first, then indexes and keys.
 * Closing it waits for all of them, and then runs its serial part: what else that part held, in
 * order. Only the leader uses it.
 */
#ifndef PGHAUL_RESTORE_PLAN_PARALLEL_SECTION_H
#define PGHAUL_RESTORE_PLAN_PARALLEL_SECTION_H

#include "loader/restore/plan/deferred_keys.h"
#include "loader/restore/plan/graph.h"

typedef struct parallel_section {
    restore_context *context;
    session *main;
    deferred_keys *deferred;
    const set_state *own; /* for pghaul's own statements; the leader keeps it current */
    bool defers_analysis; /* a script's session or transaction is no place for ANALYZE */
    ledger_range range;   /* of the step that is being added; the leader sets it */
    bool is_late;         /* an earlier attempt got past that step */

    arena memory;
    graph graph;
    uint64_t number;
    restore_task *first, *last;
    restore_task *unplanned, *unread; /* the first of each */
    size_t unplanned_count;
    uint64_t unplanned_bytes, row_bytes;
    table_state *tables;
    bool is_building;   /* it holds more than rows */
    bool holds_indexes; /* some view has indexes that are held back; it outlasts the section */
    bool has_indexes;   /* pg_dump's, which all come together */
    bool has_refreshes; /* and then no rows or indexes */
} parallel_section;

void section_init(parallel_section *section, restore_context *rs, session *main,
                  deferred_keys *deferred);

/* Once no worker is running. */
void section_free(parallel_section *section);

/* Takes the step's data over, whatever the outcome. It may wait for workers to read it. */
int section_add_copy(parallel_section *section, const step *copy, table_state *table,
                     const set_state *st, error *err);
int section_add_insert(parallel_section *section, const step *insert, table_state *table,
                       const set_state *st, error *err);

/* An index, a key or a foreign key, whose tables have their schemas. */
int section_add_building(parallel_section *section, const step *build, const set_state *st,
                         bool may_defer, error *err);

/* Each of these goes in a section that has no other kind of task. */
int section_add_refresh(parallel_section *section, const step *refresh, const set_state *st,
                        error *err);
int section_add_validation(parallel_section *section, deferred_key *key, error *err);

/* Builds the indexes that were held back for a refresh. The section is closed before and after. */
int section_build_held(parallel_section *section, error *err);

/* Lets the workers begin on the rows so far, while the leader is busy with something else. */
int section_start_rows(parallel_section *section, error *err);

/* The caller may complete *out. */
int section_add_serial(queued_statement **out, parallel_section *section, const step *later,
                       const set_state *st, error *err);

/* Has all the data that comes in order read. */
int section_read_data(parallel_section *section, error *err);

int section_close(parallel_section *section, error *err);

/* Analyzes every stale table of the current database. The section is closed before and after. */
int section_analyze_all(parallel_section *section, error *err);

#endif
