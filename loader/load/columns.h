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

/* `text` is a list as in SQL. */
int columns_from_list(column_list *out, const table_info *table, const char *text, error *err);

/* `from` is the header's character set. An error has no place. */
int columns_from_header(column_list *out, const table_info *table, const row *header,
                        const charset *from, error *err);

typedef enum first_record {
    FIRST_IS_DATA,
    FIRST_IS_HEADER,
    FIRST_IS_UNCLEAR, /* mostly column names, and the rest could be names too */
} first_record;

first_record columns_judge(const table_info *table, const row *first, const charset *from);

#endif
