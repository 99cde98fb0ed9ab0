#include "loader/pg/connection.h"

#include <errno.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>

#include "formats/base/clock.h"
#include "loader/pg/blocking_call.h"

#define LOCAL_SOCKET_BUFFER (2 * 1024 * 1024)

static const char *result_field(const PGresult *res, int code)
{
    const char *text = PQresultErrorField(res, code);

    return text ? text : "";
}

static bool ends_session(const PGresult *res)
{
    const char *severity = result_field(res, PG_DIAG_SEVERITY_NONLOCALIZED);

    return strcmp(severity, "FATAL") == 0 || strcmp(severity, "PANIC") == 0;
}

static int copy_result(const PGresult *res, error *err)
{
    error_set(err, "%s", result_field(res, PG_DIAG_MESSAGE_PRIMARY));
    error_detail(err, "%s", result_field(res, PG_DIAG_MESSAGE_DETAIL));
    error_hint(err, "%s", result_field(res, PG_DIAG_MESSAGE_HINT));
    error_column(err, result_field(res, PG_DIAG_COLUMN_NAME));
    snprintf(err->sqlstate, sizeof err->sqlstate, "%s", result_field(res, PG_DIAG_SQLSTATE));
    if (ends_session(res))
        err->kind = ERROR_CONNECTION;
    return -1;
}

static void receive_notice(void *argument, const PGresult *res)
{
    pg_conn *conn = argument;
    error notice;

    conn->unexplained_at = 0;
    copy_result(res, &notice);
    if (ends_session(res))
        conn->fatal_error = notice;
    else if (conn->on_notice)
        conn->on_notice(result_field(res, PG_DIAG_SEVERITY_NONLOCALIZED), &notice,
                        conn->notice_context);
}

int pg_connection_error(const PGconn *raw, error *err)
{
    const char *text = PQerrorMessage(raw);
    size_t first = strcspn(text, "\n");
    size_t length = 0;

    error_set(err, "%.*s", (int)first, first ? text : "the connection to the server was lost");
    for (text += first; *text && length + 2 < sizeof err->detail;) {
        size_t space = strspn(text, " \t\n");

        text += space;
        if (space && length && *text)
            err->detail[length++] = ' ';
        if (*text)
            err->detail[length++] = *text++;
    }
    err->kind = ERROR_CONNECTION;
    return -1;
}

/* The server's last words explain a broken connection better than libpq can. */
int pg_broken(pg_conn *conn, error *err)
{
    pg_connection_error(conn->raw, err);
    if (!PQisBusy(conn->raw)) {
        PGresult *res = PQgetResult(conn->raw);

        if (res && ends_session(res))
            copy_result(res, &conn->fatal_error);
        PQclear(res);
    }
    if (conn->fatal_error.message[0])
        *err = conn->fatal_error;
    return -1;
}

int pg_result_error(pg_conn *conn, const PGresult *res, error *err)
{
    if (PQresultErrorField(res, PG_DIAG_SQLSTATE))
        return copy_result(res, err);
    if (PQresultStatus(res) == PGRES_FATAL_ERROR)
        return pg_broken(conn, err);
    error_set(err, "unexpected answer from the server: %s", PQresStatus(PQresultStatus(res)));
    err->kind = ERROR_CONNECTION;
    return -1;
}

/*
 * TCP sizes its own buffer, but a local socket's holds less than a batch, and the server would idle
 * while the next is encoded.
 */
static void widen_local_socket(int fd)
{
    struct sockaddr_storage address;
    socklen_t length = sizeof address;
    int size = LOCAL_SOCKET_BUFFER;

    if (getsockname(fd, (struct sockaddr *)&address, &length) == 0 && address.ss_family == AF_UNIX)
        setsockopt(fd, SOL_SOCKET, SO_SNDBUF, &size, sizeof size);
}

int pg_adopt(pg_conn **out, PGconn *raw, int stop_fd, error *err)
{
    if (PQsetnonblocking(raw, 1))
        return pg_connection_error(raw, err);
    *out = calloc(1, sizeof **out);
    if (!*out)
        return error_no_memory(err);
    widen_local_socket(PQsocket(raw));
    (*out)->raw = raw;
    (*out)->stop_fd = stop_fd;
    memcpy((*out)->durable_commit, "local", sizeof "local");
    PQsetNoticeReceiver(raw, receive_notice, *out);
    return 0;
}

