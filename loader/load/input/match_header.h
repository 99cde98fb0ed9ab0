/* Decides whether a file's first record is its header, and so which columns its fields go to. */
#ifndef PGHAUL_LOAD_INPUT_MATCH_HEADER_H
#define PGHAUL_LOAD_INPUT_MATCH_HEADER_H

#include "loader/load/input/load_file.h"

/*
 * Sets the file's has_header, and leaves its cutter at the first row of data. *first is the record
 * that was looked at, if any, and is valid until the input context's splitter is used again.
 */
int input_choose_columns(const column_list **out, row *first, load_file *file, input_context *in,
                         error *err);

#endif
