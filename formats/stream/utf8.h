/* Tells whether bytes are UTF-8. */
#ifndef PGHAUL_STREAM_UTF8_H
#define PGHAUL_STREAM_UTF8_H

#include <stddef.h>

/* How many of the first bytes are ASCII. */
size_t ascii_length(const char *text, size_t length);

/* How many of the first bytes are whole, valid characters. */
size_t utf8_valid_length(const char *text, size_t length);

#endif
