/* The client's side of the server module, which is in loader/module/. */
#ifndef PGHAUL_PG_MODULE_H
#define PGHAUL_PG_MODULE_H

#include "loader/pg/connect.h"

/* What --server-module says, if it isn't "auto". */
bool pg_module_is_off(const connection_options *given);
bool pg_module_is_file(const connection_options *given);

/* An SQL expression, whose value pg_module_load() needs. It goes in a query that is sent anyway. */
const char *pg_module_question(const pg_conn *conn, const pg_server *server);

/*
 * Loads the module into the session, as --server-module asks. Only a FILE that can't be loaded is
 * an error. The first connection leaves in the server's `module_obstacle` why there is no module.
 */
int pg_module_load(pg_conn *conn, pg_server *server, bool answer, error *err);

/* A number that changes whenever the module sees a binary COPY. */
unsigned long pg_module_count(const pg_conn *conn);

/*
 * For a binary COPY that has just begun: NULL if the module runs it, or else the reason, which is
 * empty if the session has no module. `before` is the count from before the COPY was sent.
 */
const char *pg_module_obstacle(const pg_conn *conn, unsigned long before);

#endif
