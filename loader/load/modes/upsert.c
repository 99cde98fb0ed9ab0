/*
 * --on-conflict: inserts one staged row for each key, with ON CONFLICT, in one statement.
 *
 * Where nothing could tell the difference, the statement is instead split into an UPDATE and a
 * plain INSERT of the rows that found nothing to update. That spares the server a lock for each old
 * row and a speculative insertion for each new one. If another session has meanwhile inserted a
 * key, the INSERT fails. If it has changed a row that --skip-unchanged compares, the counts may
 * fall short. Either way the statement is undone, and ON CONFLICT does the work.
 */
#include "loader/load/modes/upsert.h"

#include <inttypes.h>
#include <string.h>

#include "loader/pg/sqlstate.h"

/* The merge's answer. Each is a count of the input's keys. */
enum {
    KEYS_WRITTEN,
    KEYS_UPDATED,
    KEYS_LOST,       /* that were neither written nor there already */
    KEYS_STALE,      /* that were not written, though the table's row differs */
    KEYS_RENUMBERED, /* whose identity column differs, and can't be updated */
    KEYS_UNCHANGED,  /* that --skip-unchanged left alone */
};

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

    if (upsert_key_find(s, memory, conn, err) ||
        (upsert_updates(s) && staging_find_interference(&found, s, conn, err)))
        return -1;
    s->may_cancel_updates = found.may_cancel_updates;
    s->is_split = upsert_updates(s) && !s->given->update_where && s->key.is_plain &&
                  !found.has_rules && !found.has_triggers && !s->table->has_deferrable_key &&
                  !s->table->is_distributed && !s->table->is_hypertable;
    return s->table->is_distributed ? check_distributed(s, err) : 0;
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

