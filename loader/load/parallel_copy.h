/* The threads and connections that load one table from one feed, and commit it. */
#ifndef PGHAUL_LOAD_PARALLEL_COPY_H
#define PGHAUL_LOAD_PARALLEL_COPY_H

#include "loader/copy/copy_worker.h"
#include "loader/load/citus_nodes.h"
#include "loader/load/watchdog.h"
#include "loader/run/connector.h"

typedef struct crew {
    /* The caller sets these. */
    connector *connector;
    feed *feed;
    const table_info *table;
    amount commit_size; /* zeroed: every lane commits at the end, and only if all have succeeded */
    size_t threads;     /* that share the lane, where there is only one */
    const ledger *ledger;
    int (*before_commit)(void *context, error *err); /* the last one; may be NULL */
    void *context;
    struct rejects *rejects; /* if not NULL, bad rows go there, and no lane is shared */
    bool writes_shards;      /* the rows go straight to a distributed table */
    bool may_spread; /* over its nodes; only for lanes that commit together, with no ledger */

    lane *lanes;
    size_t lane_count;
    watchdog dog;
    spread nodes;
    double started;         /* crew_load() did */
    _Atomic size_t sharing; /* threads that are still at work on the only lane */
} crew;

/* Makes `conn` the first lane, with room for `jobs`. Takes it over if it succeeds. */
int crew_start(crew *c, pg_conn *conn, size_t jobs, error *err);

/* Adds lanes up to `jobs`. Settles for fewer, with a note, where it can't have them at once. */
int crew_grow(crew *c, size_t jobs, error *err);

/* Loads all that the feed has, and commits it durably. */
int crew_load(crew *c, error *err);

/* A trigger may send its rows elsewhere, so a commit of no rows can still have changed things. */
typedef struct crew_tally {
    result_table committed, in_doubt;
    uint64_t commits, first_commits, commits_in_doubt; /* the second: of the first lane */
} crew_tally;

crew_tally crew_count(const crew *c);

/* Hangs up, which rolls back what is left. */
void crew_free(crew *c);

#endif
