/* Writes fields as a COPY with no options reads them. */
#ifndef PGHAUL_ROWS_TEXT_WRITER_H
#define PGHAUL_ROWS_TEXT_WRITER_H

#include "formats/rows/splitter.h"

/* Writes at most twice the field's length plus 2, and returns the end of what it wrote. */
char *write_text_field(char *out, const field *value, lead_rule leads);

#endif
