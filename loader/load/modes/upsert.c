/* --on-conflict: inserts one staged row for each key, with ON CONFLICT, in one statement. */
#include <inttypes.h>
#include <string.h>

#include "loader/load/modes/staging.h"

#define MOST_COLUMNS 1600

/* The merge's answer. Each is a count of the input's keys. */
enum {
    KEYS_WRITTEN,
    KEYS_UPDATED,
    KEYS_LOST,       /* that were neither written nor there already */
    KEYS_STALE,      /* that were not written, though the table's row differs */
    KEYS_RENUMBERED, /* whose identity column differs, and can't be updated */
};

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

static int fail_keyless(const staging *s, error *err)
{
    if (s->given->key)
        return error_set(err, "%s has no unique index on just the columns of --key",
                         s->table->name);
    error_set(err, "%s has no primary key, so --on-conflict can't tell which rows conflict",
              s->table->name);
    return error_hint(err, "name the columns of a unique index with --key");
}

static int find_key(staging *s, pg_conn *conn, error *err)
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

int upsert_plan(staging *s, arena *memory, pg_conn *conn, error *err)
{
    bool has_rules;

    if (table_has_insert_rule(&has_rules, s->table, conn, err))
        return -1;
    if (has_rules)
        return error_set(
            err, "%s has rules that run instead of an INSERT, so --on-conflict can't be used",
            s->table->name);
    if (s->table->column_count >= MOST_COLUMNS)
        return error_set(err,
                         "--on-conflict needs room for one more column, and %s has %d, the most "
                         "that a table can",
                         s->table->name, MOST_COLUMNS);
    s->number_column = "pghaul_number";
    for (int turn = 2; table_find_column(s->table, s->number_column) && !memory->broken; turn++)
        s->number_column = arena_printf(memory, "pghaul_number_%d", turn);
    return arena_check(memory, err) ? -1 : find_key(s, conn, err);
}

static bool updates(const staging *s)
{
    return strcmp(s->given->on_conflict, "update") == 0;
}

static bool is_in_key(const staging *s, const column_info *column)
{
    for (size_t i = 0; i < s->key.count; i++)
        if (s->key.items[i] == column)
            return true;
    return false;
}

static void write_key(buffer *sql, const staging *s, const char *prefix)
{
    for (size_t i = 0; i < s->key.count; i++)
        buffer_printf(sql, "%s%s%s", i ? ", " : "", prefix, s->key.items[i]->quoted);
}

/* Rows with a NULL in their key conflict with nothing, so each is a group of its own. */
static void write_grouping(buffer *sql, const staging *s)
{
    write_key(sql, s, "");
    if (!s->has_distinct_nulls)
        return;
    buffer_puts(sql, ", CASE WHEN pg_catalog.num_nulls(");
    write_key(sql, s, "");
    buffer_printf(sql, ") > 0 THEN %s END", s->number_column);
}

/*
 * Names each loaded column outside the key twice. The parts come before the first, before each
 * later one, between the two names, and after them. Returns how many there are.
 */
static size_t write_others(buffer *sql, const staging *s, bool are_identity,
                           const char *const parts[4])
{
    size_t count = 0;

    for (size_t i = 0; i < s->plan->column_count; i++) {
        const column_info *column = s->plan->columns[i].info;

        if (!is_in_key(s, column) && column->always_identity == are_identity)
            buffer_printf(sql, "%s%s%s%s%s", parts[count++ > 0], column->quoted, parts[2],
                          column->quoted, parts[3]);
    }
    return count;
}

static void write_join(buffer *sql, const staging *s, const char *rows)
{
    buffer_printf(sql, "(SELECT pg_catalog.count(*) FROM %s w JOIN %s%s t ON (", rows,
                  table_only(s->table), s->table->name);
    write_key(sql, s, "t.");
    buffer_puts(sql, ") = (");
    write_key(sql, s, "w.");
    buffer_putc(sql, ')');
}

/* Not every type has an equality, so values are compared as text. */
static void write_differing(buffer *sql, const staging *s, const char *rows, bool are_identity)
{
    static const char *const parts[] = {"t.", " OR t.", "::pg_catalog.text IS DISTINCT FROM w.",
                                        "::pg_catalog.text"};
    size_t start = sql->length;

    write_join(sql, s, rows);
    buffer_puts(sql, " WHERE ");
    if (updates(s) && write_others(sql, s, are_identity, parts)) {
        buffer_putc(sql, ')');
        return;
    }
    sql->length = start;
    buffer_putc(sql, '0');
}

