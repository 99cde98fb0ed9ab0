/*
 * Has the server parse a dump's rows and write them out again, with no table to put them in. The
 * rows become a VALUES list of typed literals, which a read-only transaction may select from.
 */
#ifndef PGHAUL_VERIFY_VALUES_QUERY_H
#define PGHAUL_VERIFY_VALUES_QUERY_H

#include "loader/pg/connection.h"
#include "loader/verify/expected.h"

/* Some of one table's rows, in the dump's encoding. */
typedef struct dumped_rows {
    const expected_table *table;
    const sql_context *context;
    const char *statements; /* one COPY, or any number of INSERTs */
    const buffer *lines;    /* the COPY's data; NULL for INSERTs */
} dumped_rows;

/*
 * Appends a COPY TO that writes the rows as their table's were written. `conn` has the dump's
 * settings, and is in a transaction. `time_zone` is the one that the table was read in.
 */
int values_query(buffer *sql, const dumped_rows *rows, const char *time_zone, pg_conn *conn,
                 error *err);

#endif
