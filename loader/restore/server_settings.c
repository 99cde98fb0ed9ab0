#include "loader/restore/server_settings.h"

#include <string.h>

/*
 * reset_val is what the server gave the session, whatever the session has SET since. A connection
 * string or a shell command may hold a password, and so may any setting of an extension's.
 */
static const char changed_settings[] =
    "SELECT name, is_session, pg_catalog.max(shown) FILTER (WHERE is_value),"
    "  pg_catalog.max(shown) FILTER (WHERE NOT is_value)"
    " FROM pg_catalog.pg_settings,"
    "  LATERAL (VALUES (false, reset_val, boot_val), (true, setting, reset_val))"
    "   AS step (is_session, value, usual),"
    "  LATERAL (VALUES (true, value), (false, usual)) AS side (is_value, raw),"
    "  LATERAL (SELECT CASE"
    "   WHEN vartype = 'string' AND raw <> ''"
    "    AND name ~* 'conninfo|command|pass|secret|token|key$|credential' THEN '(hidden)'"
    "   WHEN unit IS NULL OR raw IN ('-1', '0') THEN raw"
    "   WHEN unit ~ 'B$' THEN pg_catalog.pg_size_pretty(raw::pg_catalog.numeric"
    "    * pg_catalog.pg_size_bytes(CASE WHEN unit = 'B' THEN '1' WHEN unit ~ '^[0-9]' THEN unit"
    "                               ELSE '1' || unit END))"
    "   ELSE raw || ' ' || unit END) AS form (shown)"
    " WHERE value IS DISTINCT FROM usual AND source NOT IN ('default', 'client')"
    "  AND (source <> 'override' OR name = 'data_checksums')"
    "  AND name NOT IN ('client_encoding', 'application_name', 'transaction_isolation')"
    " GROUP BY name, is_session ORDER BY is_session, pg_catalog.lower(name)";

int server_settings_record(run *r, pg_conn *conn, error *err)
{
    PGresult *rows;

    if (pg_query(&rows, conn, changed_settings, 0, NULL, err))
        return -1;

    result *res = run_lock(r);
    res->drill.server_setting_count = 0;
    res->drill.is_durable = true;
    for (int row = 0; row < PQntuples(rows); row++) {
        result_server_setting tuning = {.name = PQgetvalue(rows, row, 0),
                                        .is_session = pg_get_bool(rows, row, 1),
                                        .value = PQgetvalue(rows, row, 2),
                                        .usual = PQgetvalue(rows, row, 3)};

        result_add_server_setting(res, &tuning);
        if (strcmp(tuning.name, "fsync") == 0 || strcmp(tuning.name, "full_page_writes") == 0)
            res->drill.is_durable = false;
    }
    run_unlock(r);
    PQclear(rows);
    return 0;
}
