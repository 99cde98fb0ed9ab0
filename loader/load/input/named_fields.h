/* Finds the columns for the fields of a Parquet or JSON Lines file, and tells its format of them.
 */
#ifndef PGHAUL_LOAD_INPUT_NAMED_FIELDS_H
#define PGHAUL_LOAD_INPUT_NAMED_FIELDS_H

#include "formats/types/target.h"
#include "loader/load/input/load_file.h"

/* Each gives the file's cutter its layout, and *out the column of each of a record's fields. */
int parquet_fields_start(column_list *out, load_file *file, input_context *in, const input *from,
                         error *err);
int json_fields_start(column_list *out, load_file *file, input_context *in, error *err);

/* For those two. */

/*
 * Gives in->named the column of each name, or NULL, as for a header. With --columns, the names of
 * all other columns are left out, and so are unknown ones.
 */
int named_fields_match(input_context *in, const char *const *names, size_t count, error *err);

field_target named_fields_target(const input_context *in, const column_info *column,
                                 const char *name);

#endif
