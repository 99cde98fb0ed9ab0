/* Tells titles, a header and data apart in a file that has no table to be held against. */
#ifndef PGHAUL_LOAD_DETECT_FIND_HEADER_H
#define PGHAUL_LOAD_DETECT_FIND_HEADER_H

#include "loader/load/detect/file_format.h"
#include "loader/load/detect/sample.h"

/*
 * `s` begins after file->lines_above, and `width` is the number of fields in most of its rows.
 * Fills in the rest of the shape, and leaves `s` at the header, or else at the first row.
 */
int file_format_find_header(file_format *file, sample *s, const load_options *given, size_t width,
                            error *err);

#endif
