#include "loader/restore/exec/batch_query.h"

#include <stdlib.h>
#include <string.h>

#include "loader/pg/copy.h"
#include "loader/restore/exec/copy_raw.h"
#include "loader/restore/exec/ledger_record.h"

static queued_statement *current_item(const batch_query *attempt)
{
    return attempt->items[attempt->at < attempt->count ? attempt->at : attempt->count - 1];
}

static bool is_streamed(const queued_statement *it)
{
    return it->data && !it->data->is_small;
}

static bool is_recorded_afterwards(const session *s, const queued_statement *it)
{
    return is_streamed(it) || query_is_private(s, it);
}

static void write_query(batch_query *attempt)
{
    session *s = attempt->session;
    const set_state *st = s->state;

    buffer_clear(&s->sql);
    ledger_part_clear(&s->writer.unrecorded);
    for (size_t i = 0; i < attempt->count; i++) {
        queued_statement *it = attempt->items[i];

        it->offset = s->sql.length;
        it->preamble = s->is_pinned || session_has_failed_transaction(s)
                           ? 0
                           : set_state_switch(&s->sql, st, it->state);
        st = it->state;
        if (it->prelude) {
            buffer_puts(&s->sql, it->prelude);
            it->preamble++;
        }
        buffer_append(&s->sql, it->text, it->length);
        if (i + 1 < attempt->count)
            buffer_puts(&s->sql, "\n;");
        if (!is_recorded_afterwards(s, it))
            ledger_record_add(s, it);
    }
    attempt->is_recorded = ledger_record_is_on(s->context) && s->writer.unrecorded.ranges.length;
    if (attempt->is_recorded) {
        buffer_puts(&s->sql, "\n;");
        ledger_record_write(&s->sql, s, st);
    }
    attempt->hidden = attempt->items[0]->preamble;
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
static size_t item_at_position(const batch_query *attempt, const char *position)
{
    buffer *sql = &attempt->session->sql;
    const char *text = buffer_text(sql);
    int encoding = counting_encoding(attempt->session->writer.conn);
    size_t offset = 0;
    size_t index = 0;

    for (long left = strtol(position, NULL, 10); left > 1 && offset < sql->length; left--)
        offset += (size_t)PQmblen(text + offset, encoding);
    while (index + 1 < attempt->count && attempt->items[index + 1]->offset <= offset)
        index++;
    return index;
}

static void locate_error(void *context, const PGresult *res, error *err)
{
    batch_query *attempt = context;
    const char *position = PQresultErrorField(res, PG_DIAG_STATEMENT_POSITION);
    const char *where = PQresultErrorField(res, PG_DIAG_CONTEXT);

    if (attempt->at == 0 && position)
        attempt->at = item_at_position(attempt, position);
    if (current_item(attempt)->data && where)
        copy_raw_locate(err, current_item(attempt)->data, where);
}

static void take_success(void *context, PGresult *res)
{
    batch_query *attempt = context;

    if (attempt->hidden) {
        attempt->hidden--;
        return;
    }
    if (attempt->at == attempt->count)
        return;
    current_item(attempt)->stored = strtoull(PQcmdTuples(res), NULL, 10);
    attempt->rolled_back = strcmp(PQcmdStatus(res), "ROLLBACK") == 0;
    attempt->committed = strcmp(PQcmdStatus(res), "COMMIT") == 0;
    attempt->hidden = ++attempt->at < attempt->count ? attempt->items[attempt->at]->preamble : 0;
}

static int give_rows(bool *is_whole, void *context, error *err)
{
    batch_query *attempt = context;
    struct table_data *rows = current_item(attempt)->data;

    if (!rows)
        return error_set(err, "the server asked for rows that the dump doesn't have");
    if (copy_raw_send(rows, attempt->session, err))
        return -1;
    *is_whole = rows->batches.ended;
    return 0;
}

static int exchange(batch_query *attempt)
{
    session *s = attempt->session;
    const queued_statement *first = attempt->items[0];

    if (first->is_alone || query_is_private(s, first)
            ? session_enter(s, first->state, attempt->err)
            : session_match_reading(s, first->state, attempt->err))
        return -1;
    write_query(attempt);
    if (buffer_check(&s->sql, attempt->err))
        return -1;

    pg_handlers handlers = {.context = attempt,
                            .on_success = take_success,
                            .on_failure = locate_error,
                            .on_copy_in = give_rows};
    return pg_exchange(s->writer.conn, buffer_text(&s->sql), &handlers, attempt->err);
}

/* In a transaction, only a savepoint lets the work go on after an error. */
static int exchange_guarded(batch_query *attempt)
{
    pg_conn *conn = attempt->session->writer.conn;
    error later;

    if (session_enter(attempt->session, attempt->items[0]->state, attempt->err) ||
        pg_execute(conn, "SAVEPOINT pghaul", attempt->err))
        return -1;
    if (exchange(attempt) == 0)
        return pg_execute(conn, "RELEASE pghaul", attempt->err);
    if (strcmp(attempt->err->sqlstate, attempt->items[0]->harmless) == 0 &&
        pg_execute(conn, "ROLLBACK TO pghaul; RELEASE pghaul", &later))
        *attempt->err = later;
    return -1;
}

/* A record that follows in a query of its own needs a transaction around the two. */
static int exchange_then_record(batch_query *attempt)
{
    session *s = attempt->session;
    const queued_statement *it = attempt->items[0];
    error later;

    if (session_enter(s, it->state, attempt->err) ||
        (!attempt->enclosed && pg_execute(s->writer.conn, "BEGIN", attempt->err)))
        return -1;
    if ((attempt->enclosed && it->harmless ? exchange_guarded(attempt) : exchange(attempt)) == 0) {
        ledger_record_add(s, it);
        buffer_clear(&s->sql);
        ledger_record_write(&s->sql, s, it->state);
        buffer_puts(&s->sql, attempt->enclosed ? "" : "COMMIT");
        attempt->is_recorded = true;
        if (pg_execute_buffer(s->writer.conn, &s->sql, attempt->err) == 0)
            return 0;
    }

    /* So that a statement which refuses a transaction is tried again outside one. */
    if (!it->data)
        attempt->is_recorded = true;
    if (attempt->err->kind == ERROR_FAILED && !attempt->enclosed && session_in_transaction(s) &&
        pg_execute(s->writer.conn, "ROLLBACK", &later))
        *attempt->err = later;
    return -1;
}

int batch_query_exchange(batch_query *attempt)
{
    const queued_statement *first = attempt->items[0];
    bool has_record = first->data ? first->data->source.unit : first->range.count;

    if (is_recorded_afterwards(attempt->session, first) && has_record &&
        ledger_record_is_on(attempt->session->context))
        return exchange_then_record(attempt);
    return attempt->enclosed && first->harmless ? exchange_guarded(attempt) : exchange(attempt);
}
