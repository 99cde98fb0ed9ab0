/* Splits a batch into rows and their fields, with quotes and escapes removed. */
#ifndef PGHAUL_ROWS_SPLITTER_H
#define PGHAUL_ROWS_SPLITTER_H

#include "formats/rows/cutter.h"
#include "formats/rows/scanner.h"

/* Fields beyond these are counted but not kept. A table has at most 1,600 columns. */
#define MAX_FIELDS 4096

#define LINE_DIGITS 20

typedef enum field_kind {
    FIELD_VALUE,
    FIELD_NULL,
    /* Text format, with its escapes in place: they spell bytes that only the server can read. */
    FIELD_ESCAPED,
    FIELD_BINARY, /* in the binary form of its column's type, which output_binary() can spell */
} field_kind;

/* The text is followed by BUFFER_SLACK readable bytes. */
typedef struct field {
    const char *text;
    uint32_t length;
    field_kind kind;
} field;

typedef enum row_fault {
    FAULT_NONE,
    FAULT_NUL,
    FAULT_OPEN_QUOTE,
    FAULT_LAST_BACKSLASH,
    FAULT_LINE_END,
    FAULT_AFTER_QUOTE,  /* text follows a closing quote */
    FAULT_TWO_READINGS, /* tab-separated, and its lines are rows if quotes are ordinary */
    FAULT_UNNAMED_NULL, /* \N where it is no NULL string, and would be read as N */
    FAULT_DESCRIBED,    /* the row's `why` says what is wrong */
    FAULT_UNKNOWN_NAME, /* the same, for a field with no column, which is no fault of one row */
} row_fault;

/* Valid until the splitter's next call. */
typedef struct row {
    const field *fields;
    size_t count;
    const char *raw; /* the record as the input has it, line ending included */
    size_t raw_length;
    uint64_t line;    /* where it begins */
    bool blank;       /* nothing but a line ending */
    bool stray_quote; /* it has a quote that opens nothing */
    bool is_quoted;   /* it has a value in quotes */
    bool holds_rows;  /* its lines would be rows too, if quotes were ordinary characters */
    row_fault fault;
    size_t fault_field;
    const error *why;
} row;

/* A zeroed splitter is ready for splitter_start(). It is large: keep it off the stack. */
typedef struct splitter {
    scanner scan;
    const char *data;
    size_t length;
    size_t null_length, delimiter_length;
    bool is_common; /* the dialect asks for nothing beyond COPY's plainest rules */
    size_t at;      /* where the next record begins */
    uint64_t line;
    block_marks marks;
    uint64_t pending; /* the marks of the current block that are still to be visited */
    buffer values;    /* those of one row that had to be put together */
    size_t growth;    /* the row's fields are at most this much longer than its record */
    buffer state;     /* another format's own */
    error why;
    char line_text[LINE_DIGITS + BUFFER_SLACK];
    field fields[MAX_FIELDS + 1];
} splitter;

/* The batch must outlive its rows. A NULL `classify` is the fastest. */
int splitter_start(splitter *split, const batch *in, const dialect *d, classify_fn classify,
                   error *err);

/* For a format with a next_row() of its own. `values` gets room for thrice the batch. */
int splitter_attach(splitter *split, const batch *in, const dialect *d, error *err);

/* Puts the dialect's constants and added fields in the row's, from number `first` on. */
void splitter_add_constants(splitter *split, size_t first, uint64_t line);

/* False after the last row. */
bool splitter_next(row *out, splitter *split);

void splitter_free(splitter *split);

bool row_has_only_separators(const row *r, const dialect *d);

/* A line of spaces is empty too, and a spreadsheet saves an empty row as its delimiters. */
static inline bool row_is_empty(const row *r, const dialect *d)
{
    if (r->raw[0] != d->delimiter && (unsigned char)r->raw[0] > ' ')
        return false;
    return row_has_only_separators(r, d);
}

/* Whether a value is `""`, as against nothing at all. The splitter leaves it at its quote. */
static inline bool field_is_quoted_empty(const field *value, const row *r, const dialect *d)
{
    return value->length == 0 && value->kind == FIELD_VALUE && d->quote && value->text >= r->raw &&
           value->text < r->raw + r->raw_length && *value->text == d->quote;
}

/* Whether a text is one of the dialect's NULL strings. */
bool splitter_spells_null(const splitter *split, const char *text, size_t length);

/* Describes a row's fault, without its place. Returns -1. */
int row_explain_fault(const row *bad, error *err);

#endif