static void send_cancels(void *subject)
{
    char ignored[256];

    for (PGcancel **request = subject; *request; request++)
        PQcancel(*request, ignored, sizeof ignored);
}

static void free_cancels(void *subject)
{
    for (PGcancel **request = subject; *request; request++)
        PQfreeCancel(*request);
    free(subject);
}

/* A server that is working or waiting for a lock wouldn't notice that its client has gone. */
static void cancel_active(pg_conn *const *conns, size_t count)
{
    PGcancel **requests = calloc(count + 1, sizeof(PGcancel *));
    size_t active = 0;
    error ignored;

    if (!requests)
        return;
    for (size_t i = 0; i < count; i++)
        if (conns[i] && PQtransactionStatus(conns[i]->raw) == PQTRANS_ACTIVE &&
            (requests[active] = PQgetCancel(conns[i]->raw)))
            active++;
    if (!active || blocking_call_run(send_cancels, free_cancels, requests, -1, 1, &ignored) == 0)
        free_cancels(requests);
}

void pg_close_all(pg_conn *const *conns, size_t count)
{
    cancel_active(conns, count);
    for (size_t i = 0; i < count; i++) {
        if (!conns[i])
            continue;
        PQfinish(conns[i]->raw);
        buffer_free(&conns[i]->preamble);
        free(conns[i]);
    }
}

void pg_close(pg_conn *conn)
{
    pg_close_all(&conn, 1);
}

int pg_wait(pg_conn *conn, short events, error *err)
{
    struct pollfd fds[] = {{.fd = PQsocket(conn->raw), .events = (short)(events | POLLIN)},
                           {.fd = conn->stop_fd, .events = POLLIN}};

    if (fds[0].fd < 0)
        return pg_broken(conn, err);
    while (!fds[0].revents) {
        bool in_grace = conn->grace > 0 && conn->deadline > 0;
        double left = in_grace ? conn->deadline - clock_now() : 0;
        int ready =
            in_grace ? poll(fds, 1, left > 0 ? (int)(left * 1000) + 1 : 0) : poll(fds, 2, -1);

        if (ready < 0) {
            if (errno != EINTR)
                return error_system(err, errno, "could not wait for the server");
        } else if (ready == 0) {
            return error_stopped(err);
        } else if (!in_grace && fds[1].revents) {
            if (conn->grace <= 0)
                return error_stopped(err);
            conn->deadline = clock_now() + conn->grace;
        }
    }
    if (fds[0].revents & ~POLLOUT) {
        conn->input_pending = true;
        conn->unexplained_at = clock_now();
        if (!PQconsumeInput(conn->raw))
            return pg_broken(conn, err);
    }
    return 0;
}

int pg_flush(pg_conn *conn, error *err)
{
    for (;;) {
        int left = PQflush(conn->raw);

        if (left < 0)
            return pg_broken(conn, err);
        if (left == 0)
            return 0;
        if (pg_wait(conn, POLLOUT, err))
            return -1;
    }
}

static int send_plainly(pg_conn *conn, const char *sql, error *err)
{
    return PQsendQuery(conn->raw, sql) ? pg_flush(conn, err) : pg_broken(conn, err);
}

static bool needs_preamble(const pg_conn *conn)
{
    return pg_is_shared(conn) && PQtransactionStatus(conn->raw) == PQTRANS_IDLE;
}

static int skip_preamble_result(pg_conn *conn, error *err)
{
    PGresult *res;
    error later;

    if (pg_next_result(&res, conn, err))
        return -1;

    bool failed = PQresultStatus(res) == PGRES_FATAL_ERROR;
    if (failed)
        pg_result_error(conn, res, err);
    PQclear(res);
    if (failed && err->kind == ERROR_FAILED && pg_collect(NULL, conn, &later))
        err->kind = later.kind;
    return failed ? -1 : 0;
}

