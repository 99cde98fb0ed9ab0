/* What differs on a table whose rows Citus keeps in shards. */
#ifndef PGHAUL_PG_CITUS_H
#define PGHAUL_PG_CITUS_H

#include "loader/pg/connection.h"

/* Makes a session fit to write to shards, alone or beside others of the same load. */
int citus_prepare_session(pg_conn *conn, bool has_company, error *err);

/* How many connections Citus makes to each node; 0 if it has no limit, or won't tell this role. */
int citus_pool_size(int *out, pg_conn *conn, error *err);

/*
 * Gives a COPY's error the SQLSTATE that its shard raised, where that can be told. Returns whether
 * the row that its context names is the one at fault.
 */
bool citus_mend_error(error *err, const char *context);

#endif
