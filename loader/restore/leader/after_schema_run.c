/*
 * When and how --after-schema runs. It is one transaction, which also writes its mark in the
 * ledger, so it happens once or not at all. It takes no step's number.
 */
#include "loader/restore/exec/ledger_record.h"
#include "loader/restore/leader/after_schema.h"
#include "loader/restore/leader/leader.h"

/* Only pg_dump can be relied on to put every table before the first index. */
static bool follows_schema(const director *d, const step *next)
{
    const statement *about = &next->about;

    if (next->kind != STEP_SQL)
        return next->kind == STEP_COPY || next->kind == STEP_END;
    if (!restoration_is_generated(d->restoration))
        return about->kind == STATEMENT_INSERT;
    switch (about->kind) {
    case STATEMENT_BEGIN:
        return d->begins_blobs;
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
    s->state = &state_initial;
    if (pg_execute(s->lane.conn, "RESET SESSION AUTHORIZATION; RESET ROLE; RESET ALL", err))
        return -1;
    return session_tune(s, err);
}

static int run_statements(const after_schema *sql, session *s, error *err)
{
    pg_conn *conn = s->lane.conn;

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
    if (!record_is_on(s->restoration))
        return 0;
    ledger_part_clear(&s->lane.unrecorded);
    ledger_part_add(&s->lane.unrecorded,
                    (ledger_range){.unit = UNIT_AFTER_SCHEMA, .count = 1, .hash = sql->hash});
    buffer_clear(&s->sql);
    record_write(&s->sql, s, s->state);
    if (pg_execute_buffer(s->lane.conn, &s->sql, err) == 0)
        return 0;
    ledger_explain(err);
    return -1;
}

/* On a connection of its own, nothing that it leaves in its session can reach the dump. */
static int run_apart(director *d, const after_schema *sql, error *err)
{
    session *s = session_new(d->restoration);

    if (!s)
        return error_no_memory(err);
    director_close_workers(d);

    int status = session_open(s, err) || pg_execute(s->lane.conn, "BEGIN", err) ||
                 run_statements(sql, s, err) ||
                 (pg_execute(s->lane.conn, "SET CONSTRAINTS ALL IMMEDIATE", err) &&
                  error_at(err, sql->file, 0)) ||
                 write_mark(sql, s, err) || pg_execute(s->lane.conn, "COMMIT", err);
    session_free(s);
    return status ? -1 : 0;
}

static int run_within(director *d, const after_schema *sql, error *err)
{
    if (reset_session(d->main, err) || run_statements(sql, d->main, err) ||
        write_mark(sql, d->main, err))
        return -1;
    return session_enter(d->main, d->state, err);
}

static int consult_ledger(bool *runs, director *d, const after_schema *sql, error *err)
{
    const bookmark *b = &d->bookmark;
    size_t count;

    if (!b->is_open && director_open_ledger(d, true, err))
        return -1;

    const ledger_range *mark = ledger_find(&count, &d->restoration->ledger, UNIT_AFTER_SCHEMA);
    *runs = !mark && !b->is_over;
    if (mark && mark->hash != sql->hash)
        error_set(err, "\"%s\" has changed since it was run", sql->file);
    else if (*runs && b->furthest > b->number)
        error_set(err, "the earlier run went past the schema without --after-schema");
    else
        return 0;
    return ledger_refuse(err);
}

static int fail_misplaced(const director *d, const step *next, const char *why, error *err)
{
    error_set(err, "%s", why);
    error_hint(err, "put the statements of --after-schema in the script itself");
    return error_at(err, d->restoration->file, next->line);
}

int director_after_schema(director *d, const step *next, error *err)
{
    restoration *rs = d->restoration;
    const after_schema *sql = rs->run->recovery.after_schema;
    bool runs;

    if (!sql)
        return 0;
    if (after_schema_check_dump(rs, err))
        return -1;
    if (d->is_past_schema && next->kind == STEP_CONNECT)
        return fail_misplaced(d, next, "--after-schema is for one database, and has been run", err);
    if (d->is_past_schema || !follows_schema(d, next))
        return 0;
    d->is_past_schema = true;
    d->timescale.is_examined = false;

    /* With the window closed, whatever is known of a table is asked for again. */
    if (director_settle(d, err) || consult_ledger(&runs, d, sql, err))
        return -1;
    if (!runs)
        return 0;
    if (director_is_atomic(d) ? d->main->is_pinned : session_in_transaction(d->main))
        return fail_misplaced(
            d, next, "--after-schema can't run inside the script's own transaction or session",
            err);
    run_debug(rs->run, "running %s", sql->file);
    return (director_is_atomic(d) ? run_within : run_apart)(d, sql, err);
}
