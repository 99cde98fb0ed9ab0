/* --on-conflict: inserts one staged row for each key, with ON CONFLICT, in one statement. */
#include "loader/load/modes/upsert.h"

#include <inttypes.h>
#include <string.h>

/* The merge's answer. Each is a count of the input's keys. */
enum {
    KEYS_WRITTEN,
    KEYS_UPDATED,
    KEYS_LOST,       /* that were neither written nor there already */
    KEYS_STALE,      /* that were not written, though the table's row differs */
    KEYS_RENUMBERED, /* whose identity column differs, and can't be updated */
    KEYS_UNCHANGED,  /* that --skip-unchanged left alone */
};

/* A NULL from an outer join would get past a domain's own NOT NULL, so such a column is left out.
 */
static const char without_default_sql[] =
    "SELECT attname FROM pg_catalog.pg_attribute JOIN pg_catalog.pg_type t ON t.oid = atttypid"
    " WHERE attrelid = $1::pg_catalog.regclass AND attnum > 0 AND NOT atthasdef"
    " AND attidentity = '' AND typdefault IS NULL AND (attnotnull OR typtype <> 'd')"
    " ORDER BY attnum";

static int find_columns_without_default(staging *s, pg_conn *conn, error *err)
{
    PGresult *res;

    if (pg_query(&res, conn, without_default_sql, 1, &s->table->name, err))
        return -1;
    for (int i = 0; i < PQntuples(res); i++) {
        const column_info *column = table_find_column(s->table, PQgetvalue(res, i, 0));

        if (column)
            s->without_default.items[s->without_default.count++] = column;
    }
    PQclear(res);
    return 0;
}

static int check_distributed(const staging *s, error *err)
{
    const char *what = s->given->update_where     ? "--update-where"
                       : s->given->skip_unchanged ? "--skip-unchanged"
                       : !s->key.is_plain         ? "a partial or expression index as --key"
                                                  : NULL;

    return what ? error_set(err, "%s can't be used with %s, which Citus distributes", what,
                            s->table->name)
                : 0;
}

int upsert_plan(staging *s, arena *memory, pg_conn *conn, error *err)
{
    interference found = {0};
    bool has_rules;

    if (table_has_insert_rule(&has_rules, s->table, conn, err))
        return -1;
    if (has_rules)
        return error_set(
            err, "%s has rules that run instead of an INSERT, so --on-conflict can't be used",
            s->table->name);
    if (upsert_key_find(s, memory, conn, err) ||
        (s->given->update_where && staging_find_interference(&found, s, conn, err)))
        return -1;
    s->may_cancel_updates = found.may_cancel_updates;
    return s->table->is_distributed ? check_distributed(s, err)
                                    : find_columns_without_default(s, conn, err);
}

bool upsert_updates(const staging *s)
{
    return strcmp(s->given->on_conflict, "update") == 0;
}

static bool is_in_key(const staging *s, const column_info *column)
{
    for (size_t i = 0; i < s->key.part_count; i++)
        if (s->key.parts[i].column == column)
            return true;
    return false;
}

/* Whether the input's rows lack a value that a new row needs. */
static bool is_partial_feed(const staging *s)
{
    for (size_t i = 0; i < s->without_default.count; i++)
        if (s->without_default.items[i]->not_null &&
            !plan_has_column(s->plan, s->without_default.items[i]))
            return true;
    return false;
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
    buffer_printf(sql, "(SELECT pg_catalog.count(*) FROM %s w JOIN ", rows);
    upsert_key_write_table(sql, s);
    buffer_puts(sql, " t ON ");
    upsert_key_write_match(sql, s);
}

/* Not every type has an equality, and some call different values equal, so bytes are compared. */
static void write_sameness(buffer *sql, const staging *s, const char *stored, const char *staged)
{
    const char *rows[] = {stored, staged};

    for (size_t side = 0; side < 2; side++) {
        buffer_puts(sql, side ? "), ROW(0" : "pg_catalog.record_image_eq(ROW(0");
        for (size_t i = 0; i < s->plan->column_count; i++) {
            const column_info *column = s->plan->columns[i].info;

            if (!is_in_key(s, column) && !column->always_identity)
                buffer_printf(sql, ", %s.%s", rows[side], column->quoted);
        }
    }
    buffer_puts(sql, "))");
}