/* The statements of one message are one transaction, which a BEGIN among them keeps open. */
int pg_send(pg_conn *conn, const char *sql, error *err)
{
    buffer both = {0};

    if (!needs_preamble(conn))
        return send_plainly(conn, sql, err);
    buffer_printf(&both, "%s%s", buffer_text(&conn->preamble), sql);

    int status = buffer_check(&both, err) ? -1 : send_plainly(conn, buffer_text(&both), err);
    buffer_free(&both);
    for (int i = 0; status == 0 && i < conn->preamble_statements; i++)
        status = skip_preamble_result(conn, err);
    return status;
}

int pg_next_result(PGresult **out, pg_conn *conn, error *err)
{
    *out = NULL;
    while (PQisBusy(conn->raw))
        if (pg_wait(conn, POLLIN, err))
            return -1;
    *out = PQgetResult(conn->raw);
    return 0;
}

int pg_collect(PGresult **out, pg_conn *conn, error *err)
{
    PGresult *last = NULL;
    PGresult *res;
    error later;
    int status = 0;

    while (status == 0 || err->kind == ERROR_FAILED) {
        if (pg_next_result(&res, conn, status ? &later : err)) {
            if (status)
                err->kind = later.kind;
            status = -1;
            break;
        }
        if (!res)
            break;
        PQclear(last);
        last = res;

        ExecStatusType kind = PQresultStatus(res);
        if (kind != PGRES_COMMAND_OK && kind != PGRES_TUPLES_OK && kind != PGRES_EMPTY_QUERY)
            status = pg_result_error(conn, res, err);
    }
    if (out)
        *out = status ? NULL : last;
    if (!out || status)
        PQclear(last);
    return status;
}

static int run_simple(PGresult **out, pg_conn *conn, const char *sql, error *err)
{
    return pg_send(conn, sql, err) ? -1 : pg_collect(out, conn, err);
}

static int run_with_values(PGresult **out, pg_conn *conn, const char *sql, int count,
                           const char *const *values, error *err)
{
    if (!PQsendQueryParams(conn->raw, sql, count, NULL, values, NULL, NULL, 0))
        return pg_broken(conn, err);
    return pg_flush(conn, err) ? -1 : pg_collect(out, conn, err);
}

/* A statement with parameters is alone in its message, so the preamble needs one of its own. */
static int run_enclosed(PGresult **out, pg_conn *conn, const char *sql, int count,
                        const char *const *values, error *err)
{
    error later;

    if (run_simple(NULL, conn, "BEGIN", err))
        return -1;
    if (run_with_values(out, conn, sql, count, values, err)) {
        if (err->kind == ERROR_FAILED && run_simple(NULL, conn, "ROLLBACK", &later))
            err->kind = later.kind;
        return -1;
    }
    if (run_simple(NULL, conn, "COMMIT", err) == 0)
        return 0;
    if (out) {
        PQclear(*out);
        *out = NULL;
    }
    return -1;
}

int pg_query(PGresult **out, pg_conn *conn, const char *sql, int count, const char *const *values,
             error *err)
{
    if (out)
        *out = NULL;
    if (!count)
        return run_simple(out, conn, sql, err);
    return (needs_preamble(conn) ? run_enclosed : run_with_values)(out, conn, sql, count, values,
                                                                   err);
}

int pg_execute(pg_conn *conn, const char *sql, error *err)
{
    return pg_query(NULL, conn, sql, 0, NULL, err);
}

int pg_execute_buffer(pg_conn *conn, buffer *sql, error *err)
{
    return buffer_check(sql, err) ? -1 : pg_execute(conn, buffer_text(sql), err);
}

PRINTF_LIKE(4, 0)
static int query_formatted(PGresult **out, pg_conn *conn, error *err, const char *format,
                           va_list args)
{
    buffer sql = {0};

    buffer_vprintf(&sql, format, args);

    int status =
        buffer_check(&sql, err) ? -1 : pg_query(out, conn, buffer_text(&sql), 0, NULL, err);
    buffer_free(&sql);
    return status;
}

int pg_executef(pg_conn *conn, error *err, const char *format, ...)
{
    va_list args;

    va_start(args, format);
    int status = query_formatted(NULL, conn, err, format, args);
    va_end(args);
    return status;
}

