/* The threads and connections that load one table from one batch source, and commit it. */
#ifndef PGHAUL_LOAD_PARALLEL_COPY_H
#define PGHAUL_LOAD_PARALLEL_COPY_H

#include "loader/copy/copy_worker.h"
#include "loader/load/citus_nodes.h"
#include "loader/load/watchdog.h"
#include "loader/run/connector.h"

typedef struct parallel_copy {
    /* The caller sets these. */
    connector *connector;
    batch_source *batches;
    const table_info *table;
    amount
        commit_size; /* zeroed: every writer commits at the end, and only if all have succeeded */
    size_t threads;  /* that share the writer, where there is only one */
    const ledger *ledger;
    int (*before_commit)(void *context, error *err); /* the last one; may be NULL */
    void *context;
    struct rejects *rejects;  /* if not NULL, bad rows go there, and no writer is shared */
    bool writes_shards;       /* the rows go straight to a distributed table */
    bool may_use_citus_nodes; /* over its nodes; only for writers that commit together, with no
                                 ledger */

    copy_writer *writers;
    size_t writer_count;
    watchdog dog;
    citus_nodes nodes;
    double started;         /* parallel_copy_load() did */
    _Atomic size_t sharing; /* threads that are still at work on the only writer */
} parallel_copy;

/* Makes `conn` the first writer, with room for `jobs`. Takes it over if it succeeds. */
int parallel_copy_start(parallel_copy *parallel, pg_conn *conn, size_t jobs, error *err);

/* Adds writers up to `jobs`. Settles for fewer, with a note, where it can't have them at once. */
int parallel_copy_grow(parallel_copy *parallel, size_t jobs, error *err);

/* Loads all that the batch source has, and commits it durably. */
int parallel_copy_load(parallel_copy *parallel, error *err);

/* A trigger may send its rows elsewhere, so a commit of no rows can still have changed things. */
typedef struct copy_counts {
    result_table committed, in_doubt;
    uint64_t commits, first_commits, commits_in_doubt; /* the second: of the first writer */
} copy_counts;

copy_counts parallel_copy_count(const parallel_copy *parallel);

/* Hangs up, which rolls back what is left. */
void parallel_copy_free(parallel_copy *parallel);

#endif
