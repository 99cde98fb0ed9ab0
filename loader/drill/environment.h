/*
 * Keeps the process's PG* variables away from a temporary server, without changing the environment.
 *
 * libpq has no switch for that, so what it would take from them is overridden. Two cases can't be,
 * since they fail the login itself: a PGSERVICE that names no service, and a PGTZ, PGDATESTYLE or
 * PGGEQO that the server can't read. The program avoids those by emptying its own environment.
 */
#ifndef PGHAUL_DRILL_ENVIRONMENT_H
#define PGHAUL_DRILL_ENVIRONMENT_H

#include "formats/base/text_list.h"
#include "loader/pg/connection.h"

/* Gives `conninfo`, after a default for each parameter that a variable or a service would set. */
int environment_override(const char **out, arena *memory, const char *conninfo, error *err);

/*
 * Lists as NAME=VALUE, in the order to apply them, the server's own values for the settings that
 * libpq sent from variables. `conn` is a superuser's, and `given` is the server's command line.
 */
int environment_find_server_values(text_list *out, arena *memory, pg_conn *conn,
                                   const text_list *given, error *err);

/* Adds a hint to a failed login, if a variable that can't be overridden may be its cause. */
int environment_explain(error *err);

#endif
