#include "loader/pg/table.h"

#include <inttypes.h>
#include <string.h>

#include "formats/base/bytes.h"
#include "loader/pg/sqlstate.h"
#include "loader/pg/type_catalog.h"

/*
 * A new session takes about half a millisecond over each catalog that a query names, which is much
 * of a small load's time. So this one also says whether traits_sql has anything to add.
 */
static const char table_sql[] =
    "SELECT oid, pg_catalog.concat(relnamespace::pg_catalog.regnamespace, '.',"
    "  pg_catalog.quote_ident(relname)), relname, relkind,"
    " relhastriggers, relhasindex, relhassubclass,"
    " pg_catalog.to_regnamespace('_timescaledb_catalog') IS NOT NULL FROM pg_catalog.pg_class "
    "WHERE oid = pg_catalog.to_regclass($1)";

static const char plain_columns_sql[] =
    "SELECT attname, pg_catalog.quote_ident(attname), pg_catalog.format_type(atttypid, atttypmod),"
    " atttypid, atttypmod, false, attgenerated, attidentity, atttypid, atttypmod, attnotnull,"
    " atthasdef, false, false, attnum FROM pg_catalog.pg_attribute"
    " WHERE attrelid = $1 AND attnum > 0 AND NOT attisdropped ORDER BY attnum";

/*
 * Citus gives each of its tables a trigger, whose catalog can be named on any server. TimescaleDB's
 * own triggers neither drop rows nor look at others.
 */
static const char traits_sql[] =
    "SELECT"
    " EXISTS (SELECT FROM pg_catalog.pg_trigger t WHERE t.tgrelid = ANY (tree)"
    "   AND t.tgfoid::pg_catalog.regproc::pg_catalog.text !~ "
    "'^_timescaledb_(functions|internal)[.]'"
    "   AND NOT t.tgisinternal AND t.tgtype & 4 <> 0 AND t.tgenabled IN ('A',"
    "   CASE pg_catalog.current_setting('session_replication_role')"
    "     WHEN 'replica' THEN 'R' ELSE 'O' END::\"char\")),"
    " EXISTS (SELECT FROM pg_catalog.pg_constraint k WHERE k.contype = 'f'"
    "   AND k.conrelid = ANY (tree) AND k.confrelid = ANY (tree || ARRAY("
    "    SELECT relid::pg_catalog.oid FROM pg_catalog.pg_partition_ancestors(c.oid)))),"
    " EXISTS (SELECT FROM pg_catalog.pg_class p WHERE p.oid = ANY (tree) AND p.relkind = 'f'),"
    " EXISTS (SELECT FROM pg_catalog.pg_constraint k WHERE k.conrelid = ANY (tree)"
    "   AND k.contype IN ('p', 'u', 'x') AND k.condeferrable),"
    " (SELECT pg_catalog.bool_or(i.indisunique OR i.indisexclusion) FROM pg_catalog.pg_index i"
    "   WHERE i.indrelid = ANY (tree)),"
    " EXISTS (SELECT FROM pg_catalog.pg_trigger t WHERE t.tgrelid = c.oid"
    "   AND t.tgfoid = pg_catalog.to_regproc('pg_catalog.citus_truncate_trigger')),"
    " EXISTS (SELECT FROM pg_catalog.pg_inherits WHERE inhparent = c.oid),"
    " EXISTS (SELECT FROM pg_catalog.pg_constraint WHERE conrelid = c.oid AND contype = 'f')"
    " FROM (SELECT $1::pg_catalog.oid) AS c (oid),"
    " LATERAL (SELECT c.oid || ARRAY(SELECT relid::pg_catalog.oid"
    "   FROM pg_catalog.pg_partition_tree(c.oid)) OFFSET 0) AS family (tree)";

