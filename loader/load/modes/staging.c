#include "loader/load/modes/staging.h"

#include <inttypes.h>
#include <string.h>

#include "formats/sql/quote.h"
#include "loader/load/modes/compute.h"

#define COMPUTED_TABLE "pghaul_computed"

static const char *mode_flag(const load_options *given)
{
    if (staging_appends(given))
        return options_row_sql(given);
    return given->replace_where ? "replace-where" : given->replace ? "replace" : "on-conflict";
}

static bool starts_a_column(const table_info *table, const char *prefix)
{
    for (size_t i = 0; i < table->column_count; i++)
        if (strncmp(table->columns[i].name, prefix, strlen(prefix)) == 0)
            return true;
    return false;
}

/* The names of all the columns that the merge adds start with that of the number. */
static int name_own_columns(staging *s, arena *memory, error *err)
{
    const table_info *table = s->table, *names = s->sql ? &s->sql->fields : table;

    if (table->column_count >= MOST_COLUMNS)
        return error_set(err,
                         "--%s needs room for one more column, and %s has %d, the most "
                         "that a table can",
                         mode_flag(s->given), table->name, MOST_COLUMNS);
    s->number_column = "pghaul_number";
    for (int turn = 2; !memory->broken && starts_a_column(names, s->number_column); turn++)
        s->number_column = arena_printf(memory, "pghaul_%d_number", turn);
    if (s->given->rejects && table->column_count + 1 < MOST_COLUMNS && !memory->broken)
        s->record_column = arena_printf(memory, "%s_record", s->number_column);
    return arena_check(memory, err);
}

static const char *quote_alias(arena *memory, const table_info *table)
{
    buffer name = {0};

    quote_name(&name, table->bare_name);

    const char *alias = arena_text(memory, buffer_text(&name));
    memory->broken |= name.broken;
    buffer_free(&name);
    return alias;
}

/* A replacement instead checks what such rules have done. */
static int check_no_insert_rule(const staging *s, pg_conn *conn, error *err)
{
    bool has_rules;

    if (table_has_insert_rule(&has_rules, s->table, conn, err))
        return -1;
    return has_rules
               ? error_set(err, "%s has rules that run instead of an INSERT, so --%s can't be used",
                           s->table->name, mode_flag(s->given))
               : 0;
}

int staging_plan(staging *out, arena *memory, const table_info *table, const expressions *sql,
                 run *r, const ledger *lg, pg_conn *conn, error *err)
{
    const load_options *given = &r->options->load;

    out->run = r;
    out->table = table;
    out->given = given;
    out->is_shared = ledger_is_kept(lg);
    out->sql = sql;
    out->copy_bare_name =
        arena_printf(memory, LEDGER_STAGING_NAME, out->is_shared ? lg->place->number : 0);
    out->copy_name = arena_printf(memory, "%s.%s", out->is_shared ? lg->place->schema : "pg_temp",
                                  out->copy_bare_name);
    out->name = sql ? "pg_temp." COMPUTED_TABLE : out->copy_name;
    if (!staging_appends(given) && (!strchr("rp", table->kind) || table->has_foreign_part))
        return error_set(err, "--%s needs an ordinary or a partitioned table, with nothing foreign",
                         mode_flag(given));
    out->alias = quote_alias(memory, table);
    if (arena_check(memory, err) ||
        ((given->on_conflict || given->replace_where || sql) && name_own_columns(out, memory, err)))
        return -1;
    if (given->replace)
        return replace_plan(out, conn, err);
    if (check_no_insert_rule(out, conn, err))
        return -1;
    return given->on_conflict ? upsert_plan(out, memory, conn, err) : 0;
}

static void write_columns(buffer *sql, const copy_plan *plan)
{
    for (size_t i = 0; i < plan->column_count; i++)
        buffer_printf(sql, "%s%s", i ? ", " : "", plan->columns[i].info->quoted);
}

void staging_write_into(buffer *sql, const staging *s)
{
    buffer_printf(sql, "INSERT INTO %s (", s->table->name);
    write_columns(sql, s->plan);
    buffer_puts(sql, ") OVERRIDING SYSTEM VALUE ");
}

void staging_write_insert(buffer *sql, const staging *s)
{
    staging_write_into(sql, s);
    buffer_puts(sql, "SELECT ");
    write_columns(sql, s->plan);
    buffer_puts(sql, " FROM ");
}

