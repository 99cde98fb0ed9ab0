/* Compares names in UTF-8 as people mean them: whatever the case, and with spaces for underscores.
 */
#ifndef PGHAUL_LOAD_NAMES_H
#define PGHAUL_LOAD_NAMES_H

#include "loader/pg/table.h"

/* Drops the spaces around a name, and then any quotes that those spaces kept from being syntax. */
void name_trim(buffer *name);

bool names_are_alike(const char *a, const char *b);

/* The column with that name, or else the only one with a name like it, or NULL. */
const column_info *name_find_column(const table_info *table, const char *name);

/* How many characters must be added, dropped, changed or swapped to make two names alike. */
size_t names_distance(const char *a, const char *b);

#endif
