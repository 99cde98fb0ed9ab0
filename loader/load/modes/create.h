/* --create: makes the table from the input, and takes it away again if nothing gets into it. */
#ifndef PGHAUL_LOAD_MODES_CREATE_H
#define PGHAUL_LOAD_MODES_CREATE_H

#include "loader/load/modes/infer_table.h"
#include "loader/run/connector.h"

/* A zeroed creation is ready for use. It must not move. */
typedef struct creation {
    row_screen screen; /* refuses what doesn't fit a type that came from a sample */
    draft draft;
    bool is_made; /* by this attempt; in a dry run, it has been rolled back since */
} creation;

/*
 * Describes the table, after creating it if it isn't there. A dry run prints the statement. A pipe
 * that had to be sampled is left in the intake, as by draft_read().
 */
int create_table(table_info *out, creation *made, intake *in, connector *c, pg_conn *conn,
                 error *err);

/* What the rows must pass, or NULL. */
row_screen *create_screen(creation *made);

/* After a run has failed, drops the table if the run created it, and it is empty. */
void create_undo(run *r);

#endif
