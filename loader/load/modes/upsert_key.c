/* The unique index by which --on-conflict matches rows, and the SQL that compares rows by it. */
#include <inttypes.h>
#include <string.h>

#include "formats/types/encoders.h"
#include "loader/load/modes/upsert.h"
#include "loader/pg/quote.h"
#include "loader/pg/sqlstate.h"

#define UNIQUE_INDEXES                                                                             \
    " FROM pg_catalog.pg_index i JOIN pg_catalog.pg_class c ON c.oid = i.indexrelid"               \
    " WHERE indrelid = $1::pg_catalog.regclass AND indisunique AND indisvalid"

/* The queries for an index answer with its OID, its name and its condition. */
#define SELECT_INDEX                                                                               \
    "SELECT indexrelid, relname, pg_catalog.pg_get_expr(indpred, indrelid)" UNIQUE_INDEXES

/* A whole index on just the columns of $2, or else the primary key. */
static const char by_columns_sql[] = SELECT_INDEX
    " AND indpred IS NULL AND indexprs IS NULL AND CASE"
    " WHEN $2::pg_catalog.name[] IS NULL THEN indisprimary ELSE (SELECT k @> $2 AND k <@ $2 FROM"
    "  (SELECT ARRAY(SELECT attname FROM pg_catalog.pg_attribute WHERE attrelid = indrelid"
    "   AND attnum = ANY ((indkey::smallint[])[:indnkeyatts - 1]))) AS names (k)) END LIMIT 1";

static const char by_name_sql[] =
    SELECT_INDEX " AND $2::pg_catalog.text IN (relname, pg_catalog.quote_ident(relname))";

/* $2 is the plan of an INSERT. */
static const char by_plan_sql[] =
    SELECT_INDEX " AND pg_catalog.jsonb_path_query_first($2::pg_catalog.jsonb,"
                 " 'strict $.**.\"Conflict Arbiter Indexes\"', silent => true) ? relname"
                 " ORDER BY 3 NULLS FIRST, 2";

static const char conditions_sql[] =
    "SELECT coalesce(pg_catalog.string_agg('(' || pg_catalog.pg_get_expr(indpred, indrelid) || ')',"
    " ' AND '), 'true')" UNIQUE_INDEXES;

static const char parts_sql[] =
    "SELECT a.attname, pg_catalog.pg_get_indexdef(indexrelid, n, false),"
    " NOT coalesce(pg_catalog.to_jsonb(i) ->> 'indnullsnotdistinct', 'f')::boolean,"
    " pg_catalog.concat((SELECT '::' || pg_catalog.format_type(opcintype, -1)"
    "   FROM pg_catalog.pg_opclass c JOIN pg_catalog.pg_type t ON t.oid = opcintype"
    "   WHERE c.oid = indclass[n - 1] AND typtype <> 'p' AND opcintype IS DISTINCT FROM atttypid),"
    "  CASE WHEN indcollation[n - 1] NOT IN (0, coalesce(attcollation, 0))"
    "   THEN ' COLLATE ' || indcollation[n - 1]::pg_catalog.regcollation END)"
    " FROM pg_catalog.pg_index i CROSS JOIN pg_catalog.generate_series(1, indnkeyatts) n"
    " LEFT JOIN pg_catalog.pg_attribute a ON (attrelid, attnum) = (indrelid, indkey[n - 1])"
    " WHERE indexrelid = $1::pg_catalog.oid ORDER BY attnum, n";

/* Each column that the index reads, with its default if only the condition reads it. */
static const char inputs_sql[] =
    "SELECT attname, CASE WHEN NOT is_in_key THEN pg_catalog.format('CAST(%s AS %s)', coalesce("
    "  pg_catalog.pg_get_expr(adbin, adrelid), pg_catalog.pg_get_expr(typdefaultbin, 0), 'NULL'),"
    "  pg_catalog.format_type(atttypid, atttypmod)) END"
    " FROM pg_catalog.pg_index JOIN pg_catalog.pg_attribute ON attrelid = indrelid AND attnum > 0"
    " JOIN pg_catalog.pg_type t ON t.oid = atttypid"
    " LEFT JOIN pg_catalog.pg_attrdef ON (adrelid, adnum) = (attrelid, attnum),"
    " LATERAL (SELECT attnum = ANY ((indkey::smallint[])[:indnkeyatts - 1])"
    "  OR coalesce(indexprs::pg_catalog.text, '') ~ (':varattno ' || attnum || ' ')) k (is_in_key)"
    " WHERE indexrelid = $1::pg_catalog.oid"
    " AND (is_in_key OR indpred::pg_catalog.text ~ (':varattno ' || attnum || ' ')) ORDER BY "
    "attnum";

