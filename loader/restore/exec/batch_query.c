#include "loader/restore/exec/batch_query.h"

#include <poll.h>
#include <stdlib.h>
#include <string.h>

#include "loader/restore/exec/copy_raw.h"
#include "loader/restore/exec/ledger_record.h"

static item *current_item(const attempt *a)
{
    return a->items[a->at < a->count ? a->at : a->count - 1];
}

static bool is_streamed(const item *it)
{
    return it->fill && !it->fill->is_small;
}

static bool is_recorded_afterwards(const session *s, const item *it)
{
    return is_streamed(it) || query_is_private(s, it);
}

static void write_query(attempt *a)
{
    session *s = a->session;
    const state *st = s->state;

    buffer_clear(&s->sql);
    ledger_part_clear(&s->lane.unrecorded);
    for (size_t i = 0; i < a->count; i++) {
        item *it = a->items[i];

        it->offset = s->sql.length;
        it->preamble = s->is_pinned || session_has_failed_transaction(s)
                           ? 0
                           : state_switch(&s->sql, st, it->state);
        st = it->state;
        buffer_append(&s->sql, it->text, it->length);
        if (i + 1 < a->count)
            buffer_puts(&s->sql, "\n;");
        if (!is_recorded_afterwards(s, it))
            record_add(s, it);
    }
    a->is_recorded = record_is_on(s->restoration) && s->lane.unrecorded.ranges.length;
    if (a->is_recorded) {
        buffer_puts(&s->sql, "\n;");
        record_write(&s->sql, s, st);
    }
    a->hidden = a->items[0]->preamble;
}

/* With SQL_ASCII on either side nothing is converted, and the server counts in its own encoding. */
static int counting_encoding(const pg_conn *conn)
{
    const char *client = pg_parameter(conn, "client_encoding");
    const char *server = pg_parameter(conn, "server_encoding");
    bool is_converted = strcmp(client, "SQL_ASCII") != 0 && strcmp(server, "SQL_ASCII") != 0;

    return pg_char_to_encoding(is_converted ? client : server);
}

/* A syntax error comes before any statement has run, with its place counted in characters. */
static size_t item_at_position(const attempt *a, const char *position)
{
    buffer *sql = &a->session->sql;
    const char *text = buffer_text(sql);
    int encoding = counting_encoding(a->session->lane.conn);
    size_t offset = 0;
    size_t index = 0;

    for (long left = strtol(position, NULL, 10); left > 1 && offset < sql->length; left--)
        offset += (size_t)PQmblen(text + offset, encoding);
    while (index + 1 < a->count && a->items[index + 1]->offset <= offset)
        index++;
    return index;
}

static void take_error(attempt *a, const PGresult *res)
{
    const char *position = PQresultErrorField(res, PG_DIAG_STATEMENT_POSITION);
    const char *context = PQresultErrorField(res, PG_DIAG_CONTEXT);
    error from_server;

    pg_result_error(a->session->lane.conn, res, &from_server);
    if (a->has_failed && from_server.kind == ERROR_FAILED)
        return;
    a->has_failed = true;
    *a->err = from_server;
    if (a->at == 0 && position)
        a->at = item_at_position(a, position);
    if (current_item(a)->fill && context)
        verbatim_locate(a->err, current_item(a)->fill, context);
}

static void take_success(attempt *a, PGresult *res)
{
    if (a->hidden) {
        a->hidden--;
        return;
    }
    if (a->at == a->count)
        return;
    current_item(a)->stored = strtoull(PQcmdTuples(res), NULL, 10);
    a->rolled_back = strcmp(PQcmdStatus(res), "ROLLBACK") == 0;
    a->committed = strcmp(PQcmdStatus(res), "COMMIT") == 0;
    a->hidden = ++a->at < a->count ? a->items[a->at]->preamble : 0;
}

