/* --create: makes the table from the input, and takes it away again if nothing gets into it. */
#ifndef PGHAUL_LOAD_MODES_CREATE_H
#define PGHAUL_LOAD_MODES_CREATE_H

#include "loader/load/modes/infer_table.h"
#include "loader/run/connector.h"

/* A zeroed one is ready for use. It must not move. */
typedef struct created_table {
    row_check check; /* refuses what doesn't fit a type that came from a sample */
    inferred_table inferred;
    uint32_t oid; /* once its commit has been sent; otherwise 0 */
    bool is_made; /* by this attempt; in a dry run, it has been rolled back since */
} created_table;

/*
 * Describes the table, after creating it if it isn't there. A dry run prints the statement. A pipe
 * that had to be sampled is left in the input context, as by infer_table().
 */
int create_table(table_info *out, created_table *made, input_context *in, connector *c,
                 pg_conn *conn, error *err);

/* What the rows must pass, or NULL. */
row_check *create_row_check(created_table *made);

/* After a run has failed, drops the table that it created, if any, unless that has rows. */
void create_undo(run *r, uint32_t created);

#endif
