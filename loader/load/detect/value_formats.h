/* Decides how each number and date column of a file is read, from the flags and from a sample. */
#ifndef PGHAUL_LOAD_DETECT_VALUE_FORMATS_H
#define PGHAUL_LOAD_DETECT_VALUE_FORMATS_H

#include "loader/load/input/load_file.h"

/*
 * For a file that stands at its first row, and does so again afterwards. Sets its source's
 * value formats, and adds to its seed and to what was detected. Fails if a column has two readings.
 */
int value_formats_decide(load_file *file, input_context *in, const input *origin, error *err);

#endif
