#include "loader/copy/copy_writer.h"

#include <assert.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "loader/copy/copy_error.h"
#include "loader/pg/copy.h"
#include "loader/pg/module.h"

/*
 * A COPY ends after this much input. The server queues foreign key checks in memory until then, and
 * says nothing of their failure. Much shorter ones would leave pages part empty.
 */
#define COPY_SPAN ((uint64_t)128 * 1024 * 1024)

/* How long a COMMIT's answer is awaited after the run is told to stop. */
#define COMMIT_GRACE 1.0

static const char binary_header[19] = "PGCOPY\n\377\r\n";
static const char binary_trailer[2] = {'\377', '\377'};

/* A second thread on the writer would find the count odd as it began, or even as it ended. */
static void begin_visit(copy_writer *writer)
{
    assert(atomic_load(&writer->visit) % 2 == 0);
    atomic_fetch_add_explicit(&writer->visit, 1, memory_order_relaxed);
}

static void end_visit(copy_writer *writer)
{
    assert(atomic_load(&writer->visit) % 2 == 1);
    atomic_fetch_add_explicit(&writer->visit, 1, memory_order_relaxed);
}

static bool owns_transaction(const copy_writer *writer)
{
    return writer->conn && !writer->conn->has_outer_transaction;
}

int copy_writer_begin(copy_writer *writer, error *err)
{
    if (!writer->in_transaction && owns_transaction(writer) &&
        pg_execute(writer->conn, "BEGIN", err))
        return -1;
    writer->in_transaction = true;
    return 0;
}

/*
 * Binary COPY ignores its ENCODING option, so the session's has to change. The server converts a
 * query as it arrives, before the SET in it, so the names in it stay UTF-8.
 */
static void write_statement(buffer *sql, const copy_writer *writer, const copy_plan *plan,
                            bool binary)
{
    buffer_clear(sql);
    if (!writer->in_transaction && owns_transaction(writer))
        buffer_puts(sql, "BEGIN; ");
    if (plan->charset)
        buffer_printf(sql, "SET client_encoding = '%s'; ", plan->charset->name);
    buffer_printf(sql, "COPY %s FROM STDIN (FORMAT %s%s)", plan->target, binary ? "binary" : "text",
                  writer->freeze ? ", FREEZE" : "");
    if (plan->charset)
        buffer_printf(sql, "; SET client_encoding = '%s'",
                      pg_parameter(writer->conn, "client_encoding"));
}

static void note_module(result_table *counts, const char *obstacle)
{
    if (obstacle)
        snprintf(counts->module_obstacle, sizeof counts->module_obstacle, "%s", obstacle);
    else
        counts->has_module = true;
}

static int begin_copy(copy_writer *writer, const encoded_batch *rows, error *err)
{
    unsigned long module_count = pg_module_count(writer->conn);

    write_statement(&writer->sql, writer, rows->plan, rows->binary);
    if (buffer_check(&writer->sql, err))
        return -1;
    writer->in_transaction = true;
    if (pg_copy_begin(writer->conn, buffer_text(&writer->sql), err))
        return -1;
    if (rows->binary)
        note_module(&writer->pending, pg_module_obstacle(writer->conn, module_count));
    writer->plan = rows->plan;
    writer->binary = rows->binary;
    writer->copy_rows = writer->copy_bytes = 0;
    line_map_clear(&writer->lines);
    return writer->binary ? pg_copy_put(writer->conn, binary_header, sizeof binary_header, err) : 0;
}

static int fail_copy(copy_writer *writer, const copy_plan *plan, error *err)
{
    buffer context = {0};

    if (err->kind != ERROR_FAILED)
        return -1;
    if (plan->charset)
        copy_error_to_utf8(err, plan->charset);
    charset_append_utf8(&context, plan->charset, writer->context.data, writer->context.length);
    copy_error_locate(err, buffer_text(&context), plan, &writer->lines, writer->copy_rows);
    buffer_free(&context);
    return -1;
}

