/* Decides which column of the table each field of a record goes to. */
#ifndef PGHAUL_LOAD_COLUMNS_H
#define PGHAUL_LOAD_COLUMNS_H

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

/* `text` is a list as in SQL. */
int columns_from_list(column_list *out, const table_info *table, const char *text, error *err);

/* Whether a column is among the first `count` of a list. */
bool columns_have(const column_list *list, size_t count, const column_info *column);

#endif