/* The statement's other parts see the table as it was before the INSERT. */
static void write_counts(buffer *sql, const staging *s)
{
    buffer_puts(
        sql,
        ", unwritten AS (SELECT * FROM winner w WHERE NOT EXISTS (SELECT FROM written t WHERE (");
    write_key(sql, s, "t.");
    buffer_puts(sql, ") = (");
    write_key(sql, s, "w.");
    buffer_puts(sql, "))) SELECT n, ");
    if (updates(s))
        write_join(sql, s, "written");
    buffer_printf(sql, "%s, ", updates(s) ? ")" : "0");
    buffer_puts(sql, "CASE WHEN n < keys THEN keys - n - ");
    if (s->table->has_children)
        write_join(sql, s, "unwritten");
    buffer_printf(sql, "%s END, CASE WHEN n < keys THEN ",
                  s->table->has_children ? ")" : "(keys - n)");
    write_differing(sql, s, "unwritten", false);
    buffer_puts(sql, " END, ");
    write_differing(sql, s, "winner", true);
    buffer_puts(sql, " FROM (SELECT (SELECT pg_catalog.count(*) FROM written), (SELECT "
                     "pg_catalog.count(*) FROM winner)) AS counts (n, keys)");
}

/* Citus runs the parts of a WITH in turn, so there the rows to update are counted before the
 * INSERT. */
int upsert_write(buffer *sql, const staging *s, error *err)
{
    static const char *const assignment[] = {" DO UPDATE SET ", ", ", " = excluded.", ""};
    bool counts_first = s->table->is_distributed && updates(s);

    for (size_t i = 0; i < s->key.count; i++)
        if (!plan_has_column(s->plan, s->key.items[i]))
            return error_set(err, "the input lacks column \"%s\" of the key",
                             s->key.items[i]->name);
    buffer_puts(sql, "WITH winner AS (SELECT DISTINCT ON (");
    write_grouping(sql, s);
    buffer_printf(sql, ") * FROM %s ORDER BY ", s->name);
    write_grouping(sql, s);
    buffer_printf(sql, ", %s %s), ", s->number_column, updates(s) ? "DESC" : "");
    if (counts_first) {
        buffer_puts(sql, "present AS MATERIALIZED ");
        write_join(sql, s, "winner");
        buffer_puts(sql, "), ");
    }
    buffer_puts(sql, "written AS (");
    staging_write_insert(sql, s);
    buffer_printf(sql, "winner ORDER BY %s ON CONFLICT (", s->number_column);
    write_key(sql, s, "");
    buffer_putc(sql, ')');

    bool assigns = updates(s) && write_others(sql, s, false, assignment);
    buffer_printf(sql, "%s RETURNING ", assigns ? "" : " DO NOTHING");
    write_key(sql, s, "");
    buffer_putc(sql, ')');
    if (s->table->is_distributed)
        buffer_printf(sql, " SELECT pg_catalog.count(*), %s, 0, 0, 0 FROM written",
                      assigns ? "(TABLE present)" : "0");
    else
        write_counts(sql, s);
    return 0;
}

static int analyze_staging_table(const staging *s, pg_conn *conn, error *err)
{
    buffer sql = {0};

    buffer_printf(&sql, "ANALYZE %s (%s, ", s->name, s->number_column);
    write_key(&sql, s, "");
    buffer_putc(&sql, ')');

    int status = pg_execute_buffer(conn, &sql, err);
    buffer_free(&sql);
    return status;
}

/* A trigger may drop a new row, as it would in COPY, but may not leave an old one in its place. */
static int check_effect(const PGresult *res, const staging *s, pg_conn *conn, error *err)
{
    const char *name = s->table->name;
    int64_t lost = pg_get_int(res, 0, KEYS_LOST), stale = pg_get_int(res, 0, KEYS_STALE);
    interference found = {0};
    bool has_diverted = false;

    if ((stale && staging_find_interference(&found, s, conn, err)) ||
        table_diverted_rows(&has_diverted, s->table, lost > 0, conn, err))
        return -1;
    if (has_diverted)
        return error_set(err,
                         "a trigger kept rows out of %s, and --on-conflict can't see into the "
                         "tables that inherit from it",
                         name);
    if (stale && found.may_cancel_updates)
        return error_set(err, "a trigger cancelled the update of %" PRId64 " rows of %s", stale,
                         name);
    if (pg_get_int(res, 0, KEYS_RENUMBERED))
        run_warn(
            s->run,
            "%s rows of %s keep their GENERATED ALWAYS identity, which differs from the input's",
            PQgetvalue(res, 0, KEYS_RENUMBERED), name);
    return 0;
}

int upsert_run(result_table *counts, const staging *s, pg_conn *conn, error *err)
{
    PGresult *res;

    if (analyze_staging_table(s, conn, err) || pg_query(&res, conn, s->merge, 0, NULL, err))
        return -1;

    uint64_t updated = (uint64_t)pg_get_int(res, 0, KEYS_UPDATED);
    counts->rows = (uint64_t)pg_get_int(res, 0, KEYS_WRITTEN);
    counts->updated = updated < counts->rows ? updated : counts->rows;

    int status = check_effect(res, s, conn, err);
    PQclear(res);
    return status;
}
