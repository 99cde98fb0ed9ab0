/*
 * One connection's share of a load: its transaction, its open COPY, and the count of what went
 * through them. A writer with no connection only counts, for a dry run. One thread uses it at a
 * time.
 */
#ifndef PGHAUL_COPY_COPY_WRITER_H
#define PGHAUL_COPY_COPY_WRITER_H

#include "loader/copy/encode.h"
#include "loader/report/result.h"

/* A zeroed writer, given a connection, is ready for use. */
typedef struct copy_writer {
    pg_conn *conn; /* owned */
    bool freeze;   /* the table was created or truncated in this transaction */
    bool in_transaction;
    bool is_away; /* on another node, whose types have other OIDs; the parallel copy has checked
                     them */
    const table_info *table;   /* the only one that it loads, which must keep its name; or NULL */
    const table_info *checked; /* its types are known to hold for this transaction */
    bool in_doubt;             /* COMMIT was sent, and its answer has not come */
    result_table pending, committed; /* neither has a name */
    uint64_t commits;
    uint64_t dropped; /* rows that the server was sent, and rightly did not store */

    /* Where a ledger is kept, each commit writes what it holds there first. */
    const ledger *ledger;
    ledger_part unrecorded;
    result_table recorded;                    /* of `pending` */
    const char *recorded_table;               /* whose storage each part notes, or NULL */
    const char *before_record, *after_record; /* SQL around each write, or NULL */

    /* The open COPY, if there is a plan. */
    const copy_plan *plan;
    bool binary;
    uint64_t copy_rows, copy_bytes;
    line_map lines;
    buffer sql, context;

    /* Odd while the writer is with the server, and new for each visit. Any thread may read it. */
    _Atomic uint64_t visit;
} copy_writer;

int copy_writer_begin(copy_writer *writer, error *err);

/* Fails if the table has changed since it was described. Once a transaction is enough. */
int copy_writer_check_table(copy_writer *writer, const table_info *table, error *err);

/* Sends rows, beginning a transaction or a COPY as needed. An error may be about earlier rows. */
int copy_writer_send(copy_writer *writer, const encoded_batch *rows, error *err);

/* Ends the open COPY, if any, which moves its rows into `pending`. */
int copy_writer_end_copy(copy_writer *writer, error *err);

/* Ends the open COPY, and writes to the ledger, in the transaction, what has been sent so far. */
int copy_writer_record(copy_writer *writer, error *err);

/* Forgets the open COPY and makes it fail, if there is one. The transaction is left failed. */
int copy_writer_abort_copy(copy_writer *writer, error *err);

/* Has the server make every check that could still fail the transaction. */
int copy_writer_prepare(copy_writer *writer, error *err);

/* Commits in two steps, so that many writers can do it at once. They outlast a stop by a moment. */
int copy_writer_send_commit(copy_writer *writer, error *err);
int copy_writer_await_commit(copy_writer *writer, error *err);
int copy_writer_commit(copy_writer *writer, error *err);

/* Forgets the transaction and leaves the connection ready for another. */
int copy_writer_rollback(copy_writer *writer, error *err);

/* Closes the connection, which rolls back. The counts stay. */
void copy_writer_close(copy_writer *writer);
void copy_writer_close_all(copy_writer *writers, size_t count);

#endif
