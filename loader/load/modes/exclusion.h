/*
 * Keeps apart the loads that empty a table or drop its indexes. Each is several transactions, so no
 * table lock can span it: two could both truncate, and then both load. Instead each holds an
 * advisory lock on its table, and a shared one on every table of which that is a partition.
 */
#ifndef PGHAUL_LOAD_MODES_EXCLUSION_H
#define PGHAUL_LOAD_MODES_EXCLUSION_H

#include "loader/pg/table.h"
#include "loader/run/run.h"

/* Waits, with a note. The locks last as long as the open transaction, or else the session. */
int exclusion_acquire(run *r, const table_info *table, pg_conn *conn, error *err);

#endif
