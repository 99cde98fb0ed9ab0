#include "loader/restore/restore_run.h"

#include <stdlib.h>

#include "formats/base/clock.h"
#include "loader/copy/settings.h"
#include "loader/restore/counters.h"
#include "loader/restore/leader/after_schema.h"
#include "loader/restore/leader/leader.h"
#include "loader/restore/open_dump.h"
#include "loader/restore/preflight.h"
#include "loader/restore/server_settings.h"
#include "loader/run/threads.h"

/* Large enough that commits cost nothing, and small enough that a failure doesn't cost much. */
#define DEFAULT_COMMIT_BYTES ((uint64_t)1024 * 1024 * 1024)

/* The least that the server accepts, and the most that every platform does. */
#define LEAST_MEMORY_KB 1024
#define MOST_MEMORY_KB 2097151

typedef struct cast {
    restoration restoration;
    opening input;
    director director;
    session *main;
    session **workers;
    size_t worker_count;
    atomic_bool has_retired;
    bool has_finished;
} cast;

/* With no budget given, sorts get as much as the server's buffers have, and never less than now. */
static int share_memory(restoration *rs, pg_conn *conn, error *err)
{
    static const char sql[] =
        "SELECT pg_catalog.pg_size_bytes(pg_catalog.current_setting('shared_buffers')),"
        " pg_catalog.pg_size_bytes(pg_catalog.current_setting('maintenance_work_mem'))";
    uint64_t budget = rs->given->server_memory;
    PGresult *res;

    if (!budget) {
        if (pg_query(&res, conn, sql, 0, NULL, err))
            return -1;

        uint64_t buffers = (uint64_t)pg_get_int(res, 0, 0);
        uint64_t as_is = (uint64_t)pg_get_int(res, 0, 1) * rs->jobs;
        budget = buffers > as_is ? buffers : as_is;
        PQclear(res);
    }

    uint64_t share = budget / rs->jobs / 1024;
    rs->memory_kb = share < LEAST_MEMORY_KB  ? LEAST_MEMORY_KB
                    : share < MOST_MEMORY_KB ? share
                                             : MOST_MEMORY_KB;
    result_add_number(run_lock(rs->run), "server_memory", (int64_t)budget);
    run_unlock(rs->run);
    run_debug(rs->run, "each connection has %.0f MB for sorting, of %.0f MB in all",
              (double)rs->memory_kb * 1024 / 1e6, (double)budget / 1e6);
    return 0;
}

static int size_team(cast *c, error *err)
{
    restoration *rs = &c->restoration;
    const options *opts = rs->run->options;
    pg_conn *conn = c->main->lane.conn;

    /* The director's connection is beside the workers', except where it is the only one. */
    rs->jobs = opts->single_transaction ? 1 : connector_wanted_jobs(opts);
    if (connector_fit_jobs(&rs->jobs, &rs->connector, conn, 1, err))
        return -1;
    if (!opts->commit_size.all && !opts->single_transaction)
        rs->commit_size = opts->commit_size.rows || opts->commit_size.bytes
                              ? opts->commit_size
                              : (amount){.bytes = DEFAULT_COMMIT_BYTES};
    settings_record(rs->run, rs->jobs, rs->commit_size);
    if (share_memory(rs, conn, err) || session_tune(c->main, err))
        return -1;
    return rs->run->result.is_drill ? tunings_record(rs->run, conn, err) : 0;
}

static int hire_workers(cast *c, error *err)
{
    restoration *rs = &c->restoration;
    size_t count = rs->jobs > 1 ? rs->jobs : 0;

    if (count && !(c->workers = calloc(count, sizeof(session *))))
        return error_no_memory(err);
    for (; c->worker_count < count; c->worker_count++) {
        if (!(c->workers[c->worker_count] = session_new(rs)))
            return error_no_memory(err);
        c->workers[c->worker_count]->trail.connection = c->worker_count + 1;
    }
    c->director.workers = c->workers;
    rs->scheduler.workers = count;
    return 0;
}

