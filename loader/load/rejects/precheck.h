/*
 * Guesses at the commonest faults that only the server can find: a value too long or too large for
 * its column, and a missing one. A guess decides nothing. It only saves sending a batch twice.
 */
#ifndef PGHAUL_LOAD_REJECTS_PRECHECK_H
#define PGHAUL_LOAD_REJECTS_PRECHECK_H

#include "formats/rows/splitter.h"
#include "loader/copy/plan.h"

/* The row must have all the plan's fields. */
bool precheck_row(const row *r, const copy_plan *plan);

/* The same for one value: whether it seems too long or too large for its column. */
bool precheck_value(const field *value, const column_info *info);

#endif
