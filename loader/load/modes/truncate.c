#include "loader/load/modes/truncate.h"

#include <inttypes.h>
#include <stdlib.h>

#include "loader/load/rejects/savepoint.h"
#include "loader/pg/copy.h"
#include "loader/pg/quote.h"
#include "loader/pg/sqlstate.h"

/* A search of the first batch for one row that can be parsed. */
typedef struct batch_search {
    reject_hooks hooks; /* first, so that a pointer to it is one to the whole */
    buffer places;
    error fault; /* the earliest so far, if it has a line */
} batch_search;

/* A trigger could fill it again. Its size shows that without the right to read it. */
static int check_empty(const table_info *table, pg_conn *conn, error *err)
{
    bool has_rows;

    if (pg_askf(
            &has_rows, conn, err,
            "WITH tree (id) AS (SELECT %" PRIu32 "::pg_catalog.regclass UNION"
            " SELECT relid FROM pg_catalog.pg_partition_tree(%" PRIu32 ") UNION SELECT"
            " inhrelid::pg_catalog.regclass FROM pg_catalog.pg_inherits WHERE inhparent = %" PRIu32
            ")"
            " SELECT pg_catalog.bool_or(pg_catalog.pg_relation_size(id) > 0) FROM tree"
            " WHERE EXISTS (SELECT FROM pg_catalog.pg_trigger WHERE tgrelid IN (TABLE tree)"
            "  AND tgtype & 32 <> 0 AND NOT tgisinternal)",
            table->oid, table->oid, table->is_hypertable ? table->oid : 0))
        return -1;
    return has_rows
               ? error_set(err, "a trigger put rows back into %s as it was truncated", table->name)
               : 0;
}

/* COPY ignores such rules, so the new rows would stand beside the children's old ones. */
static int check_not_routed(const table_info *table, pg_conn *conn, error *err)
{
    if (!table->has_children)
        return 0;

    bool has_rules;
    if (table_has_insert_rule(&has_rules, table, conn, err))
        return -1;
    if (!has_rules)
        return 0;
    error_set(
        err,
        "rules send the rows of %s elsewhere, and the tables that inherit from it are not emptied",
        table->name);
    return error_hint(err, "empty those yourself, and load each by its own name");
}

/* COPY fills no table that inherits from this one, so none of them is emptied. */
int truncate_together(copy_writer *writer, const table_info *tables, size_t count, error *err)
{
    buffer sql = {0};
    int status = 0;

    for (size_t i = 0; status == 0 && i < count; i++) {
        buffer_printf(&sql, "%s%s%s", i ? ", " : "TRUNCATE ", table_only(&tables[i]),
                      tables[i].name);
        status = check_not_routed(&tables[i], writer->conn, err);
    }
    status = status || copy_writer_begin(writer, err) || pg_execute_buffer(writer->conn, &sql, err);
    buffer_free(&sql);
    for (size_t i = 0; status == 0 && i < count; i++)
        status = copy_writer_check_table(writer, &tables[i], err) ||
                 (!tables[i].is_distributed && check_empty(&tables[i], writer->conn, err));
    return status ? -1 : 0;
}

int truncate_within(copy_writer *writer, const table_info *table, error *err)
{
    if (truncate_together(writer, table, 1, err))
        return -1;
    writer->freeze = table_is_plain(table);
    return 0;
}

int truncate_check_none_diverted(const copy_writer *writer, const table_info *table, error *err)
{
    bool has_diverted;

    if (table_diverted_rows(&has_diverted, table, writer->dropped > 0, writer->conn, err))
        return -1;
    if (!has_diverted)
        return 0;
    error_set(err,
              "a trigger kept rows out of %s, and the tables that inherit from it are not emptied",
              table->name);
    return error_hint(err, "empty those yourself, and load without --truncate");
}

/* It has the real table's name, so that the server's errors read the same. */
int truncate_create_stand_in(buffer *name, copy_writer *writer, const copy_plan *plan, error *err)
{
    buffer sql = {0};

    buffer_puts(name, "pg_temp.");
    quote_name(name, plan->table->bare_name);
    buffer_printf(&sql, "CREATE TABLE %s (", buffer_text(name));
    for (size_t i = 0; i < plan->column_count; i++)
        buffer_printf(&sql, "%s%s %s", i ? ", " : "", plan->columns[i].info->quoted,
                      plan->columns[i].info->type_name);
    buffer_putc(&sql, ')');

    int status = buffer_check(name, err) || copy_writer_begin(writer, err) ? -1 : 0;
    if (status == 0)
        status = pg_execute_buffer(writer->conn, &sql, err);
    buffer_free(&sql);
    return status;
}

