#include "loader/load/parallel_copy.h"

#include <stdlib.h>
#include <string.h>

#include "formats/base/clock.h"
#include "loader/load/rejects/bisect.h"
#include "loader/pg/citus.h"
#include "loader/run/span_writer.h"
#include "loader/run/threads.h"

#define SQLSTATE_NO_PRIVILEGE "42501"
#define SQLSTATE_LOCK_NOT_AVAILABLE "55P03"

static bool commits_together(const crew *c)
{
    return !c->commit_size.rows && !c->commit_size.bytes;
}

int crew_start(crew *c, pg_conn *conn, size_t jobs, error *err)
{
    c->lanes = calloc(jobs, sizeof *c->lanes);
    if (!c->lanes)
        return error_no_memory(err);
    for (size_t i = 0; i < jobs; i++) {
        c->lanes[i].ledger = c->ledger;
        c->lanes[i].table = c->table;
    }
    c->lanes[c->lane_count++].conn = conn;
    return 0;
}

/*
 * A lane that asked for the table later could queue behind an outsider who waits for the first.
 * Someone who may insert only some columns can't lock it, and has to rely on the watchdog.
 */
static int lock_table(crew *c, lane *l, const char *manner, error *err)
{
    l->in_transaction = true;
    if (pg_executef(l->conn, err, "BEGIN; LOCK TABLE ONLY %s IN ROW EXCLUSIVE MODE %s",
                    c->table->name, manner) == 0)
        return 0;
    if (strcmp(err->sqlstate, SQLSTATE_NO_PRIVILEGE) != 0)
        return -1;
    return lane_rollback(l, err) || lane_begin(l, err) ? -1 : 0;
}

static int start_watchdog(crew *c, size_t jobs, error *err)
{
    pg_conn *conn = NULL;

    /* Lanes that commit by themselves can't hide a deadlock, so theirs only needs to know them. */
    if (commits_together(c) && connector_open(&conn, c->connector, NULL, err))
        return -1;
    if (watchdog_start(&c->dog, conn, jobs, c->writes_shards, err) == 0)
        return 0;
    pg_close(conn);
    return -1;
}

static int connect_lane(crew *c, lane *l, error *err)
{
    if (spread_open(&l->conn, &c->nodes, err))
        return -1;
    l->is_away = l->conn != NULL;
    if (!l->conn && connector_open(&l->conn, c->connector, NULL, err))
        return -1;
    return c->writes_shards ? citus_prepare_session(l->conn, true, err) : 0;
}

/* The first lane's lock keeps the types as they are, on every node. */
static int plan_spread(crew *c, error *err)
{
    pg_conn *home = c->lanes->conn;

    if (table_check(c->table, home, err))
        return -1;
    return spread_plan(&c->nodes, c->connector, c->table, home, err);
}

static int add_lane(crew *c, error *err)
{
    lane *l = &c->lanes[c->lane_count];

    if (connect_lane(c, l, err) || (commits_together(c) && lock_table(c, l, "NOWAIT", err)) ||
        watchdog_add(&c->dog, l, err)) {
        lane_close(l);
        return -1;
    }
    c->lane_count++;
    return 0;
}

static int settle_for_fewer(crew *c, size_t jobs, const error *why)
{
    bool is_queued = strcmp(why->sqlstate, SQLSTATE_LOCK_NOT_AVAILABLE) == 0;

    if (why->kind == ERROR_STOPPED)
        return -1;
    run_note(c->connector->run, "using %zu connection%s, not %zu: %s", c->lane_count,
             c->lane_count == 1 ? "" : "s", jobs,
             is_queued ? "someone is waiting to lock the table" : why->message);
    return 0;
}

int crew_grow(crew *c, size_t jobs, error *err)
{
    if (jobs > 1) {
        if (start_watchdog(c, jobs, err))
            return settle_for_fewer(c, jobs, err);
        if ((commits_together(c) && lock_table(c, c->lanes, "", err)) ||
            watchdog_add(&c->dog, c->lanes, err) || (c->may_spread && plan_spread(c, err)))
            return -1;
    }
    while (c->lane_count < jobs && add_lane(c, err) == 0)
        continue;
    if (c->lane_count < jobs && settle_for_fewer(c, jobs, err))
        return -1;
    spread_report(&c->nodes, c->table);
    return 0;
}

/* A lane that commits by itself must not linger: another may be waiting for one of its keys. */
static int finish_lane(crew *c, lane *l, error *err)
{
    if (run_is_stopping(c->connector->run))
        return error_stopped(err);
    return commits_together(c) ? lane_prepare(l, err) : lane_commit(l, err);
}

