/* The tables that --first names. They are finished before the others, and each is announced. */
#ifndef PGHAUL_RESTORE_PLAN_FIRST_TABLES_H
#define PGHAUL_RESTORE_PLAN_FIRST_TABLES_H

#include "formats/sql/statement.h"
#include "loader/run/run.h"

typedef struct first_table {
    const char *given;
    sql_name name; /* in UTF-8; with no schema, it means that name in any */
    bool is_seen,
        has_tasks; /* the leader's: the dump has such a table, and work on it is planned */
    atomic_bool has_failed, is_announced;
} first_table;

/* It outlasts the attempts, so that no table is announced twice. */
typedef struct first_tables {
    first_table *tables;
    size_t count;
} first_tables;

int first_tables_parse(first_tables *out, arena *memory, const text_list *given, error *err);

/* The entry for a table of the dump, which is then seen; or NULL. */
first_table *first_tables_find(first_tables *all, sql_name name, const charset *encoding);

/* Fails, naming it, if the dump has not had one of them. */
int first_tables_check_seen(const first_tables *all, error *err);

/* Says that it can be read, unless that has been said, or is not so. */
void first_table_announce(first_table *table, run *r);

#endif
