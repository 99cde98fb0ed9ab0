#include "loader/load/modes/compute.h"

#include <inttypes.h>
#include <string.h>

#include "formats/sql/quote.h"
#include "loader/copy/copy_error.h"
#include "loader/pg/sqlstate.h"

int compute_plan(const copy_plan **out, arena *memory, const expressions *sql,
                 const copy_plan *fields, plan_rules rules, error *err)
{
    const table_info *table = sql->table;
    column_list *filled = arena_alloc(memory, 1, sizeof *filled);

    if (!filled)
        return error_no_memory(err);
    for (size_t i = 0; i < table->column_count; i++) {
        const column_info *info = &sql->fields.columns[i];

        if (expressions_find(sql, &table->columns[i]) ||
            (!info->is_field && plan_has_column(fields, info)))
            filled->items[filled->count++] = &table->columns[i];
    }
    if (!filled->count)
        return error_set(err, "the input has no field for a column of %s", table->name);
    rules.table = table;
    rules.wire = WIRE_TEXT;
    return plan_build(out, memory, &rules, filled->items, filled->count, 0, err);
}

/* Checking the SQL */

/* Without the OFFSET, the planner would work the expressions out for a row of NULLs. */
static void write_no_input(buffer *out, const copy_plan *fields)
{
    buffer_puts(out, " FROM (SELECT");
    for (size_t i = 0; i < fields->column_count; i++) {
        const column_info *info = fields->columns[i].info;

        buffer_printf(out, "%s NULL::%s AS ", i ? "," : "", info->type_name);
        quote_name(out, info->name);
    }
    buffer_puts(out, " OFFSET 0) AS input");
}

/* Those with no column come first, since their types are the likelier surprise. */
static void list_fields(error *err, const copy_plan *fields)
{
    buffer list = {0};

    for (int has_column = 0; has_column < 2; has_column++) {
        for (size_t i = 0; i < fields->column_count; i++) {
            const column_info *info = fields->columns[i].info;

            if (info->is_field == has_column)
                continue;
            buffer_puts(&list, list.length ? ", " : "");
            spell_name(&list, info->name);
            buffer_printf(&list, " %s", info->type_name);
        }
    }
    error_detail(err, "the SQL sees these fields: %s", buffer_text(&list));
    buffer_free(&list);
}

static int explain_refusal(error *err, const expression *item, const copy_plan *fields)
{
    char flag[sizeof err->object];

    if (err->kind != ERROR_FAILED || sqlstate_is(err, SQLSTATE_NO_PRIVILEGE))
        return -1;
    if (sqlstate_is(err, SQLSTATE_GROUPING_ERROR) || sqlstate_is(err, SQLSTATE_WINDOWING_ERROR) ||
        sqlstate_in_class(err->sqlstate, SQLCLASS_UNSUPPORTED))
        error_detail(err, "as in a WHERE, the SQL must give one value for each row by itself");
    else if (sqlstate_in_class(err->sqlstate, SQLCLASS_SYNTAX_OR_ACCESS))
        list_fields(err, fields);
    snprintf(flag, sizeof flag, "--%s%s", item ? "expr " : "where", item ? item->name : "");
    return error_object(err, flag);
}

/*
 * A WHERE allows no aggregate, no window and no set. Those would make one row depend on the others,
 * or many rows of one, so that the rows could be neither counted nor set aside.
 */
static void write_trial(buffer *out, const expression *item, const copy_plan *fields)
{
    buffer_printf(out, "SELECT (%s\n)", item->sql);
    write_no_input(out, fields);
    buffer_printf(out, " WHERE (%s\n) IS NULL", item->sql);
}

int compute_check(const expressions *sql, const copy_plan *fields, bool has_table, pg_conn *conn,
                  error *err)
{
    buffer query = {0};
    int status = 0;

    if (sql->where) {
        buffer_puts(&query, "EXPLAIN SELECT");
        write_no_input(&query, fields);
        buffer_printf(&query, " WHERE (%s\n)", sql->where);
        if (pg_execute_buffer(conn, &query, err))
            status = explain_refusal(err, NULL, fields);
    }
    for (const expression *item = sql->items; !status && item < sql->items + sql->count; item++) {
        buffer_clear(&query);
        buffer_puts(&query, "EXPLAIN ");
        if (has_table)
            buffer_printf(&query, "INSERT INTO %s (%s) OVERRIDING SYSTEM VALUE ", sql->table->name,
                          item->column->quoted);
        write_trial(&query, item, fields);
        if (pg_execute_buffer(conn, &query, err))
            status = explain_refusal(err, item, fields);
    }
    buffer_free(&query);
    return status;
}

int compute_find_type(const char **out, arena *memory, const expression *item,
                      const copy_plan *fields, pg_conn *conn, error *err)
{
    buffer query = {0};
    PGresult *shape, *name;

    write_trial(&query, item, fields);

    int status = buffer_check(&query, err) ||
                 pg_queryf(&shape, conn, err, "%s LIMIT 0", buffer_text(&query));
    buffer_free(&query);
    if (status)
        return explain_refusal(err, item, fields);
    status = pg_queryf(&name, conn, err, "SELECT pg_catalog.format_type(%" PRIu32 ", %d)",
                       (uint32_t)PQftype(shape, 0), PQfmod(shape, 0));
    PQclear(shape);
    if (status)
        return -1;
    *out = arena_text(memory, PQgetvalue(name, 0, 0));
    PQclear(name);
    return arena_check(memory, err);
}

/* Running it */