static void note_fault(batch_search *s, const error *why)
{
    if (!s->fault.line || why->line < s->fault.line)
        s->fault = *why;
}

static int pass_over(reject_hooks *self, const row *bad, error *err)
{
    (void)bad;
    note_fault((batch_search *)self, err);
    return 0;
}

static int send_whole(copy_writer *writer, const encoded_batch *rows, error *err)
{
    return copy_writer_send(writer, rows, err) || copy_writer_end_copy(writer, err) ? -1 : 0;
}

static int fail_no_row(const batch_search *s, error *err)
{
    *err = s->fault;
    return error_hint(err, "no row of the first batch can be parsed, so --truncate was not done; "
                           "check the file and its format");
}

static int send_until_one_passes(copy_writer *writer, const encoded_batch *all, batch_search *s,
                                 const char *file, error *err)
{
    const row_place *places = (const row_place *)(const void *)s->places.data;
    savepoint point = {.writer = writer};

    if (savepoint_begin(&point, err))
        return -1;
    for (size_t i = 0; i < all->rows; i++) {
        line_run place = {0, places[i].line, file};
        encoded_batch one = {.plan = all->plan, .rows = 1, .runs = &place, .run_count = 1};

        one.data = all->data + places[i].offset;
        one.length = (i + 1 < all->rows ? places[i + 1].offset : all->length) - places[i].offset;
        if (send_whole(writer, &one, err) == 0)
            return 0;
        if (!sqlstate_blames_row(err))
            return -1;
        note_fault(s, err);
        if (savepoint_undo(&point, err))
            return -1;
    }
    return s->fault.line ? fail_no_row(s, err) : 0;
}

/* Someone who may not make temporary tables gets only the client's checks. */
static int try_on_stand_in(copy_writer *writer, encoded_batch rows, batch_search *s,
                           const char *file, error *err)
{
    copy_plan plan = *rows.plan;
    buffer name = {0};
    int status = truncate_create_stand_in(&name, writer, &plan, err);

    plan.target = buffer_text(&name);
    rows.plan = &plan;
    if (status == 0)
        status =
            s ? send_until_one_passes(writer, &rows, s, file, err) : send_whole(writer, &rows, err);
    else if (sqlstate_is(err, SQLSTATE_NO_PRIVILEGE))
        status = s && s->fault.line && !rows.rows ? fail_no_row(s, err) : 0;
    writer->plan = NULL;
    buffer_free(&name);
    return status ? -1 : copy_writer_rollback(writer, err);
}

/* The right to empty a table is not the right to fill it, and row security forbids COPY. */
static int try_empty_copy(copy_writer *writer, const copy_plan *plan, error *err)
{
    uint64_t rows;

    buffer_clear(&writer->sql);
    buffer_printf(&writer->sql, "COPY %s FROM STDIN", plan->target);
    if (buffer_check(&writer->sql, err) ||
        pg_copy_begin(writer->conn, buffer_text(&writer->sql), err))
        return -1;
    return pg_copy_end(&rows, &writer->context, writer->conn, err);
}

/* With no search, every row has to pass. */
static int try_first_batch(copy_writer *writer, const batch *first, const input_file *from,
                           batch_search *s, error *err)
{
    encoder *enc = calloc(1, sizeof *enc);
    encoded_batch rows;

    if (!enc)
        return error_no_memory(err);
    enc->hooks = s ? &s->hooks : NULL;

    int status = encode_batch(&rows, enc, first, from, err);
    if (status == 0 && s)
        status = buffer_check(&s->places, err);
    rows.range.count = 0;
    if (status == 0)
        status = try_on_stand_in(writer, rows, s, from->name, err);
    encoder_free(enc);
    free(enc);
    return status;
}

/* As text, the batch is encoded once, and the hooks are asked to check nothing. */
int truncate_check_any_row(copy_writer *writer, const numbered_batch *first, error *err)
{
    if (!first->from)
        return 0;

    copy_plan plan = *first->from->plan;
    input_file as_text = source_with_plan(first->from, &plan);
    batch_search s = {.hooks = {.reject = pass_over, .places = &s.places}};

    plan.wire = WIRE_TEXT;
    int status = try_first_batch(writer, &first->batch, &as_text, &s, err);
    buffer_free(&s.places);
    return status;
}

int truncate_before(copy_writer *writer, const numbered_batch *first, bool has_rejects, error *err)
{
    const copy_plan *plan = first->from->plan;

    if ((!has_rejects && try_first_batch(writer, &first->batch, first->from, NULL, err)) ||
        truncate_within(writer, plan->table, err) || try_empty_copy(writer, plan, err))
        return -1;
    return copy_writer_commit(writer, err);
}
