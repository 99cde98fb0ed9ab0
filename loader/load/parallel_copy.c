/*
 * Loads one table over several connections, and commits them together.
 *
 * Each worker thread has a writer: a connection, its transaction and its open COPY. The workers
 * take batches from one source until it is empty. With --commit-size each writer commits by itself
 * as it goes. Otherwise the load ends with the common commit:
 *
 * 1. Each worker ends its COPY, checks the server's row count against its own, and runs SET
 *    CONSTRAINTS ALL IMMEDIATE. After that, no row can make the COMMIT fail.
 * 2. The calling thread waits for all the workers, and then checks that every connection still
 *    answers.
 * 3. It sends COMMIT on every connection, and only then waits for the answers.
 *
 * A failure before step 3 closes all the connections, so nothing is committed. Step 3 is not
 * atomic: a crash or a lost link can let some COMMITs through and not others. So once one is sent,
 * all are, and a writer whose answer never came is reported as in doubt. Where there is a ledger,
 * each transaction has written its own part of it, and a resume knows which ones went through.
 *
 * Writers that wait for the common commit can deadlock where the server can't see it, because one
 * side of the wait is in this process. Two of them may insert the same key, or one may queue behind
 * an outsider who is waiting for another. Two things prevent a hang. Every writer locks the table
 * at the start, all but the first with NOWAIT, and one that can't get the lock drops out. And while
 * the workers run, the calling thread runs the watchdog, which cancels a writer that waits for
 * another.
 *
 * While the workers run, each writer belongs to its worker, or to the worker whose turn it is if
 * there is only one writer. Before and after that, all belong to the calling thread.
 */
#include "loader/load/parallel_copy.h"

#include <assert.h>
#include <stdlib.h>

#include "formats/base/clock.h"
#include "loader/load/rejects/bisect.h"
#include "loader/pg/citus.h"
#include "loader/pg/sqlstate.h"
#include "loader/run/span_writer.h"
#include "loader/run/threads.h"

static bool commits_together(const parallel_copy *parallel)
{
    return !amount_is_limit(parallel->commit_size);
}

int parallel_copy_start(parallel_copy *parallel, pg_conn *conn, size_t jobs, error *err)
{
    parallel->writers = calloc(jobs, sizeof *parallel->writers);
    if (!parallel->writers)
        return error_no_memory(err);
    for (size_t i = 0; i < jobs; i++) {
        parallel->writers[i].ledger = parallel->ledger;
        parallel->writers[i].table = parallel->table;
    }
    parallel->writers[parallel->writer_count++].conn = conn;
    return 0;
}

/*
 * A writer that asked for the table later could queue behind an outsider who waits for the first.
 * Someone who may insert only some columns can't lock it, and has to rely on the watchdog.
 */
static int lock_table(parallel_copy *parallel, copy_writer *writer, const char *manner, error *err)
{
    writer->in_transaction = true;
    if (pg_executef(writer->conn, err, "BEGIN; LOCK TABLE ONLY %s IN ROW EXCLUSIVE MODE %s",
                    parallel->table->name, manner) == 0)
        return 0;
    if (!sqlstate_is(err, SQLSTATE_NO_PRIVILEGE))
        return -1;
    return copy_writer_rollback(writer, err) || copy_writer_begin(writer, err) ? -1 : 0;
}

static int start_watchdog(parallel_copy *parallel, size_t jobs, error *err)
{
    pg_conn *conn = NULL;

    /* Writers that commit by themselves can't hide a deadlock, so theirs only needs to know them.
     */
    if (commits_together(parallel) && connector_open(&conn, parallel->connector, NULL, err))
        return -1;
    if (watchdog_start(&parallel->dog, conn, jobs, parallel->writes_shards, err) == 0)
        return 0;
    pg_close(conn);
    return -1;
}

static int connect_writer(parallel_copy *parallel, copy_writer *writer, error *err)
{
    if (citus_nodes_open(&writer->conn, &parallel->nodes, err))
        return -1;
    writer->is_away = writer->conn != NULL;
    if (!writer->conn && connector_open(&writer->conn, parallel->connector, NULL, err))
        return -1;
    return parallel->writes_shards ? citus_prepare_session(writer->conn, true, err) : 0;
}

