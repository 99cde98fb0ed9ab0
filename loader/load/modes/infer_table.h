/* The columns that --create gives a table: their names and types, read from the input. */
#ifndef PGHAUL_LOAD_MODES_INFER_TABLE_H
#define PGHAUL_LOAD_MODES_INFER_TABLE_H

#include "loader/load/detect/file_format.h"
#include "loader/load/input/load_file.h"

typedef struct inferred_table {
    const char **names, **types;
    unsigned *choices; /* as infer_choose() gives them, and then zeros up to MAX_FIELDS */
    size_t count;
    bool is_from_sample;  /* some of the input has not been seen */
    bool is_from_parquet; /* the first input is */
} inferred_table;

/*
 * Reads all of each input that can be read twice. If the first can't, it is left open as the
 * input context's `held`, with nothing consumed. The input context needs only its run, memory and
 * date order.
 */
int infer_table(inferred_table *out, input_context *in, const load_options *given,
                const charset *assumed, error *err);

#endif
