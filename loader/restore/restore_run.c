#include "loader/restore/restore_run.h"

#include <stdlib.h>

#include "formats/base/clock.h"
#include "loader/copy/settings.h"
#include "loader/restore/counters.h"
#include "loader/restore/exec/parallel_build.h"
#include "loader/restore/leader/after_schema.h"
#include "loader/restore/leader/leader.h"
#include "loader/restore/open_dump.h"
#include "loader/restore/preflight.h"
#include "loader/restore/server_settings.h"
#include "loader/run/threads.h"

/* Large enough that commits cost nothing, and small enough that a failure doesn't cost much. */
#define DEFAULT_COMMIT_BYTES ((uint64_t)1024 * 1024 * 1024)

typedef struct restore_attempt {
    restore_context context;
    opened_dump input;
    restore_leader leader;
    session *main;
    session **workers;
    size_t worker_count;
    atomic_bool has_retired;
    bool has_finished;
} restore_attempt;

/* With no budget given, sorts get as much as the server's buffers have, and never less than now. */
static int share_memory(restore_context *rs, pg_conn *conn, error *err)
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

static int choose_thread_count(restore_attempt *restoring, error *err)
{
    restore_context *rs = &restoring->context;
    const options *opts = rs->run->options;
    pg_conn *conn = restoring->main->writer.conn;

    /* The leader's connection is beside the workers', except where it is the only one. */
    rs->jobs = opts->single_transaction ? 1 : connector_wanted_jobs(opts);
    if (connector_fit_jobs(&rs->jobs, &rs->connector, conn, 1, err))
        return -1;
    if (!opts->commit_size.all && !opts->single_transaction)
        rs->commit_size = amount_is_limit(opts->commit_size)
                              ? opts->commit_size
                              : (amount){.bytes = DEFAULT_COMMIT_BYTES};
    settings_record(rs->run, rs->jobs, rs->commit_size);
    if (share_memory(rs, conn, err) || session_tune(restoring->main, err) ||
        parallel_build_prepare(rs, conn, err))
        return -1;
    return rs->request->records_settings ? server_settings_record(rs->run, conn, err) : 0;
}

static int start_workers(restore_attempt *restoring, error *err)
{
    restore_context *rs = &restoring->context;
    size_t count = rs->jobs > 1 ? rs->jobs : 0;

    if (count && !(restoring->workers = calloc(count, sizeof(session *))))
        return error_no_memory(err);
    for (; restoring->worker_count < count; restoring->worker_count++) {
        if (!(restoring->workers[restoring->worker_count] = session_new(rs)))
            return error_no_memory(err);
        restoring->workers[restoring->worker_count]->spans.connection = restoring->worker_count + 1;
    }
    restoring->leader.workers = restoring->workers;
    rs->scheduler.workers = count;
    return 0;
}

/* The watcher's connection must not be one that a worker could have had. */
static int start_progress(restore_attempt *restoring, error *err)
{
    restore_context *rs = &restoring->context;
    pg_conn *conn = restoring->main->writer.conn;
    int slots = 0;

    if (!rs->run->on_progress)
        return 0;
    if (progress_enable(&rs->progress, 1 + restoring->worker_count, err) ||
        (!conn->is_pooled && pg_free_slots(&slots, conn, err)))
        return -1;
    rs->progress.has_module = conn->has_module;
    rs->run->estimate = progress_estimate;
    rs->run->estimate_context = rs;
    if ((size_t)slots <= restoring->worker_count + 1)
        return 0;
    return watcher_init(&rs->watcher, &rs->progress, &rs->connector.server, err);
}

static void work(restore_attempt *restoring, session *s)
{
    restore_context *rs = &restoring->context;
    error err;
    task_batch next;

    while (scheduler_await(&rs->scheduler)) {
        double woke = clock_now();
        bool connects = !s->writer.conn;

        if (session_open(s, &err)) {
            if (err.kind != ERROR_STOPPED && !atomic_exchange(&restoring->has_retired, true))
                run_note(rs->run, "going on with fewer connections: %s", err.message);
            scheduler_retire(&rs->scheduler);
            return;
        }
        scheduler_take(&next, &rs->scheduler, s->spans.connection);
        if (next.count)
            span_writer_resume(&s->spans, connects ? woke : clock_now(), next.ready);
        if (next.count && connects)
            span_writer_mark(&s->spans, SPAN_OWN, "connecting", 0);
        if (next.count && restore_task_run_batch(&next, s, &err))
            run_fail(rs->run, &err);
        scheduler_rest(&rs->scheduler);
    }
}