/* Of nested domains, only the innermost can have a type modifier. */
static const char columns_sql[] =
    "WITH RECURSIVE base (attnum, type, typmod, kind, parent, parent_typmod) AS ("
    "  SELECT a.attnum, t.oid, a.atttypmod, t.typtype, t.typbasetype, t.typtypmod"
    "  FROM pg_catalog.pg_attribute a JOIN pg_catalog.pg_type t ON t.oid = a.atttypid"
    "  WHERE a.attrelid = $1::pg_catalog.oid AND a.attnum > 0 AND NOT a.attisdropped"
    " UNION ALL"
    "  SELECT b.attnum, t.oid, b.parent_typmod, t.typtype, t.typbasetype, t.typtypmod"
    "  FROM base b JOIN pg_catalog.pg_type t ON t.oid = b.parent WHERE b.kind = 'd')"
    "SELECT a.attname, pg_catalog.quote_ident(a.attname),"
    " pg_catalog.format_type(a.atttypid, a.atttypmod), b.type, b.typmod, b.kind = 'e',"
    " a.attgenerated <> '', a.attidentity <> '' OR (a.atthasdef AND EXISTS ("
    "   SELECT FROM pg_catalog.pg_attrdef d WHERE d.adrelid = a.attrelid AND d.adnum = a.attnum"
    "   AND pg_catalog.pg_get_expr(d.adbin, d.adrelid) LIKE '%nextval(%')),"
    " a.atttypid, a.atttypmod, a.attnotnull, a.atthasdef,"
    " (SELECT t.typcategory = 'S' OR t.typname IN ('hstore', 'ltree')"
    "   FROM pg_catalog.pg_type t WHERE t.oid = b.type) OR (b.kind = 'e' AND EXISTS ("
    "   SELECT FROM pg_catalog.pg_enum e WHERE e.enumtypid = b.type AND e.enumlabel = '')),"
    " a.attidentity = 'a', a.attnum"
    " FROM base b JOIN pg_catalog.pg_attribute a"
    "   ON a.attrelid = $1::pg_catalog.oid AND a.attnum = b.attnum"
    " WHERE b.kind <> 'd' ORDER BY a.attnum";

static int fail_missing(pg_conn *conn, const char *name, error *err)
{
    static const char sql[] =
        "SELECT pg_catalog.format('%I.%I', n.nspname, c.relname)"
        " FROM pg_catalog.pg_class c JOIN pg_catalog.pg_namespace n ON n.oid = c.relnamespace"
        " WHERE c.relkind IN ('r', 'p', 'f', 'v') AND pg_catalog.lower($1) IN"
        "  (pg_catalog.lower(c.relname), pg_catalog.lower(n.nspname || '.' || c.relname))"
        " ORDER BY 1 LIMIT 1";
    PGresult *res;

    if (pg_query(&res, conn, sql, 1, &name, err))
        return -1;
    error_set(err, "table %s does not exist", name);
    sqlstate_set(err, SQLSTATE_UNDEFINED_TABLE);
    if (PQntuples(res))
        error_hint(err, "did you mean %s?", PQgetvalue(res, 0, 0));
    PQclear(res);
    return -1;
}

static bool are_plain(const PGresult *columns)
{
    for (int i = 0; i < PQntuples(columns); i++)
        if (pg_get_int(columns, i, 3) >= FIRST_UNLISTED_TYPE || PQgetlength(columns, i, 6) ||
            PQgetlength(columns, i, 7) || pg_get_bool(columns, i, 11))
            return false;
    return true;
}

static int query_columns(PGresult **out, pg_conn *conn, const char *oid, error *err)
{
    if (pg_query(out, conn, plain_columns_sql, 1, &oid, err))
        return -1;
    if (are_plain(*out))
        return 0;
    PQclear(*out);
    return pg_query(out, conn, columns_sql, 1, &oid, err);
}

static int describe_traits(table_info *table, pg_conn *conn, const char *oid, error *err)
{
    PGresult *res;

    if (pg_query(&res, conn, traits_sql, 1, &oid, err))
        return -1;
    table->has_triggers = pg_get_bool(res, 0, 0);
    table->refers_to_itself = pg_get_bool(res, 0, 1);
    table->has_foreign_part = pg_get_bool(res, 0, 2);
    table->has_deferrable_key = pg_get_bool(res, 0, 3);
    table->has_unique_index = pg_get_bool(res, 0, 4);
    table->is_distributed = pg_get_bool(res, 0, 5);
    table->has_children = table->kind == 'r' && pg_get_bool(res, 0, 6);
    table->has_foreign_key = pg_get_bool(res, 0, 7);
    table->has_index = !PQgetisnull(res, 0, 4);
    PQclear(res);
    return 0;
}

