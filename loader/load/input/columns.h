/* Decides which column of the table each field of a record goes to. */
#ifndef PGHAUL_LOAD_INPUT_COLUMNS_H
#define PGHAUL_LOAD_INPUT_COLUMNS_H

#include "formats/rows/splitter.h"
#include "loader/pg/table.h"

typedef struct column_list {
    const column_info *items[MAX_FIELDS];
    size_t count;
} column_list;

/* Every column that COPY fills when it is given no list. */
void columns_all(column_list *out, const table_info *table);

/* Reads one name of a list, and returns what follows it, or NULL if a quote is left open. */
const char *columns_read_name(buffer *name, const char *at);

/* `text` is a list as in SQL, and the value of `flag`. */
int columns_from_list(column_list *out, const table_info *table, const char *flag, const char *text,
                      error *err);

/* The same for a flag that takes just one. */
int columns_from_name(column_list *out, const table_info *table, const char *flag, const char *text,
                      error *err);

/* The same for --columns, where `-` is a field that goes to no column, and gives NULL. */
int columns_for_fields(column_list *out, const table_info *table, const char *text, error *err);

/* Fails, naming them all, if the list lacks any column that can be loaded. */
int columns_require_all(const column_list *list, const table_info *table, error *err);

/* Adds a name to a list for a message, which it keeps short enough for one. */
void columns_list_name(buffer *names, size_t *count, const char *name);

/* Says that the table has none of the names in such a list. */
int columns_fail_unknown(const table_info *table, buffer *names, size_t count, error *err);

/* Whether a column is among the first `count` of a list. */
bool columns_have(const column_list *list, size_t count, const column_info *column);

#endif
