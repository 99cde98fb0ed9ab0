/* Chooses the type of each column that --create makes, and says why where that is a surprise. */
#ifndef PGHAUL_LOAD_MODES_INFER_TYPES_H
#define PGHAUL_LOAD_MODES_INFER_TYPES_H

#include "loader/load/detect/votes.h"
#include "loader/load/modes/infer_table.h"

#define TYPE_CLASSES 4 /* numbers, dates and times, booleans, uuids */

/* What a column's values have shown so far. */
typedef struct inferred_column {
    const char *declared; /* the type that values which have one call for, or NULL */
    bool is_declared_by_sample;
    bool is_from_files; /* it has values there, so a path has no say in its type */
    unsigned readings;  /* that they all share */
    uint64_t values;
    bool has_null, has_fraction;
    example quoted_empty;
    votes numbers, dates;

    uint64_t comma_places; /* a bit for each number of digits that has followed a comma */
    bool has_last_zero;    /* one such fraction ends in 0 */

    uint64_t fitting[TYPE_CLASSES];
    example misfit[TYPE_CLASSES]; /* the first value that is not of each class */
    example dissenter;            /* the first that is, but in another type or spelling */
} inferred_column;

void inferred_column_init(inferred_column *column);

/* The value's text is followed by ENCODE_OVERREAD readable bytes. */
void inferred_column_add(inferred_column *column, const field *value, const column_rule *rule,
                         uint64_t line);

/* Widens the declared type, if need be, to hold values of this one too. Accepts NULL. */
void inferred_column_declare(inferred_column *column, const char *type);

/* Fills in the inferred table's choices and types. */
void infer_choose_types(inferred_table *inferred, const inferred_column *columns,
                        const column_rule *rules, bool found_semicolons, const input_context *in);

#endif
