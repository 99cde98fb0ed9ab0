/* --expr and --where: the statements that make the table's rows out of staged fields. */
#ifndef PGHAUL_LOAD_MODES_COMPUTE_H
#define PGHAUL_LOAD_MODES_COMPUTE_H

#include "loader/load/modes/steps.h"

/* The plan of the rows that come of those of `fields`. `rules` says only where they go. */
int compute_plan(const copy_plan **out, arena *memory, const expressions *sql,
                 const copy_plan *fields, plan_rules rules, error *err);

/*
 * Has the server check the SQL for these fields, and writes nothing. With `has_table` it also
 * checks that each expression's type fits its column.
 */
int compute_check(const expressions *sql, const copy_plan *fields, bool has_table, pg_conn *conn,
                  error *err);

/* The type of one expression over these fields, of which only the names and types matter. */
int compute_find_type(const char **out, arena *memory, const expression *item,
                      const copy_plan *fields, pg_conn *conn, error *err);

/* Appends a query for the rows of `rows` that come of a table with just the columns of `fields`. */
void compute_write_query(buffer *out, const expressions *sql, const copy_plan *rows,
                         const copy_plan *fields, const char *table);

/* Appends an INSERT of the rows that come of a source of staged fields, in the input's order. */
void compute_write_insert(buffer *out, const staging *s, bool is_staged, const char *source);

/* Whether an error of such an INSERT could be the fault of a row. */
bool compute_blames_row(const error *err);

/* Fills the staging table of rows from that of fields, and finds the rows on which the SQL fails.
 */
int compute_rows(merge_counts *counts, const staging *s, pg_conn *conn, error *err);

#endif
