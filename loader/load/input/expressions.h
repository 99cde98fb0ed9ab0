/*
 * --expr and --where, and the fields that their SQL reads.
 *
 * With either flag the input is matched, not to the table, but to `fields`. That has the table's
 * columns with no constraints, and a text column for each other name in the SQL. A column that an
 * expression fills is text there too, since a field of its name is only the expression's material.
 * So headers, keys, paths and flags find a field as they find any column.
 */
#ifndef PGHAUL_LOAD_INPUT_EXPRESSIONS_H
#define PGHAUL_LOAD_INPUT_EXPRESSIONS_H

#include "loader/load/input/added_columns.h"

typedef struct expression {
    const char *name; /* of its column, as in SQL */
    const char *sql;  /* a line break must follow it, since it may end with a comment */
    const column_info *column;
} expression;

typedef struct expressions {
    const load_options *given;
    expression *items;
    size_t count;
    const char *where; /* or NULL */
    text_list names;   /* that could be those of fields, as the server reads them */
    text_list cast_to_number, cast_to_date; /* those of them that it hands to such a type's input */

    const table_info *table;
    table_info fields; /* its first columns stand for the table's, in order */
    pg_conn *conn;     /* used only until the first input with any bytes has been opened */
} expressions;

/* Reads the flags. No item has its column yet. */
int expressions_parse(expressions *out, arena *memory, const load_options *given, pg_conn *conn,
                      error *err);

/* Gives each item its column, and makes `fields`. */
int expressions_resolve(expressions *all, arena *memory, const table_info *table, error *err);

/* The SQL's own spelling of a name, or NULL if it has none like it. */
const char *expressions_find_name(const expressions *all, const char *name);

/* Whether the SQL reads a field that --ignore-column names, and not a value that a flag puts there.
 */
bool expressions_read_ignored(const expressions *all, arena *memory, const char *name);

/* The item that fills a column of the table, or NULL. */
const expression *expressions_find(const expressions *all, const column_info *column);

/* Gives a field the type that its file declares. Once `is_settled`, it must have that already. */
int expressions_declare_type(expressions *all, arena *memory, const column_info *info,
                             const char *type, bool is_settled, error *err);

/* Fails if a file's columns have a value that an expression would replace without reading it. */
int expressions_check_columns(const expressions *all, const column_list *columns,
                              const added_columns *added, error *err);

#endif