/* It keeps the columns' types and collations, and needs no right to read the table. */
static void write_unchecked_columns(buffer *sql, const copy_plan *plan)
{
    buffer_puts(sql, "WITH (autovacuum_enabled = off) AS SELECT");
    for (size_t i = 0; i < plan->column_count; i++) {
        const column_info *column = plan->columns[i].info;

        buffer_puts(sql, i ? ", " : " ");
        if (column->is_field)
            buffer_printf(sql, "NULL::%s AS ", column->type_name);
        buffer_puts(sql, column->quoted);
    }
    buffer_printf(sql, " FROM %s WITH NO DATA;", plan->table->name);
}

static void write_checked_columns(buffer *sql, const char *name, const copy_plan *plan)
{
    const table_info *table = plan->table;

    buffer_printf(sql, "(LIKE %s INCLUDING CONSTRAINTS) WITH (autovacuum_enabled = off);",
                  table->name);
    for (size_t i = 0; i < table->column_count; i++)
        if (!plan_has_column(plan, &table->columns[i]))
            buffer_printf(sql, "ALTER TABLE %s DROP %s;", name, table->columns[i].quoted);
}

/*
 * With the target's checks, a bad row fails where its line is known. But a trigger might mend it,
 * --where might skip it, and an append finds the line by itself.
 */
static void write_creation(buffer *sql, const staging *s, bool is_computed)
{
    bool has_fields = s->sql && !is_computed;
    const char *name = is_computed ? s->name : s->copy_name;
    const copy_plan *plan = has_fields ? s->fields_plan : s->plan;

    buffer_printf(sql,
                  "SET LOCAL client_min_messages = warning; DROP TABLE IF EXISTS %s;"
                  "CREATE %s TABLE %s ",
                  name, s->is_shared && !is_computed ? "UNLOGGED" : "", name);
    if (s->table->has_triggers || has_fields || staging_appends(s->given))
        write_unchecked_columns(sql, plan);
    else
        write_checked_columns(sql, name, plan);
    if (s->number_column)
        buffer_printf(sql, "ALTER TABLE %s ADD %s bigint;", name, s->number_column);
    if (s->record_column)
        buffer_printf(sql, "ALTER TABLE %s ADD %s bytea;", name, s->record_column);
}

int staging_create_computed(const staging *s, pg_conn *conn, error *err)
{
    buffer sql = {0};

    write_creation(&sql, s, true);

    int status = pg_execute_buffer(conn, &sql, err);
    buffer_free(&sql);
    return status;
}

/* The table's owner can then still dump the database. */
static int write_grant(buffer *sql, const staging *s, pg_conn *conn, error *err)
{
    PGresult *res;

    if (pg_queryf(
            &res, conn, err,
            "SELECT relowner::pg_catalog.regrole FROM pg_catalog.pg_class WHERE oid = %" PRIu32,
            s->table->oid))
        return -1;
    if (PQntuples(res))
        buffer_printf(sql, "GRANT SELECT ON %s TO %s;", s->copy_name, PQgetvalue(res, 0, 0));
    PQclear(res);
    return 0;
}

static int check_merge(staging *s, arena *memory, pg_conn *conn, error *err)
{
    buffer sql = {0};
    int status = 0;

    if (s->given->replace)
        replace_write(&sql, s);
    else if (s->given->on_conflict)
        status = upsert_prepare(&sql, s, memory, conn, err);
    else
        append_write_check(&sql, s);
    s->merge = arena_text(memory, buffer_text(&sql));
    memory->broken |= sql.broken;

    buffer_clear(&sql);
    buffer_printf(&sql, "SET LOCAL row_security = off; EXPLAIN %s", s->merge);
    if (s->given->replace)
        buffer_printf(&sql, "; EXPLAIN DELETE FROM %s", s->table->name);
    status = status || arena_check(memory, err) || pg_execute_buffer(conn, &sql, err) ||
             (s->given->replace_where && replace_check_slice(s, conn, err));
    buffer_free(&sql);
    return status ? -1 : 0;
}

int staging_create(staging *s, arena *memory, const copy_plan *plan, pg_conn *conn, error *err)
{
    plan_rules computed = {.staging = s->name,
                           .staging_bare_name = COMPUTED_TABLE,
                           .number_column = s->number_column,
                           .record_column = s->record_column};
    buffer sql = {0};

    s->plan = plan;
    s->fields_plan = s->sql ? plan : NULL;
    if (s->sql && compute_plan(&s->plan, memory, s->sql, plan, computed, err))
        return -1;
    write_creation(&sql, s, false);
    if (s->sql && !staging_appends(s->given))
        write_creation(&sql, s, true);

    int status = (s->is_shared && write_grant(&sql, s, conn, err)) ||
                 pg_execute_buffer(conn, &sql, err) || check_merge(s, memory, conn, err);
    buffer_free(&sql);
    return status ? -1 : 0;
}