int copy_writer_check_table(copy_writer *writer, const table_info *table, error *err)
{
    if (writer->is_away || writer->checked == table)
        return 0;
    if (table_check(table, writer->conn, err))
        return -1;
    writer->checked = table;
    return 0;
}

static int end_copy(copy_writer *writer, error *err)
{
    const copy_plan *plan = writer->plan;
    uint64_t stored;

    if (!plan)
        return 0;
    writer->plan = NULL;
    if (writer->binary && pg_copy_put(writer->conn, binary_trailer, sizeof binary_trailer, err))
        return -1;
    if (pg_copy_end(&stored, &writer->context, writer->conn, err))
        return fail_copy(writer, plan, err);
    if (stored > writer->copy_rows || (stored < writer->copy_rows && !plan->drops_rows))
        return error_set(err, "the server was sent %" PRIu64 " rows of %s, but counted %" PRIu64,
                         writer->copy_rows, plan->table->name, stored);
    writer->pending.rows += stored;
    writer->pending.skipped += writer->copy_rows - stored;
    writer->dropped += writer->copy_rows - stored;
    writer->copy_rows = 0;

    /* Binary COPY checks lengths, not types. Only now is the table sure to be locked. */
    return writer->binary || writer->table ? copy_writer_check_table(writer, plan->table, err) : 0;
}

static bool continues_copy(const copy_writer *writer, const encoded_batch *rows)
{
    return writer->plan && writer->binary == rows->binary &&
           (writer->plan == rows->plan || (writer->plan->charset == rows->plan->charset &&
                                           strcmp(writer->plan->target, rows->plan->target) == 0));
}

static int send_rows(copy_writer *writer, const encoded_batch *rows, error *err)
{
    if (!continues_copy(writer, rows) && (end_copy(writer, err) || begin_copy(writer, rows, err)))
        return -1;
    for (size_t i = 0; i < rows->run_count; i++) {
        line_run lines = rows->runs[i];

        lines.row += writer->copy_rows;
        line_map_add(&writer->lines, lines);
    }
    writer->copy_rows += rows->rows;
    writer->copy_bytes += rows->input_bytes;
    if (pg_copy_put(writer->conn, rows->data, rows->length, err))
        return -1;

    /* What the server sent may be an error, which libpq shows only once the COPY has ended. */
    if (!rows->plan->one_statement)
        return writer->conn->input_pending || writer->copy_bytes >= COPY_SPAN
                   ? end_copy(writer, err)
                   : 0;
    if (!pg_copy_has_failed(writer->conn))
        return 0;
    return end_copy(writer, err) ? -1
                                 : error_set(err, "the server stalled in the middle of a message");
}

int copy_writer_send(copy_writer *writer, const encoded_batch *rows, error *err)
{
    writer->pending.skipped += rows->skipped;
    writer->pending.bytes += rows->input_bytes;
    if (rows->range.count)
        ledger_part_add(&writer->unrecorded, rows->range);
    if (rows->rows == 0)
        return 0;
    if (rows->binary)
        writer->pending.binary_batches++;
    else
        writer->pending.text_batches++;
    if (!writer->conn) {
        writer->pending.rows += rows->rows;
        return 0;
    }
    begin_visit(writer);
    int status = send_rows(writer, rows, err);
    end_visit(writer);
    return status;
}

int copy_writer_end_copy(copy_writer *writer, error *err)
{
    begin_visit(writer);
    int status = end_copy(writer, err);
    end_visit(writer);
    return status;
}

int copy_writer_record(copy_writer *writer, error *err)
{
    ledger_part *part = &writer->unrecorded;

    if (copy_writer_end_copy(writer, err))
        return -1;
    if (!ledger_is_kept(writer->ledger) || ledger_part_is_empty(part))
        return 0;
    part->counts = (result_table){
        .rows = writer->pending.rows - writer->recorded.rows,
        .rejected = writer->pending.rejected - writer->recorded.rejected,
        .skipped = writer->pending.skipped - writer->recorded.skipped,
        .bytes = writer->pending.bytes - writer->recorded.bytes,
    };
    writer->recorded = writer->pending;
    if (writer->recorded_table)
        ledger_part_add_table(part, writer->recorded_table);
    buffer_clear(&writer->sql);
    buffer_puts(&writer->sql, writer->before_record ? writer->before_record : "");
    ledger_part_write(&writer->sql, part, writer->ledger);
    buffer_printf(&writer->sql, ";%s", writer->after_record ? writer->after_record : "");
    if (copy_writer_begin(writer, err) == 0 &&
        pg_execute_buffer(writer->conn, &writer->sql, err) == 0)
        return 0;
    ledger_explain(err);
    return -1;
}

