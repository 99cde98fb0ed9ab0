/* What --dry-run prints. */
#include <stdlib.h>
#include <string.h>

#include "loader/load/load_private.h"
#include "loader/load/modes/compute.h"
#include "loader/load/modes/truncate.h"
#include "loader/pg/sqlstate.h"
#include "loader/report/printable.h"

enum {
    SHOWN_ROWS = 5,
    SHOWN_CHARACTERS = 60,
};

/* The first row of cells has the columns' names. */
typedef struct grid {
    arena *memory;
    const char **cells;
    size_t *widths;
    size_t columns, count;
} grid;

static void put_method(buffer *out, const load *ld, const copy_plan *plan, const copy_plan *rows)
{
    const column_info *text_column = plan_text_column(plan);
    bool in_parts =
        !ld->is_staging && (ld->parallel.commit_size.rows || ld->parallel.commit_size.bytes);

    buffer_printf(out, "would %sload ", load_truncates(ld) ? "empty and " : "");
    printable_line(out, rows->target);
    buffer_printf(out, "\non %zu connection%s, committing %s, as %s COPY", ld->jobs,
                  ld->jobs == 1 ? "" : "s", in_parts ? "in parts" : "at the end",
                  plan->wire == WIRE_TEXT ? "text" : "binary");
    if (text_column) {
        buffer_puts(out, " because of column ");
        printable_line(out, text_column->quoted);
    }
    buffer_putc(out, '\n');
}

static void put_mode(buffer *out, const load_options *given)
{
    buffer_puts(out, "mode: ");
    if (given->on_conflict) {
        buffer_printf(out, "%s rows that conflict on %s", given->on_conflict,
                      given->key ? "the key " : "the primary key");
        printable_line(out, given->key ? given->key : "");
        buffer_puts(out, given->update_where ? ", where " : "");
        printable_line(out, given->update_where ? given->update_where : "");
        buffer_puts(out, given->skip_unchanged ? "; skip unchanged rows" : "");
    } else if (given->replace_where) {
        buffer_puts(out, "replace in one commit the rows where ");
        printable_line(out, given->replace_where);
    } else {
        buffer_puts(out, given->replace    ? "replace the old rows in one commit"
                         : given->truncate ? "truncate, and then load"
                                           : "append");
    }
    buffer_puts(out, given->where ? "; only the input's rows where " : "");
    printable_line(out, given->where ? given->where : "");
    buffer_printf(out, "%s%s%s\n", given->defer_indexes ? "; defer indexes" : "",
                  given->sync_sequences ? "; sync sequences" : "",
                  given->analyze ? "; analyze" : "");
}

static void put_dialect(buffer *out, const load *ld, const input_file *from)
{
    const input_format *format = input_format_of(&from->dialect);
    buffer settings = {0};
    const charset *encoding = from->plan->charset;
    const result *res = &ld->run->result;

    format->describe(&settings, &from->dialect);
    buffer_printf(out, "dialect: %s", format->name);
    printable_line(out, buffer_text(&settings));
    buffer_free(&settings);
    buffer_printf(out, ", encoding %s\n",
                  encoding ? encoding->name : pg_parameter(ld->conn, "client_encoding"));
    if (res->inputs[from->number - 1].detected) {
        buffer_puts(out, "detected: ");
        printable_line(out, res->inputs[from->number - 1].detected);
        buffer_putc(out, '\n');
    }
}

static void put_column(buffer *out, const column_info *column)
{
    printable_line(out, column->quoted);
    buffer_putc(out, ' ');
    printable_line(out, column->type_name);
}

static void put_destination(buffer *out, const column_info *column)
{
    buffer_puts(out, column->is_field ? "is read by the SQL as " : "-> ");
    put_column(out, column);
    buffer_putc(out, '\n');
}

static void put_sql(buffer *out, const expressions *sql)
{
    for (const expression *item = sql->items; item < sql->items + sql->count; item++) {
        buffer_puts(out, "  ");
        printable_line(out, item->sql);
        buffer_putc(out, ' ');
        put_destination(out, item->column);
    }
}

static void put_mapping(buffer *out, const copy_plan *plan, const copy_plan *rows,
                        const input_context *in)
{
    buffer_puts(out, "columns:\n");
    for (size_t i = 0; i < plan->field_count; i++) {
        buffer_printf(out, "  field %zu %s", i + 1, plan->fields[i] ? "" : "is ignored\n");
        if (plan->fields[i])
            put_destination(out, plan->fields[i]);
    }
    for (size_t i = 0; i < plan->constant_count; i++) {
        const column_info *column = plan->fields[plan->field_count + i];
        const added_column *item = added_columns_find(&in->added, column);

        buffer_printf(out, "  %s%s ", item ? "--" : "", item ? item->flag : "the path");
        put_destination(out, column);
    }
    if (in->sql)
        put_sql(out, in->sql);
    for (size_t i = 0; i < rows->table->column_count; i++) {
        const column_info *column = &rows->table->columns[i];

        if (plan_has_column(rows, column))
            continue;
        buffer_puts(out, "  ");
        put_column(out, column);
        buffer_puts(out, column->generated ? " is generated\n" : " takes its default\n");
    }
}

