/* Turns the server's account of a failed COPY into the user's file, line and column. */
#ifndef PGHAUL_COPY_COPY_ERROR_H
#define PGHAUL_COPY_COPY_ERROR_H

#include "loader/copy/line_map.h"
#include "loader/copy/plan.h"

/* The row that an error's context names, from 1, or 0. Names the column in *err if it can. */
uint64_t copy_error_row(error *err, const char *context, const copy_plan *plan);

/* Adds the place to *err. `rows` is how many the COPY was sent. */
void copy_error_locate(error *err, const char *context, const copy_plan *plan, line_map *lines,
                       uint64_t rows);

/* Converts the text of *err, which the server wrote in the data's character set. */
void copy_error_to_utf8(error *err, const charset *from);

/* Makes an error of the plan's staging table read as one of the table itself. */
void copy_error_hide_staging_table(error *err, const copy_plan *plan);

#endif
