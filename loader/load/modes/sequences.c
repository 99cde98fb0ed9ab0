#include "loader/load/modes/sequences.h"

#include <inttypes.h>
#include <stdio.h>

#include "loader/pg/quote.h"

/* A mere warning isn't worth reading a table that is much larger than the load. */
#define FREE_SCAN_BYTES ((uint64_t)32 * 1024 * 1024)

/* The sequence that a column owns or takes its default from; its direction; whether to look. */
static const char sequence_sql[] =
    "SELECT s.seqrelid::pg_catalog.regclass, s.seqincrement > 0, EXISTS (SELECT FROM"
    "  pg_catalog.pg_index WHERE indrelid = a.attrelid AND indkey[0] = a.attnum AND indpred IS "
    "NULL)"
    "  OR (c.relkind = 'r' AND pg_catalog.pg_relation_size(c.oid) < $3::bigint)"
    " FROM pg_catalog.pg_attribute a JOIN pg_catalog.pg_class c ON c.oid = a.attrelid,"
    " pg_catalog.pg_sequence s WHERE a.attrelid = $1::pg_catalog.regclass AND a.attname = $2"
    " AND s.seqrelid = coalesce((SELECT d.refobjid FROM pg_catalog.pg_attrdef f"
    "  JOIN pg_catalog.pg_depend d ON d.classid = f.tableoid AND d.objid = f.oid"
    "  WHERE f.adrelid = a.attrelid AND f.adnum = a.attnum AND d.refobjid <> a.attrelid"
    "  AND pg_catalog.pg_get_expr(f.adbin, f.adrelid) ~ '^nextval[(][^()]*[)]$' LIMIT 1),"
    "  pg_catalog.pg_get_serial_sequence($1::pg_catalog.text, "
    "$2::pg_catalog.text)::pg_catalog.regclass)";

/* Gives a row only if the sequence's next value is not beyond the column's. It never goes back. */
static int compare(PGresult **out, const table_info *table, const column_info *column,
                   const PGresult *found, bool moves, pg_conn *conn, error *err)
{
    const char *sequence = PQgetvalue(found, 0, 0);
    bool ascends = pg_get_bool(found, 0, 1);
    buffer sql = {0};

    buffer_puts(&sql, moves ? "SELECT pg_catalog.setval(" : "SELECT top, ");
    quote_literal(&sql, sequence);
    buffer_printf(&sql,
                  "%s FROM (SELECT pg_catalog.%s(%s)::bigint FROM %s) AS loaded (top), %s"
                  " WHERE top %s last_value OR (top = last_value AND NOT is_called)",
                  moves ? ", top)" : "", ascends ? "max" : "min", column->quoted, table->name,
                  sequence, ascends ? ">" : "<");

    int status = buffer_check(&sql, err) || pg_query(out, conn, buffer_text(&sql), 0, NULL, err);
    buffer_free(&sql);
    return status ? -1 : 0;
}

static int review(run *r, const table_info *table, const column_info *column,
                  const char *scan_limit, pg_conn *conn, error *err)
{
    const char *values[] = {table->name, column->name, scan_limit};
    bool moves = r->options->load.sync_sequences;
    PGresult *found;
    PGresult *behind = NULL;
    int status = 0;

    if (pg_query(&found, conn, sequence_sql, 3, values, err))
        return -1;
    if (PQntuples(found) && (moves || pg_get_bool(found, 0, 2)))
        status = compare(&behind, table, column, found, moves, conn, err);
    if (behind && PQntuples(behind)) {
        error what;

        error_set(&what,
                  moves ? "sequence %s now stands at %s"
                        : "sequence %s is behind the table's values, which reach %s",
                  PQgetvalue(found, 0, 0), PQgetvalue(behind, 0, 0));
        error_column(&what, column->name);
        if (!moves)
            error_hint(&what, "later inserts may repeat them; --sync-sequences moves it on");
        run_report(r, moves ? "note" : "warning", &what);
    }
    PQclear(behind);
    PQclear(found);
    return status;
}

int sequences_review(run *r, const table_info *table, const copy_plan *plan, uint64_t bytes,
                     pg_conn *conn, error *err)
{
    char scan_limit[24];

    snprintf(scan_limit, sizeof scan_limit, "%" PRIu64, FREE_SCAN_BYTES + 4 * bytes);
    for (size_t i = 0; i < table->column_count; i++) {
        const column_info *column = &table->columns[i];

        if (column->serial && (!plan || plan_has_column(plan, column)) &&
            review(r, table, column, scan_limit, conn, err) && r->options->load.sync_sequences)
            return error_column(err, column->name);
    }
    return 0;
}