static void work(cast *c, session *s)
{
    restoration *rs = &c->restoration;
    error err;
    turn next;

    while (scheduler_await(&rs->scheduler)) {
        double woke = clock_now();
        bool connects = !s->lane.conn;

        if (session_open(s, &err)) {
            if (err.kind != ERROR_STOPPED && !atomic_exchange(&c->has_retired, true))
                run_note(rs->run, "going on with fewer connections: %s", err.message);
            scheduler_retire(&rs->scheduler);
            return;
        }
        scheduler_take(&next, &rs->scheduler, s->trail.connection);
        if (next.count)
            trail_resume(&s->trail, connects ? woke : clock_now(), next.ready);
        if (next.count && connects)
            trail_mark(&s->trail, SPAN_OWN, "connecting", 0);
        if (next.count && entry_take_turn(&next, s, &err))
            run_fail(rs->run, &err);
        scheduler_rest(&rs->scheduler);
    }
}

static void lead(cast *c)
{
    restoration *rs = &c->restoration;
    pg_conn *conn = c->main->lane.conn;
    error err;

    int status = rs->run->options->dry_run ? survey_dry_run(rs, conn, &err)
                 : rs->dump->preview && survey_archive(rs, conn, &err)
                     ? -1
                     : director_run(&c->director, &err);
    if (status)
        run_fail(rs->run, &err);
    c->has_finished = status == 0 && !atomic_load(&rs->is_cut);
    scheduler_close(&rs->scheduler);
}

static void play(void *context, size_t index)
{
    cast *c = context;

    if (index == 0)
        lead(c);
    else
        work(c, c->workers[index - 1]);
}

static int perform(cast *c, error *err)
{
    restoration *rs = &c->restoration;
    const options *opts = rs->run->options;

    /* Connecting comes first, so that a pipe is untouched if a password has to be asked for. */
    run_enter_phase(rs->run, "setup");
    if (session_open(c->main, err))
        return -1;
    rs->run->recovery.is_wanted =
        !opts->dry_run && (!opts->single_transaction || ledger_is_required(opts));
    if (after_schema_read(rs->run, err) || opening_open(&c->input, rs->run, err))
        return -1;
    rs->dump = c->input.dump;
    rs->file = c->input.file;
    atomic_store(&rs->run->total, rs->dump->info.size);
    if (size_team(c, err) || (!rs->run->options->dry_run && hire_workers(c, err)))
        return -1;
    if (rs->run->options->dry_run)
        run_enter_phase(rs->run, "data");
    trail_mark(&c->main->trail, SPAN_OWN, "setup", 0);
    team_run(&(team){rs->run, 1 + c->worker_count, play, NULL, c});
    return c->has_finished || !run_is_stopping(rs->run) ? 0 : error_stopped(err);
}

static void hang_up(cast *c)
{
    pg_conn **conns = calloc(c->worker_count + 1, sizeof(pg_conn *));

    for (size_t i = 0; conns && i <= c->worker_count; i++) {
        lane *l = i < c->worker_count ? &c->workers[i]->lane : &c->main->lane;

        conns[i] = l->conn;
        l->conn = NULL;
    }
    if (conns)
        pg_close_all(conns, c->worker_count + 1);
    free(conns);
    for (size_t i = 0; i < c->worker_count; i++)
        session_free(c->workers[i]);
    session_free(c->main);
    free(c->workers);
}

static int give_verdict(run *r, error *err)
{
    result *res = run_lock(r);
    uint64_t count = res->data_errors + res->other_errors;

    run_unlock(r);
    if (count == 0)
        return 0;
    r->failure_is_a_count = true;
    return error_set(err, "the %s had %llu error%s", res->dry_run ? "dump" : "restore",
                     (unsigned long long)count, count == 1 ? "" : "s");
}

int cast_restore(run *r, error *err)
{
    cast *c = calloc(1, sizeof *c);

    if (!c)
        return error_no_memory(err);

    restoration *rs = &c->restoration;
    rs->run = r;
    c->main = session_new(rs);
    if (!c->main) {
        free(c);
        return error_no_memory(err);
    }
    rs->given = &r->options->restore;
    rs->stops_on_error = restoration_must_stop(rs);
    connector_init(&rs->connector, r);
    scheduler_init(&rs->scheduler, r, 0);
    director_init(&c->director, rs, c->main);

    int status = perform(c, err);
    hang_up(c);
    tally_conclude(rs, c->has_finished, c->director.is_in_doubt);
    director_free(&c->director);
    ledger_free(&rs->ledger);
    opening_close(&c->input);
    scheduler_free(&rs->scheduler);
    connector_free(&rs->connector);
    arena_free(&rs->targets.memory);
    free(c);
    return status ? -1 : give_verdict(r, err);
}
