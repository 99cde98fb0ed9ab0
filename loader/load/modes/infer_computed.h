/* What --expr and --where change in the table that --create makes. */
#ifndef PGHAUL_LOAD_MODES_INFER_COMPUTED_H
#define PGHAUL_LOAD_MODES_INFER_COMPUTED_H

#include "loader/load/modes/infer_table.h"

/*
 * As infer_table(), for a context that has `sql`. An expression's column gets the type that the
 * server finds for it, and the place of any field of its name.
 */
int infer_computed_table(inferred_table *out, input_context *in, const charset *assumed,
                         pg_conn *conn, error *err);

#endif
