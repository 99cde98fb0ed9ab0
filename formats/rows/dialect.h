/* How a file spells its records: CSV, or COPY's text format. */
#ifndef PGHAUL_ROWS_DIALECT_H
#define PGHAUL_ROWS_DIALECT_H

#include <stdbool.h>
#include <stddef.h>

#include "formats/base/error.h"
#include "formats/stream/charset.h"

typedef enum row_format {
    ROWS_CSV,
    ROWS_TEXT,
} row_format;

typedef enum line_end {
    LINE_END_UNKNOWN,
    LINE_END_LF,
    LINE_END_CRLF,
    LINE_END_CR,
} line_end;

typedef struct dialect {
    row_format format;
    char delimiter;
    char quote, escape; /* CSV only */
    const char *null;
    lead_rule leads;
    line_end line_end; /* the first record's, which the cutter finds; binding in text format */
} dialect;

/* COPY's defaults for the format. */
dialect dialect_default(row_format format);

/* Refuses, as wrong usage, a dialect that could be read in two ways. */
int dialect_check(const dialect *d, error *err);

/* Whether records in this dialect are already what a COPY with no options reads. */
bool dialect_is_plain_text(const dialect *d);

#endif
