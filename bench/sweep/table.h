/* The copy of a table that a sweep loads. The user's own is only looked up in the catalog. */
#ifndef PGHAUL_BENCH_SWEEP_TABLE_H
#define PGHAUL_BENCH_SWEEP_TABLE_H

#include "bench/sweep/model.h"

/* Sets the sweep's `bare_name` and `definition` from --table, and notes what the copy lacks. */
int sweep_table_read(sweep *s, pg_conn *conn, error *err);

/* Makes the copy in the server's schema. */
int sweep_table_create(sweep *s, sweep_server *server, error *err);

/* Counts the copy's rows. Unless `checksum` is NULL, it also sums their hashes. */
int sweep_table_count(uint64_t *rows, int64_t *checksum, sweep *s, sweep_server *server,
                      error *err);

/* Leaves nothing of the last run to slow the next, as far as that concerns no one else. */
int sweep_table_empty(const sweep *s, sweep_server *server, error *err);

#endif