/* The first rows */

static bool begins_character(char c)
{
    return (c & 0xc0) != 0x80;
}

static size_t count_characters(const char *text)
{
    size_t count = 0;

    for (; *text; text++)
        count += begins_character(*text);
    return count;
}

static void add_cell(grid *g, const char *text)
{
    size_t *width = &g->widths[g->count % g->columns];
    buffer shown = {0};
    size_t length = 0;

    printable_line(&shown, text);
    for (size_t count = 0; length < shown.length; length++)
        if (begins_character(shown.data[length]) && count++ == SHOWN_CHARACTERS)
            break;

    const char *cell = arena_printf(g->memory, "%.*s%s", (int)length, buffer_text(&shown),
                                    length < shown.length ? "..." : "");
    g->cells[g->count++] = cell;
    if (count_characters(cell) > *width)
        *width = count_characters(cell);
    g->memory->broken |= shown.broken;
    buffer_free(&shown);
}

static void put_grid(buffer *out, const grid *g)
{
    for (size_t i = 0; i < g->count; i++) {
        size_t column = i % g->columns;

        buffer_printf(out, "%s%s", column ? " | " : "  ", g->cells[i]);
        if (column + 1 == g->columns)
            buffer_putc(out, '\n');
        else
            buffer_printf(out, "%*s", (int)(g->widths[column] - count_characters(g->cells[i])), "");
    }
}

static void add_sent_rows(grid *g, const encoded_batch *rows)
{
    buffer text = {0};

    charset_append_utf8(&text, rows->plan->charset, rows->data, rows->length);
    g->memory->broken |= text.broken;
    for (const char *at = buffer_text(&text); *at && g->count < g->columns * (rows->rows + 1);) {
        size_t length = strcspn(at, "\t\n");

        add_cell(g, arena_slice(g->memory, at, length));
        at += length + (at[length] != '\0');
    }
    buffer_free(&text);
}

/* The SQL may read the real table, so the stand-in must not hide it; and it may change nothing. */
static int query_stored_rows(PGresult **out, load *ld, copy_writer *writer, encoded_batch rows,
                             error *err)
{
    const expressions *sql = ld->context.sql;
    copy_plan plan = *rows.plan;
    table_info table = *plan.table;
    buffer name = {0}, query = {0};

    table.bare_name = sql ? "pghaul_fields" : table.bare_name;
    plan.table = &table;

    int status = truncate_create_stand_in(&name, writer, &plan, err);
    plan.target = buffer_text(&name);
    rows.plan = &plan;
    buffer_puts(&query, "SET TRANSACTION READ ONLY; ");
    if (sql)
        compute_write_query(&query, sql, ld->staging.plan, &plan, plan.target);
    else
        buffer_printf(&query, "TABLE %s", plan.target);
    status = status || buffer_check(&query, err) || copy_writer_send(writer, &rows, err) ||
             copy_writer_end_copy(writer, err) ||
             pg_query(out, writer->conn, buffer_text(&query), 0, NULL, err);
    writer->plan = NULL;
    buffer_free(&name);
    buffer_free(&query);
    return status ? -1 : 0;
}

/* `stored` is NULL for the rows as they are sent. */
static int put_cells(buffer *out, load *ld, const PGresult *stored, const encoded_batch *rows,
                     error *err)
{
    const copy_plan *plan = stored && ld->context.sql ? ld->staging.plan : rows->plan;
    size_t columns = plan->column_count;
    grid g = {.memory = &ld->memory,
              .cells = arena_alloc(&ld->memory, columns * (SHOWN_ROWS + 1), sizeof(char *)),
              .widths = arena_alloc(&ld->memory, columns, sizeof(size_t)),
              .columns = columns};

    if (arena_check(&ld->memory, err))
        return -1;
    for (size_t i = 0; i < columns; i++)
        add_cell(&g, plan->columns[i].info->name);
    for (int i = 0; stored && i < PQntuples(stored); i++)
        for (int j = 0; j < PQnfields(stored); j++)
            add_cell(&g, PQgetisnull(stored, i, j) ? "\\N" : PQgetvalue(stored, i, j));
    if (!stored)
        add_sent_rows(&g, rows);
    buffer_printf(out, "first rows, as they would be %s:\n", stored ? "stored" : "sent");
    put_grid(out, &g);
    return arena_check(&ld->memory, err);
}

