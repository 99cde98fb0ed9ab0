/* --truncate: empties the table, as late and as reversibly as the load allows. */
#ifndef PGHAUL_LOAD_MODES_TRUNCATE_H
#define PGHAUL_LOAD_MODES_TRUNCATE_H

#include "loader/copy/batch_source.h"
#include "loader/copy/copy_writer.h"

/* Empties the table in the writer's transaction, which may then freeze its rows. */
int truncate_within(copy_writer *writer, const table_info *table, error *err);

/* The same for several in one statement, which foreign keys between them allow. */
int truncate_together(copy_writer *writer, const table_info *tables, size_t count, error *err);

/* Before the commit: fails if a trigger may have sent new rows to join a child table's old ones. */
int truncate_check_none_diverted(const copy_writer *writer, const table_info *table, error *err);

/* With --rejects no bad row would undo it, so this fails if the first batch has only bad ones. */
int truncate_check_any_row(copy_writer *writer, const numbered_batch *first, error *err);

/* Empties it and commits, as other writers need, but only if the server can read the first batch.
 */
int truncate_before(copy_writer *writer, const numbered_batch *first, bool has_rejects, error *err);

/* Makes a temporary table of the plan's columns in the writer's transaction, and appends its name.
 */
int truncate_create_stand_in(buffer *name, copy_writer *writer, const copy_plan *plan, error *err);

#endif