static int find_hypertable(table_info *table, pg_conn *conn, const char *oid, error *err)
{
    static const char sql[] =
        "SELECT FROM _timescaledb_catalog.hypertable, pg_catalog.pg_class c WHERE c.oid = $1"
        " AND table_name = c.relname AND schema_name = (SELECT nspname FROM pg_catalog.pg_namespace"
        "  WHERE oid = c.relnamespace)";
    PGresult *res;

    if (pg_query(&res, conn, sql, 1, &oid, err))
        return -1;
    table->is_hypertable = PQntuples(res) > 0;
    table->has_children = table->has_children && !table->is_hypertable;
    PQclear(res);
    return 0;
}

/* The string types, bytea, "char", xml, bit strings, tsvector, tsquery and the catalog's vectors.
 */
static bool is_built_in_with_empty(int64_t type)
{
    static const int64_t types[] = {17,   18,   19,   22,   25,   30,   142,
                                    1042, 1043, 1560, 1562, 1790, 3614, 3615};

    for (size_t i = 0; i < COUNT_OF(types); i++)
        if (types[i] == type)
            return true;
    return false;
}

static int describe_columns(table_info *table, arena *memory, pg_conn *conn, const char *oid,
                            error *err)
{
    PGresult *res;

    if (query_columns(&res, conn, oid, err))
        return -1;
    table->columns = arena_alloc(memory, (size_t)PQntuples(res) + 1, sizeof *table->columns);
    for (int i = 0; table->columns && i < PQntuples(res); i++)
        table->columns[table->column_count++] = (column_info){
            .name = arena_text(memory, PQgetvalue(res, i, 0)),
            .quoted = arena_text(memory, PQgetvalue(res, i, 1)),
            .type_name = arena_text(memory, PQgetvalue(res, i, 2)),
            .base_type = (uint32_t)pg_get_int(res, i, 3),
            .typmod = (int32_t)pg_get_int(res, i, 4),
            .is_enum = pg_get_bool(res, i, 5),
            .takes_empty = pg_get_bool(res, i, 12) || is_built_in_with_empty(pg_get_int(res, i, 3)),
            .generated = pg_get_bool(res, i, 6),
            .number = (int)pg_get_int(res, i, 14),
            .always_identity = pg_get_bool(res, i, 13),
            .serial = pg_get_bool(res, i, 7),
            .type = (uint32_t)pg_get_int(res, i, 8),
            .declared_typmod = (int32_t)pg_get_int(res, i, 9),
            .not_null = pg_get_bool(res, i, 10),
            .has_default = pg_get_bool(res, i, 11) || pg_get_bool(res, i, 7),
        };
    PQclear(res);
    return arena_check(memory, err) ? -1 : type_catalog_describe(table, memory, conn, err);
}

int table_describe(table_info *out, arena *memory, pg_conn *conn, const char *name, error *err)
{
    PGresult *res;

    if (pg_query(&res, conn, table_sql, 1, &name, err)) {
        bool is_bad_name = sqlstate_is(err, SQLSTATE_INVALID_NAME);

        return is_bad_name ? fail_missing(conn, name, err) : -1;
    }
    if (PQntuples(res) == 0) {
        PQclear(res);
        return fail_missing(conn, name, err);
    }
    *out = (table_info){
        .oid = (uint32_t)pg_get_int(res, 0, 0),
        .name = arena_text(memory, PQgetvalue(res, 0, 1)),
        .bare_name = arena_text(memory, PQgetvalue(res, 0, 2)),
        .kind = PQgetvalue(res, 0, 3)[0],
    };

    const char *oid = PQgetvalue(res, 0, 0);
    bool is_bare = out->kind == 'r' && !pg_get_bool(res, 0, 4) && !pg_get_bool(res, 0, 5) &&
                   !pg_get_bool(res, 0, 6);
    int status = (!is_bare && describe_traits(out, conn, oid, err)) ||
                         (pg_get_bool(res, 0, 7) && find_hypertable(out, conn, oid, err))
                     ? -1
                     : describe_columns(out, memory, conn, oid, err);
    PQclear(res);
    return status;
}

