/* Names and values from the input can hold any bytes. These make them fit to show. */
#ifndef PGHAUL_REPORT_PRINTABLE_H
#define PGHAUL_REPORT_PRINTABLE_H

#include "formats/base/buffer.h"

/* Appends `text` as valid UTF-8, with U+FFFD for each byte that is no part of a character. */
void printable_utf8(buffer *out, const char *text);

/*
 * Appends `text` as one line that can't command a terminal. Control characters, marks that reorder
 * text and bytes that aren't UTF-8 become escapes such as \n, \x1b and \u202e.
 */
void printable_line(buffer *out, const char *text);

#endif
