/* Finds a CSV file's delimiter and the rows above its header, by what fits the table. */
#ifndef PGHAUL_LOAD_DETECT_DELIMITER_H
#define PGHAUL_LOAD_DETECT_DELIMITER_H

#include "loader/load/detect/file_format.h"
#include "loader/load/detect/sample.h"
#include "loader/load/input/header.h"

/* What a file is held against. Keep it off the stack. */
typedef struct delimiter_target {
    const load_options *given;
    header_reader *headers;
    const column_list *columns; /* of a file with no header */
    column_list sketch;         /* room to work in */
} delimiter_target;

/*
 * `s` begins after file->lines_above, which this adds to, as it fills in the delimiter, has_header
 * (for one that may yet be refused), has_sep_line and rows_above. An error has its line.
 */
int delimiter_detect(file_format *file, sample *s, delimiter_target *target, error *err);

/* Sets has_last_delimiter. `s` begins at the first row of data, and the file has its field_count.
 */
int delimiter_detect_last_delimiter(file_format *file, sample *s, bool header_has_one, error *err);

/* The rest is shared with the detection that has no table. */

/*
 * Sets dialect.skips_space if the header and most rows have a space after each delimiter. `s`
 * begins at the header or the first row. With no header it takes more rows, and wider ones.
 */
int delimiter_detect_spaces(file_format *file, sample *s, const row *header,
                            const load_options *given, error *err);

/* The lines before the end of --skip that are searched for a quote that is still open there. */
#define SKIP_LINES_SEARCHED 100

/* `s` begins `lines` before the end of --skip. Fails if that lies within a quoted value. */
int delimiter_check_skip(const file_format *file, sample s, uint64_t lines,
                         const load_options *given, error *err);

#define DELIMITER_COUNT 4

/* A header further down than so many records is not looked for. */
#define MOST_ROWS_ABOVE 50

/* Fills `out` with the dialects that the flags leave open, the default first. Returns how many. */
size_t delimiter_candidates(dialect *out, const file_format *file, const load_options *given);

/* Passes over Excel's line `sep=;`, if the sample begins with it, and follows it. */
int delimiter_take_sep_line(file_format *file, sample *s, const load_options *given, error *err);

/* Takes a sample that holds enough records to compare, if any of bounded size does. */
int delimiter_widen(sample *s, error *err);

int delimiter_fail_two_delimiters(const file_format *file, char one, char other, error *err);

/* Such as "semicolon". NULL for one that is never detected. */
const char *delimiter_name(char delimiter);

#endif