bool upsert_assigns(const staging *s)
{
    for (size_t i = 0; upsert_updates(s) && i < s->plan->column_count; i++)
        if (!is_in_key(s, s->plan->columns[i].info) && !s->plan->columns[i].info->always_identity)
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

static void write_unchanged(buffer *sql, const staging *s, const char *rows)
{
    if (!s->given->skip_unchanged) {
        buffer_putc(sql, '0');
        return;
    }
    write_join(sql, s, rows);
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
    write_unchanged(sql, s, "unwritten");
    buffer_puts(sql, " FROM (SELECT (SELECT pg_catalog.count(*) FROM written), (SELECT "
                     "pg_catalog.count(*) FROM winner)) AS counts (n, keys)");
}

static void write_insert(buffer *sql, const staging *s)
{
    if (s->missing_count) {
        upsert_missing_write_insert(sql, s);
        return;
    }
    staging_write_insert(sql, s);
    buffer_puts(sql, "winner");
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

static void write_winner(buffer *sql, const staging *s, const char *source, bool has_repeats)
{
    if (!has_repeats) {
        buffer_printf(sql, "WITH winner AS NOT MATERIALIZED (SELECT * FROM %s), ", source);
        return;
    }
    buffer_puts(sql, "WITH winner AS (SELECT DISTINCT ON (");
    upsert_key_write_grouping(sql, s);
    buffer_printf(sql, ") * FROM %s ORDER BY ", source);
    upsert_key_write_grouping(sql, s);
    buffer_printf(sql, ", %s %s), ", s->number_column, upsert_updates(s) ? "DESC" : "");
}

/* Citus runs the parts of a WITH in turn, so there the rows to update are counted before the
 * INSERT. */
static void write_on_conflict(buffer *sql, const staging *s)
{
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

/* A default may number the new rows. And one connection is promised to keep the input's order. */
static bool needs_order(const staging *s)
{
    for (const column_info *c = s->table->columns; c < s->table->columns + s->table->column_count;
         c++)
        if ((c->has_default || c->type != c->base_type) && !plan_has_column(s->plan, c))
            return true;
    return !s->is_parallel;
}

static void write_new_rows(buffer *sql, const staging *s)
{
    const char *number = s->number_column;

    if (s->given->skip_unchanged)
        upsert_key_write_absent(sql, s);
    else
        buffer_printf(sql,
                      "(SELECT * FROM winner w WHERE NOT EXISTS (SELECT FROM updated t WHERE t.%s "
                      "= w.%s) OFFSET 0) w",
                      number, number);
    if (s->given->skip_unchanged || needs_order(s))
        buffer_printf(sql, " ORDER BY %s", number);
}

static void write_split(buffer *sql, const staging *s)
{
    static const char *const assignment[] = {" SET ", ", ", " = w.", ""};

    buffer_printf(sql, "updated AS (UPDATE %s%s t", table_only(s->table), s->table->name);
    write_others(sql, s, false, assignment);
    buffer_puts(sql, " FROM winner w WHERE ");
    upsert_key_write_match(sql, s);
    if (s->given->skip_unchanged) {
        buffer_puts(sql, " AND NOT ");
        write_sameness(sql, s, "t", "w");
    }
    buffer_printf(sql, " RETURNING w.%s), inserted AS (", s->number_column);
    staging_write_insert(sql, s);
    write_new_rows(sql, s);
    buffer_printf(sql, " RETURNING 0) SELECT old + new, old, %s, 0, ",
                  s->given->skip_unchanged
                      ? "(SELECT pg_catalog.count(*) FROM winner) - old - new - unchanged"
                      : "0");
    write_differing(sql, s, "winner", true);
    buffer_puts(sql, ", unchanged FROM (SELECT (SELECT pg_catalog.count(*) FROM updated),"
                     " (SELECT pg_catalog.count(*) FROM inserted), ");
    write_unchanged(sql, s, "winner");
    buffer_puts(sql, " OFFSET 0) AS counts (old, new, unchanged)");
}

/*
 * The UPDATE takes its rows in no order, which matters if it could change a value of another unique
 * index. And it finds them by the columns' own equality, which must be that of the key's index.
 */
static int check_split(staging *s, pg_conn *conn, error *err)
{
    buffer numbers = {0};

    for (size_t i = 0; i < s->plan->column_count; i++) {
        const column_info *column = s->plan->columns[i].info;

        if (!is_in_key(s, column) && !column->always_identity)
            buffer_printf(&numbers, ", %d", column->number);
    }
    for (size_t i = 0; i < s->table->column_count; i++)
        if (s->table->columns[i].generated)
            buffer_printf(&numbers, ", %d", s->table->columns[i].number);

    int status =
        buffer_check(&numbers, err) ||
        pg_askf(&s->is_split, conn, err,
                "SELECT pg_catalog.bool_and(CASE WHEN indexrelid = %" PRIu32 " THEN NOT EXISTS ("
                "  SELECT FROM pg_catalog.pg_opclass WHERE oid = ANY (indclass) AND NOT opcdefault)"
                " ELSE indrelid = %" PRIu32 " AND indpred IS NULL"
                " AND NOT indkey::smallint[] && ARRAY[0%s]::smallint[] END)"
                " FROM pg_catalog.pg_index JOIN pg_catalog.pg_class c ON c.oid = indexrelid"
                " WHERE (indisunique OR indisexclusion) AND (indrelid = %" PRIu32
                " OR (indrelid IN (SELECT relid FROM pg_catalog.pg_partition_tree(%" PRIu32 "))"
                "  AND NOT relispartition))",
                s->key.index, s->table->oid, buffer_text(&numbers), s->table->oid, s->table->oid);
    buffer_free(&numbers);
    return status ? -1 : 0;
}

int upsert_prepare(buffer *sql, staging *s, arena *memory, pg_conn *conn, error *err)
{
    buffer source = {0};

    s->is_split &= upsert_assigns(s);
    if (upsert_key_check_loaded(s, err) || upsert_missing_find(s, memory, conn, err) ||
        (s->is_split && check_split(s, conn, err)))
        return -1;
    upsert_key_write_staged(&source, s);
    write_winner(sql, s, buffer_text(&source), true);
    write_on_conflict(sql, s);

    int status = buffer_check(&source, err);
    buffer_free(&source);
    return status;
}

/* A small sample does for a key. Compiling the statement would take longer than it saves. */
static int analyze_staging_table(const staging *s, pg_conn *conn, error *err)
{
    buffer sql = {0};

    buffer_printf(&sql,
                  "SET LOCAL jit = off; SET LOCAL default_statistics_target = 10; ANALYZE %s (%s",
                  s->name, s->number_column);
    for (size_t i = 0; i < s->key.input_count; i++)
        if (plan_has_column(s->plan, s->key.inputs[i].column))
            buffer_printf(&sql, ", %s", s->key.inputs[i].column->quoted);
    buffer_puts(&sql, "); SET LOCAL default_statistics_target TO DEFAULT");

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

static void add_counts(merge_counts *counts, const PGresult *res)
{
    uint64_t written = (uint64_t)pg_get_int(res, 0, KEYS_WRITTEN);
    uint64_t updated = (uint64_t)pg_get_int(res, 0, KEYS_UPDATED);

    counts->rows.rows += written;
    counts->rows.updated += updated < written ? updated : written;
    counts->rows.unchanged += (uint64_t)pg_get_int(res, 0, KEYS_UNCHANGED);
    counts->renumbered += (uint64_t)pg_get_int(res, 0, KEYS_RENUMBERED);
}

static int query_merge(PGresult **out, const staging *s, const char *source, bool has_repeats,
                       bool is_split, pg_conn *conn, error *err)
{
    buffer sql = {0};

    buffer_puts(&sql, is_split ? "SAVEPOINT pghaul_split; " : "");
    write_winner(&sql, s, source, has_repeats);
    (is_split ? write_split : write_on_conflict)(&sql, s);

    const char *text = buffer_text(&sql);
    int status = buffer_check(&sql, err) || pg_query(out, conn, text, 0, NULL, err);
    buffer_free(&sql);
    return status ? -1 : 0;
}

static int try_split(bool *is_done, merge_counts *counts, const staging *s, const char *source,
                     bool has_repeats, pg_conn *conn, error *err)
{
    PGresult *res;

    if (query_merge(&res, s, source, has_repeats, true, conn, err) == 0) {
        *is_done = pg_get_int(res, 0, KEYS_LOST) == 0;
        if (*is_done)
            add_counts(counts, res);
        PQclear(res);
    } else if (!sqlstate_is(err, SQLSTATE_DUPLICATE_KEY)) {
        return -1;
    }
    return pg_executef(conn, err, "%sRELEASE pghaul_split",
                       *is_done ? "" : "ROLLBACK TO pghaul_split; ");
}

int upsert_execute(merge_counts *counts, const staging *s, const char *source, bool has_repeats,
                   pg_conn *conn, error *err)
{
    bool is_done = false;
    PGresult *res;

    if (s->is_split && try_split(&is_done, counts, s, source, has_repeats, conn, err))
        return -1;
    if (is_done)
        return 0;
    if (query_merge(&res, s, source, has_repeats, false, conn, err))
        return -1;
    add_counts(counts, res);

    int status = check_effect(res, s, conn, err);
    PQclear(res);
    return status;
}

static int merge_source(merge_counts *counts, const staging *s, const char *source, uint64_t staged,
                        pg_conn *conn, error *err)
{
    bool has_repeats = true;

    if (analyze_staging_table(s, conn, err))
        return -1;
    if (s->table->is_distributed)
        return upsert_execute(counts, s, source, true, conn, err);
    if (upsert_key_may_repeat(&has_repeats, s, source, staged, conn, err))
        return -1;
    if (s->given->rejects || s->given->update_where || s->missing_count || s->sql)
        return upsert_in_steps(counts, s, source, has_repeats, conn, err);
    return upsert_execute(counts, s, source, has_repeats, conn, err);
}

int upsert_run(result_table *counts, const staging *s, uint64_t staged, pg_conn *conn, error *err)
{
    merge_counts all = {0};
    buffer keyed = {0};

    upsert_key_write_staged(&keyed, s);

    const char *source = buffer_text(&keyed);
    int status = buffer_check(&keyed, err) || merge_source(&all, s, source, staged, conn, err);
    buffer_free(&keyed);
    if (status)
        return -1;
    if (all.renumbered)
        run_warn(s->run,
                 "%" PRIu64
                 " rows of %s keep their GENERATED ALWAYS identity, which differs from the input's",
                 all.renumbered, s->table->name);
    *counts = all.rows;
    return 0;
}
