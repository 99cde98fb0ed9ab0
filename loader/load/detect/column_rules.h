/* Finds the columns that --force-null, --force-not-null and --column-format speak of. */
#ifndef PGHAUL_LOAD_DETECT_COLUMN_RULES_H
#define PGHAUL_LOAD_DETECT_COLUMN_RULES_H

#include "loader/copy/normalize.h"
#include "loader/run/options.h"

/* *out has a rule for each of the table's columns. One with no type yet takes any format. */
int column_rules_resolve(const column_rule **out, arena *memory, const table_info *table,
                         const load_options *given, error *err);

#endif
