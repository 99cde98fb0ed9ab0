/*
 * How far a restore has come. The leader says what work is planned, each connection says what it is
 * running, and the watcher adds what the server says of that. estimate.c turns it all into a time.
 */
#ifndef PGHAUL_RESTORE_PROGRESS_PROGRESS_H
#define PGHAUL_RESTORE_PROGRESS_PROGRESS_H

#include "loader/restore/exec/statement.h"

struct session;

/* One table's rows, or one statement. */
typedef struct planned_work {
    span_kind kind;
    table_state *table; /* or NULL */
    double weight;      /* of an index, against a B-tree on one column */
    double seconds;     /* that it took */
    bool is_done;
    struct planned_work *next;
} planned_work;

/* What one connection is running. */
typedef struct activity {
    double since; /* 0 while it is idle */
    int pid;
    span_kind kind;
    char object[256];   /* in UTF-8 */
    planned_work *work; /* if it is a single statement */

    /* From the watcher. */
    double part; /* that is done, or 0 if the server doesn't say */
    char wait[96];
} activity;

typedef struct restore_progress {
    pthread_mutex_t lock; /* guards all the rest, and the planned work */
    arena memory;
    activity *activities; /* by connection, the leader's first; NULL if nobody watches */
    size_t count;
    planned_work *work;
    double data_seconds; /* that connections have spent on rows, and no longer do */

    bool has_module;
    bool has_schema; /* so indexes may follow the rows */
    bool is_cluster; /* so more databases may follow */
    bool is_planned; /* no more rows or indexes are expected */
    bool has_views;  /* to refresh, which may take any time */

    double shown_fraction;
} restore_progress;

void progress_init(restore_progress *p);
void progress_free(restore_progress *p);

/* Before any other thread uses it. Without this, the other functions do nothing. */
int progress_enable(restore_progress *p, size_t connections, error *err);

/* Sets one of its flags. */
void progress_set(restore_progress *p, bool *flag, bool value);

/* NULL if there is no memory, or nobody watches. */
planned_work *progress_plan(restore_progress *p, span_kind kind, table_state *table, double weight);

/* For work that has ended in any way. Accepts NULL. */
void progress_finish(restore_progress *p, planned_work *work);

/* Around each query, or each connection's part in a COPY. */
void progress_begin(restore_progress *p, const struct session *s, queued_statement *const *items,
                    size_t count);
void progress_end(restore_progress *p, const struct session *s);

/* A run's `estimate` function, whose context is the restore's. */
void progress_estimate(run_estimate *out, void *context);

#endif
