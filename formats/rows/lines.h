/*
 * Looks at text as lines, with quotes as ordinary characters. That is the other way to read a
 * record that spans lines, and the way in which a footer is counted.
 */
#ifndef PGHAUL_ROWS_LINES_H
#define PGHAUL_ROWS_LINES_H

#include "formats/rows/dialect.h"

/* Lines of nothing but spaces are left out. A line is whole if it has the fields of a row. */
typedef struct line_counts {
    size_t lines, whole, delimiters;
    size_t later_wide; /* lines after the first that have at least a row's fields */
    bool first_is_whole, last_is_whole;
} line_counts;

line_counts lines_count(const char *text, size_t length, const dialect *d);

/* The length of a text without the spaces and line endings at its end. */
static inline size_t length_before_blanks(const char *text, size_t length)
{
    while (length &&
           (text[length - 1] == '\n' || text[length - 1] == '\r' || text[length - 1] == ' '))
        length--;
    return length;
}

#endif
