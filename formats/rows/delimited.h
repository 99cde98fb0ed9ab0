/* The input formats whose records are lines of delimited fields. */
#ifndef PGHAUL_ROWS_DELIMITED_H
#define PGHAUL_ROWS_DELIMITED_H

#include "formats/rows/input_format.h"

extern const input_format csv_format, copy_text_format;

/* Appends a header, with the names of the constants, to go above rejected records. */
void delimited_write_header(buffer *out, const char *raw, size_t length, const dialect *d);

#endif
