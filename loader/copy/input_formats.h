/* The table of input formats. */
#ifndef PGHAUL_COPY_INPUT_FORMATS_H
#define PGHAUL_COPY_INPUT_FORMATS_H

#include "formats/rows/input_format.h"

const input_format *input_format_of(const dialect *d);

/* False if no format has that name. */
bool input_format_find(row_format *out, const char *name);

#endif