/* If the rows can't be read, the COPY is made to fail, and that reason is the one to keep. */
static int give_rows(attempt *a)
{
    pg_conn *conn = a->session->lane.conn;
    struct fill *rows = current_item(a)->fill;
    error later;

    if (rows ? verbatim_send(rows, a->session, a->err)
             : error_set(a->err, "the server asked for rows that the dump doesn't have")) {
        if (a->err->kind != ERROR_FAILED)
            return -1;
        a->has_failed = true;
    }
    if (PQputCopyEnd(conn->raw, rows && !a->has_failed && rows->feed.ended
                                    ? NULL
                                    : "given up by the client") != 1)
        return pg_broken(conn, a->err);
    if (pg_flush(conn, &later) == 0)
        return 0;
    *a->err = later;
    return -1;
}

static int drop_rows(pg_conn *conn, error *err)
{
    for (;;) {
        char *data = NULL;
        int length = PQgetCopyData(conn->raw, &data, 1);

        PQfreemem(data);
        if (length < 0)
            return length == -1 ? 0 : pg_broken(conn, err);
        if (length == 0 && pg_wait(conn, POLLIN, err))
            return -1;
    }
}

static int take_result(attempt *a, PGresult *res)
{
    switch (PQresultStatus(res)) {
    case PGRES_COPY_IN:
        return give_rows(a);
    case PGRES_COPY_OUT:
        return drop_rows(a->session->lane.conn, a->err);
    case PGRES_COMMAND_OK:
    case PGRES_TUPLES_OK:
    case PGRES_EMPTY_QUERY:
        take_success(a, res);
        return 0;
    default:
        take_error(a, res);
        return a->err->kind == ERROR_FAILED ? 0 : -1;
    }
}

static int exchange(attempt *a)
{
    session *s = a->session;
    const item *first = a->items[0];

    if (first->is_alone || query_is_private(s, first)
            ? session_enter(s, first->state, a->err)
            : session_match_reading(s, first->state, a->err))
        return -1;
    write_query(a);
    if (buffer_check(&s->sql, a->err) || pg_send(s->lane.conn, buffer_text(&s->sql), a->err))
        return -1;
    for (;;) {
        PGresult *res;

        if (pg_next_result(&res, s->lane.conn, a->err))
            return -1;
        if (!res)
            return a->has_failed ? -1 : 0;

        int status = take_result(a, res);
        PQclear(res);
        if (status)
            return -1;
    }
}

/* In a transaction, only a savepoint lets the work go on after an error. */
static int exchange_guarded(attempt *a)
{
    pg_conn *conn = a->session->lane.conn;
    error later;

    if (session_enter(a->session, a->items[0]->state, a->err) ||
        pg_execute(conn, "SAVEPOINT pghaul", a->err))
        return -1;
    if (exchange(a) == 0)
        return pg_execute(conn, "RELEASE pghaul", a->err);
    if (strcmp(a->err->sqlstate, a->items[0]->harmless) == 0 &&
        pg_execute(conn, "ROLLBACK TO pghaul; RELEASE pghaul", &later))
        *a->err = later;
    return -1;
}

/* A record that follows in a query of its own needs a transaction around the two. */
static int exchange_then_record(attempt *a)
{
    session *s = a->session;
    const item *it = a->items[0];
    error later;

    if (session_enter(s, it->state, a->err) ||
        (!a->enclosed && pg_execute(s->lane.conn, "BEGIN", a->err)))
        return -1;
    if ((a->enclosed && it->harmless ? exchange_guarded(a) : exchange(a)) == 0) {
        record_add(s, it);
        buffer_clear(&s->sql);
        record_write(&s->sql, s, it->state);
        buffer_puts(&s->sql, a->enclosed ? "" : "COMMIT");
        a->is_recorded = true;
        if (pg_execute_buffer(s->lane.conn, &s->sql, a->err) == 0)
            return 0;
    }

    /* So that a statement which refuses a transaction is tried again outside one. */
    if (!it->fill)
        a->is_recorded = true;
    if (a->err->kind == ERROR_FAILED && !a->enclosed && session_in_transaction(s) &&
        pg_execute(s->lane.conn, "ROLLBACK", &later))
        *a->err = later;
    return -1;
}

int query_exchange(attempt *a)
{
    const item *first = a->items[0];
    bool has_record = first->fill ? first->fill->source.unit : first->range.count;

    if (is_recorded_afterwards(a->session, first) && has_record &&
        record_is_on(a->session->restoration))
        return exchange_then_record(a);
    return a->enclosed && first->harmless ? exchange_guarded(a) : exchange(a);
}
