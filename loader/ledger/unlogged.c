/*
 * Keeps a restore's ledger out of publications once the restore has ended. A publication FOR ALL
 * TABLES takes in every logged table, and its subscribers would stop at one that they lack. So the
 * tables become unlogged. A crash or a failover empties those, so each has a copy of its rows in
 * its comment, from which it is filled again. A witness of run 0 shows that there is no need.
 */
#include "formats/base/bytes.h"
#include "loader/ledger/store.h"
#include "loader/pg/quote.h"

static const char *const tables[] = {"pghaul_run", "pghaul_part"};

/* As JSON, the rows don't depend on the session's DateStyle. */
int store_write_unlogging(buffer *sql, const char *schema, pg_conn *conn, error *err)
{
    for (size_t i = 0; i < COUNT_OF(tables); i++) {
        PGresult *res;

        if (pg_queryf(&res, conn, err, "SELECT coalesce(pg_catalog.json_agg(t), '[]') FROM %s.%s t",
                      schema, tables[i]))
            return -1;
        buffer_printf(sql, "ALTER TABLE %s.%s SET UNLOGGED; COMMENT ON TABLE %s.%s IS ", schema,
                      tables[i], schema, tables[i]);
        quote_literal(sql, PQgetvalue(res, 0, 0));
        buffer_putc(sql, ';');
        PQclear(res);
    }
    buffer_printf(sql, "INSERT INTO %s.pghaul_witness VALUES (0);", schema);
    return 0;
}

/* The run's own witness stays away, since any unlogged table of the dump's has lost its rows too.
 */
int store_refill(const char *schema, pg_conn *conn, error *err)
{
    buffer sql = {0};

    store_begin(&sql, conn);
    for (size_t i = 0; i < COUNT_OF(tables); i++) {
        buffer_printf(&sql,
                      "INSERT INTO %s.%s SELECT * FROM pg_catalog.json_populate_recordset("
                      "NULL::%s.%s, pg_catalog.obj_description((",
                      schema, tables[i], schema, tables[i]);
        quote_literal(&sql, schema);
        buffer_printf(&sql,
                      " || '.%s')::pg_catalog.regclass, 'pg_class')::pg_catalog.json)"
                      " WHERE NOT EXISTS (SELECT FROM %s.pghaul_witness WHERE run = 0);",
                      tables[i], schema);
    }
    buffer_printf(&sql, "INSERT INTO %s.pghaul_witness SELECT 0 EXCEPT TABLE %s.pghaul_witness;",
                  schema, schema);
    return store_commit(&sql, conn, err);
}
