/* A drill of a physical backup: fetch it, replay its WAL, promote it, and look at the result. */
#ifndef PGHAUL_DRILL_PHYSICAL_PHYSICAL_H
#define PGHAUL_DRILL_PHYSICAL_PHYSICAL_H

#include "loader/drill/check_queries.h"
#include "loader/drill/sql_file.h"
#include "loader/drill/target.h"

/* Adds its checks to the result. A recovery that fails is a failed check, not a failure of this. */
int physical_drill(drill_target *target, const sql_file *after, const check_queries *queries,
                   error *err);

#endif
