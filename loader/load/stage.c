#include "loader/load/stage.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

/* A unique index on just the columns of $2, or else the primary key. */
static const char key_sql[] =
    "SELECT a.attname, NOT coalesce(pg_catalog.to_jsonb(i) ->> 'indnullsnotdistinct', 'f')::boolean"
    " FROM (SELECT * FROM pg_catalog.pg_index i WHERE indrelid = $1::pg_catalog.regclass"
    "  AND indisunique AND indisvalid AND indpred IS NULL AND indexprs IS NULL AND CASE"
    "  WHEN $2::pg_catalog.name[] IS NULL THEN indisprimary ELSE (SELECT k @> $2 AND k <@ $2 FROM"
    "   (SELECT ARRAY(SELECT attname FROM pg_catalog.pg_attribute WHERE attrelid = indrelid"
    "    AND attnum = ANY ((indkey::smallint[])[:indnkeyatts - 1]))) AS names (k)) END LIMIT 1) i"
    " JOIN pg_catalog.pg_attribute a ON a.attrelid = i.indrelid"
    "  AND a.attnum = ANY ((i.indkey::smallint[])[:i.indnkeyatts - 1]) ORDER BY a.attnum";

static const char referrers_sql[] =
    "WITH tree (id) AS (SELECT $1::pg_catalog.regclass"
    "  UNION SELECT relid FROM pg_catalog.pg_partition_tree($1::pg_catalog.regclass))"
    "SELECT conname, conrelid::pg_catalog.regclass, conrelid IN (TABLE tree), confdeltype <> 'a'"
    " FROM pg_catalog.pg_constraint WHERE contype = 'f' AND confrelid IN (TABLE tree)"
    " ORDER BY 4 DESC, 3";

static void write_name_array(buffer *out, const column_list *columns)
{
    for (size_t i = 0; i < columns->count; i++) {
        buffer_puts(out, i ? ",\"" : "{\"");
        for (const char *at = columns->items[i]->name; *at; at++)
            buffer_printf(out, "%s%c", *at == '"' || *at == '\\' ? "\\" : "", *at);
        buffer_putc(out, '"');
    }
    buffer_putc(out, '}');
}

static int fail_keyless(const stage *s, error *err)
{
    if (s->given->key)
        return error_set(err, "%s has no unique index on just the columns of --key",
                         s->table->name);
    error_set(err, "%s has no primary key, so --on-conflict can't tell which rows conflict",
              s->table->name);
    return error_hint(err, "name the columns of a unique index with --key");
}

static int find_key(stage *s, pg_conn *conn, error *err)
{
    buffer names = {0};
    PGresult *res = NULL;

    if (s->given->key && columns_from_list(&s->key, s->table, "key", s->given->key, err))
        return -1;
    write_name_array(&names, &s->key);

    const char *values[] = {s->table->name, s->given->key ? buffer_text(&names) : NULL};
    int status = buffer_check(&names, err) || pg_query(&res, conn, key_sql, 2, values, err);
    buffer_free(&names);
    if (status)
        return -1;
    s->key.count = 0;
    for (int i = 0; i < PQntuples(res); i++) {
        const column_info *column = table_find_column(s->table, PQgetvalue(res, i, 0));

        if (column)
            s->key.items[s->key.count++] = column;
        s->has_distinct_nulls = pg_get_bool(res, i, 1);
    }
    PQclear(res);
    return s->key.count ? 0 : fail_keyless(s, err);
}

/*
 * A key with no action is checked when its statement ends, so it holds if one statement both
 * deletes and inserts. Any action would reach other tables' rows; or the new ones, unless the
 * DELETE is apart.
 */
static int check_referrers(stage *s, pg_conn *conn, error *err)
{
    PGresult *res;
    bool has_outsider = false;
    int status = 0;

    if (pg_query(&res, conn, referrers_sql, 1, &s->table->name, err))
        return -1;
    for (int i = 0; i < PQntuples(res); i++)
        has_outsider |= !pg_get_bool(res, i, 2);
    s->deletes_apart = !has_outsider;
    if (has_outsider && pg_get_bool(res, 0, 3)) {
        error_set(err, "--replace would set off the ON DELETE action of foreign key \"%s\" of %s",
                  PQgetvalue(res, 0, 0), PQgetvalue(res, 0, 1));
        status = error_hint(err, "--on-conflict update changes rows without deleting them");
    }
    PQclear(res);
    return status;
}

