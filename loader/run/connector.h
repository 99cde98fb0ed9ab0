/* Opens a run's connections, and decides how many it should have. */
#ifndef PGHAUL_RUN_CONNECTOR_H
#define PGHAUL_RUN_CONNECTOR_H

#include "formats/stream/charset.h"
#include "loader/pg/connect.h"
#include "loader/run/run.h"

/* Threads may share it once its first connection is open. It must not move. */
typedef struct connector {
    run *run;
    pg_server server;
    const charset *chosen; /* the client_encoding that the user set, or NULL */
    _Atomic uint64_t notices;
} connector;

void connector_init(connector *c, run *r, const connection_options *target);
void connector_free(connector *c);

/*
 * The connection speaks UTF-8, or SQL_ASCII to a database that has no character set. The first one
 * describes the server in the run's result. A NULL `database` is the one that the options name.
 */
int connector_open(pg_conn **out, connector *c, const char *database, error *err);

/* The processors that this process may use. */
size_t connector_processors(void);

/* --jobs, or its default. */
size_t connector_wanted_jobs(const options *opts);

/* Lowers *jobs, with a note, to what the server can take besides `spare` more. `conn` is one. */
int connector_fit_jobs(size_t *jobs, connector *c, pg_conn *conn, size_t spare, error *err);

#endif
