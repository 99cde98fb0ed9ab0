#include "loader/restore/exec/session.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "loader/copy/copy_error.h"

#define HELD_NOTICE_LIMIT 64

/* The library, since the extension may be created in the course of the restore. */
#define HAS_CITUS "pg_catalog.current_setting('citus.version', true) IS NOT NULL"

typedef struct held_notice {
    bool is_warning;
    error text;
} held_notice;

session *session_new(restore_context *rs)
{
    session *s = calloc(1, sizeof *s);

    if (s) {
        s->context = rs;
        s->worker.run = rs->run;
        s->spans = span_writer_begin(rs->run, 0);
    }
    return s;
}

void session_free(session *s)
{
    if (!s)
        return;
    copy_writer_close(&s->writer);
    copy_worker_finish(&s->worker);
    buffer_free(&s->sql);
    buffer_free(&s->notices);
    free(s);
}

static void pass_notice(session *s, held_notice *notice)
{
    const pg_server *server = &s->context->connector.server;

    copy_error_to_utf8(&notice->text, s->state->charset);
    server->on_notice(notice->is_warning ? "WARNING" : "NOTICE", &notice->text,
                      server->notice_context);
}

static void take_notice(const char *severity, const error *text, void *context)
{
    session *s = context;
    held_notice notice = {strcmp(severity, "WARNING") == 0, *text};

    if (s->holds_notices && s->notices.length < HELD_NOTICE_LIMIT * sizeof notice)
        buffer_append(&s->notices, &notice, sizeof notice);
    else
        pass_notice(s, &notice);
}

void session_release_notices(session *s, bool passes)
{
    held_notice notice;

    for (size_t at = 0; passes && at < s->notices.length; at += sizeof notice) {
        memcpy(&notice, s->notices.data + at, sizeof notice);
        pass_notice(s, &notice);
    }
    buffer_clear(&s->notices);
    s->holds_notices = false;
}

/*
 * The run ends with one synchronous commit, which flushes all the others. The user's --set wins.
 * Citus commits on its shards for good, so there a crash must not lose the ledger's part.
 */
int session_tune(session *s, error *err)
{
    restore_context *rs = s->context;
    PGresult *res;

    buffer_clear(&s->sql);
    buffer_printf(&s->sql,
                  "SELECT pg_catalog.set_config('synchronous_commit', CASE WHEN " HAS_CITUS
                  "  THEN 'on' ELSE 'off' END, false);"
                  "SET maintenance_work_mem = '%" PRIu64 "kB';",
                  rs->memory_kb);

    /* Citus must keep to one connection to each node, or miss what the transaction has made. */
    if (rs->run->options->single_transaction)
        buffer_puts(&s->sql, "SELECT pg_catalog.set_config('citus.multi_shard_modify_mode',"
                             " 'sequential', false) WHERE " HAS_CITUS ";");
    pg_session_setup(&s->sql, s->writer.conn, rs->request->connection);
    buffer_puts(&s->sql, "SELECT " HAS_CITUS);
    if (buffer_check(&s->sql, err) ||
        pg_query(&res, s->writer.conn, buffer_text(&s->sql), 0, NULL, err))
        return -1;
    s->is_on_citus = pg_get_bool(res, 0, 0);
    PQclear(res);
    return 0;
}

int session_open(session *s, error *err)
{
    restore_context *rs = s->context;

    if (s->writer.conn)
        return 0;
    if (connector_open(&s->writer.conn, &rs->connector, rs->database, err))
        return -1;
    s->state = &set_state_initial;
    s->is_pinned = false;
    s->stride = SIZE_MAX;
    s->writer.conn->on_notice = take_notice;
    s->writer.conn->notice_context = s;
    if (!rs->memory_kb || session_tune(s, err) == 0)
        return 0;
    session_close(s);
    return -1;
}

void session_close(session *s)
{
    copy_writer_close(&s->writer);
}

int session_match_reading(session *s, const set_state *wanted, error *err)
{
    if (s->is_pinned || s->state->reading == wanted->reading)
        return 0;
    return session_enter(s, wanted, err);
}

int session_enter(session *s, const set_state *wanted, error *err)
{
    if (s->is_pinned || s->state == wanted || session_has_failed_transaction(s))
        return 0;
    if (s->state->reading != wanted->reading && pg_execute(s->writer.conn, wanted->reading, err))
        return -1;
    buffer_clear(&s->sql);
    if (set_state_switch(&s->sql, s->state, wanted) &&
        pg_execute_buffer(s->writer.conn, &s->sql, err))
        return -1;
    s->state = wanted;
    return 0;
}

bool session_can_analyze(const session *s)
{
    return !s->is_on_citus || !s->context->run->options->single_transaction;
}

bool session_in_transaction(const session *s)
{
    return pg_in_transaction(s->writer.conn);
}

bool session_has_failed_transaction(const session *s)
{
    return pg_in_failed_transaction(s->writer.conn);
}
