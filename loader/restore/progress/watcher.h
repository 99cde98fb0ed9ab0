/*
 * Asks the server how far a restore's long statements have come, and what they wait for. It has a
 * thread and a connection of its own. No failure of it is the restore's.
 */
#ifndef PGHAUL_RESTORE_PROGRESS_WATCHER_H
#define PGHAUL_RESTORE_PROGRESS_WATCHER_H

#include "loader/pg/connect.h"
#include "loader/restore/progress/progress.h"

typedef struct watcher {
    restore_progress *progress;
    pg_server server;
    int stop_fds[2];

    /* Guards these two, and is held during a query. */
    pthread_mutex_t lock;
    pg_conn *conn;
    bool is_paused;
} watcher;

/* `server` has had its first connection, and outlives the watcher. */
int watcher_init(watcher *w, restore_progress *progress, const pg_server *server, error *err);
void watcher_free(watcher *w);

/* The thread's work, until watcher_stop(). */
void watcher_run(watcher *w);
void watcher_stop(watcher *w);

/* While it is paused it has no connection, which would keep a database from being dropped. */
void watcher_pause(watcher *w, bool is_paused);

#endif
