/*
 * Gives a new connection its settings, whether or not a pooler stands before the server.
 *
 * A pooler shows itself by making up the process number that libpq is told. No query can prove that
 * it keeps one session for each client, so unless --pool-mode says so, each transaction is taken to
 * run in a session that others use too. Such a connection has a `preamble`.
 */
#ifndef PGHAUL_PG_SETUP_H
#define PGHAUL_PG_SETUP_H

#include "loader/pg/connect.h"

/* libpq sends these from PGDATESTYLE, PGTZ and PGGEQO, and no parameter of its stops that. */
#define PG_LOGIN_SETTINGS "'DateStyle', 'TimeZone', 'geqo'"

/* Refuses a connection that has no session of its own, unless the server `needs_no_session`. */
int pg_set_up(pg_conn *conn, pg_server *server, error *err);

/* Lowers *slots to the number of connections, up to `wanted`, that a pool has room for now. */
int pg_pool_slots(int *slots, pg_server *server, const pg_conn *conn, size_t wanted, error *err);

#endif
