/* COPY takes the values of a serial or identity column without moving its sequence. */
#ifndef PGHAUL_LOAD_MODES_SEQUENCES_H
#define PGHAUL_LOAD_MODES_SEQUENCES_H

#include "loader/copy/plan.h"
#include "loader/run/run.h"

/*
 * After the commit, for each such column of the plan: moves the sequence past the table's values if
 * the options ask for that, and otherwise warns if it would have. `bytes` is how much was loaded.
 * With no plan, every such column is taken as loaded.
 */
int sequences_review(run *r, const table_info *table, const copy_plan *plan, uint64_t bytes,
                     pg_conn *conn, error *err);

#endif
