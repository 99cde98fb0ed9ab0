/* Runs many read-only statements on the workers: large ones first, and small ones many at a time.
 */
#ifndef PGHAUL_VERIFY_QUERY_BATCH_H
#define PGHAUL_VERIFY_QUERY_BATCH_H

#include "loader/verify/verifier.h"

/* As much as a worker takes at once, unless one statement is more. */
#define QUERY_PAGES 1024

/* A COPY TO, or a SELECT of one row: a count, and perhaps a text. */
typedef struct batched_query {
    const char *sql;
    uint64_t pages; /* that it reads */
    void *subject;

    row_checksum found; /* a SELECT's count is its `rows` */
    const char *text;
    saved_error failure;
} batched_query;

/* A zeroed list is empty. */
typedef struct query_batch {
    arena memory;
    batched_query *items;
    size_t count;
    buffer sql; /* of the next */
} query_batch;

/* Takes the list's `sql`, and empties it. Running out of memory makes query_batch_run() fail. */
void query_batch_add(query_batch *list, uint64_t pages, void *about);

/* Changes their order. A statement that the server fails is no failure of this. */
int query_batch_run(query_batch *list, verifier *v, const expected_database *db, error *err);

/* Leaves the list empty. */
void query_batch_free(query_batch *list);

/* How many of a relation's pages one statement should read. */
uint64_t query_stride(uint64_t pages);

/* Runs one COPY TO, and adds its rows to *sum. */
int query_copy(row_checksum *sum, pg_conn *conn, const char *sql, error *err);

#endif