static void write_name_array(buffer *out, const column_list *columns)
{
    for (size_t i = 0; i < columns->count; i++)
        quote_array_element(out, i == 0, columns->items[i]->name, LEADS_NONE);
    buffer_putc(out, '}');
}

static int fail_keyless(const staging *s, error *err)
{
    if (s->given->key)
        return error_set(err, "%s has no unique index on just the columns of --key",
                         s->table->name);
    error_set(err, "%s has no primary key, so --on-conflict can't tell which rows conflict",
              s->table->name);
    return error_hint(err, "name the columns of a unique index with --key");
}

/* *out is NULL if the query finds none. */
static int find_index(PGresult **out, const staging *s, const char *sql, const char *value,
                      pg_conn *conn, error *err)
{
    const char *values[] = {s->table->name, value};

    if (pg_query(out, conn, sql, 2, values, err))
        return -1;
    if (!PQntuples(*out)) {
        PQclear(*out);
        *out = NULL;
    }
    return 0;
}

/* Only the server knows which spellings of an expression are the same, so it plans an INSERT. */
static int infer_index(PGresult **out, const staging *s, const char *target, pg_conn *conn,
                       error *err)
{
    PGresult *conditions, *plan;

    if (pg_query(&conditions, conn, conditions_sql, 1, &s->table->name, err))
        return -1;

    int status = pg_queryf(&plan, conn, err,
                           "EXPLAIN (FORMAT json) INSERT INTO %s SELECT WHERE false"
                           " ON CONFLICT (%s\n) WHERE %s DO NOTHING",
                           s->table->name, target, PQgetvalue(conditions, 0, 0));
    PQclear(conditions);
    if (status)
        return sqlstate_is(err, SQLSTATE_INVALID_COLUMN_REFERENCE) ? fail_keyless(s, err) : -1;
    status = find_index(out, s, by_plan_sql, PQgetvalue(plan, 0, 0), conn, err);
    PQclear(plan);
    return status;
}

static int find_by_columns(PGresult **out, const staging *s, const column_list *columns,
                           pg_conn *conn, error *err)
{
    buffer names = {0}, target = {0};

    write_name_array(&names, columns);
    for (size_t i = 0; i < columns->count; i++)
        buffer_printf(&target, "%s%s", i ? ", " : "", columns->items[i]->quoted);

    int status = buffer_check(&names, err) || buffer_check(&target, err) ||
                 find_index(out, s, by_columns_sql, buffer_text(&names), conn, err) ||
                 (!*out && infer_index(out, s, buffer_text(&target), conn, err));
    buffer_free(&names);
    buffer_free(&target);
    return status ? -1 : 0;
}

/* --key is a list of columns, or else an index's name, or else a list with expressions. */
static int find_given(PGresult **out, const staging *s, pg_conn *conn, error *err)
{
    const char *given = s->given->key;
    column_list columns;
    error not_columns;

    if (!given)
        return find_index(out, s, by_columns_sql, NULL, conn, err);
    if (columns_from_list(&columns, s->table, "key", given, &not_columns) == 0)
        return find_by_columns(out, s, &columns, conn, err);
    if (find_index(out, s, by_name_sql, given, conn, err))
        return -1;
    if (*out)
        return 0;
    if (strchr(given, '('))
        return infer_index(out, s, given, conn, err);
    *err = not_columns;
    return -1;
}

/* A whole index comes first, and covers the rows of any partial one. */
static int check_one_condition(const PGresult *found, const staging *s, error *err)
{
    int last = PQntuples(found) - 1;

    if (PQgetisnull(found, 0, 2) || !strcmp(PQgetvalue(found, 0, 2), PQgetvalue(found, last, 2)))
        return 0;
    error_set(err, "--key fits several partial indexes of %s, such as \"%s\" and \"%s\"",
              s->table->name, PQgetvalue(found, 0, 1), PQgetvalue(found, last, 1));
    return error_hint(err, "give --key the name of one of them");
}

