/* A restore from its start to its end, and from one database to the next. */
#include <string.h>

#include "loader/ledger/retry.h"
#include "loader/restore/counters.h"
#include "loader/restore/exec/spans.h"
#include "loader/restore/leader/leader.h"
#include "loader/restore/plan/catalog.h"

static int enter_database(director *d, error *err)
{
    const charset *chosen = d->restoration->connector.chosen;

    d->state = &state_initial;
    d->verdicts = d->resolved = (name_map){0};
    d->timescale = (timescale){0};
    d->bookmark = (bookmark){.number = d->bookmark.number};
    atomic_store(&d->restoration->is_recording, false);
    ledger_free(&d->restoration->ledger);
    d->has_loaded = d->is_unsure = false;
    if (chosen) {
        const char *sql = arena_printf(&d->memory, "SET client_encoding = '%s'", chosen->name);

        d->state =
            state_with(&d->states, d->state, &(setting){"client_encoding", sql, chosen->name});
    }
    d->window.own = d->state;
    return director_read_timescale_mode(d, err) ? -1 : catalog_mark(&d->oid_mark, d->main, err);
}

/* psql would say nothing, and the transaction's work would be lost. */
static int end_script_transaction(director *d, error *err)
{
    if (director_is_atomic(d) || !session_in_transaction(d->main))
        return 0;
    if (pg_execute(d->main->lane.conn, "ROLLBACK", err))
        return -1;
    tally_end_transaction(d->restoration, ENDED_FAILED);
    error_set(err, "a transaction was left open, and was rolled back");
    return tally_failure(d->restoration, &(item){.state = d->state, .effect = EFFECT_OTHER_DATA},
                         err);
}

static int return_to_own_state(director *d, error *err)
{
    if (d->main->is_pinned) {
        d->main->is_pinned = false;
        d->main->state = &state_initial;
    }
    return session_enter(d->main, d->window.own, err);
}

static int analyze_the_rest(director *d, error *err)
{
    restoration *rs = d->restoration;

    if (rs->given->no_analyze || atomic_load(&rs->is_cut))
        return 0;
    if (!session_can_analyze(d->main)) {
        run_note(rs->run, "on Citus, --single-transaction leaves the tables to be analyzed later");
        return 0;
    }
    run_enter_phase(rs->run, "analyze");
    if (director_open_window(d, err) ||
        catalog_find_stale(d->oid_mark, d->has_loaded, d->main, err))
        return -1;
    return window_analyze_all(&d->window, err);
}

static int leave_database(director *d, error *err)
{
    d->window.is_building = true;
    if (director_flush(d, err) || end_script_transaction(d, err) || director_settle(d, err) ||
        return_to_own_state(d, err))
        return -1;
    d->is_unsure = false;
    d->window.is_building = false;
    return analyze_the_rest(d, err) ? -1 : director_leave_timescale(d, err);
}

int director_change_database(director *d, const step *connect, error *err)
{
    restoration *rs = d->restoration;

    if (director_is_atomic(d)) {
        error_set(err, "the dump connects to another database, which --single-transaction can't");
        return error_at(err, rs->file, connect->line);
    }
    if (leave_database(d, err))
        return -1;
    director_close_workers(d);
    session_close(d->main);
    target_leave_database(&rs->targets);
    if (connect->text)
        rs->database = arena_text(&d->memory, connect->text);
    if (connect->user)
        rs->connector.server.user = arena_text(&d->memory, connect->user);
    if (arena_check(&d->memory, err))
        return -1;

    /* A database that isn't there must not pass for a lost connection, and be tried again. */
    rs->connector.server.explains_refusal = true;
    if (session_open(d->main, err))
        return error_at(err, rs->file, connect->line);
    run_enter_phase(rs->run, "pre-data");
    if (enter_database(d, err))
        return -1;

    /* Even an empty database then shows that it is done, and isn't dropped again. */
    return rs->run->options->id ? director_open_ledger(d, true, err) : 0;
}

/* What was read before the dump broke off is still restored, and flushed, so the report is true. */
static int break_off(director *d, error *err)
{
    error later;

    tally_broken_dump(d->restoration, d->state->charset, err);
    if (err->kind != ERROR_FAILED || director_is_atomic(d))
        return -1;
    if (director_flush(d, &later) ||
        (session_in_transaction(d->main) && pg_execute(d->main->lane.conn, "ROLLBACK", &later)) ||
        director_settle(d, &later) || return_to_own_state(d, &later) ||
        pg_make_durable(d->main->lane.conn, &later))
        if (later.kind != ERROR_STOPPED)
            run_report(d->restoration->run, "error", &later);
    return -1;
}

static int commit_everything(director *d, error *err)
{
    lane *l = &d->main->lane;

    l->ledger = NULL;
    l->in_transaction = true;
    int status = lane_commit(l, err);
    d->is_in_doubt = l->in_doubt;
    if (status == 0)
        tally_end_transaction(d->restoration, ENDED_COMMITTED);
    return status;
}

/* Otherwise a ledger is opened by the first step that needs one, which may be in another database.
 */
static int begin(director *d, error *err)
{
    const options *opts = d->restoration->run->options;

    if (enter_database(d, err) ||
        ((director_is_atomic(d) || opts->id) &&
         director_open_ledger(d, director_is_atomic(d) && ledger_is_required(opts), err)))
        return -1;
    return director_is_atomic(d) ? pg_execute(d->main->lane.conn, "BEGIN", err) : 0;
}

static int finish(director *d, error *err)
{
    restoration *rs = d->restoration;
    pg_conn *conn = d->main->lane.conn;

    if (director_check_end(d, err) || leave_database(d, err))
        return -1;
    run_enter_phase(rs->run, "flush");
    spans_note_planning(d->main);
    if (director_is_atomic(d) && commit_everything(d, err))
        return -1;
    conn->grace = 1;
    if (pg_make_durable(conn, err))
        return -1;
    trail_mark(&d->main->trail, SPAN_COMMIT, "flush", 0);
    if (tally_count_errors(rs) == 0)
        recover_finish(rs->run, tally_total(rs), conn);
    return 0;
}

int director_run(director *d, error *err)
{
    restoration *rs = d->restoration;
    step next = {.kind = STEP_SQL};

    run_enter_phase(rs->run, "pre-data");
    if (begin(d, err))
        return -1;
    while (next.kind != STEP_END && !atomic_load(&rs->is_cut) && !d->bookmark.is_over) {
        if (run_is_stopping(rs->run))
            return error_stopped(err);
        if (dump_next(&next, rs->dump, err))
            return break_off(d, err);
        if (director_take(d, &next, err))
            return -1;
    }
    if (!d->bookmark.is_over)
        return finish(d, err);
    tally_finished_earlier(rs);
    return recover_drain_pipes(rs->run, err);
}
