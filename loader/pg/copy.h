/* COPY to and from the server. */
#ifndef PGHAUL_PG_COPY_H
#define PGHAUL_PG_COPY_H

#include "loader/pg/connection.h"

/* Runs statements until one of them, a COPY, waits for data. */
int pg_copy_begin(pg_conn *conn, const char *sql, error *err);

/*
 * Sends data. This succeeds even after the server has refused the COPY; conn->input_pending is then
 * set, and pg_copy_end() gives the reason.
 */
int pg_copy_put(pg_conn *conn, const char *data, size_t length, error *err);

/* The same for a little data, which goes out with the end of the COPY. */
int pg_copy_queue(pg_conn *conn, const char *data, size_t length, error *err);

/* For a COPY that must not be ended on suspicion: whether what the server sent can only be an
 * error. */
bool pg_copy_has_failed(const pg_conn *conn);

/*
 * Ends the data, and finishes the statements that came after the COPY. If the server refused it,
 * `context` gets the server's account of where it was.
 */
int pg_copy_end(uint64_t *rows, buffer *context, pg_conn *conn, error *err);

/* Makes the server fail the COPY. Succeeds if the connection can still be used. */
int pg_copy_abort(pg_conn *conn, error *err);

/* What to do with the answers to a query of several statements. Any function may be NULL. */
typedef struct pg_handlers {
    void *context;
    void (*on_success)(void *context, PGresult *res);

    /* The server has failed a statement. This may add to *err, which has the server's message. */
    void (*on_failure)(void *context, const PGresult *res, error *err);

    /* Sends a COPY's data. The COPY is made to fail unless this succeeds and sets *is_whole. */
    int (*on_copy_in)(bool *is_whole, void *context, error *err);

    /* Takes one row of a COPY TO, with its line break. */
    void (*on_copy_row)(void *context, const char *row, size_t length);
} pg_handlers;

/*
 * Sends a query and reads all its answers. *err is the first failure, unless the connection was
 * lost or the run stopped after that.
 */
int pg_exchange(pg_conn *conn, const char *sql, const pg_handlers *handlers, error *err);

#endif