static void write_values(buffer *out, const expressions *sql, const copy_plan *rows)
{
    for (size_t i = 0; i < rows->column_count; i++) {
        const column_info *column = rows->columns[i].info;
        const expression *item = expressions_find(sql, column);

        buffer_puts(out, i ? ", " : "SELECT ");
        if (item)
            buffer_printf(out, "(%s\n)", item->sql);
        else
            buffer_printf(out, "input.%s", column->quoted);
    }
}

static void write_where(buffer *out, const expressions *sql)
{
    if (sql->where)
        buffer_printf(out, " WHERE (%s\n)", sql->where);
}

void compute_write_query(buffer *out, const expressions *sql, const copy_plan *rows,
                         const copy_plan *fields, const char *table)
{
    write_values(out, sql, rows);
    buffer_printf(out, " FROM %s AS input", table);
    for (size_t i = 0; i < fields->column_count; i++) {
        buffer_puts(out, i ? ", " : " (");
        quote_name(out, fields->columns[i].info->name);
    }
    buffer_putc(out, ')');
    write_where(out, sql);
}

/*
 * `input` has the fields and nothing else. The OFFSET keeps the user's condition away from rows
 * that the source's own leaves out.
 */
static void write_input(buffer *out, const staging *s, const char *source)
{
    const copy_plan *fields = s->fields_plan;
    const char *own = s->number_column;

    buffer_printf(out, " FROM (SELECT %s, %s AS %s_record", own, staged_rows_record(s), own);
    for (size_t i = 0; i < fields->column_count; i++)
        buffer_printf(out, ", %s AS %s_%zu", fields->columns[i].info->quoted, own, i);
    buffer_printf(out, " FROM %s%s) AS %s_row, LATERAL (SELECT", source,
                  strcmp(source, s->copy_name) == 0 ? "" : " OFFSET 0", own);
    for (size_t i = 0; i < fields->column_count; i++) {
        buffer_printf(out, "%s %s_%zu AS ", i ? "," : "", own, i);
        quote_name(out, fields->columns[i].info->name);
    }
    buffer_puts(out, ") AS input");
}

void compute_write_insert(buffer *out, const staging *s, bool is_staged, const char *source)
{
    if (is_staged)
        buffer_printf(out, "INSERT INTO %s ", s->plan->target);
    else
        staging_write_into(out, s);
    write_values(out, s->sql, s->plan);
    if (is_staged)
        buffer_printf(out, ", %s", s->number_column);
    if (is_staged && s->record_column)
        buffer_printf(out, ", %s", s->record_column);
    write_input(out, s, source);
    write_where(out, s->sql);
    buffer_printf(out, " ORDER BY %s", s->number_column);
}

/* The SQL has been checked, so even a syntax error is that of some text that a function was given.
 */
bool compute_blames_row(const error *err)
{
    const char *of_functions = SQLCLASS_CARDINALITY SQLCLASS_SQL_ROUTINE SQLCLASS_EXTERNAL_ROUTINE
        SQLCLASS_SYNTAX_OR_ACCESS SQLCLASS_UNSUPPORTED SQLCLASS_SCHEMA;

    return sqlstate_blames_row(err) ||
           (err->kind == ERROR_FAILED && !sqlstate_is(err, SQLSTATE_NO_PRIVILEGE) &&
            (sqlstate_in_class(err->sqlstate, of_functions) ||
             sqlstate_is(err, SQLSTATE_INTERNAL_ERROR)));
}

static int execute(merge_counts *counts, const steps *st, const char *source, error *err)
{
    buffer query = {0};

    compute_write_insert(&query, st->staging, true, source);
    return steps_insert(counts, st, &query, err);
}

/* Whether one expression, or with no item the condition, fails by itself as the row has. */
static int try_alone(bool *is_cause, const expression *item, const error *why, const steps *st,
                     const char *source, error *err)
{
    buffer query = {0};

    buffer_printf(&query, "SAVEPOINT pghaul_alone; SELECT (%s\n)::%s IS NULL",
                  item ? item->sql : st->staging->sql->where,
                  item ? item->column->type_name : "boolean");
    write_input(&query, st->staging, source);

    int status = pg_execute_buffer(st->conn, &query, err);
    buffer_free(&query);
    if (status && !compute_blames_row(err))
        return -1;
    *is_cause = status && sqlstate_is(err, why->sqlstate);
    return pg_execute(st->conn, "ROLLBACK TO pghaul_alone; RELEASE pghaul_alone", err);
}

/* A cast cuts a string short, where an INSERT refuses it and names only the type. */
static void name_narrow_column(error *why, const expressions *sql)
{
    const char *name = NULL;

    for (const expression *item = sql->items; item < sql->items + sql->count; item++) {
        if (!strstr(why->message, item->column->type_name))
            continue;
        if (name)
            return;
        name = item->column->name;
    }
    if (name)
        error_column(why, name);
}

static int explain(error *why, const steps *st, const char *source, error *err)
{
    const expressions *sql = st->staging->sql;
    bool is_cause = false;

    copy_error_hide_staging_table(why, st->staging->plan);
    if (why->column[0])
        return 0;
    if (sql->where && try_alone(&is_cause, NULL, why, st, source, err))
        return -1;
    if (is_cause)
        error_object(why, "--where");
    for (size_t i = 0; !is_cause && i < sql->count; i++) {
        if (try_alone(&is_cause, &sql->items[i], why, st, source, err))
            return -1;
        if (is_cause)
            error_column(why, sql->items[i].column->name);
    }
    if (!is_cause && sqlstate_is(why, SQLSTATE_TOO_LONG))
        name_narrow_column(why, sql);
    return 0;
}

int compute_rows(merge_counts *counts, const staging *s, pg_conn *conn, error *err)
{
    static const step_statement compute = {execute, compute_blames_row, explain};

    return steps_run_table(counts, &compute, s, s->copy_name, conn, err);
}
