/* COPY FROM STDIN on a connection. */
#ifndef PGHAUL_PG_COPY_H
#define PGHAUL_PG_COPY_H

#include "loader/pg/connection.h"

/* Runs statements until one of them, a COPY, waits for data. */
int pg_copy_begin(pg_conn *conn, const char *sql, error *err);

/* For a caller that has itself seen the server ask for data. */
void pg_copy_started(pg_conn *conn);

/*
 * Sends data. This succeeds even after the server has refused the COPY; conn->heard is then set,
 * and pg_copy_end() gives the reason.
 */
int pg_copy_put(pg_conn *conn, const char *data, size_t length, error *err);

/* For a COPY that must not be ended on suspicion: whether what was heard can only be an error. */
bool pg_copy_has_failed(const pg_conn *conn);

/*
 * Ends the data, and finishes the statements that came after the COPY. If the server refused it,
 * `context` gets the server's account of where it was.
 */
int pg_copy_end(uint64_t *rows, buffer *context, pg_conn *conn, error *err);

/* Makes the server fail the COPY. Succeeds if the connection can still be used. */
int pg_copy_abort(pg_conn *conn, error *err);

#endif
