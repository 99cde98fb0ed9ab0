#include "loader/restore/progress/watcher.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <unistd.h>

#include "formats/base/clock.h"

#define LOOK_MILLISECONDS 400

/* A restore of short statements needs no connection to watch them. */
#define LONG_SECONDS 0.6
#define CONNECT_SECONDS 5
#define SECONDS_BETWEEN_CONNECTS 30

/*
 * A lock that only the restore's own connections hold is ordinary work. A B-tree's scan, sort and
 * writing each take about a third of its time. Other methods do nearly all in their scan.
 */
static const char look_sql[] =
    "SELECT a.pid, CASE WHEN a.wait_event = 'SyncRep' THEN 'a standby'"
    "  WHEN a.wait_event_type = 'Lock' THEN (SELECT 'a lock held by process ' || "
    "pg_catalog.min(other)"
    "   FROM pg_catalog.unnest(pg_catalog.pg_blocking_pids(a.pid)) other WHERE other <> ALL (ours))"
    "  END,"
    " coalesce((SELECT CASE WHEN phase ~ 'scanning table$' THEN 400 * blocks_done / "
    "greatest(blocks_total, 1)"
    "   WHEN phase ~ 'sorting' THEN 450"
    "   WHEN phase ~ 'loading tuples in tree' THEN 650 + 350 * tuples_done / "
    "greatest(tuples_total, 1)"
    "   WHEN phase ~ '^building' THEN 900 * blocks_done / greatest(blocks_total, 1) END"
    "   FROM pg_catalog.pg_stat_progress_create_index WHERE pid = a.pid),"
    "  (SELECT 500 * sample_blks_scanned / greatest(sample_blks_total, 1)"
    "   FROM pg_catalog.pg_stat_progress_analyze WHERE pid = a.pid))"
    " FROM (SELECT $1::pg_catalog.int4[]) given (ours), pg_catalog.pg_stat_get_activity(NULL) a"
    " WHERE a.pid = ANY (ours)";

int watcher_init(watcher *w, restore_progress *progress, const pg_server *server, error *err)
{
    *w = (watcher){.server = *server};
    if (pipe(w->stop_fds) < 0)
        return error_system(err, errno, "could not start a thread");
    fcntl(w->stop_fds[0], F_SETFD, FD_CLOEXEC);
    fcntl(w->stop_fds[1], F_SETFD, FD_CLOEXEC);
    pthread_mutex_init(&w->lock, NULL);
    w->progress = progress;
    w->server.stop_fd = w->stop_fds[0];
    w->server.connect_limit = CONNECT_SECONDS;
    w->server.wants_module = false;
    w->server.on_notice = NULL;
    return 0;
}

void watcher_free(watcher *w)
{
    if (!w->progress)
        return;
    pg_close(w->conn);
    pthread_mutex_destroy(&w->lock);
    close(w->stop_fds[0]);
    close(w->stop_fds[1]);
}

/* Returns whether any of them has been running for long. */
static bool list_processes(buffer *pids, restore_progress *p, double now)
{
    bool is_long = false;

    buffer_clear(pids);
    pthread_mutex_lock(&p->lock);
    for (const activity *running = p->activities; running < p->activities + p->count; running++) {
        buffer_printf(pids, "%c%d", pids->length ? ',' : '{',
                      running->since > 0 ? running->pid : -1);
        is_long |= running->since > 0 && now - running->since > LONG_SECONDS;
    }
    pthread_mutex_unlock(&p->lock);
    buffer_putc(pids, '}');
    return is_long && !pids->broken;
}

/* A statement that began after the question is not the one that the answer speaks of. */
static void take_answer(restore_progress *p, const PGresult *res, double asked)
{
    pthread_mutex_lock(&p->lock);
    for (activity *running = p->activities; running < p->activities + p->count; running++) {
        for (int at = 0; running->since > 0 && running->since < asked && at < PQntuples(res);
             at++) {
            double part = (double)pg_get_int(res, at, 2) / 1000;

            if (pg_get_int(res, at, 0) != running->pid)
                continue;
            snprintf(running->wait, sizeof running->wait, "%s", PQgetvalue(res, at, 1));
            if (part > running->part && part < 1)
                running->part = part;
        }
    }
    pthread_mutex_unlock(&p->lock);
}

/* The progress views show every database, so it needn't follow the restore to another. */
static void look(watcher *w, buffer *pids, double *next_connect)
{
    double now = clock_now();
    PGresult *res;
    error ignored;

    if (w->is_paused || !list_processes(pids, w->progress, now) ||
        (!w->conn && now < *next_connect))
        return;
    if ((w->conn || pg_connect(&w->conn, &w->server, NULL, &ignored) == 0) &&
        pg_query(&res, w->conn, look_sql, 1, &(const char *){buffer_text(pids)}, &ignored) == 0) {
        take_answer(w->progress, res, now);
        PQclear(res);
        return;
    }
    pg_close(w->conn);
    w->conn = NULL;
    *next_connect = now + SECONDS_BETWEEN_CONNECTS;
}

void watcher_run(watcher *w)
{
    struct pollfd stop = {.fd = w->stop_fds[0], .events = POLLIN};
    double next_connect = 0;
    buffer pids = {0};

    while (poll(&stop, 1, LOOK_MILLISECONDS) <= 0) {
        pthread_mutex_lock(&w->lock);
        look(w, &pids, &next_connect);
        pthread_mutex_unlock(&w->lock);
    }
    buffer_free(&pids);
}

void watcher_stop(watcher *w)
{
    while (w->progress && write(w->stop_fds[1], "", 1) < 0 && errno == EINTR)
        continue;
}

void watcher_pause(watcher *w, bool is_paused)
{
    if (!w->progress || w->is_paused == is_paused)
        return;
    pthread_mutex_lock(&w->lock);
    w->is_paused = is_paused;
    pg_close(w->conn);
    w->conn = NULL;
    pthread_mutex_unlock(&w->lock);
}
