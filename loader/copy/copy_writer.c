#include "loader/copy/copy_writer.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "loader/copy/copy_error.h"
#include "loader/pg/copy.h"

/*
 * A COPY ends after this much input. The server queues foreign key checks in memory until then, and
 * says nothing of their failure. Much shorter ones would leave pages part empty.
 */
#define COPY_SPAN ((uint64_t)128 * 1024 * 1024)

/* How long a COMMIT's answer is awaited after the run is told to stop. */
#define COMMIT_GRACE 1.0

static const char binary_header[19] = "PGCOPY\n\377\r\n";
static const char binary_trailer[2] = {'\377', '\377'};

static void mark_visit(lane *l)
{
    atomic_fetch_add_explicit(&l->visit, 1, memory_order_relaxed);
}

int lane_begin(lane *l, error *err)
{
    if (!l->in_transaction && l->conn && pg_execute(l->conn, "BEGIN", err))
        return -1;
    l->in_transaction = true;
    return 0;
}

/*
 * Binary COPY ignores its ENCODING option, so the session's has to change. The server converts a
 * query as it arrives, before the SET in it, so the names in it stay UTF-8.
 */
static void write_statement(buffer *sql, const lane *l, const copy_plan *plan, bool binary)
{
    buffer_clear(sql);
    if (!l->in_transaction)
        buffer_puts(sql, "BEGIN; ");
    if (plan->charset)
        buffer_printf(sql, "SET client_encoding = '%s'; ", plan->charset->name);
    buffer_printf(sql, "COPY %s FROM STDIN (FORMAT %s%s)", plan->target, binary ? "binary" : "text",
                  l->freeze ? ", FREEZE" : "");
    if (plan->charset)
        buffer_printf(sql, "; SET client_encoding = '%s'",
                      pg_parameter(l->conn, "client_encoding"));
}

static int begin_copy(lane *l, const payload *rows, error *err)
{
    write_statement(&l->sql, l, rows->plan, rows->binary);
    if (buffer_check(&l->sql, err))
        return -1;
    l->in_transaction = true;
    if (pg_copy_begin(l->conn, buffer_text(&l->sql), err))
        return -1;
    l->plan = rows->plan;
    l->binary = rows->binary;
    l->copy_rows = l->copy_bytes = 0;
    line_map_clear(&l->lines);
    return l->binary ? pg_copy_put(l->conn, binary_header, sizeof binary_header, err) : 0;
}

static int fail_copy(lane *l, const copy_plan *plan, error *err)
{
    buffer context = {0};

    if (err->kind != ERROR_FAILED)
        return -1;
    if (plan->charset)
        copy_error_to_utf8(err, plan->charset);
    charset_append_utf8(&context, plan->charset, l->context.data, l->context.length);
    copy_error_locate(err, buffer_text(&context), plan, &l->lines, l->copy_rows);
    buffer_free(&context);
    return -1;
}

int lane_check_table(lane *l, const table_info *table, error *err)
{
    if (l->is_away || l->checked == table)
        return 0;
    if (table_check(table, l->conn, err))
        return -1;
    l->checked = table;
    return 0;
}

static int end_copy(lane *l, error *err)
{
    const copy_plan *plan = l->plan;
    uint64_t stored;

    if (!plan)
        return 0;
    l->plan = NULL;
    if (l->binary && pg_copy_put(l->conn, binary_trailer, sizeof binary_trailer, err))
        return -1;
    if (pg_copy_end(&stored, &l->context, l->conn, err))
        return fail_copy(l, plan, err);
    if (stored > l->copy_rows || (stored < l->copy_rows && !plan->drops_rows))
        return error_set(err, "the server was sent %" PRIu64 " rows of %s, but counted %" PRIu64,
                         l->copy_rows, plan->table->name, stored);
    l->pending.rows += stored;
    l->pending.skipped += l->copy_rows - stored;
    l->dropped += l->copy_rows - stored;
    l->copy_rows = 0;

    /* Binary COPY checks lengths, not types. Only now is the table sure to be locked. */
    return l->binary || l->table ? lane_check_table(l, plan->table, err) : 0;
}

static bool continues_copy(const lane *l, const payload *rows)
{
    return l->plan && l->binary == rows->binary &&
           (l->plan == rows->plan || (l->plan->charset == rows->plan->charset &&
                                      strcmp(l->plan->target, rows->plan->target) == 0));
}

static int send_rows(lane *l, const payload *rows, error *err)
{
    if (!continues_copy(l, rows) && (end_copy(l, err) || begin_copy(l, rows, err)))
        return -1;
    for (size_t i = 0; i < rows->run_count; i++) {
        line_run lines = rows->runs[i];

        lines.row += l->copy_rows;
        line_map_add(&l->lines, lines);
    }
    l->copy_rows += rows->rows;
    l->copy_bytes += rows->input_bytes;
    if (pg_copy_put(l->conn, rows->data, rows->length, err))
        return -1;

    /* What the server sent may be an error, which libpq shows only once the COPY has ended. */
    if (!rows->plan->one_statement)
        return l->conn->heard || l->copy_bytes >= COPY_SPAN ? end_copy(l, err) : 0;
    if (!pg_copy_has_failed(l->conn))
        return 0;
    return end_copy(l, err) ? -1 : error_set(err, "the server stalled in the middle of a message");
}

