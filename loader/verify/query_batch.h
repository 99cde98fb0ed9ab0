/* Runs many read-only statements on the workers: large ones first, and small ones many at a time.
 */
#ifndef PGHAUL_VERIFY_QUERY_BATCH_H
#define PGHAUL_VERIFY_QUERY_BATCH_H

#include "loader/verify/verifier.h"

/* As much as a worker takes at once, unless one probe is more. */
#define PROBE_PAGES 1024

/* A COPY TO, or a SELECT of one row: a count, and perhaps a text. */
typedef struct probe {
    const char *sql;
    uint64_t pages; /* that it reads */
    void *subject;

    digest found; /* a SELECT's count is its `rows` */
    const char *text;
    mishap failure;
} probe;

/* A zeroed list is empty. */
typedef struct probe_list {
    arena memory;
    probe *items;
    size_t count;
    buffer sql; /* of the next */
} probe_list;

/* Takes the list's `sql`, and empties it. Running out of memory makes probe_run() fail. */
void probe_add(probe_list *list, uint64_t pages, void *about);

/* Changes their order. A statement that the server fails is no failure of this. */
int probe_run(probe_list *list, verifier *v, const expected_database *db, error *err);

/* Leaves the list empty. */
void probe_list_free(probe_list *list);

/* How many of a relation's pages one probe should read. */
uint64_t probe_stride(uint64_t pages);

/* Runs one COPY TO, and adds its rows to *sum. */
int probe_copy(digest *sum, pg_conn *conn, const char *sql, error *err);

#endif
