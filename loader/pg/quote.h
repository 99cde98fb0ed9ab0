/* Puts names and values into SQL. The text must be in an encoding that a server could have. */
#ifndef PGHAUL_PG_QUOTE_H
#define PGHAUL_PG_QUOTE_H

#include "formats/sql/quote.h"

/* These are right whatever standard_conforming_strings is. */
void quote_literal(buffer *sql, const char *text);
void quote_literal_slice(buffer *sql, const char *text, size_t length);

/* Appends one element of an array's text, after a comma or the opening brace. */
void quote_array_element(buffer *out, bool is_first, const char *text, lead_rule leads);

/* Appends a space and keyword='value', for a connection string. */
void quote_parameter(buffer *out, const char *keyword, const char *value);

#endif