static int read_parts(staging *s, arena *memory, const char *oid, pg_conn *conn, error *err)
{
    upsert_key *key = &s->key;
    PGresult *res;

    if (pg_query(&res, conn, parts_sql, 1, &oid, err))
        return -1;
    key->parts = arena_alloc(memory, (size_t)PQntuples(res) + 1, sizeof *key->parts);
    key->is_plain = !key->condition;
    for (int i = 0; key->parts && i < PQntuples(res); i++) {
        key_part *part = &key->parts[key->part_count++];

        part->column = table_find_column(s->table, PQgetvalue(res, i, 0));
        part->name = part->column ? part->column->quoted
                                  : arena_printf(memory, "%s_key%d", s->number_column, i);
        part->sql = part->column ? part->name : arena_printf(memory, "(%s)", PQgetvalue(res, i, 1));
        part->as_indexed = arena_text(memory, PQgetvalue(res, i, 3));
        key->is_plain &= part->column != NULL;
        key->has_distinct_nulls = pg_get_bool(res, i, 2);
    }
    PQclear(res);
    return arena_check(memory, err);
}

static int read_inputs(staging *s, arena *memory, const char *oid, pg_conn *conn, error *err)
{
    upsert_key *key = &s->key;
    PGresult *res;

    if (pg_query(&res, conn, inputs_sql, 1, &oid, err))
        return -1;
    key->inputs = arena_alloc(memory, (size_t)PQntuples(res) + 1, sizeof *key->inputs);
    for (int i = 0; key->inputs && i < PQntuples(res); i++) {
        const column_info *column = table_find_column(s->table, PQgetvalue(res, i, 0));

        if (!column)
            continue;

        bool is_known = !PQgetisnull(res, i, 1) && !column->generated && !column->serial &&
                        !column->always_identity;
        key->inputs[key->input_count++] =
            (key_input){column, is_known ? arena_text(memory, PQgetvalue(res, i, 1)) : NULL};
    }
    PQclear(res);
    return arena_check(memory, err);
}

int upsert_key_find(staging *s, arena *memory, pg_conn *conn, error *err)
{
    PGresult *found = NULL;

    if (find_given(&found, s, conn, err))
        return -1;
    if (!found)
        return fail_keyless(s, err);
    if (!PQgetisnull(found, 0, 2))
        s->key.condition = arena_text(memory, PQgetvalue(found, 0, 2));
    s->key.index = (uint32_t)pg_get_int(found, 0, 0);

    const char *oid = PQgetvalue(found, 0, 0);
    int status = check_one_condition(found, s, err) || read_parts(s, memory, oid, conn, err) ||
                 read_inputs(s, memory, oid, conn, err);
    PQclear(found);
    return status ? -1 : 0;
}

int upsert_key_check_loaded(const staging *s, error *err)
{
    for (const key_input *in = s->key.inputs; in < s->key.inputs + s->key.input_count; in++)
        if (!in->fallback && !plan_has_column(s->plan, in->column))
            return error_set(err, "the input lacks column \"%s\" of the key", in->column->name);
    return 0;
}

static void write_names(buffer *sql, const staging *s)
{
    for (size_t i = 0; i < s->key.part_count; i++)
        buffer_printf(sql, "%s%s%s", i ? ", " : "", s->key.parts[i].name,
                      s->key.parts[i].as_indexed);
}

void upsert_key_write_target(buffer *sql, const staging *s)
{
    for (size_t i = 0; i < s->key.part_count; i++)
        buffer_printf(sql, "%s%s", i ? ", " : "(", s->key.parts[i].sql);
    buffer_putc(sql, ')');
    if (s->key.condition)
        buffer_printf(sql, " WHERE %s", s->key.condition);
}

static void write_computed(buffer *sql, const staging *s)
{
    for (const key_part *part = s->key.parts; part < s->key.parts + s->key.part_count; part++)
        if (!part->column)
            buffer_printf(sql, ", %s AS %s", part->sql, part->name);
    if (s->key.condition)
        buffer_printf(sql, ", (%s) IS TRUE AS %s_indexed", s->key.condition, s->number_column);
}

void upsert_key_write_returned(buffer *sql, const staging *s)
{
    buffer_printf(sql, "0 AS %s", s->number_column);
    for (const key_part *part = s->key.parts; part < s->key.parts + s->key.part_count; part++)
        if (part->column)
            buffer_printf(sql, ", %s", part->name);
    write_computed(sql, s);
}

void upsert_key_write_staged(buffer *sql, const staging *s)
{
    if (s->key.is_plain) {
        buffer_puts(sql, s->name);
        return;
    }
    buffer_puts(sql, "(SELECT *");
    write_computed(sql, s);
    buffer_puts(sql, " FROM (SELECT *");
    for (const key_input *in = s->key.inputs; in < s->key.inputs + s->key.input_count; in++)
        if (!plan_has_column(s->plan, in->column))
            buffer_printf(sql, ", %s AS %s", in->fallback, in->column->quoted);
    buffer_printf(sql, " FROM %s) staged) keyed", s->name);
}