/* The first writer's lock keeps the types as they are, on every node. */
static int plan_citus_nodes(parallel_copy *parallel, error *err)
{
    pg_conn *home = parallel->writers->conn;

    if (table_check(parallel->table, home, err))
        return -1;
    return citus_nodes_plan(&parallel->nodes, parallel->connector, parallel->table, home, err);
}

static int add_writer(parallel_copy *parallel, error *err)
{
    copy_writer *writer = &parallel->writers[parallel->writer_count];

    if (connect_writer(parallel, writer, err) ||
        (commits_together(parallel) && lock_table(parallel, writer, "NOWAIT", err)) ||
        watchdog_add(&parallel->dog, writer, err)) {
        copy_writer_close(writer);
        return -1;
    }
    parallel->writer_count++;
    return 0;
}

static int settle_for_fewer(parallel_copy *parallel, size_t jobs, const error *why)
{
    bool is_queued = sqlstate_is(why, SQLSTATE_LOCK_NOT_AVAILABLE);

    if (why->kind == ERROR_STOPPED)
        return -1;
    run_note(parallel->connector->run, "using %zu connection%s, not %zu: %s",
             parallel->writer_count, parallel->writer_count == 1 ? "" : "s", jobs,
             is_queued ? "someone is waiting to lock the table" : why->message);
    return 0;
}

int parallel_copy_grow(parallel_copy *parallel, size_t jobs, error *err)
{
    if (jobs > 1) {
        if (start_watchdog(parallel, jobs, err))
            return settle_for_fewer(parallel, jobs, err);
        if ((commits_together(parallel) && lock_table(parallel, parallel->writers, "", err)) ||
            watchdog_add(&parallel->dog, parallel->writers, err) ||
            (parallel->may_use_citus_nodes && plan_citus_nodes(parallel, err)))
            return -1;
    }
    while (parallel->writer_count < jobs && add_writer(parallel, err) == 0)
        continue;
    if (parallel->writer_count < jobs && settle_for_fewer(parallel, jobs, err))
        return -1;
    citus_nodes_report(&parallel->nodes, parallel->table);
    return 0;
}

/* A writer that commits by itself must not linger: another may be waiting for one of its keys. */
static int finish_writer(parallel_copy *parallel, copy_writer *writer, error *err)
{
    if (run_is_stopping(parallel->connector->run))
        return error_stopped(err);
    return commits_together(parallel) ? copy_writer_prepare(writer, err)
                                      : copy_writer_commit(writer, err);
}

static int drain(parallel_copy *parallel, copy_worker *worker, copy_writer *writer, error *err)
{
    if (parallel->rejects)
        return reject_bisect_drain(worker, parallel->batches, writer, parallel->rejects,
                                   parallel->commit_size, err);
    return copy_worker_drain(worker, parallel->batches, writer, parallel->commit_size, err);
}

static void note_span(const parallel_copy *parallel, size_t writer_index, double since,
                      span_kind kind)
{
    span_writer spans = span_writer_begin(parallel->connector->run, writer_index);

    spans.since = since;
    span_writer_mark(&spans, kind, kind == SPAN_DATA ? parallel->table->name : "commit",
                     kind == SPAN_DATA);
}

/* The last thread to finish ends the COPY. */
static int share_writer(parallel_copy *parallel, copy_worker *worker, error *err)
{
    copy_worker_drain_in_turn(worker, parallel->batches, parallel->writers, parallel->commit_size);
    if (atomic_fetch_sub(&parallel->sharing, 1) > 1)
        return 0;

    int status = run_is_stopping(worker->run) ? 0 : copy_writer_prepare(parallel->writers, err);
    note_span(parallel, 0, parallel->started, SPAN_DATA);
    return status;
}

