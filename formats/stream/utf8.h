/* Checks and decodes UTF-8. */
#ifndef PGHAUL_STREAM_UTF8_H
#define PGHAUL_STREAM_UTF8_H

#include <stddef.h>
#include <stdint.h>

/* How many of the first bytes are ASCII. */
size_t ascii_length(const char *text, size_t length);

/* How many of the first bytes are whole, valid characters. */
size_t utf8_valid_length(const char *text, size_t length);

/*
 * Decodes the character that begins a string, and returns its length. Returns 0 if there is no
 * valid one, and *code is then the first byte. Never reads past a NUL.
 */
size_t utf8_decode(int32_t *code, const char *text);

#endif
