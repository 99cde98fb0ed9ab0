#include "loader/load/modes/exclusion.h"

#include <inttypes.h>

#define LOCK_CLASS "1885825122"

static int lock(run *r, const table_info *table, const char *oid, const char *mode, pg_conn *conn,
                error *err)
{
    const char *scope = pg_in_transaction(conn) ? "xact_" : "";
    bool is_held;

    if (pg_askf(&is_held, conn, err,
                "SELECT pg_catalog.pg_try_advisory_%slock%s(" LOCK_CLASS ", %s)", scope, mode, oid))
        return -1;
    if (is_held)
        return 0;
    run_note(r, "waiting for another load, which empties %s or defers its indexes", table->name);
    return pg_executef(conn, err, "SELECT pg_catalog.pg_advisory_%slock%s(" LOCK_CLASS ", %s)",
                       scope, mode, oid);
}

/* Parents come first, so that two loads can't each hold what the other needs. */
int exclusion_acquire(run *r, const table_info *table, pg_conn *conn, error *err)
{
    PGresult *res;
    int status = 0;

    if (pg_queryf(
            &res, conn, err,
            "SELECT relid::pg_catalog.oid::int, n FROM pg_catalog.pg_partition_ancestors(%" PRIu32
            ")"
            " WITH ORDINALITY AS a (relid, n) WHERE n > 1"
            " UNION ALL SELECT %" PRIu32 "::pg_catalog.oid::int, 1 ORDER BY 2 DESC",
            table->oid, table->oid))
        return -1;
    for (int i = 0; status == 0 && i < PQntuples(res); i++)
        status = lock(r, table, PQgetvalue(res, i, 0), i + 1 < PQntuples(res) ? "_shared" : "",
                      conn, err);
    PQclear(res);
    return status;
}
