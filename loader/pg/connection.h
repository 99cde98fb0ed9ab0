/*
 * A libpq connection whose every wait ends, with ERROR_STOPPED, when the run stops. After that
 * error or ERROR_CONNECTION it is only good for closing. One thread uses it at a time.
 */
#ifndef PGHAUL_PG_CONNECTION_H
#define PGHAUL_PG_CONNECTION_H

#include <libpq-fe.h>
#include <stdbool.h>

#include "formats/base/buffer.h"

/* A notice or warning from the server; `severity` is not translated. */
typedef void (*pg_notice_fn)(const char *severity, const error *notice, void *context);

typedef struct pg_conn {
    PGconn *raw; /* only for this folder */
    int stop_fd;
    double grace;          /* seconds for which a wait outlasts the stop */
    double deadline;       /* when that grace ends; 0 until the stop is seen */
    bool input_pending;    /* the server sent something while it was being sent COPY data */
    double unexplained_at; /* when it last did, or 0 if a notice has come since */
    error fatal_error;     /* a FATAL message that came between statements, if it has a message */
    pg_notice_fn on_notice;
    void *notice_context;

    char durable_commit[16]; /* the session's synchronous_commit as it began, but never off */

    /* Its owner has begun a transaction, and will commit it. Until then, no writer does either. */
    bool has_outer_transaction;

    bool has_module; /* pghaul has loaded the server module into the session */
    bool is_pooled;
    int first_pid;   /* of the server process that set it up */
    buffer preamble; /* if the session is shared, the settings that start each transaction */
    int preamble_statements;
} pg_conn;

/* Takes `raw` over if it succeeds. */
int pg_adopt(pg_conn **out, PGconn *raw, int stop_fd, error *err);

/* Whether others may use its session between one transaction and the next. */
static inline bool pg_is_shared(const pg_conn *conn)
{
    return conn->preamble_statements > 0;
}

/* Cancels what is running and hangs up, which rolls back. Accepts NULL. */
void pg_close(pg_conn *conn);

/* The same for many, giving a silent server one second for all of them. */
void pg_close_all(pg_conn *const *conns, size_t count);

/* Runs one or more statements, and drops their rows. */
int pg_execute(pg_conn *conn, const char *sql, error *err);
int pg_execute_buffer(pg_conn *conn, buffer *sql, error *err);
int pg_executef(pg_conn *conn, error *err, const char *format, ...) PRINTF_LIKE(3, 4);

/* Runs one statement with text parameters, or several with none. The caller clears *out. */
int pg_query(PGresult **out, pg_conn *conn, const char *sql, int count, const char *const *values,
             error *err);

/* Runs one or more statements, and gives the last one's rows. The caller clears *out. */
int pg_queryf(PGresult **out, pg_conn *conn, error *err, const char *format, ...) PRINTF_LIKE(4, 5);

/* The same for a query whose answer is one boolean. No row is false. */
int pg_askf(bool *out, pg_conn *conn, error *err, const char *format, ...) PRINTF_LIKE(4, 5);

/* Runs a query for one number. No row, or a number below 0, gives 0. */
int pg_query_count(int *out, pg_conn *conn, const char *sql, error *err);

/* The steps of the above. pg_collect() reads every result, and gives the last to any `out`. */
int pg_send(pg_conn *conn, const char *sql, error *err);
int pg_flush(pg_conn *conn, error *err);
int pg_next_result(PGresult **out, pg_conn *conn, error *err);
int pg_collect(PGresult **out, pg_conn *conn, error *err);

/* Waits until the socket is ready for any of poll()'s `events`, and reads what has come. */
int pg_wait(pg_conn *conn, short events, error *err);

/* These fill *err from a failed result, or from a failed connection, and return -1. */
int pg_result_error(pg_conn *conn, const PGresult *res, error *err);
int pg_broken(pg_conn *conn, error *err);
int pg_connection_error(const PGconn *raw, error *err);

/* Appends a statement that makes the transaction commit as durably as the user's own would. */
void pg_write_durable(buffer *sql, const pg_conn *conn);

/* Makes sure that all that has been committed, even asynchronously, is on the server's disk. */
int pg_make_durable(pg_conn *conn, error *err);

/* The same, for a connection whose own commits may have been asynchronous. Outlasts a stop. */
int pg_settle(pg_conn *conn, error *err);

/* What libpq knows without asking the server. The version is a number, such as 170002. */
int pg_version(const pg_conn *conn);
const char *pg_database(const pg_conn *conn);
const char *pg_user(const pg_conn *conn);
const char *pg_host(const pg_conn *conn);
const char *pg_host_address(const pg_conn *conn);
const char *pg_port(const pg_conn *conn);

/* The first is also true of a failed transaction, and of a broken connection. */
bool pg_in_transaction(const pg_conn *conn);
bool pg_in_failed_transaction(const pg_conn *conn);

/* Whether a connection parameter has a value, from any source. True if that can't be found out. */
bool pg_was_given(const pg_conn *conn, const char *keyword);

/* A setting that the server reports, or "". */
const char *pg_parameter(const pg_conn *conn, const char *name);

int64_t pg_get_int(const PGresult *res, int row, int column);
bool pg_get_bool(const PGresult *res, int row, int column);

#endif