/* suppress_redundant_updates_trigger() cancels only updates that would change nothing. */
int staging_find_interference(interference *out, const staging *s, pg_conn *conn, error *err)
{
    uint32_t oid = s->table->oid;
    PGresult *res;

    if (pg_queryf(&res, conn, err,
                  "SELECT EXISTS (SELECT FROM pg_catalog.pg_rewrite WHERE ev_class = %" PRIu32
                  "  AND ev_type IN ('3', '4') AND ev_enabled <> 'D' AND is_instead), "
                  "pg_catalog.count(*) > 0,"
                  " pg_catalog.bool_or(tgtype & 19 = 19 AND tgfoid <>"
                  "  'pg_catalog.suppress_redundant_updates_trigger'::pg_catalog.regproc)"
                  " FROM pg_catalog.pg_trigger WHERE NOT tgisinternal AND tgenabled <> 'D'"
                  " AND (tgrelid = %" PRIu32
                  " OR tgrelid IN (SELECT relid FROM pg_catalog.pg_partition_tree(%" PRIu32 ")))",
                  oid, oid, oid))
        return -1;
    *out = (interference){pg_get_bool(res, 0, 0), pg_get_bool(res, 0, 1), pg_get_bool(res, 0, 2)};
    PQclear(res);
    return 0;
}

/* Nothing else could show that a crash, or someone's TRUNCATE, had emptied it. */
static int check_count(const staging *s, uint64_t staged, pg_conn *conn, error *err)
{
    PGresult *res;

    if (pg_queryf(&res, conn, err, "SELECT pg_catalog.count(*) FROM %s", s->copy_name))
        return -1;

    uint64_t found = (uint64_t)pg_get_int(res, 0, 0);
    PQclear(res);
    if (found != staged)
        return error_set(err, "%" PRIu64 " rows were staged, but %" PRIu64 " are there", staged,
                         found);
    return 0;
}

/* Setting a row aside takes an immediate check. */
const char *staging_check_deferred(const staging *s, const pg_conn *conn)
{
    return conn->has_outer_transaction && !s->rejects ? "" : "SET CONSTRAINTS ALL IMMEDIATE";
}

/* An input with no bytes has no fields, so its SQL can't even be checked. */
static int move_rows(merge_counts *counts, uint64_t *filtered, const staging *s, uint64_t staged,
                     pg_conn *conn, error *err)
{
    merge_counts computed = {.rows.rows = s->sql ? 0 : staged};

    if (staging_appends(s->given))
        return staged ? append_run(counts, s, conn, err) : 0;
    if (s->sql && staged && compute_rows(&computed, s, conn, err))
        return -1;
    *filtered = staged - computed.rows.rows - computed.rows.rejected;
    if (s->given->replace ? replace_run(&counts->rows, s, computed.rows.rows, conn, err)
                          : upsert_run(&counts->rows, s, computed.rows.rows, conn, err))
        return -1;
    counts->rows.rejected += computed.rows.rejected;
    return s->sql ? pg_executef(conn, err, "DROP TABLE %s", s->name) : 0;
}

/* With row security off, a policy that would hide rows is an error. */
int staging_merge(uint64_t *filtered, const staging *s, uint64_t staged, copy_writer *writer,
                  error *err)
{
    static const char settings[] =
        "SET LOCAL row_security = off; SELECT pg_catalog.set_config("
        "'work_mem', pg_catalog.current_setting('maintenance_work_mem'), true)";
    merge_counts all = {0};
    const result_table *counts = &all.rows;

    *filtered = 0;
    if (copy_writer_begin(writer, err) || check_count(s, staged, writer->conn, err) ||
        pg_execute(writer->conn, settings, err) ||
        move_rows(&all, filtered, s, staged, writer->conn, err) ||
        (s->given->replace &&
         ledger_note_deletion(writer->ledger, s->table->oid, writer->conn, err)) ||
        table_check(s->table, writer->conn, err))
        return -1;
    writer->pending.rows += counts->rows;
    writer->pending.updated += counts->updated;
    writer->pending.unchanged += counts->unchanged;
    writer->pending.rejected += counts->rejected;
    writer->pending.skipped += staged - counts->rows - counts->rejected;
    if (s->rejects && rejects_sync(s->rejects, err))
        return -1;
    return pg_execute(writer->conn, staging_check_deferred(s, writer->conn), err);
}
