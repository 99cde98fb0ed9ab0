/*
 * When and how --after-schema runs. It is one transaction, which also writes its mark in the
 * ledger, so it happens once or not at all. It takes no step's number.
 */
#include "loader/restore/exec/ledger_record.h"
#include "loader/restore/leader/after_schema.h"
#include "loader/restore/leader/leader.h"

/* Only pg_dump can be relied on to put every table before the first index. */
static bool follows_schema(const restore_leader *leader, const step *next)
{
    const statement *about = &next->about;

    if (next->kind != STEP_SQL)
        return next->kind == STEP_COPY || next->kind == STEP_END;
    if (!restore_is_generated(leader->context))
        return about->kind == STATEMENT_INSERT;
    switch (about->kind) {
    case STATEMENT_BEGIN:
        return leader->begins_blobs;
    case STATEMENT_INSERT:
    case STATEMENT_SETVAL:
    case STATEMENT_KEY:
    case STATEMENT_FOREIGN_KEY:
    case STATEMENT_REFRESH:
        return true;
    case STATEMENT_ALTER:
        return about->section == SECTION_DATA;
    default:
        return about->creates && about->section == SECTION_POST_DATA;
    }
}

/* Makes a session what a new one is, as far as its settings go. */
static int reset_session(session *s, error *err)
{
    s->state = &set_state_initial;
    if (pg_execute(s->writer.conn, "RESET SESSION AUTHORIZATION; RESET ROLE; RESET ALL", err))
        return -1;
    return session_tune(s, err);
}

static int run_statements(const after_schema *sql, session *s, error *err)
{
    pg_conn *conn = s->writer.conn;

    if (pg_execute(conn, "SET client_encoding = 'UTF8'", err))
        return -1;
    for (const user_statement *at = sql->statements; at < sql->statements + sql->count; at++) {
        if (pg_execute(conn, at->text, err) ||
            (!session_in_transaction(s) && error_set(err, "this ended the file's transaction")))
            return error_at(err, sql->file, at->line);
    }
    return reset_session(s, err);
}

static int write_mark(const after_schema *sql, session *s, error *err)
{
    if (!ledger_record_is_on(s->context))
        return 0;
    ledger_part_clear(&s->writer.unrecorded);
    ledger_part_add(&s->writer.unrecorded,
                    (ledger_range){.unit = UNIT_AFTER_SCHEMA, .count = 1, .hash = sql->hash});
    buffer_clear(&s->sql);
    ledger_record_write(&s->sql, s, s->state);
    if (pg_execute_buffer(s->writer.conn, &s->sql, err) == 0)
        return 0;
    ledger_explain(err);
    return -1;
}

/* On a connection of its own, nothing that it leaves in its session can reach the dump. */
static int run_apart(restore_leader *leader, const after_schema *sql, error *err)
{
    session *s = session_new(leader->context);

    if (!s)
        return error_no_memory(err);
    leader_close_workers(leader);

    int status = session_open(s, err) || pg_execute(s->writer.conn, "BEGIN", err) ||
                 run_statements(sql, s, err) ||
                 (pg_execute(s->writer.conn, "SET CONSTRAINTS ALL IMMEDIATE", err) &&
                  error_at(err, sql->file, 0)) ||
                 write_mark(sql, s, err) || pg_execute(s->writer.conn, "COMMIT", err);
    session_free(s);
    return status ? -1 : 0;
}

static int run_within(restore_leader *leader, const after_schema *sql, error *err)
{
    if (reset_session(leader->main, err) || run_statements(sql, leader->main, err) ||
        write_mark(sql, leader->main, err))
        return -1;
    return session_enter(leader->main, leader->state, err);
}

static int consult_ledger(bool *runs, restore_leader *leader, const after_schema *sql, error *err)
{
    const resume_position *b = &leader->position;
    size_t count;

    if (!b->is_open && leader_open_ledger(leader, true, err))
        return -1;

    const ledger_range *mark = ledger_find(&count, &leader->context->ledger, UNIT_AFTER_SCHEMA);
    *runs = !mark && !b->is_over;
    if (mark && mark->hash != sql->hash)
        error_set(err, "\"%s\" has changed since it was run", sql->file);
    else if (*runs && b->furthest > b->number)
        error_set(err, "the earlier run went past the schema without --after-schema");
    else
        return 0;
    return ledger_refuse(err);
}

static int fail_misplaced(const restore_leader *leader, const step *next, const char *why,
                          error *err)
{
    error_set(err, "%s", why);
    error_hint(err, "put the statements of --after-schema in the script itself");
    return error_at(err, leader->context->file, next->line);
}

int leader_after_schema(restore_leader *leader, const step *next, error *err)
{
    restore_context *rs = leader->context;
    const after_schema *sql = rs->carryover->after_schema;
    bool runs;

    if (!sql)
        return 0;
    if (after_schema_check_dump(rs, err))
        return -1;
    if (leader->is_past_schema && next->kind == STEP_CONNECT)
        return fail_misplaced(leader, next, "--after-schema is for one database, and has been run",
                              err);
    if (leader->is_past_schema || !follows_schema(leader, next))
        return 0;
    leader->is_past_schema = true;
    leader->timescale.is_examined = false;

    /* With the section closed, whatever is known of a table is asked for again. */
    if (leader_settle(leader, err) || consult_ledger(&runs, leader, sql, err))
        return -1;
    if (!runs)
        return 0;
    if (leader_is_atomic(leader) ? leader->main->is_pinned : session_in_transaction(leader->main))
        return fail_misplaced(
            leader, next, "--after-schema can't run inside the script's own transaction or session",
            err);
    run_debug(rs->run, "running %s", sql->file);
    return (leader_is_atomic(leader) ? run_within : run_apart)(leader, sql, err);
}