/* The server may allow no temporary table, or refuse a row; the check of all rows reports that. */
static int put_rows(buffer *out, load *ld, const encoded_batch *rows, error *err)
{
    copy_writer writer = {.conn = ld->conn};
    PGresult *stored = NULL;

    if (rows->plan->column_count == 0)
        return 0;
    bool has_failed = query_stored_rows(&stored, ld, &writer, *rows, err) != 0;
    bool is_bad_row = has_failed && ld->context.sql && !err->line && sqlstate_blames_row(err);

    if (is_bad_row && !ld->rejects) {
        error_at(err, rows->runs->file, 0);
        error_detail(err, "the SQL fails for one of the first %d rows", SHOWN_ROWS);
    } else if (has_failed && ld->context.sql && err->kind == ERROR_FAILED) {
        run_note(ld->run, "the SQL could not be run for the first rows: %s", err->message);
    }

    bool goes_on = !has_failed || (err->kind == ERROR_FAILED && (!is_bad_row || ld->rejects));
    int status = goes_on ? copy_writer_rollback(&writer, err) : -1;
    writer.conn = NULL;
    copy_writer_close(&writer);
    if (status == 0)
        status = put_cells(out, ld, stored, rows, err);
    PQclear(stored);
    return status;
}

static int pass_over(reject_hooks *self, const row *bad, error *err)
{
    (void)self;
    (void)bad;
    (void)err;
    return 0;
}

/* As text, the batch is encoded once, and the hooks is asked to judge nothing. */
static int put_first_rows(buffer *out, load *ld, const numbered_batch *first, error *err)
{
    encoder *enc = calloc(1, sizeof *enc);
    copy_plan plan = *first->from->plan;
    input_file as_text = source_with_plan(first->from, &plan);
    buffer places = {0};
    reject_hooks lenient = {.reject = pass_over, .places = &places};
    encoded_batch rows;

    if (!enc)
        return error_no_memory(err);
    plan.wire = WIRE_TEXT;
    enc->hooks = &lenient;

    /* A fault in the batch is left for the check of all rows, which finds the earliest. */
    bool has_rows =
        encode_batch(&rows, enc, &first->batch, &as_text, err) == 0 && rows.rows && !places.broken;
    if (has_rows && rows.rows > SHOWN_ROWS) {
        rows.rows = SHOWN_ROWS;
        rows.length = ((const row_place *)(const void *)places.data)[SHOWN_ROWS].offset;
        while (rows.runs[rows.run_count - 1].row >= SHOWN_ROWS)
            rows.run_count--;
    }

    int status = has_rows ? put_rows(out, ld, &rows, err) : 0;
    buffer_free(&places);
    encoder_free(enc);
    free(enc);
    return status;
}

/* A real run checks them with its staging table. */
static int check_conditions(const load *ld, error *err)
{
    const load_options *given = &ld->run->options->load;
    const staging *s = &ld->staging;

    if (!ld->is_staging || ld->created.is_made)
        return 0;
    if (given->update_where &&
        pg_executef(ld->conn, err, "EXPLAIN SELECT FROM %s AS %s, %s AS excluded WHERE (%s\n)",
                    s->table->name, s->alias, s->table->name, given->update_where))
        return error_object(err, "--update-where");
    return given->replace_where ? replace_check_delete(s, ld->conn, err) : 0;
}

int load_dry_run(load *ld, error *err)
{
    const numbered_batch *first = ld->batches.ahead_count ? &ld->batches.ahead[0] : NULL;
    const copy_plan *plan = first ? first->from->plan : ld->context.last_plan;
    const expressions *sql = ld->context.sql;
    buffer text = {0};

    if (check_conditions(ld, err))
        return -1;
    if (sql) {
        if (compute_plan(&ld->staging.plan, &ld->memory, sql, plan, (plan_rules){0}, err))
            return -1;
        run_note(ld->run, "a dry run runs the SQL only for the first rows, so it counts every row"
                          " as loaded");
    }

    const copy_plan *rows = sql ? ld->staging.plan : plan;
    put_method(&text, ld, plan, rows);
    put_mode(&text, &ld->run->options->load);
    if (first)
        put_dialect(&text, ld, first->from);
    put_mapping(&text, plan, rows, &ld->context);

    int status = first ? put_first_rows(&text, ld, first, err) : 0;
    if (status == 0 && (status = buffer_check(&text, err)) == 0)
        run_output(ld->run, buffer_text(&text));
    buffer_free(&text);
    return status;
}
