/* Orders the refreshes of materialized views by what each of them reads. */
#ifndef PGHAUL_RESTORE_PLAN_REFRESH_H
#define PGHAUL_RESTORE_PLAN_REFRESH_H

#include "loader/restore/plan/task.h"

/*
 * Fills in `sources` and `source_bytes` for the refreshes in a list of entries. Where the server
 * won't say, each is taken to read the one before it.
 */
int refresh_find_sources(restore_task *first, arena *memory, session *s, error *err);

#endif
