/* What --create learns from fields that have names and types: Parquet's, JSON's and a path's. */
#ifndef PGHAUL_LOAD_MODES_INFER_NAMED_H
#define PGHAUL_LOAD_MODES_INFER_NAMED_H

#include "loader/load/modes/infer_names.h"
#include "loader/load/modes/infer_types.h"

/* `columns` has room for MOST_COLUMNS. A pipe's stream is left with nothing consumed. */
int infer_named_file(inferred_column *columns, column_namer *namer, const file_format *file,
                     const input *from, bool can_reread, error *err);

/* Its path's fields, once all the files have been read. */
int infer_path_fields(inferred_column *columns, column_namer *namer, const input *from,
                      const dialect *d, error *err);

/* Adds the columns of --value, --file-column and --line-column, after all the others. */
int infer_added_columns(inferred_column *columns, column_namer *namer, error *err);

#endif
