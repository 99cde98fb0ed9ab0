/*
 * --min-rows, --max-rejects with a percentage, and --fail-on-warning: what must be true of a whole
 * load before any of it is committed. Also warns if the load leaves the table with no rows.
 */
#ifndef PGHAUL_LOAD_GUARDS_H
#define PGHAUL_LOAD_GUARDS_H

#include "loader/load/load_private.h"

/* Once the writers have sent every row. Rows in a staging table are left for the merge's check. */
int guards_check_copy(load *ld, error *err);

/* Before the merge's commit. `offered` counts the rows, good or bad, that --where let through. */
int guards_check_merge(load *ld, uint64_t offered, error *err);

#endif