int table_describe_type(column_info *column, arena *memory, pg_conn *conn, const char *type,
                        error *err)
{
    PGresult *res;

    if (pg_queryf(&res, conn, err, "SELECT NULL::%s", type))
        return -1;
    column->type_name = type;
    column->type = column->base_type = PQftype(res, 0);
    column->typmod = column->declared_typmod = PQfmod(res, 0);
    column->takes_empty = is_built_in_with_empty(column->type);
    PQclear(res);
    return type_catalog_describe(&(table_info){.columns = column, .column_count = 1}, memory, conn,
                                 err);
}

static int fail_renamed(const table_info *table, error *err)
{
    return error_set(err, "%s was renamed or dropped while it was being loaded", table->name);
}

int table_check_name(const table_info *table, pg_conn *conn, error *err)
{
    PGresult *res;

    if (pg_query(&res, conn, "SELECT pg_catalog.to_regclass($1)::pg_catalog.oid", 1, &table->name,
                 err))
        return -1;

    bool is_same = pg_get_int(res, 0, 0) == table->oid;
    PQclear(res);
    return is_same ? 0 : fail_renamed(table, err);
}

int table_check(const table_info *table, pg_conn *conn, error *err)
{
    static const char sql[] =
        "SELECT attname, atttypid, atttypmod, id::pg_catalog.oid, attnum"
        " FROM pg_catalog.to_regclass($1) AS id LEFT JOIN pg_catalog.pg_attribute"
        " ON attrelid = id AND attnum > 0 AND NOT attisdropped ORDER BY attnum";
    PGresult *res;
    int status = 0;

    if (pg_query(&res, conn, sql, 1, &table->name, err))
        return -1;
    if (pg_get_int(res, 0, 3) != table->oid)
        status = fail_renamed(table, err);
    for (int i = 0; status == 0 && i < PQntuples(res); i++) {
        const char *name = PQgetvalue(res, i, 0);
        bool in_place = (size_t)i < table->column_count && !strcmp(table->columns[i].name, name);
        const column_info *column = in_place ? &table->columns[i] : table_find_column(table, name);

        if (!column || column->is_field)
            continue;
        if (column->number != pg_get_int(res, i, 4)) {
            error_set(err, "another column took its name while %s was being loaded", table->name);
            status = error_column(err, name);
        } else if (column->type != pg_get_int(res, i, 1) ||
                   column->declared_typmod != pg_get_int(res, i, 2)) {
            error_set(err, "its type was changed while %s was being loaded", table->name);
            status = error_column(err, name);
        }
    }
    PQclear(res);
    return status;
}

int table_has_insert_rule(bool *out, const table_info *table, pg_conn *conn, error *err)
{
    return pg_askf(out, conn, err,
                   "SELECT true FROM pg_catalog.pg_rewrite WHERE ev_class = %" PRIu32
                   " AND ev_type = '3' AND is_instead AND ev_enabled <> 'D'",
                   table->oid);
}

/* Without track_counts there is no telling, and the answer is yes. */
int table_diverted_rows(bool *out, const table_info *table, bool lacks_rows, pg_conn *conn,
                        error *err)
{
    *out = false;
    if (!table->has_children || !table->has_triggers)
        return 0;
    return pg_askf(
        out, conn, err,
        "WITH RECURSIVE child (id) AS (SELECT inhrelid FROM pg_catalog.pg_inherits WHERE inhparent "
        "= %" PRIu32
        " UNION SELECT inhrelid FROM pg_catalog.pg_inherits JOIN child ON inhparent = id)"
        " SELECT (pg_catalog.sum(pg_catalog.pg_stat_get_xact_tuples_inserted(id)) > 0"
        " OR NOT pg_catalog.current_setting('track_counts')::boolean)"
        " AND (%s OR pg_catalog.pg_stat_get_xact_tuples_deleted(%" PRIu32 ") > 0) FROM child",
        table->oid, lacks_rows ? "true" : "false", table->oid);
}

const column_info *table_find_column(const table_info *table, const char *name)
{
    for (size_t i = 0; i < table->column_count; i++)
        if (strcmp(table->columns[i].name, name) == 0)
            return &table->columns[i];
    return NULL;
}

const char *table_need_for_one_connection(const table_info *table)
{
    if (table->has_triggers)
        return "has triggers, which must see every earlier row";
    if (table->refers_to_itself)
        return "has a foreign key to itself";
    if (table->has_deferrable_key)
        return "has a deferrable key, whose duplicates could not be traced across connections";
    return table->has_foreign_part ? "is, or has, a foreign table" : NULL;
}