/* Not every type has an equality, so values are compared as text. */
static void write_differing(buffer *sql, const staging *s, const char *rows, bool are_identity)
{
    static const char *const parts[] = {"t.", " OR t.", "::pg_catalog.text IS DISTINCT FROM w.",
                                        "::pg_catalog.text"};
    const char *condition = are_identity ? NULL : s->given->update_where;
    size_t start = sql->length;

    write_join(sql, s, rows);
    buffer_puts(sql, " WHERE (");
    if (upsert_updates(s) && (!condition || s->may_cancel_updates) &&
        write_others(sql, s, are_identity, parts)) {
        if (condition)
            buffer_printf(sql,
                          ") AND (SELECT (%s\n) FROM (SELECT w.*) excluded, (SELECT t.*) AS %s",
                          condition, s->alias);
        buffer_puts(sql, "))");
        return;
    }
    sql->length = start;
    buffer_putc(sql, '0');
}

static void write_unchanged(buffer *sql, const staging *s)
{
    if (!s->given->skip_unchanged) {
        buffer_putc(sql, '0');
        return;
    }
    write_join(sql, s, "unwritten");
    buffer_puts(sql, " WHERE ");
    write_sameness(sql, s, "t", "w");
    buffer_putc(sql, ')');
}

/* The statement's other parts see the table as it was before the INSERT. */
static void write_counts(buffer *sql, const staging *s)
{
    buffer_puts(
        sql,
        ", unwritten AS (SELECT * FROM winner w WHERE NOT EXISTS (SELECT FROM written t WHERE ");
    upsert_key_write_match(sql, s);
    buffer_puts(sql, ")) SELECT n, ");
    if (upsert_updates(s))
        write_join(sql, s, "written");
    buffer_printf(sql, "%s, ", upsert_updates(s) ? ")" : "0");
    buffer_puts(sql, "CASE WHEN n < keys THEN keys - n - ");
    if (s->table->has_children)
        write_join(sql, s, "unwritten");
    buffer_printf(sql, "%s END, CASE WHEN n < keys THEN ",
                  s->table->has_children ? ")" : "(keys - n)");
    write_differing(sql, s, "unwritten", false);
    buffer_puts(sql, " END, ");
    write_differing(sql, s, "winner", true);
    buffer_puts(sql, ", ");
    write_unchanged(sql, s);
    buffer_puts(sql, " FROM (SELECT (SELECT pg_catalog.count(*) FROM written), (SELECT "
                     "pg_catalog.count(*) FROM winner)) AS counts (n, keys)");
}

static void write_filled_columns(buffer *sql, const staging *s, const char *loaded,
                                 const char *filled)
{
    for (size_t i = 0; i < s->plan->column_count; i++)
        buffer_printf(sql, "%s%s%s", i ? ", " : "", loaded, s->plan->columns[i].info->quoted);
    for (size_t i = 0; i < s->without_default.count; i++)
        if (!plan_has_column(s->plan, s->without_default.items[i]))
            buffer_printf(sql, ", %s%s", filled, s->without_default.items[i]->quoted);
}

/*
 * The server checks NOT NULL before it looks for a conflict. So a partial feed's row borrows the
 * missing values from the row that it will meet. The update sets only the loaded columns.
 */
static void write_insert(buffer *sql, const staging *s)
{
    if (!is_partial_feed(s)) {
        staging_write_insert(sql, s);
        buffer_puts(sql, "winner");
        return;
    }
    buffer_printf(sql, "INSERT INTO %s (", s->table->name);
    write_filled_columns(sql, s, "", "");
    buffer_puts(sql, ") OVERRIDING SYSTEM VALUE SELECT ");
    write_filled_columns(sql, s, "w.", "t.");
    buffer_puts(sql, " FROM winner w LEFT JOIN ");
    upsert_key_write_table(sql, s);
    buffer_puts(sql, " t ON ");
    upsert_key_write_match(sql, s);
}