int lane_send(lane *l, const payload *rows, error *err)
{
    l->pending.skipped += rows->skipped;
    l->pending.bytes += rows->input_bytes;
    if (rows->range.count)
        ledger_part_add(&l->unrecorded, rows->range);
    if (rows->rows == 0)
        return 0;
    if (rows->binary)
        l->pending.binary_batches++;
    else
        l->pending.text_batches++;
    if (!l->conn) {
        l->pending.rows += rows->rows;
        return 0;
    }
    mark_visit(l);
    int status = send_rows(l, rows, err);
    mark_visit(l);
    return status;
}

int lane_end_copy(lane *l, error *err)
{
    mark_visit(l);
    int status = end_copy(l, err);
    mark_visit(l);
    return status;
}

int lane_record(lane *l, error *err)
{
    ledger_part *part = &l->unrecorded;

    if (lane_end_copy(l, err))
        return -1;
    if (!ledger_is_kept(l->ledger) || ledger_part_is_empty(part))
        return 0;
    part->counts = (result_table){
        .rows = l->pending.rows - l->recorded.rows,
        .rejected = l->pending.rejected - l->recorded.rejected,
        .skipped = l->pending.skipped - l->recorded.skipped,
        .bytes = l->pending.bytes - l->recorded.bytes,
    };
    l->recorded = l->pending;
    if (l->recorded_table)
        ledger_part_add_table(part, l->recorded_table);
    buffer_clear(&l->sql);
    buffer_puts(&l->sql, l->before_record ? l->before_record : "");
    ledger_part_write(&l->sql, part, l->ledger);
    buffer_printf(&l->sql, ";%s", l->after_record ? l->after_record : "");
    if (lane_begin(l, err) == 0 && pg_execute_buffer(l->conn, &l->sql, err) == 0)
        return 0;
    ledger_explain(err);
    return -1;
}

int lane_abort_copy(lane *l, error *err)
{
    bool in_copy = l->plan != NULL;

    l->plan = NULL;
    l->copy_rows = 0;
    return in_copy && l->conn ? pg_copy_abort(l->conn, err) : 0;
}

int lane_prepare(lane *l, error *err)
{
    if (lane_record(l, err))
        return -1;
    if (!l->conn || !l->in_transaction)
        return 0;
    mark_visit(l);
    int status = pg_execute(l->conn, "SET CONSTRAINTS ALL IMMEDIATE", err);
    mark_visit(l);
    return status;
}

int lane_send_commit(lane *l, error *err)
{
    if (!l->conn || !l->in_transaction)
        return 0;
    l->conn->grace = COMMIT_GRACE;
    l->in_doubt = true;
    return pg_send(l->conn, "COMMIT", err);
}

static void forget_transaction(lane *l)
{
    l->pending = l->recorded = (result_table){0};
    ledger_part_clear(&l->unrecorded);
    l->in_transaction = l->freeze = false;
    l->checked = NULL;
}

int lane_await_commit(lane *l, error *err)
{
    if (l->in_doubt) {
        PGresult *res;
        int status = pg_collect(&res, l->conn, err);

        l->conn->grace = 0;
        l->in_doubt = status != 0 && err->kind != ERROR_FAILED;
        if (status == 0 && (!res || strcmp(PQcmdStatus(res), "COMMIT") != 0))
            status = error_set(err, "the server rolled the transaction back");
        PQclear(res);
        if (status)
            return -1;
        l->commits++;
        if (l->ledger && l->ledger->run && l->pending.bytes)
            atomic_fetch_add(&l->ledger->run->recovery.commits, 1);
    }
    result_table_add(&l->committed, &l->pending);
    forget_transaction(l);
    return 0;
}

int lane_commit(lane *l, error *err)
{
    return lane_record(l, err) || lane_send_commit(l, err) || lane_await_commit(l, err) ? -1 : 0;
}

int lane_rollback(lane *l, error *err)
{
    forget_transaction(l);
    if (lane_abort_copy(l, err))
        return -1;
    if (!l->conn || PQtransactionStatus(l->conn->raw) == PQTRANS_IDLE)
        return 0;
    return pg_execute(l->conn, "ROLLBACK", err);
}

void lane_close(lane *l)
{
    pg_close(l->conn);
    l->conn = NULL;
    l->plan = NULL;
    line_map_free(&l->lines);
    buffer_free(&l->sql);
    buffer_free(&l->context);
    ledger_part_free(&l->unrecorded);
}

void lane_close_all(lane *lanes, size_t count)
{
    pg_conn **conns = calloc(count + 1, sizeof(pg_conn *));

    for (size_t i = 0; conns && i < count; i++) {
        conns[i] = lanes[i].conn;
        lanes[i].conn = NULL;
    }
    if (conns)
        pg_close_all(conns, count);
    free(conns);
    for (size_t i = 0; i < count; i++)
        lane_close(&lanes[i]);
}
