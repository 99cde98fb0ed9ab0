#include "loader/restore/plan/catalog.h"
#include "loader/pg/quote.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

/*
 * Loading a table looks at others through its triggers, which include those of its foreign keys,
 * and through any function that isn't the server's own or an extension's C. A partitioned table
 * answers for its partitions. pg_partition_tree() isn't used, since it would wait for their locks.
 * The trigger that TimescaleDB before 2.23 gives every hypertable is not the user's.
 */
static const char examine_sql[] =
    "WITH RECURSIVE named AS ("
    "  SELECT n, pg_catalog.to_regclass(name)::pg_catalog.oid AS id"
    "  FROM pg_catalog.unnest($1::pg_catalog.text[]) WITH ORDINALITY AS given (name, n)),"
    " family (n, id) AS (SELECT n, id FROM named UNION ALL"
    "  SELECT f.n, child FROM family f, pg_catalog.unnest(ARRAY("
    "   SELECT inhrelid FROM pg_catalog.pg_inherits WHERE inhparent = f.id)) AS child"
    "  WHERE (SELECT relkind FROM pg_catalog.pg_class WHERE oid = f.id) = 'p'),"
    " part (n, class, id) AS ("
    "  SELECT n, 'pg_catalog.pg_constraint'::pg_catalog.regclass, pg_catalog.unnest(ARRAY("
    "   SELECT oid FROM pg_catalog.pg_constraint WHERE conrelid = f.id AND contype = 'c'))"
    "  FROM family f UNION ALL"
    "  SELECT n, 'pg_catalog.pg_attrdef'::pg_catalog.regclass, pg_catalog.unnest(ARRAY("
    "   SELECT d.oid FROM pg_catalog.pg_attrdef d JOIN pg_catalog.pg_attribute a"
    "    ON a.attrelid = d.adrelid AND a.attnum = d.adnum"
    "   WHERE d.adrelid = f.id AND a.attgenerated <> '')) FROM family f UNION ALL"
    "  SELECT NULL, 'pg_catalog.pg_constraint'::pg_catalog.regclass, oid"
    "  FROM pg_catalog.pg_constraint WHERE conrelid = 0),"
    " caller AS (SELECT n FROM part WHERE (SELECT true FROM pg_catalog.pg_depend d"
    "  JOIN pg_catalog.pg_proc p ON p.oid = d.refobjid"
    "  JOIN pg_catalog.pg_language l ON l.oid = p.prolang"
    "  WHERE d.classid = part.class AND d.objid = part.id"
    "   AND d.refclassid = 'pg_catalog.pg_proc'::pg_catalog.regclass"
    "   AND l.lanname NOT IN ('c', 'internal') LIMIT 1)),"
    " reader AS (SELECT n FROM caller WHERE n IS NOT NULL UNION"
    "  SELECT n FROM family f WHERE (SELECT true FROM pg_catalog.pg_trigger"
    "   WHERE tgrelid = f.id AND tgtype & 4 <> 0 AND tgenabled <> 'D' LIMIT 1)"
    "  OR (EXISTS (SELECT FROM caller WHERE n IS NULL) AND (SELECT true"
    "   FROM pg_catalog.pg_attribute WHERE attrelid = f.id AND atttypid >= 16384 LIMIT 1)))"
    "SELECT n, c.relkind, n IN (SELECT n FROM reader) OR c.relhasrules AND c.relkind <> 'm',"
    " (SELECT pg_catalog.count(*) FROM pg_catalog.pg_attribute WHERE attrelid = c.oid"
    "  AND attnum > 0 AND NOT attisdropped AND attgenerated = ''),"
    " pg_catalog.pg_relation_size(c.oid), c.reltuples <= 0,"
    " (SELECT nspname FROM pg_catalog.pg_namespace WHERE oid = r.relnamespace), r.relname,"
    " n IN (SELECT n FROM caller WHERE n IS NOT NULL),"
    " n IN (SELECT n FROM family f WHERE (SELECT true FROM pg_catalog.pg_trigger"
    "  WHERE tgrelid = f.id AND tgtype & 4 <> 0 AND NOT tgisinternal"
    "  AND tgname <> 'ts_insert_blocker' AND tgenabled IN ('A',"
    "   CASE pg_catalog.current_setting('session_replication_role')"
    "    WHEN 'replica' THEN 'R' ELSE 'O' END::\"char\") LIMIT 1)), c.relforcerowsecurity"
    " FROM named CROSS JOIN LATERAL (SELECT * FROM pg_catalog.pg_class WHERE oid = id OFFSET 0) c"
    " LEFT JOIN LATERAL (SELECT * FROM pg_catalog.pg_class WHERE c.relispartition"
    "  AND oid = pg_catalog.pg_partition_root(c.oid) OFFSET 0) r ON true";

static const char stale_sql[] =
    "SELECT n.nspname, c.relname, c.relkind, c.reltuples < 0 OR (c.relkind = 'r'"
    "  AND c.relhassubclass) OR c.oid IN (SELECT stxrelid FROM pg_catalog.pg_statistic_ext)"
    " FROM pg_catalog.pg_class c JOIN pg_catalog.pg_namespace n ON n.oid = c.relnamespace"
    " WHERE c.oid > $1::pg_catalog.oid AND c.relkind IN ('r', 'm', 'p') AND c.relpersistence <> 't'"
    " AND c.relname NOT IN ('pghaul_run', 'pghaul_part', 'pghaul_witness')"
    " AND pg_catalog.pg_has_role(c.relowner, 'USAGE') AND NOT (c.relkind = 'p' AND "
    "c.relispartition)"
    " AND CASE WHEN c.relhassubclass THEN $2 ELSE pg_catalog.pg_relation_size(c.oid) > 0 END";

