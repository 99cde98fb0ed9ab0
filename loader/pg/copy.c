#include "loader/pg/copy.h"

#include <poll.h>
#include <stdlib.h>

#include "formats/base/clock.h"

#define NOTICE_SECONDS 2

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

void pg_copy_started(pg_conn *conn)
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
            pg_copy_started(conn);
            return 0;
        }
    }
}

int pg_copy_put(pg_conn *conn, const char *data, size_t length, error *err)
{
    for (size_t at = 0; at < length; at += MESSAGE_SIZE) {
        size_t size = length - at < MESSAGE_SIZE ? length - at : MESSAGE_SIZE;

        if (PQputCopyData(conn->raw, data + at, (int)size) != 1)
            return pg_broken(conn, err);
        if (pg_flush(conn, err))
            return -1;
    }

    struct pollfd readable = {.fd = PQsocket(conn->raw), .events = POLLIN};
    return poll(&readable, 1, 0) > 0 ? pg_wait(conn, POLLIN, err) : 0;
}

/* A notice would have been whole by now. Before 14, the server also reports settings in a COPY. */
bool pg_copy_has_failed(const pg_conn *conn)
{
    return conn->unexplained_at > 0 && clock_now() - conn->unexplained_at > NOTICE_SECONDS &&
           PQserverVersion(conn->raw) >= 140000;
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

    if (end_data(&res, conn, "given up by the client", err))
        return -1;
    finish_failed(conn, res, err);
    return err->kind == ERROR_FAILED ? 0 : -1;
}
