#include "loader/pg/copy.h"

#include <poll.h>
#include <stdlib.h>

#include "formats/base/clock.h"

#define NOTICE_SECONDS 2
#define GIVEN_UP "given up by the client"

/* Both ends hold a whole message in memory, and libpq shifts what it couldn't send yet. */
#define MESSAGE_SIZE 65536

/* Reads the results that follow a failed one, and keeps its error. */
static int finish_failed(pg_conn *conn, PGresult *res, error *err)
{
    error later;

    pg_result_error(conn, res, err);
    PQclear(res);
    if (err->kind == ERROR_FAILED && pg_collect(NULL, conn, &later))
        err->kind = later.kind;
    return -1;
}

static void note_copy_started(pg_conn *conn)
{
    conn->input_pending = false;
    conn->unexplained_at = 0;
}

int pg_copy_begin(pg_conn *conn, const char *sql, error *err)
{
    if (pg_send(conn, sql, err))
        return -1;
    for (;;) {
        PGresult *res;

        if (pg_next_result(&res, conn, err))
            return -1;
        if (!res)
            return error_set(err, "the server did not ask for COPY data");

        ExecStatusType kind = PQresultStatus(res);
        if (kind != PGRES_COPY_IN && kind != PGRES_COMMAND_OK && kind != PGRES_TUPLES_OK)
            return finish_failed(conn, res, err);
        PQclear(res);
        if (kind == PGRES_COPY_IN) {
            note_copy_started(conn);
            return 0;
        }
    }
}

int pg_copy_queue(pg_conn *conn, const char *data, size_t length, error *err)
{
    return !length || PQputCopyData(conn->raw, data, (int)length) == 1 ? 0 : pg_broken(conn, err);
}

int pg_copy_put(pg_conn *conn, const char *data, size_t length, error *err)
{
    for (size_t at = 0; at < length; at += MESSAGE_SIZE) {
        size_t size = length - at < MESSAGE_SIZE ? length - at : MESSAGE_SIZE;

        if (pg_copy_queue(conn, data + at, size, err) || pg_flush(conn, err))
            return -1;
    }

    struct pollfd readable = {.fd = PQsocket(conn->raw), .events = POLLIN};
    return poll(&readable, 1, 0) > 0 ? pg_wait(conn, POLLIN, err) : 0;
}

/* A notice would have been whole by now. Before 14, the server also reports settings in a COPY. */
bool pg_copy_has_failed(const pg_conn *conn)
{
    return conn->unexplained_at > 0 && clock_now() - conn->unexplained_at > NOTICE_SECONDS &&
           pg_version(conn) >= 140000;
}

static int end_data(PGresult **out, pg_conn *conn, const char *reason, error *err)
{
    *out = NULL;
    if (PQputCopyEnd(conn->raw, reason) != 1)
        return pg_broken(conn, err);
    if (pg_flush(conn, err) || pg_next_result(out, conn, err))
        return -1;
    return *out ? 0 : pg_broken(conn, err);
}

int pg_copy_end(uint64_t *rows, buffer *context, pg_conn *conn, error *err)
{
    PGresult *res;

    buffer_clear(context);
    if (end_data(&res, conn, NULL, err))
        return -1;
    if (PQresultStatus(res) != PGRES_COMMAND_OK) {
        const char *where = PQresultErrorField(res, PG_DIAG_CONTEXT);

        buffer_puts(context, where ? where : "");
        return finish_failed(conn, res, err);
    }
    *rows = strtoull(PQcmdTuples(res), NULL, 10);
    PQclear(res);
    return pg_collect(NULL, conn, err);
}

int pg_copy_abort(pg_conn *conn, error *err)
{
    PGresult *res;

    if (end_data(&res, conn, GIVEN_UP, err))
        return -1;
    finish_failed(conn, res, err);
    return err->kind == ERROR_FAILED ? 0 : -1;
}

typedef struct exchange {
    pg_conn *conn;
    const pg_handlers *handlers;
    bool has_failed; /* a statement has, and the connection is still good */
} exchange;

/* If the rows can't be read, the COPY is made to fail, and that reason is the one to keep. */
static int give_rows(exchange *x, error *err)
{
    const pg_handlers *h = x->handlers;
    bool is_whole = false;

    note_copy_started(x->conn);
    if (h->on_copy_in && h->on_copy_in(&is_whole, h->context, err)) {
        if (err->kind != ERROR_FAILED)
            return -1;
        x->has_failed = true;
    }
    if (PQputCopyEnd(x->conn->raw, is_whole && !x->has_failed ? NULL : GIVEN_UP) != 1)
        return pg_broken(x->conn, err);
    return pg_flush(x->conn, err);
}

/* The server sends each row of a COPY as one message. */
static int take_rows(exchange *x, error *err)
{
    for (;;) {
        char *data = NULL;
        int length = PQgetCopyData(x->conn->raw, &data, 1);

        if (length > 0 && x->handlers->on_copy_row)
            x->handlers->on_copy_row(x->handlers->context, data, (size_t)length);
        PQfreemem(data);
        if (length < 0)
            return length == -1 ? 0 : pg_broken(x->conn, err);
        if (length == 0 && pg_wait(x->conn, POLLIN, err))
            return -1;
    }
}

static int take_failure(exchange *x, const PGresult *res, error *err)
{
    error from_server;

    pg_result_error(x->conn, res, &from_server);
    if (x->has_failed && from_server.kind == ERROR_FAILED)
        return 0;
    x->has_failed = true;
    *err = from_server;
    if (x->handlers->on_failure)
        x->handlers->on_failure(x->handlers->context, res, err);
    return err->kind == ERROR_FAILED ? 0 : -1;
}

static int take_result(exchange *x, PGresult *res, error *err)
{
    switch (PQresultStatus(res)) {
    case PGRES_COPY_IN:
        return give_rows(x, err);
    case PGRES_COPY_OUT:
        return take_rows(x, err);
    case PGRES_COMMAND_OK:
    case PGRES_TUPLES_OK:
    case PGRES_EMPTY_QUERY:
        if (x->handlers->on_success)
            x->handlers->on_success(x->handlers->context, res);
        return 0;
    default:
        return take_failure(x, res, err);
    }
}

int pg_exchange(pg_conn *conn, const char *sql, const pg_handlers *handlers, error *err)
{
    exchange x = {.conn = conn, .handlers = handlers};
    PGresult *res;
    int status = pg_send(conn, sql, err);

    while (status == 0 && (status = pg_next_result(&res, conn, err)) == 0 && res) {
        status = take_result(&x, res, err);
        PQclear(res);
    }
    return status || x.has_failed ? -1 : 0;
}
