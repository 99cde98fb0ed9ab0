/* The columns that --value, --file-column and --line-column fill, which no input has. */
#ifndef PGHAUL_LOAD_INPUT_ADDED_COLUMNS_H
#define PGHAUL_LOAD_INPUT_ADDED_COLUMNS_H

#include "loader/load/input/columns.h"
#include "loader/run/options.h"

typedef enum added_kind {
    ADDED_VALUE,
    ADDED_FILE,
    ADDED_LINE,
} added_kind;

typedef struct added_column {
    added_kind kind;
    const char *flag;
    const char *name; /* as in SQL */
    const char *text; /* of a value, followed by BUFFER_SLACK readable bytes */
    const column_info *column;
} added_column;

/* The line's column comes last. */
typedef struct added_columns {
    added_column *items;
    size_t count;
} added_columns;

/* Reads the flags. No item has its column yet. */
int added_columns_parse(added_columns *out, arena *memory, const load_options *given, error *err);

/* Gives each item its column. `scratch` is overwritten. */
int added_columns_resolve(added_columns *all, const table_info *table, column_list *scratch,
                          error *err);

/* The item that fills a column, or NULL. */
const added_column *added_columns_find(const added_columns *all, const column_info *column);

/* Takes their columns out of a list. */
void added_columns_leave_out(column_list *list, const added_columns *all);

/*
 * Gives one file's dialect their values, and appends their columns to its list. Fails if the list
 * has one already. `encoding` names the character set of the file's rows.
 */
int added_columns_apply(column_list *list, dialect *d, const added_columns *all, const char *file,
                        const char *encoding, arena *memory, error *err);

#endif