/* Returns whether it updates anything. */
static bool write_action(buffer *sql, const staging *s)
{
    static const char *const assignment[] = {" DO UPDATE SET ", ", ", " = excluded.", ""};

    if (!upsert_updates(s) || !write_others(sql, s, false, assignment)) {
        buffer_puts(sql, " DO NOTHING");
        return false;
    }
    if (s->given->update_where)
        buffer_printf(sql, " WHERE (%s\n)", s->given->update_where);
    if (s->given->skip_unchanged) {
        buffer_puts(sql, s->given->update_where ? " AND NOT " : " WHERE NOT ");
        write_sameness(sql, s, s->table->name, "excluded");
    }
    return true;
}

/* Citus runs the parts of a WITH in turn, so there the rows to update are counted before the
 * INSERT. */
void upsert_write_statement(buffer *sql, const staging *s, const char *source)
{
    buffer_puts(sql, "WITH winner AS (SELECT DISTINCT ON (");
    upsert_key_write_grouping(sql, s);
    buffer_printf(sql, ") * FROM %s ORDER BY ", source);
    upsert_key_write_grouping(sql, s);
    buffer_printf(sql, ", %s %s), ", s->number_column, upsert_updates(s) ? "DESC" : "");
    if (s->table->is_distributed && upsert_updates(s)) {
        buffer_puts(sql, "present AS MATERIALIZED ");
        write_join(sql, s, "winner");
        buffer_puts(sql, "), ");
    }
    buffer_puts(sql, "written AS (");
    write_insert(sql, s);
    buffer_printf(sql, " ORDER BY %s ON CONFLICT ", s->number_column);
    upsert_key_write_target(sql, s);

    bool assigns = write_action(sql, s);
    buffer_puts(sql, " RETURNING ");
    upsert_key_write_returned(sql, s);
    buffer_putc(sql, ')');
    if (s->table->is_distributed)
        buffer_printf(sql, " SELECT pg_catalog.count(*), %s, 0, 0, 0, 0 FROM written",
                      assigns ? "(TABLE present)" : "0");
    else
        write_counts(sql, s);
}

int upsert_write(buffer *sql, const staging *s, error *err)
{
    buffer source = {0};

    if (upsert_key_check_loaded(s, err))
        return -1;
    upsert_key_write_staged(&source, s);
    upsert_write_statement(sql, s, buffer_text(&source));

    int status = buffer_check(&source, err);
    buffer_free(&source);
    return status;
}

static int analyze_staging_table(const staging *s, pg_conn *conn, error *err)
{
    buffer sql = {0};

    buffer_printf(&sql, "ANALYZE %s (%s", s->name, s->number_column);
    for (size_t i = 0; i < s->key.input_count; i++)
        if (plan_has_column(s->plan, s->key.inputs[i].column))
            buffer_printf(&sql, ", %s", s->key.inputs[i].column->quoted);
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
    return 0;
}

int upsert_execute(merge_counts *counts, const staging *s, const char *sql, pg_conn *conn,
                   error *err)
{
    PGresult *res;

    if (pg_query(&res, conn, sql, 0, NULL, err))
        return -1;

    uint64_t written = (uint64_t)pg_get_int(res, 0, KEYS_WRITTEN);
    uint64_t updated = (uint64_t)pg_get_int(res, 0, KEYS_UPDATED);
    counts->rows.rows += written;
    counts->rows.updated += updated < written ? updated : written;
    counts->rows.unchanged += (uint64_t)pg_get_int(res, 0, KEYS_UNCHANGED);
    counts->renumbered += (uint64_t)pg_get_int(res, 0, KEYS_RENUMBERED);

    int status = check_effect(res, s, conn, err);
    PQclear(res);
    return status;
}

int upsert_run(result_table *counts, const staging *s, pg_conn *conn, error *err)
{
    bool may_need_steps = !s->table->is_distributed &&
                          (s->given->rejects || s->given->update_where || is_partial_feed(s));
    merge_counts all = {0};

    if (analyze_staging_table(s, conn, err) ||
        (may_need_steps ? upsert_in_steps(&all, s, conn, err)
                        : upsert_execute(&all, s, s->merge, conn, err)))
        return -1;
    if (all.renumbered)
        run_warn(s->run,
                 "%" PRIu64
                 " rows of %s keep their GENERATED ALWAYS identity, which differs from the input's",
                 all.renumbered, s->table->name);
    *counts = all.rows;
    return 0;
}
