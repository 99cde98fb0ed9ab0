/* A restore from its start to its end, and from one database to the next. */
#include <string.h>

#include "loader/ledger/retry.h"
#include "loader/restore/counters.h"
#include "loader/restore/exec/spans.h"
#include "loader/restore/leader/leader.h"
#include "loader/restore/plan/catalog.h"

static int enter_database(restore_leader *leader, error *err)
{
    const charset *chosen = leader->context->connector.chosen;

    leader->state = &set_state_initial;
    leader->verdicts = leader->resolved = (name_map){0};
    leader->timescale = (timescale){0};
    leader->position = (resume_position){.number = leader->position.number};
    atomic_store(&leader->context->is_recording, false);
    ledger_free(&leader->context->ledger);
    leader->has_loaded = leader->is_unsure = false;
    if (chosen) {
        const char *sql = arena_printf(&leader->memory, "SET client_encoding = '%s'", chosen->name);

        leader->state = set_state_with(&leader->states, leader->state,
                                       &(setting){"client_encoding", sql, chosen->name});
    }
    leader->section.own = leader->state;
    return leader_read_timescale_mode(leader, err)
               ? -1
               : catalog_mark(&leader->oid_mark, leader->main, err);
}

/* psql would say nothing, and the transaction's work would be lost. */
static int end_script_transaction(restore_leader *leader, error *err)
{
    if (leader_is_atomic(leader) || !session_in_transaction(leader->main))
        return 0;
    if (pg_execute(leader->main->writer.conn, "ROLLBACK", err))
        return -1;
    counters_end_transaction(leader->context, ENDED_FAILED);
    error_set(err, "a transaction was left open, and was rolled back");
    return counters_failure(
        leader->context, &(queued_statement){.state = leader->state, .effect = EFFECT_OTHER_DATA},
        err);
}

static int return_to_own_state(restore_leader *leader, error *err)
{
    if (leader->main->is_pinned) {
        leader->main->is_pinned = false;
        leader->main->state = &set_state_initial;
    }
    return session_enter(leader->main, leader->section.own, err);
}

static int analyze_the_rest(restore_leader *leader, error *err)
{
    restore_context *rs = leader->context;

    if (rs->given->no_analyze || atomic_load(&rs->is_cut))
        return 0;
    if (!session_can_analyze(leader->main)) {
        run_note(rs->run, "on Citus, --single-transaction leaves the tables to be analyzed later");
        return 0;
    }
    run_enter_phase(rs->run, "analyze");
    if (leader_open_section(leader, err) ||
        catalog_find_stale(leader->oid_mark, leader->has_loaded, leader->main, err))
        return -1;
    return section_analyze_all(&leader->section, err);
}

static int leave_database(restore_leader *leader, error *err)
{
    leader->section.is_building = true;
    if (leader_flush(leader, err) || end_script_transaction(leader, err) ||
        leader_settle(leader, err) || return_to_own_state(leader, err))
        return -1;
    leader->is_unsure = false;
    leader->section.is_building = false;
    return analyze_the_rest(leader, err) ? -1 : leader_leave_timescale(leader, err);
}

int leader_change_database(restore_leader *leader, const step *connect, error *err)
{
    restore_context *rs = leader->context;

    if (leader_is_atomic(leader)) {
        error_set(err, "the dump connects to another database, which --single-transaction can't");
        return error_at(err, rs->file, connect->line);
    }
    if (leave_database(leader, err))
        return -1;
    leader_close_workers(leader);
    session_close(leader->main);
    table_states_leave_database(&rs->targets);
    if (connect->text)
        rs->database = arena_text(&leader->memory, connect->text);
    if (connect->user)
        rs->connector.server.user = arena_text(&leader->memory, connect->user);
    if (arena_check(&leader->memory, err))
        return -1;

    /* A database that isn't there must not pass for a lost connection, and be tried again. */
    rs->connector.server.explains_refusal = true;
    if (session_open(leader->main, err))
        return error_at(err, rs->file, connect->line);
    run_enter_phase(rs->run, "pre-data");
    if (enter_database(leader, err))
        return -1;

    /* Even an empty database then shows that it is done, and isn't dropped again. */
    return rs->run->options->id ? leader_open_ledger(leader, true, err) : 0;
}

/* What was read before the dump broke off is still restored, and flushed, so the report is true. */
static int break_off(restore_leader *leader, error *err)
{
    error later;

    counters_broken_dump(leader->context, leader->state->charset, err);
    if (err->kind != ERROR_FAILED || leader_is_atomic(leader))
        return -1;
    if (leader_flush(leader, &later) ||
        (session_in_transaction(leader->main) &&
         pg_execute(leader->main->writer.conn, "ROLLBACK", &later)) ||
        leader_settle(leader, &later) || return_to_own_state(leader, &later) ||
        pg_make_durable(leader->main->writer.conn, &later))
        if (later.kind != ERROR_STOPPED)
            run_report(leader->context->run, "error", &later);
    return -1;
}

static int commit_everything(restore_leader *leader, error *err)
{
    copy_writer *writer = &leader->main->writer;

    writer->ledger = NULL;
    writer->in_transaction = true;
    int status = copy_writer_commit(writer, err);
    leader->is_in_doubt = writer->in_doubt;
    if (status == 0)
        counters_end_transaction(leader->context, ENDED_COMMITTED);
    return status;
}

/* Otherwise a ledger is opened by the first step that needs one, which may be in another database.
 */
static int begin(restore_leader *leader, error *err)
{
    const options *opts = leader->context->run->options;

    if (enter_database(leader, err) ||
        ((leader_is_atomic(leader) || opts->id) &&
         leader_open_ledger(leader, leader_is_atomic(leader) && ledger_is_required(opts), err)))
        return -1;
    return leader_is_atomic(leader) ? pg_execute(leader->main->writer.conn, "BEGIN", err) : 0;
}

static int finish(restore_leader *leader, error *err)
{
    restore_context *rs = leader->context;
    pg_conn *conn = leader->main->writer.conn;

    if (leader_check_end(leader, err) || leave_database(leader, err))
        return -1;
    run_enter_phase(rs->run, "flush");
    spans_note_planning(leader->main);
    if (leader_is_atomic(leader) && commit_everything(leader, err))
        return -1;
    conn->grace = 1;
    if (pg_make_durable(conn, err))
        return -1;
    span_writer_mark(&leader->main->spans, SPAN_COMMIT, "flush", 0);
    if (counters_count_errors(rs) == 0)
        retry_finish(rs->run, counters_total(rs), conn);
    return 0;
}

int leader_run(restore_leader *leader, error *err)
{
    restore_context *rs = leader->context;
    step next = {.kind = STEP_SQL};

    run_enter_phase(rs->run, "pre-data");
    if (begin(leader, err))
        return -1;
    while (next.kind != STEP_END && !atomic_load(&rs->is_cut) && !leader->position.is_over) {
        if (run_is_stopping(rs->run))
            return error_stopped(err);
        if (dump_next(&next, rs->dump, err))
            return break_off(leader, err);
        if (leader_take(leader, &next, err))
            return -1;
    }
    if (!leader->position.is_over)
        return finish(leader, err);
    counters_finished_earlier(rs);
    return retry_drain_pipes(rs->run, err);
}
