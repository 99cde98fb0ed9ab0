/* The names that --create gives its columns: from --columns, a header, or their positions. */
#ifndef PGHAUL_LOAD_MODES_INFER_NAMES_H
#define PGHAUL_LOAD_MODES_INFER_NAMES_H

#include "formats/base/name_map.h"
#include "loader/load/modes/infer_table.h"

#define NO_COLUMN SIZE_MAX

/* A zeroed namer, given its first four members, is ready. Keep it off the stack. */
typedef struct column_namer {
    inferred_table *inferred; /* gets the names and their count */
    arena *memory;
    run *run;
    const load_options *given;

    const file_format *file;    /* the one that is being read */
    size_t columns[MAX_FIELDS]; /* of each of its fields, or NO_COLUMN */
    size_t field_count;
    const char *own_names[MAX_FIELDS], *names[MAX_FIELDS]; /* before and after the flags */
    known_header header;                                   /* that file's, if it has one */

    name_map keys; /* from a column's name_key() to its place in inferred table->names */
    size_t listed[MAX_FIELDS]; /* the column of each name of --columns, or NO_COLUMN */
    size_t listed_count;
    buffer name, key;
} column_namer;

/* Adds the columns of --columns, or that of --json-column. */
int infer_name_listed(column_namer *namer, error *err);

/* Finds the column of each field from a file's first record. The first file adds the columns. */
int infer_name_fields(bool *is_header, column_namer *namer, const row *first, error *err);

/*
 * Gives the column for a field that has a name of its own, or NO_COLUMN, and adds it if it is new.
 * `index` is its place among its file's fields. With `is_listed`, --columns has the last word.
 */
int infer_name_field(size_t *out, column_namer *namer, const char *name, size_t index,
                     bool is_listed, error *err);

/* Adds the column that a flag fills, as the last. `name` is as in SQL. */
int infer_name_added(column_namer *namer, const char *flag, const char *name, error *err);

/* Fails if memory ran out on the way. */
int column_namer_finish(column_namer *namer, error *err);

#endif
