/* Weighs whether a record could be a row of the table, in any of the spellings that people use. */
#ifndef PGHAUL_LOAD_DETECT_ROW_FIT_H
#define PGHAUL_LOAD_DETECT_ROW_FIT_H

#include "loader/load/input/columns.h"

/* Only numbers, dates, times and booleans are evidence: any text fits a column of another type. */
typedef struct row_fit {
    bool has_width; /* a field for each column, and maybe a last delimiter */
    size_t agreeing, clashing;
} row_fit;

row_fit row_fit_score(const row *r, const column_list *columns);

/* Whether dropping the record might lose a row, be it a damaged one. */
bool fit_could_be_data(const row *r, const column_list *columns);

/* Whether a value is written like a number, a date or a time. */
bool fit_is_figure(const field *value);

#endif
