/*
 * An upsert whose input lacks some columns. The server checks a row's NOT NULLs, CHECKs and domains
 * before it looks for a conflict. So where a missing column has a say in those, a row takes its
 * missing values from the row that it will meet, and a new row takes the defaults. The update still
 * sets only the loaded columns. If conflicts are ignored, a row that has one is left out
 * beforehand.
 */
#include "loader/load/modes/upsert.h"

/* Each column, its default, and whether that could be refused. An identity looks after itself. */
static const char columns_sql[] =
    "SELECT attname, pg_catalog.format('CAST(%s AS %s)', coalesce("
    "  pg_catalog.pg_get_expr(adbin, adrelid), pg_catalog.pg_get_expr(typdefaultbin, 0), 'NULL'),"
    "  pg_catalog.format_type(atttypid, -1)),"
    " (attnotnull AND NOT atthasdef) OR typtype = 'd' OR EXISTS (SELECT FROM"
    "  pg_catalog.pg_constraint WHERE conrelid = attrelid AND contype = 'c'"
    "  AND attnum = ANY (conkey))"
    " FROM pg_catalog.pg_attribute JOIN pg_catalog.pg_type t ON t.oid = atttypid"
    " LEFT JOIN pg_catalog.pg_attrdef ON (adrelid, adnum) = (attrelid, attnum)"
    " WHERE attrelid = $1::pg_catalog.regclass AND attnum > 0 AND attidentity = ''"
    " AND attgenerated = '' AND pg_catalog.has_column_privilege(attrelid, attnum, 'INSERT')"
    " AND pg_catalog.has_column_privilege(attrelid, attnum, 'SELECT') ORDER BY attnum";

int upsert_missing_find(staging *s, arena *memory, pg_conn *conn, error *err)
{
    bool is_needed = false;
    PGresult *res;

    if (s->table->is_distributed || s->plan->column_count == s->table->column_count)
        return 0;
    if (pg_query(&res, conn, columns_sql, 1, &s->table->name, err))
        return -1;
    s->missing = arena_alloc(memory, (size_t)PQntuples(res) + 1, sizeof *s->missing);
    for (int i = 0; s->missing && i < PQntuples(res); i++) {
        const column_info *column = table_find_column(s->table, PQgetvalue(res, i, 0));

        if (!column || plan_has_column(s->plan, column))
            continue;
        s->missing[s->missing_count++] =
            (column_default){column, arena_text(memory, PQgetvalue(res, i, 1))};
        is_needed |= pg_get_bool(res, i, 2);
    }
    PQclear(res);
    s->missing_count = is_needed || s->given->update_where ? s->missing_count : 0;
    return arena_check(memory, err);
}

/*
 * Without the lock, the values of a row that another session is deleting would come back in a new
 * one. TimescaleDB can't lock a compressed row.
 */
static void write_stored_rows(buffer *sql, const staging *s)
{
    buffer_printf(sql, "(SELECT t.*, true AS %s_found FROM winner w JOIN ", s->number_column);
    upsert_key_write_table(sql, s);
    buffer_puts(sql, " t ON ");
    upsert_key_write_match(sql, s);
    buffer_puts(sql, s->table->is_hypertable ? ")" : " FOR NO KEY UPDATE OF t)");
}

void upsert_missing_write_insert(buffer *sql, const staging *s)
{
    const column_default *end = s->missing + s->missing_count;

    if (!upsert_assigns(s)) {
        staging_write_insert(sql, s);
        upsert_key_write_absent(sql, s);
        return;
    }
    buffer_printf(sql, "INSERT INTO %s (", s->table->name);
    for (size_t i = 0; i < s->plan->column_count; i++)
        buffer_printf(sql, "%s%s", i ? ", " : "", s->plan->columns[i].info->quoted);
    for (const column_default *m = s->missing; m < end; m++)
        buffer_printf(sql, ", %s", m->column->quoted);
    buffer_puts(sql, ") OVERRIDING SYSTEM VALUE SELECT ");
    for (size_t i = 0; i < s->plan->column_count; i++)
        buffer_printf(sql, "%sw.%s", i ? ", " : "", s->plan->columns[i].info->quoted);
    for (const column_default *m = s->missing; m < end; m++)
        buffer_printf(sql, ", CASE WHEN %s_found THEN t.%s ELSE %s END", s->number_column,
                      m->column->quoted, m->sql);
    buffer_puts(sql, " FROM winner w LEFT JOIN ");
    write_stored_rows(sql, s);
    buffer_puts(sql, " t ON ");
    upsert_key_write_match(sql, s);
}
