#include "loader/restore/group.h"

#include <poll.h>
#include <stdlib.h>
#include <string.h>

#include "formats/base/clock.h"
#include "loader/restore/tally.h"
#include "loader/restore/verbatim.h"

#define SQLSTATE_DEADLOCK "40P01"
#define SQLSTATE_OUT_OF_LOCKS "53200"

/* For a statement that failed only because of what other connections were doing. */
#define RETRY_LIMIT 5
#define RETRY_MILLISECONDS 100

/* One query. */
typedef struct attempt {
    session *session;
    item *const *items;
    size_t count;
    bool enclosed; /* a transaction was open before it */

    size_t at, hidden; /* the item whose result comes next, after this many of its SETs' */
    bool has_failed, rolled_back, committed;
    error *err;
} attempt;

static item *current_item(const attempt *a)
{
    return a->items[a->at < a->count ? a->at : a->count - 1];
}

static void write_query(attempt *a)
{
    session *s = a->session;
    const state *st = s->state;

    buffer_clear(&s->sql);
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
    }
    a->hidden = a->items[0]->preamble;
}

/* A syntax error comes before any statement has run, with its place counted in characters. */
static size_t item_at_position(const attempt *a, const char *position)
{
    const buffer *sql = &a->session->sql;
    bool is_utf8 = strcmp(pg_parameter(a->session->lane.conn, "client_encoding"), "UTF8") == 0;
    size_t offset = 0;
    size_t index = 0;

    for (long left = strtol(position, NULL, 10); left > 1 && offset < sql->length; left--)
        do
            offset++;
        while (is_utf8 && offset < sql->length && (sql->data[offset] & 0xc0) == 0x80);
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
    if (PQputCopyEnd(conn->raw,
                     !a->has_failed && rows->feed.ended ? NULL : "given up by the client") != 1)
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

    if (first->is_alone ? session_enter(s, first->state, a->err)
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

static int account_for(session *s, item *it, bool enclosed, error *err)
{
    restoration *rs = s->restoration;

    it->succeeded = true;
    if (it->fill)
        return verbatim_account(it->fill, s, enclosed, err);
    if (it->table && it->effect == EFFECT_CREATES) {
        it->table->is_created = true;
        it->table->has_failed = false;
    } else if (it->table && it->effect == EFFECT_INSERTS) {
        tally_rows(rs, it->table, &(result_table){.rows = it->stored, .bytes = it->length},
                   enclosed);
        atomic_fetch_add(&rs->run->rows, it->stored);
        atomic_fetch_add(&rs->run->bytes, it->length);
    }
    return 0;
}

static int account_for_all(const attempt *a)
{
    session *s = a->session;
    bool enclosed = session_in_transaction(s);
    uint64_t statements = 0;

    if (!s->is_pinned)
        s->state = a->items[a->count - 1]->state;
    for (size_t i = 0; i < a->count; i++) {
        statements += a->items[i]->is_counted;
        if (account_for(s, a->items[i], enclosed, a->err))
            return -1;
    }
    tally_statements(s->restoration, statements, enclosed);
    return 0;
}

static int account_for_failure(session *s, item *it, error *err)
{
    if (it->harmless && err->kind == ERROR_FAILED && strcmp(err->sqlstate, it->harmless) == 0) {
        tally_harmless(s->restoration, it, err);
        return 0;
    }
    if (it->table && it->effect == EFFECT_CREATES)
        it->table->has_failed = true;
    if (err->kind == ERROR_FAILED && session_has_failed_transaction(s) && !err->detail[0] &&
        !s->restoration->stops_on_error)
        error_detail(err, "the rest of its transaction is skipped, and none of it is kept");
    return tally_failure(s->restoration, it, err);
}

static int try_group(attempt *a)
{
    session *s = a->session;
    bool was_failing = session_has_failed_transaction(s);
    double started = clock_now();

    s->holds_notices = a->count > 1 && !a->enclosed;
    int status = a->enclosed && a->items[0]->harmless ? exchange_guarded(a) : exchange(a);
    session_release_notices(s, status == 0);
    if (a->enclosed && (a->committed || !session_in_transaction(s))) {
        transaction_end how = a->rolled_back ? ENDED_UNDONE : ENDED_COMMITTED;

        tally_end_transaction(s->restoration, status || was_failing ? ENDED_FAILED : how);
    }
    s->pump.waits.server += clock_now() - started;
    if (status == 0 && a->count == 1 && (a->items[0]->is_counted || a->items[0]->is_timed))
        tally_time(s->restoration, a->items[0], started);
    return status;
}

static bool stands_alone(const item *it, bool enclosed)
{
    return it->is_alone || (enclosed && it->harmless);
}

static size_t group_size(const session *s, item *const *items, size_t most)
{
    uint64_t asked = s->restoration->given->transaction_size;
    bool enclosed = session_in_transaction(s);
    size_t count = 1;

    most = most < s->stride ? most : s->stride;
    most = most < GROUP_LIMIT ? most : GROUP_LIMIT;
    most = asked && asked < most ? (size_t)asked : most;
    while (count < most && !stands_alone(items[0], enclosed) &&
           !stands_alone(items[count], enclosed) &&
           items[count]->state->reading == items[0]->state->reading)
        count++;
    return count;
}

static bool is_worth_repeating(const attempt *a)
{
    const item *it = a->items[0];

    return !a->enclosed && !it->is_alone &&
           (strcmp(a->err->sqlstate, SQLSTATE_DEADLOCK) == 0 ||
            strcmp(a->err->sqlstate, SQLSTATE_OUT_OF_LOCKS) == 0);
}

/* The server would refuse it, and the transaction's one real error has been reported. */
static bool is_doomed(session *s, const item *it)
{
    if (!session_has_failed_transaction(s) || it->effect == EFFECT_ENDS_TRANSACTION)
        return false;
    if (it->table && it->effect == EFFECT_INSERTS)
        tally_rows(s->restoration, it->table, &(result_table){0}, true);
    return true;
}

int group_run(session *s, item *const *items, size_t count, error *err)
{
    size_t suspect = count; /* an item that failed in a group, and is to be tried by itself */
    int retries = 0;

    for (size_t at = 0; at < count;) {
        if (run_is_stopping(s->restoration->run))
            return error_stopped(err);
        if (is_doomed(s, items[at])) {
            at++;
            continue;
        }

        size_t most = at < suspect ? suspect - at : at == suspect ? 1 : count - at;
        attempt a = {s, items + at, group_size(s, items + at, most), session_in_transaction(s),
                     .err = err};
        if (try_group(&a) == 0) {
            if (account_for_all(&a))
                return -1;
            s->stride = a.count < s->stride ? s->stride : 2 * a.count;
            at += a.count;
            retries = 0;
            continue;
        }

        size_t failed = at + (a.at < a.count ? a.at : a.count - 1);
        if (a.count > 1 && !a.enclosed && err->kind == ERROR_FAILED) {
            /* An error at the commit, such as a deferred constraint's, may be any item's. */
            s->stride = failed + 1 == at + a.count ? a.count / 2 : failed - at + 1;
            suspect = failed;
        } else if (is_worth_repeating(&a) && retries++ < RETRY_LIMIT) {
            poll(NULL, 0, RETRY_MILLISECONDS * retries);
        } else {
            if (account_for_failure(s, items[failed], err))
                return -1;
            for (; at < failed; at++)
                is_doomed(s, items[at]);
            at++;
            retries = 0;
        }
    }
    return 0;
}
