/* The input formats whose records are lines of delimited fields. */
#ifndef PGHAUL_ROWS_DELIMITED_H
#define PGHAUL_ROWS_DELIMITED_H

#include "formats/rows/input_format.h"

extern const input_format csv_format, copy_text_format;

#endif