void upsert_key_write_table(buffer *sql, const staging *s)
{
    if (!s->key.is_plain) {
        buffer_puts(sql, "(SELECT *");
        write_computed(sql, s);
        buffer_puts(sql, " FROM ");
    }
    buffer_printf(sql, "%s%s", table_only(s->table), s->table->name);
    if (!s->key.is_plain)
        buffer_printf(sql, " WHERE %s)", s->key.condition ? s->key.condition : "true");
}

/*
 * Arrays take NULLs as equal, and unlike IS NOT DISTINCT FROM they can be hashed. But an array of
 * one NULL array is the same as one of an empty array.
 */
void upsert_key_write_match(buffer *sql, const staging *s)
{
    for (size_t i = 0; i < s->key.part_count; i++) {
        const key_part *part = &s->key.parts[i];
        const char *name = part->name, *as = part->as_indexed;

        buffer_puts(sql, i ? " AND " : "");
        if (s->key.has_distinct_nulls || (part->column && part->column->not_null) ||
            s->table->is_distributed)
            buffer_printf(sql, "t.%s%s = w.%s%s", name, as, name, as);
        else
            buffer_printf(sql,
                          "ARRAY[t.%s%s] = ARRAY[w.%s%s] AND pg_catalog.num_nulls(t.%s) = "
                          "pg_catalog.num_nulls(w.%s)",
                          name, as, name, as, name, name);
    }
    if (s->key.condition)
        buffer_printf(sql, " AND t.%s_indexed AND w.%s_indexed", s->number_column,
                      s->number_column);
}

void upsert_key_write_absent(buffer *sql, const staging *s)
{
    buffer_puts(sql, "(SELECT * FROM winner w WHERE NOT EXISTS (SELECT FROM ");
    upsert_key_write_table(sql, s);
    buffer_puts(sql, " t WHERE ");
    upsert_key_write_match(sql, s);
    buffer_puts(sql, ") OFFSET 0) w");
}

/* A row with a NULL in its key, or outside a partial index, is a group of its own. */
void upsert_key_write_grouping(buffer *sql, const staging *s)
{
    write_names(sql, s);
    if (s->key.condition)
        buffer_printf(sql, ", CASE WHEN NOT %s_indexed THEN %s END", s->number_column,
                      s->number_column);
    if (!s->key.has_distinct_nulls)
        return;
    buffer_puts(sql, ", CASE WHEN pg_catalog.num_nulls(");
    write_names(sql, s);
    buffer_printf(sql, ") > 0 THEN %s END", s->number_column);
}

/* Not every type can be hashed, and a row can only from PostgreSQL 14. */
static bool can_hash(const upsert_key *key, const pg_conn *conn)
{
    for (const key_part *part = key->parts; part < key->parts + key->part_count; part++) {
        const column_info *column = part->column;
        type_encoder type =
            column && column->base_type < FIRST_UNLISTED_TYPE ? column->shape.encode : NULL;

        if (type != encode_int2 && type != encode_int4 && type != encode_int8 &&
            type != encode_text && type != encode_uuid && type != encode_date &&
            type != encode_timestamptz)
            return false;
    }
    return pg_version(conn) >= 140000;
}

/* This takes much less than picking one whole row for each key, and half that again with hashes. */
int upsert_key_may_repeat(bool *out, const staging *s, const char *source, uint64_t count,
                          pg_conn *conn, error *err)
{
    buffer grouping = {0};

    upsert_key_write_grouping(&grouping, s);

    const char *keys = buffer_text(&grouping);
    int status = buffer_check(&grouping, err);

    if (status == 0 && can_hash(&s->key, conn))
        status = pg_askf(out, conn, err,
                         "SELECT pg_catalog.count(DISTINCT "
                         "pg_catalog.hash_record_extended(ROW(%s), 0)) < %" PRIu64 " FROM %s",
                         keys, count, source);
    else if (status == 0)
        status = pg_askf(out, conn, err,
                         "SELECT pg_catalog.count(*) < %" PRIu64
                         " FROM (SELECT DISTINCT ON (%s) 0 FROM %s) AS keys",
                         count, keys, source);
    buffer_free(&grouping);
    return status;
}