int copy_writer_abort_copy(copy_writer *writer, error *err)
{
    bool in_copy = writer->plan != NULL;

    writer->plan = NULL;
    writer->copy_rows = 0;
    return in_copy && writer->conn ? pg_copy_abort(writer->conn, err) : 0;
}

int copy_writer_prepare(copy_writer *writer, error *err)
{
    if (copy_writer_record(writer, err))
        return -1;
    if (!owns_transaction(writer) || !writer->in_transaction)
        return 0;
    begin_visit(writer);
    int status = pg_execute(writer->conn, "SET CONSTRAINTS ALL IMMEDIATE", err);
    end_visit(writer);
    return status;
}

int copy_writer_send_commit(copy_writer *writer, error *err)
{
    if (!owns_transaction(writer) || !writer->in_transaction)
        return 0;

    /* Rows that committed without their part of the ledger would be loaded again by a resume. */
    assert(!writer->plan);
    assert(!ledger_is_kept(writer->ledger) || ledger_part_is_empty(&writer->unrecorded));
    writer->conn->grace = COMMIT_GRACE;
    writer->in_doubt = true;
    return pg_send(writer->conn, "COMMIT", err);
}

static void forget_transaction(copy_writer *writer)
{
    writer->pending = writer->recorded = (result_table){0};
    ledger_part_clear(&writer->unrecorded);
    writer->in_transaction = writer->freeze = false;
    writer->checked = NULL;
}

int copy_writer_await_commit(copy_writer *writer, error *err)
{
    if (writer->in_doubt) {
        PGresult *res;
        int status = pg_collect(&res, writer->conn, err);

        writer->conn->grace = 0;
        writer->in_doubt = status != 0 && err->kind != ERROR_FAILED;
        if (status == 0 && (!res || strcmp(PQcmdStatus(res), "COMMIT") != 0))
            status = error_set(err, "the server rolled the transaction back");
        PQclear(res);
        if (status)
            return -1;
        writer->commits++;
        if (writer->ledger && writer->ledger->run && writer->pending.bytes)
            atomic_fetch_add(&writer->ledger->run->retry->commits, 1);
    }
    result_table_add(&writer->committed, &writer->pending);
    forget_transaction(writer);
    return 0;
}

int copy_writer_commit(copy_writer *writer, error *err)
{
    return copy_writer_record(writer, err) || copy_writer_send_commit(writer, err) ||
                   copy_writer_await_commit(writer, err)
               ? -1
               : 0;
}

int copy_writer_rollback(copy_writer *writer, error *err)
{
    forget_transaction(writer);
    if (copy_writer_abort_copy(writer, err))
        return -1;
    if (!writer->conn || !pg_in_transaction(writer->conn))
        return 0;
    assert(owns_transaction(writer));
    return pg_execute(writer->conn, "ROLLBACK", err);
}

void copy_writer_close(copy_writer *writer)
{
    pg_close(writer->conn);
    writer->conn = NULL;
    writer->plan = NULL;
    line_map_free(&writer->lines);
    buffer_free(&writer->sql);
    buffer_free(&writer->context);
    ledger_part_free(&writer->unrecorded);
}

void copy_writer_close_all(copy_writer *writers, size_t count)
{
    pg_conn **conns = calloc(count + 1, sizeof(pg_conn *));

    for (size_t i = 0; conns && i < count; i++) {
        conns[i] = writers[i].conn;
        writers[i].conn = NULL;
    }
    if (conns)
        pg_close_all(conns, count);
    free(conns);
    for (size_t i = 0; i < count; i++)
        copy_writer_close(&writers[i]);
}