static void lead(restore_attempt *restoring)
{
    restore_context *rs = &restoring->context;
    pg_conn *conn = restoring->main->writer.conn;
    error err;

    int status = rs->run->options->dry_run ? preflight_dry_run(rs, conn, &err)
                 : rs->dump->preview && preflight_archive(rs, conn, &err)
                     ? -1
                     : leader_run(&restoring->leader, &err);
    if (status)
        run_fail(rs->run, &err);
    restoring->has_finished = status == 0 && !atomic_load(&rs->is_cut);
    scheduler_close(&rs->scheduler);
    watcher_stop(&rs->watcher);
}

/* Each thread fails the run itself, since that must happen before the scheduler wakes the others.
 */
static int lead_or_work(void *context, size_t index, error *err)
{
    restore_attempt *restoring = context;

    (void)err;
    if (index == 0)
        lead(restoring);
    else if (index <= restoring->worker_count)
        work(restoring, restoring->workers[index - 1]);
    else
        watcher_run(&restoring->context.watcher);
    return 0;
}

static int perform(restore_attempt *restoring, error *err)
{
    restore_context *rs = &restoring->context;
    const options *opts = rs->run->options;

    /* Connecting comes first, so that a pipe is untouched if a password has to be asked for. */
    run_enter_phase(rs->run, "setup");
    if (session_open(restoring->main, err))
        return -1;
    rs->run->recovery.is_wanted =
        !opts->dry_run && (!opts->single_transaction || ledger_is_required(opts));
    if (after_schema_read(rs, err) || open_dump(&restoring->input, rs->run, rs->request, err))
        return -1;
    rs->dump = restoring->input.dump;
    rs->file = restoring->input.file;
    atomic_store(&rs->run->total, rs->dump->info.size);
    if (choose_thread_count(restoring, err) ||
        (!rs->run->options->dry_run &&
         (start_workers(restoring, err) || start_progress(restoring, err))))
        return -1;
    if (rs->run->options->dry_run)
        run_enter_phase(rs->run, "data");
    span_writer_mark(&restoring->main->spans, SPAN_OWN, "setup", 0);

    thread_group threads = {.run = rs->run,
                            .size = 1 + restoring->worker_count + (rs->watcher.progress != NULL),
                            .work = lead_or_work,
                            .context = restoring};
    return run_tasks(&threads, err) && !restoring->has_finished ? -1 : 0;
}

static void hang_up(restore_attempt *restoring)
{
    pg_conn **conns = calloc(restoring->worker_count + 1, sizeof(pg_conn *));

    for (size_t i = 0; conns && i <= restoring->worker_count; i++) {
        copy_writer *writer =
            i < restoring->worker_count ? &restoring->workers[i]->writer : &restoring->main->writer;

        conns[i] = writer->conn;
        writer->conn = NULL;
    }
    if (conns)
        pg_close_all(conns, restoring->worker_count + 1);
    free(conns);
    for (size_t i = 0; i < restoring->worker_count; i++)
        session_free(restoring->workers[i]);
    session_free(restoring->main);
    free(restoring->workers);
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

int restore_run_attempt(run *r, void *carryover, error *err)
{
    restore_attempt *restoring = calloc(1, sizeof *restoring);

    if (!restoring)
        return error_no_memory(err);

    restore_context *rs = &restoring->context;
    rs->run = r;
    restoring->main = session_new(rs);
    if (!restoring->main) {
        free(restoring);
        return error_no_memory(err);
    }
    rs->carryover = carryover;
    rs->request = rs->carryover->request;
    rs->given = rs->request->given;
    rs->stops_on_error = restore_must_stop(rs);
    connector_init(&rs->connector, r, rs->request->connection);
    rs->connector.server.wants_module = true;
    scheduler_init(&rs->scheduler, r, 0);
    progress_init(&rs->progress);
    leader_init(&restoring->leader, rs, restoring->main);

    int status = perform(restoring, err);
    r->estimate = NULL;
    watcher_free(&rs->watcher);
    hang_up(restoring);
    counters_conclude(rs, restoring->has_finished, restoring->leader.is_in_doubt);
    leader_free(&restoring->leader);
    ledger_free(&rs->ledger);
    opened_dump_close(&restoring->input);
    progress_free(&rs->progress);
    scheduler_free(&rs->scheduler);
    connector_free(&rs->connector);
    arena_free(&rs->targets.memory);
    free(restoring);
    return status ? -1 : give_verdict(r, err);
}
