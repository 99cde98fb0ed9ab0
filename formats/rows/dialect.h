/* How a file spells its records: CSV, COPY's text format, or a format that names its fields. */
#ifndef PGHAUL_ROWS_DIALECT_H
#define PGHAUL_ROWS_DIALECT_H

#include <stdbool.h>
#include <stddef.h>
#include <string.h>

#include "formats/base/error.h"
#include "formats/stream/charset.h"

typedef enum row_format {
    ROWS_CSV,
    ROWS_TEXT,
    ROWS_JSON_LINES,
    ROWS_PARQUET,
} row_format;

typedef enum line_end {
    LINE_END_UNKNOWN,
    LINE_END_LF,
    LINE_END_CRLF,
    LINE_END_CR,
} line_end;

#define LONGEST_DELIMITER 15

/* A field that all of a file's records have, though none spells it. */
typedef struct constant_field {
    const char *name;
    const char *text; /* followed by BUFFER_SLACK readable bytes; or NULL */
    size_t length;
} constant_field;

typedef struct dialect {
    row_format format;
    char delimiter;     /* its first byte */
    char quote, escape; /* CSV only; 0 for none */
    const char *null;
    lead_rule leads;
    line_end line_end; /* the first record's, which the cutter finds; binding in text format */

    char delimiter_rest[LONGEST_DELIMITER]; /* its other bytes, as a string */
    bool escapes_anywhere;                  /* CSV: before any character, in quotes or not */
    bool trims;                             /* spaces and tabs around a field are dropped */
    bool skips_space;                       /* spaces after a delimiter are dropped */
    bool pads;                              /* a short row gets NULLs, up to `width` */
    bool doubts_quotes;                     /* nobody has said that the file uses its quote */
    const char *const *other_nulls;         /* borrowed, as `null` is */
    size_t other_null_count;
    size_t width; /* how many fields a whole row has, or 0 while that isn't known */

    const void *layout; /* borrowed: what a format that names its fields has been told of them */
    const constant_field *constants; /* borrowed */
    size_t constant_count;

    /* Fields after the constants that are no part of the input, so a rejected record lacks them. */
    const constant_field *added; /* borrowed */
    size_t added_count;
    bool adds_line; /* the very last field is the number of the record's first line */
} dialect;

/* Whether fields are told by their names and have types, so that there is nothing to detect. */
static inline bool dialect_names_fields(const dialect *d)
{
    return d->format != ROWS_CSV && d->format != ROWS_TEXT;
}

static inline size_t dialect_delimiter_length(const dialect *d)
{
    return 1 + strlen(d->delimiter_rest);
}

/* Whether the `length` bytes at `text` begin with the delimiter. */
static inline bool dialect_delimiter_at(const dialect *d, const char *text, size_t length)
{
    if (!length || text[0] != d->delimiter)
        return false;
    for (size_t i = 1; d->delimiter_rest[i - 1]; i++)
        if (i == length || text[i] != d->delimiter_rest[i - 1])
            return false;
    return true;
}

/* Writes the delimiter as a string, and returns `out`. */
char *dialect_delimiter_text(char out[LONGEST_DELIMITER + 1], const dialect *d);

/* COPY's defaults for the format. */
dialect dialect_default(row_format format);

/* Refuses, as wrong usage, a dialect that could be read in two ways. */
int dialect_check(const dialect *d, error *err);

/* Whether records in this dialect are already what a COPY with no options reads. */
bool dialect_is_plain_text(const dialect *d);

#endif
