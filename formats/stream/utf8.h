/* Tells whether bytes are UTF-8, and what they may be if they aren't. */
#ifndef PGHAUL_STREAM_UTF8_H
#define PGHAUL_STREAM_UTF8_H

#include <stddef.h>

/* How many of the first bytes are ASCII. */
size_t ascii_length(const char *text, size_t length);

/* How many of the first bytes are whole, valid characters. */
size_t utf8_valid_length(const char *text, size_t length);

/* The likely encoding of text that isn't UTF-8. It is good for a hint, and for nothing more. */
const char *guess_legacy_encoding(const char *text, size_t length);

/* "UTF-16LE" or "UTF-16BE" if the text has NULs where that would put them, or else NULL. */
const char *guess_utf16(const char *text, size_t length);

#endif