static int use_own_writer(parallel_copy *parallel, copy_worker *worker, size_t index, error *err)
{
    copy_writer *writer = &parallel->writers[index];
    bool failed = drain(parallel, worker, writer, err) || finish_writer(parallel, writer, err);

    if (failed)
        watchdog_explain(err, &parallel->dog, index, writer);
    note_span(parallel, index, parallel->started, SPAN_DATA);
    return failed ? -1 : 0;
}

static bool shares_writer(const parallel_copy *parallel)
{
    return parallel->writer_count == 1 && !parallel->rejects;
}

static int work(void *context, size_t index, error *err)
{
    parallel_copy *parallel = context;
    copy_worker *worker = calloc(1, sizeof *worker);

    if (!worker)
        return error_no_memory(err);
    worker->run = parallel->connector->run;

    int status = shares_writer(parallel) ? share_writer(parallel, worker, err)
                                         : use_own_writer(parallel, worker, index, err);
    copy_worker_finish(worker);
    free(worker);
    return status;
}

static void keep_watch(void *context)
{
    parallel_copy *parallel = context;
    error err;

    if (watchdog_check(&parallel->dog, &err))
        run_fail(parallel->connector->run, &err);
}

/* A writer may have waited long for the others. If it has been cut off, none may commit. */
static int check_all_alive(parallel_copy *parallel, error *err)
{
    for (size_t i = 0; i < parallel->writer_count; i++)
        if (pg_send(parallel->writers[i].conn, "", err))
            return -1;
    for (size_t i = 0; i < parallel->writer_count; i++)
        if (pg_collect(NULL, parallel->writers[i].conn, err))
            return -1;
    return 0;
}

/* Once one COMMIT is on its way, the best outcome left is that all the others follow. */
static int commit_all(parallel_copy *parallel, error *err)
{
    double since = clock_now();
    error later;
    int status = 0;

    assert(!shares_writer(parallel) || atomic_load(&parallel->sharing) == 0);
    if (parallel->writer_count > 1 && check_all_alive(parallel, err))
        return -1;
    if (run_is_stopping(parallel->connector->run))
        return error_stopped(err);
    for (size_t i = 0; i < parallel->writer_count; i++)
        status |= copy_writer_send_commit(&parallel->writers[i], status ? &later : err);
    for (size_t i = 0; i < parallel->writer_count; i++) {
        /* After a stop, all the writers share one moment of grace. */
        if (i > 0)
            parallel->writers[i].conn->deadline = parallel->writers[i - 1].conn->deadline;
        status |= copy_writer_await_commit(&parallel->writers[i], status ? &later : err);
        note_span(parallel, i, since, SPAN_COMMIT);
    }
    return status;
}

int parallel_copy_load(parallel_copy *parallel, error *err)
{
    thread_group workers = {.run = parallel->connector->run,
                            .size = shares_writer(parallel) ? parallel->threads
                                                            : parallel->writer_count,
                            .work = work,
                            .tick = keep_watch,
                            .context = parallel};

    atomic_store(&parallel->sharing, workers.size);
    parallel->started = clock_now();
    if (run_tasks(&workers, err) ||
        (parallel->before_commit && parallel->before_commit(parallel->context, err)) ||
        (parallel->rejects && rejects_sync(parallel->rejects, err)) || commit_all(parallel, err))
        return -1;
    return parallel->writers->conn ? pg_settle(parallel->writers->conn, err) : 0;
}

copy_counts parallel_copy_count(const parallel_copy *parallel)
{
    copy_counts total = {0};

    for (const copy_writer *writer = parallel->writers;
         writer && writer < parallel->writers + parallel->writer_count; writer++) {
        result_table_add(&total.committed, &writer->committed);
        total.commits += writer->commits;
        total.first_commits = parallel->writers->commits;
        total.commits_in_doubt += writer->in_doubt;
        if (writer->in_doubt)
            result_table_add(&total.in_doubt, &writer->pending);
    }
    return total;
}

void parallel_copy_free(parallel_copy *parallel)
{
    watchdog_free(&parallel->dog);
    citus_nodes_free(&parallel->nodes);
    copy_writer_close_all(parallel->writers, parallel->writer_count);
    free(parallel->writers);
    parallel->writers = NULL;
    parallel->writer_count = 0;
}
