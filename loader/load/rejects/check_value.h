/*
 * Asks the server about one value or row, out of its turn, and undoes all that the asking did.
 * Only a fault that no other row could cause or cure counts. With *is_bad, *err is the reason.
 */
#ifndef PGHAUL_LOAD_REJECTS_CHECK_VALUE_H
#define PGHAUL_LOAD_REJECTS_CHECK_VALUE_H

#include "loader/copy/copy_writer.h"

typedef struct value_check {
    const copy_plan *plan;
    line_run place;
    const char *text; /* the row, in COPY's text format */
    size_t length;
    const column_info *column; /* the one in doubt, or NULL for the row as a whole */
    field value;               /* of that column */
} value_check;

/* Ends the writer's COPY. */
int check_value(bool *is_bad, copy_writer *writer, const value_check *check, error *err);

#endif