static int drain(crew *c, pump *p, lane *l, error *err)
{
    if (c->rejects)
        return sieve_drain(p, c->feed, l, c->rejects, c->commit_size, err);
    return pump_drain(p, c->feed, l, c->commit_size, err);
}

static void note_span(const crew *c, size_t lane_index, double since, span_kind kind)
{
    trail t = trail_begin(c->connector->run, lane_index);

    t.since = since;
    trail_mark(&t, kind, kind == SPAN_DATA ? c->table->name : "commit", kind == SPAN_DATA);
}

static void work(void *context, size_t index)
{
    crew *c = context;
    run *r = c->connector->run;
    pump *p = calloc(1, sizeof *p);
    error err;

    if (!p) {
        error_no_memory(&err);
        run_fail(r, &err);
        return;
    }
    p->run = r;
    if (c->lane_count == 1 && !c->rejects) {
        pump_drain_in_turn(p, c->feed, c->lanes, c->commit_size);
        if (atomic_fetch_sub(&c->sharing, 1) == 1) {
            if (!run_is_stopping(r) && lane_prepare(c->lanes, &err))
                run_fail(r, &err);
            note_span(c, 0, c->started, SPAN_DATA);
        }
    } else {
        if (drain(c, p, &c->lanes[index], &err) || finish_lane(c, &c->lanes[index], &err)) {
            watchdog_explain(&err, &c->dog, index, &c->lanes[index]);
            run_fail(r, &err);
        }
        note_span(c, index, c->started, SPAN_DATA);
    }
    pump_finish(p);
    free(p);
}

static void keep_watch(void *context)
{
    crew *c = context;
    error err;

    if (watchdog_check(&c->dog, &err))
        run_fail(c->connector->run, &err);
}

/* A lane may have waited long for the others. If it has been cut off, none may commit. */
static int check_all_alive(crew *c, error *err)
{
    for (size_t i = 0; i < c->lane_count; i++)
        if (pg_send(c->lanes[i].conn, "", err))
            return -1;
    for (size_t i = 0; i < c->lane_count; i++)
        if (pg_collect(NULL, c->lanes[i].conn, err))
            return -1;
    return 0;
}

/* Once one COMMIT is on its way, the best outcome left is that all the others follow. */
static int commit_all(crew *c, error *err)
{
    double since = clock_now();
    error later;
    int status = 0;

    if (c->lane_count > 1 && check_all_alive(c, err))
        return -1;
    if (run_is_stopping(c->connector->run))
        return error_stopped(err);
    for (size_t i = 0; i < c->lane_count; i++)
        status |= lane_send_commit(&c->lanes[i], status ? &later : err);
    for (size_t i = 0; i < c->lane_count; i++) {
        /* After a stop, all the lanes share one moment of grace. */
        if (i > 0)
            c->lanes[i].conn->deadline = c->lanes[i - 1].conn->deadline;
        status |= lane_await_commit(&c->lanes[i], status ? &later : err);
        note_span(c, i, since, SPAN_COMMIT);
    }
    return status;
}

int crew_load(crew *c, error *err)
{
    run *r = c->connector->run;
    team workers = {r, c->lane_count > 1 || c->rejects ? c->lane_count : c->threads, work,
                    keep_watch, c};

    atomic_store(&c->sharing, workers.size);
    c->started = clock_now();
    team_run(&workers);
    if (run_is_stopping(r))
        return error_stopped(err);
    if ((c->before_commit && c->before_commit(c->context, err)) ||
        (c->rejects && rejects_sync(c->rejects, err)) || commit_all(c, err))
        return -1;
    return c->lanes->conn ? pg_settle(c->lanes->conn, err) : 0;
}

crew_tally crew_count(const crew *c)
{
    crew_tally total = {0};

    for (const lane *l = c->lanes; l && l < c->lanes + c->lane_count; l++) {
        result_table_add(&total.committed, &l->committed);
        total.commits += l->commits;
        total.first_commits = c->lanes->commits;
        total.commits_in_doubt += l->in_doubt;
        if (l->in_doubt)
            result_table_add(&total.in_doubt, &l->pending);
    }
    return total;
}

void crew_free(crew *c)
{
    watchdog_free(&c->dog);
    spread_free(&c->nodes);
    lane_close_all(c->lanes, c->lane_count);
    free(c->lanes);
    c->lanes = NULL;
    c->lane_count = 0;
}