int stage_plan(stage *out, arena *memory, const table_info *table, const load_options *given,
               const ledger *lg, pg_conn *conn, error *err)
{
    out->table = table;
    out->given = given;
    out->is_shared = ledger_is_kept(lg);
    out->bare_name =
        arena_printf(memory, LEDGER_STAGE_NAME, out->is_shared ? lg->place->number : 0);
    out->name = arena_printf(memory, "%s.%s", out->is_shared ? lg->place->schema : "pg_temp",
                             out->bare_name);
    if (!strchr("rp", table->kind) || table->has_foreign_part)
        return error_set(err, "--%s needs an ordinary or a partitioned table, with nothing foreign",
                         given->replace ? "replace" : "on-conflict");
    if (arena_check(memory, err))
        return -1;
    return given->replace ? check_referrers(out, conn, err) : find_key(out, conn, err);
}

static bool is_in_key(const stage *s, const column_info *column)
{
    for (size_t i = 0; i < s->key.count; i++)
        if (s->key.items[i] == column)
            return true;
    return false;
}

static void write_columns(buffer *sql, const copy_plan *plan)
{
    for (size_t i = 0; i < plan->column_count; i++)
        buffer_printf(sql, "%s%s", i ? ", " : "", plan->columns[i].info->quoted);
}

static void write_key(buffer *sql, const stage *s, const char *prefix)
{
    for (size_t i = 0; i < s->key.count; i++)
        buffer_printf(sql, "%s%s%s", i ? ", " : "", prefix, s->key.items[i]->quoted);
}

/* With the target's checks, a bad row fails where its line is known. But a trigger might mend it.
 */
static void write_creation(buffer *sql, const stage *s, const copy_plan *plan)
{
    const table_info *table = s->table;

    buffer_printf(sql,
                  "SET LOCAL client_min_messages = warning; DROP TABLE IF EXISTS %s;"
                  "CREATE %s TABLE %s ",
                  s->name, s->is_shared ? "UNLOGGED" : "", s->name);
    if (table->has_triggers)
        buffer_printf(sql, "WITH (autovacuum_enabled = off) AS TABLE %s WITH NO DATA;",
                      table->name);
    else
        buffer_printf(sql, "(LIKE %s INCLUDING CONSTRAINTS) WITH (autovacuum_enabled = off);",
                      table->name);
    buffer_printf(sql, "ALTER TABLE %s ADD " PLAN_NUMBER_COLUMN " bigint", s->name);
    for (size_t i = 0; i < table->column_count; i++)
        if (!plan_has_column(plan, &table->columns[i]))
            buffer_printf(sql, ", DROP %s", table->columns[i].quoted);
}

static void write_insert(buffer *sql, const stage *s, const copy_plan *plan, const char *from)
{
    buffer_printf(sql, "INSERT INTO %s (", s->table->name);
    write_columns(sql, plan);
    buffer_puts(sql, ") OVERRIDING SYSTEM VALUE SELECT ");
    write_columns(sql, plan);
    buffer_printf(sql, " FROM %s", from);
}

static const char *only(const stage *s)
{
    return s->table->kind == 'r' ? "ONLY " : "";
}

/* The count in the WHERE makes the DELETE finish before the first row goes in. */
static void write_replacement(buffer *sql, const stage *s, const copy_plan *plan)
{
    if (!s->deletes_apart)
        buffer_printf(sql, "WITH gone AS (DELETE FROM %s%s RETURNING 1) ", only(s), s->table->name);
    write_insert(sql, s, plan, s->name);
    if (!s->deletes_apart)
        buffer_puts(sql, " WHERE (SELECT pg_catalog.count(*) FROM gone) >= 0");
}

/* Rows with a NULL in their key conflict with nothing, so each is a group of its own. */
static void write_grouping(buffer *sql, const stage *s)
{
    write_key(sql, s, "");
    if (!s->has_distinct_nulls)
        return;
    buffer_puts(sql, ", CASE WHEN pg_catalog.num_nulls(");
    write_key(sql, s, "");
    buffer_puts(sql, ") > 0 THEN " PLAN_NUMBER_COLUMN " END");
}

static size_t write_assignments(buffer *sql, const stage *s, const copy_plan *plan)
{
    size_t count = 0;

    for (size_t i = 0; i < plan->column_count; i++) {
        const column_info *column = plan->columns[i].info;

        if (!is_in_key(s, column))
            buffer_printf(sql, "%s%s = excluded.%s", count++ ? ", " : " DO UPDATE SET ",
                          column->quoted, column->quoted);
    }
    return count;
}