int pg_queryf(PGresult **out, pg_conn *conn, error *err, const char *format, ...)
{
    va_list args;

    *out = NULL;
    va_start(args, format);
    int status = query_formatted(out, conn, err, format, args);
    va_end(args);
    return status;
}

int pg_askf(bool *out, pg_conn *conn, error *err, const char *format, ...)
{
    PGresult *res = NULL;
    va_list args;

    va_start(args, format);
    int status = query_formatted(&res, conn, err, format, args);
    va_end(args);
    *out = status == 0 && PQntuples(res) && pg_get_bool(res, 0, 0);
    PQclear(res);
    return status;
}

void pg_write_durable(buffer *sql, const pg_conn *conn)
{
    buffer_printf(sql, "SELECT pg_catalog.set_config('synchronous_commit', '%s', true);",
                  conn->durable_commit);
}

static int commit_write(pg_conn *conn, const char *write, error *err)
{
    buffer sql = {0};

    pg_write_durable(&sql, conn);
    buffer_puts(&sql, write);

    int status = pg_execute_buffer(conn, &sql, err);
    buffer_free(&sql);
    return status;
}

/*
 * A synchronous commit flushes all the WAL before it, but only if its transaction wrote some.
 * These two writes need no privilege by default, fire no trigger and leave nothing behind.
 */
int pg_make_durable(pg_conn *conn, error *err)
{
    if (commit_write(conn, "SELECT pg_catalog.lo_unlink(pg_catalog.lo_create(0))", err) == 0)
        return 0;
    if (err->kind != ERROR_FAILED)
        return -1;
    return commit_write(conn, "SELECT pg_catalog.pg_logical_emit_message(true, 'pghaul', '')", err);
}

int pg_settle(pg_conn *conn, error *err)
{
    PGresult *res;

    if (conn->has_outer_transaction)
        return 0;
    conn->grace = 1;
    if (pg_query(&res, conn, "SHOW synchronous_commit", 0, NULL, err))
        return -1;

    bool is_off = strcmp(PQgetvalue(res, 0, 0), "off") == 0;
    PQclear(res);
    return is_off ? pg_make_durable(conn, err) : 0;
}

int pg_version(const pg_conn *conn)
{
    return PQserverVersion(conn->raw);
}

const char *pg_database(const pg_conn *conn)
{
    return PQdb(conn->raw);
}

const char *pg_user(const pg_conn *conn)
{
    return PQuser(conn->raw);
}

const char *pg_host(const pg_conn *conn)
{
    return PQhost(conn->raw);
}

const char *pg_host_address(const pg_conn *conn)
{
    return PQhostaddr(conn->raw);
}

const char *pg_port(const pg_conn *conn)
{
    return PQport(conn->raw);
}

bool pg_in_transaction(const pg_conn *conn)
{
    return PQtransactionStatus(conn->raw) != PQTRANS_IDLE;
}

bool pg_in_failed_transaction(const pg_conn *conn)
{
    return PQtransactionStatus(conn->raw) == PQTRANS_INERROR;
}

bool pg_was_given(const pg_conn *conn, const char *keyword)
{
    PQconninfoOption *all = PQconninfo(conn->raw);
    bool is_given = !all;

    for (const PQconninfoOption *option = all; option && option->keyword; option++)
        is_given |= strcmp(option->keyword, keyword) == 0 && option->val && *option->val;
    PQconninfoFree(all);
    return is_given;
}

const char *pg_parameter(const pg_conn *conn, const char *name)
{
    const char *value = PQparameterStatus(conn->raw, name);

    return value ? value : "";
}

int64_t pg_get_int(const PGresult *res, int row, int column)
{
    return strtoll(PQgetvalue(res, row, column), NULL, 10);
}

bool pg_get_bool(const PGresult *res, int row, int column)
{
    return PQgetvalue(res, row, column)[0] == 't';
}

int pg_query_count(int *out, pg_conn *conn, const char *sql, error *err)
{
    PGresult *res;

    if (pg_query(&res, conn, sql, 0, NULL, err))
        return -1;

    int64_t count = PQntuples(res) ? pg_get_int(res, 0, 0) : 0;
    *out = count > 0 ? (int)count : 0;
    PQclear(res);
    return 0;
}