static void write_array(buffer *out, table_state *const *tables, size_t count,
                        const charset *encoding)
{
    lead_rule leads = encoding ? encoding->leads : LEADS_NONE;

    for (size_t i = 0; i < count; i++)
        quote_array_element(out, i == 0, tables[i]->quoted, leads);
    buffer_putc(out, '}');
}

static table_state *target_in_row(const PGresult *res, int at, int column, session *s)
{
    sql_name name = {PQgetvalue(res, at, column), PQgetvalue(res, at, column + 1)};

    return table_state_get(&s->context->targets, name, s->state->charset);
}

static void take_facts(table_state *target, const PGresult *res, int at, session *s)
{
    uint64_t size = (uint64_t)pg_get_int(res, at, 4);

    target->now.kind = PQgetvalue(res, at, 1)[0];
    target->now.reads_others = pg_get_bool(res, at, 2) || !strchr("rpm", target->now.kind);
    target->now.calls_functions = pg_get_bool(res, at, 8);
    target->now.has_triggers = pg_get_bool(res, at, 9);
    target->now.forces_row_security = pg_get_bool(res, at, 10);
    target->now.column_count = (size_t)pg_get_int(res, at, 3);
    target->now.is_unanalyzed = size && pg_get_bool(res, at, 5);
    target->now.root = PQgetisnull(res, at, 6) ? NULL : target_in_row(res, at, 6, s);
    if (size > atomic_load(&target->size))
        atomic_store(&target->size, size);
}

/* A failure would spoil a transaction, and there the order is the dump's own anyway. */
static int ask(PGresult **out, session *s, const char *sql, const char *value, error *err)
{
    queued_statement shown = {.object = "looking up the tables", .state = s->state};

    *out = NULL;
    if (session_has_failed_transaction(s))
        return 0;
    progress_begin(&s->context->progress, s, &(queued_statement *){&shown}, 1);

    int status = pg_query(out, s->writer.conn, sql, 1, &value, err);
    progress_end(&s->context->progress, s);
    if (status == 0)
        return 0;
    return err->kind == ERROR_FAILED && !session_in_transaction(s) ? 0 : -1;
}

int catalog_ask_about(PGresult **out, const char *sql, table_state *const *tables, size_t count,
                      session *s, error *err)
{
    buffer names = {0};

    *out = NULL;
    write_array(&names, tables, count, s->state->charset);

    int status = buffer_check(&names, err) ? -1 : ask(out, s, sql, buffer_text(&names), err);
    buffer_free(&names);
    return status;
}

int catalog_examine(table_state *const *tables, size_t count, session *s, error *err)
{
    PGresult *res;
    int status = catalog_ask_about(&res, examine_sql, tables, count, s, err);

    for (size_t i = 0; i < count; i++)
        tables[i]->now.reads_others = !res;
    for (int at = 0; res && at < PQntuples(res); at++)
        take_facts(tables[pg_get_int(res, at, 0) - 1], res, at, s);
    PQclear(res);
    return status ? -1 : arena_check(&s->context->targets.memory, err);
}

int catalog_resolve(table_state **out, const char *name, session *s, error *err)
{
    static const char sql[] = "SELECT n.nspname, c.relname FROM pg_catalog.pg_class c"
                              " JOIN pg_catalog.pg_namespace n ON n.oid = c.relnamespace"
                              " WHERE c.oid = pg_catalog.to_regclass(pg_catalog.quote_ident($1))";
    table_states *targets = &s->context->targets;
    PGresult *res;

    if (ask(&res, s, sql, name, err))
        return -1;
    *out = res && PQntuples(res)
               ? target_in_row(res, 0, 0, s)
               : table_state_get(targets, (sql_name){NULL, name}, s->state->charset);
    PQclear(res);
    return arena_check(&targets->memory, err);
}

int catalog_describe_session(char **out, session *s, error *err)
{
    static const char sql[] =
        "SELECT pg_catalog.concat_ws(' ', current_user, session_user, "
        "pg_catalog.pg_my_temp_schema(),"
        "  pg_catalog.string_agg(pg_catalog.concat(name, '=', setting), ' ' ORDER BY name))"
        " FROM pg_catalog.pg_settings WHERE source <> 'default'"
        " AND name !~ '^(transaction_|tcp_|client_connection_)'"
        " AND (name, setting) <> ('timescaledb.restoring', 'off')";
    PGresult *res;

    if (pg_query(&res, s->writer.conn, sql, 0, NULL, err))
        return -1;
    *out = strdup(PQgetvalue(res, 0, 0));
    PQclear(res);
    return *out ? 0 : error_no_memory(err);
}

int catalog_mark(uint32_t *out, session *s, error *err)
{
    PGresult *res;

    if (pg_query(&res, s->writer.conn, "SELECT pg_catalog.max(oid) FROM pg_catalog.pg_class", 0,
                 NULL, err))
        return -1;
    *out = (uint32_t)pg_get_int(res, 0, 0);
    PQclear(res);
    return 0;
}

int catalog_find_stale(uint32_t mark, bool has_loaded, session *s, error *err)
{
    char number[16];
    const char *values[] = {number, has_loaded ? "t" : "f"};
    PGresult *res;

    snprintf(number, sizeof number, "%" PRIu32, mark);
    if (pg_query(&res, s->writer.conn, stale_sql, 2, values, err))
        return -1;
    for (int at = 0; at < PQntuples(res); at++) {
        table_state *target = target_in_row(res, at, 0, s);

        if (target && (!target->is_analyzed || pg_get_bool(res, at, 3)))
            target->is_stale = true;
    }
    PQclear(res);
    return arena_check(&s->context->targets.memory, err);
}