/* Citus runs the parts of a WITH in turn, so the rows to update are counted before the INSERT. */
static void write_upsert(buffer *sql, const stage *s, const copy_plan *plan)
{
    bool updates = strcmp(s->given->on_conflict, "update") == 0;

    buffer_puts(sql, "WITH winner AS (SELECT DISTINCT ON (");
    write_grouping(sql, s);
    buffer_printf(sql, ") * FROM %s ORDER BY ", s->name);
    write_grouping(sql, s);
    buffer_printf(sql, ", " PLAN_NUMBER_COLUMN " %s), ", updates ? "DESC" : "");
    if (updates) {
        buffer_printf(
            sql,
            "present AS MATERIALIZED (SELECT pg_catalog.count(*) FROM winner w JOIN %s%s t ON (",
            only(s), s->table->name);
        write_key(sql, s, "t.");
        buffer_puts(sql, ") = (");
        write_key(sql, s, "w.");
        buffer_puts(sql, ")), ");
    }
    buffer_puts(sql, "written AS (");
    write_insert(sql, s, plan, "winner ORDER BY " PLAN_NUMBER_COLUMN " ON CONFLICT (");
    write_key(sql, s, "");
    buffer_putc(sql, ')');
    if (!updates || write_assignments(sql, s, plan) == 0)
        buffer_puts(sql, " DO NOTHING RETURNING 1) SELECT pg_catalog.count(*), 0 FROM written");
    else
        buffer_puts(sql, " RETURNING 1) SELECT pg_catalog.count(*), (TABLE present) FROM written");
}

int stage_create(stage *s, arena *memory, const copy_plan *plan, pg_conn *conn, error *err)
{
    buffer sql = {0};

    for (size_t i = 0; i < s->key.count; i++)
        if (!plan_has_column(plan, s->key.items[i]))
            return error_set(err, "the input lacks column \"%s\" of the key",
                             s->key.items[i]->name);
    (s->given->replace ? write_replacement : write_upsert)(&sql, s, plan);
    s->merge = arena_text(memory, buffer_text(&sql));
    memory->broken |= sql.broken;

    buffer_clear(&sql);
    write_creation(&sql, s, plan);
    buffer_printf(&sql, "; SET LOCAL row_security = off; EXPLAIN %s", s->merge);
    if (s->given->replace)
        buffer_printf(&sql, "; EXPLAIN DELETE FROM %s", s->table->name);

    int status = arena_check(memory, err) ? -1 : pg_execute_buffer(conn, &sql, err);
    buffer_free(&sql);
    return status;
}

/* Nothing else could show that a crash, or someone's TRUNCATE, had emptied it. */
static int check_count(const stage *s, uint64_t staged, lane *l, error *err)
{
    PGresult *res;

    buffer_clear(&l->sql);
    buffer_printf(&l->sql, "ANALYZE %s (" PLAN_NUMBER_COLUMN, s->name);
    for (size_t i = 0; i < s->key.count; i++)
        buffer_printf(&l->sql, ", %s", s->key.items[i]->quoted);
    buffer_printf(&l->sql, "); SELECT pg_catalog.count(*) FROM %s", s->name);
    if (buffer_check(&l->sql, err) || pg_query(&res, l->conn, buffer_text(&l->sql), 0, NULL, err))
        return -1;

    uint64_t found = (uint64_t)pg_get_int(res, 0, 0);
    PQclear(res);
    if (found != staged)
        return error_set(err, "%" PRIu64 " rows were staged, but %" PRIu64 " are there", staged,
                         found);
    return 0;
}

/* The lock keeps out other writers, whose rows would survive a replacement, but no reader. */
static int make_way(const stage *s, pg_conn *conn, error *err)
{
    const char *name = s->table->name;

    if (pg_execute(
            conn,
            "SET LOCAL row_security = off; SET LOCAL jit = off; SELECT pg_catalog.set_config("
            "'work_mem', pg_catalog.current_setting('maintenance_work_mem'), true)",
            err))
        return -1;
    if (!s->given->replace)
        return 0;
    if (pg_executef(conn, err, "LOCK TABLE %s%s IN EXCLUSIVE MODE", only(s), name))
        return -1;
    return s->deletes_apart ? pg_executef(conn, err, "DELETE FROM %s%s", only(s), name) : 0;
}

int stage_merge(const stage *s, uint64_t staged, lane *l, error *err)
{
    PGresult *res;

    if (lane_begin(l, err) || check_count(s, staged, l, err) || make_way(s, l->conn, err) ||
        pg_query(&res, l->conn, s->merge, 0, NULL, err))
        return -1;

    uint64_t written =
        s->given->replace ? strtoull(PQcmdTuples(res), NULL, 10) : (uint64_t)pg_get_int(res, 0, 0);
    uint64_t updated = s->given->replace ? 0 : (uint64_t)pg_get_int(res, 0, 1);
    PQclear(res);
    l->pending.rows += written;
    l->pending.updated += updated < written ? updated : written;
    l->pending.skipped += staged - written;
    return pg_executef(l->conn, err, "SET CONSTRAINTS ALL IMMEDIATE; DROP TABLE %s", s->name);
}
