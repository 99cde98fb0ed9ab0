#include "loader/restore/exec/copy_encoded.h"

#include <inttypes.h>
#include <stdlib.h>

#include "loader/copy/local_time.h"
#include "loader/pg/sqlstate.h"
#include "loader/restore/counters.h"
#include "loader/restore/exec/hint.h"
#include "loader/restore/exec/ledger_record.h"
#include "loader/restore/exec/spans.h"
#include "loader/restore/exec/statement_batch.h"
#include "loader/run/threads.h"

/* About as many connections as one thread's reading and decompressing can keep busy. */
#define USEFUL_WIDTH 8

/* False for a list that the server would refuse, and is left to explain. */
static bool match_columns(const column_info **fields, size_t *count, const table_data *data)
{
    const table_info *table = &data->table;

    *count = 0;
    for (size_t i = 0; !data->columns && i < table->column_count; i++)
        if (!table->columns[i].generated)
            fields[(*count)++] = &table->columns[i];
    for (; data->columns && *count < data->column_count; (*count)++) {
        const column_info *column = table_find_column(table, data->columns[*count]);

        if (!column || column->generated)
            return false;
        for (size_t i = 0; i < *count; i++)
            if (fields[i] == column)
                return false;
        fields[*count] = column;
    }
    return true;
}

/* Leaves no plan where the COPY had better go as the dump has it. */
static int make_plan(table_data *data, session *s, error *err)
{
    const table_info *table = &data->table;
    size_t count;

    if (data->has_options || session_has_failed_transaction(s))
        return 0;
    if (session_enter(s, data->item.state, err) || table_data_describe(data, s->writer.conn, err))
        return sqlstate_is(err, SQLSTATE_UNDEFINED_TABLE) ? 0 : -1;

    const column_info **fields = arena_alloc(
        &data->memory, table->column_count + data->column_count + 1, sizeof(column_info *));
    time_zone *zone = arena_alloc(&data->memory, 1, sizeof *zone);
    plan_rules rules = {
        .table = table,
        .wire = data->context->run->options->wire,
        .zone_is_utc = plan_zone_is_utc(s->writer.conn),
        .zone = zone,
        .session_charset = charset_find(pg_parameter(s->writer.conn, "client_encoding")),
        .database_is_utf8 = plan_database_is_utf8(s->writer.conn),
        .one_statement = table_needs_one_statement(table),
    };
    if (!fields || !zone)
        return error_no_memory(err);
    if (!match_columns(fields, &count, data))
        return 0;
    if (plan_build(&data->source.plan, &data->memory, &rules, fields, count, 0, err))
        return -1;
    return local_time_prepare(zone, &data->memory, &data->batches, s->writer.conn, err);
}

/*
 * FREEZE needs the table truncated in the same transaction. That this restore created it isn't
 * enough to allow it: rows may have come by way of a parent, so it must be empty under the lock.
 */
static int prepare_freeze(const table_data *data, session *s, error *err)
{
    copy_writer *writer = &s->writer;
    bool is_allowed;

    if (pg_askf(&is_allowed, writer->conn, err,
                "SELECT NOT relhastriggers AND pg_catalog.has_table_privilege(oid, 'TRUNCATE')"
                " FROM pg_catalog.pg_class WHERE oid = %" PRIu32,
                data->table.oid))
        return -1;
    if (!is_allowed)
        return 0;

    const char *begin = writer->in_transaction ? "" : "BEGIN; ";
    writer->in_transaction = true;
    if (pg_askf(&writer->freeze, writer->conn, err,
                "%sLOCK TABLE ONLY %s; SELECT pg_catalog.pg_relation_size(%" PRIu32 ") = 0", begin,
                data->table.name, data->table.oid))
        return -1;
    return writer->freeze ? pg_executef(writer->conn, err, "TRUNCATE ONLY %s", data->table.name)
                          : 0;
}

typedef struct shared_copy {
    table_data *data;
    session *session;
    copy_worker second; /* beside the session's own */
} shared_copy;

static int drain_in_turn(void *context, size_t index, error *err)
{
    shared_copy *shared = context;

    (void)err;
    copy_worker_drain_in_turn(index ? &shared->second : &shared->session->worker,
                              &shared->data->batches, &shared->session->writer, (amount){0});
    return 0;
}

/* With --single-transaction any failure stops the run, which is how threads on one writer fail. */
static int drain_on_two_threads(table_data *data, session *s, error *err)
{
    shared_copy *shared = calloc(1, sizeof *shared);
    thread_group threads = {.run = data->context->run,
                            .size = 2,
                            .work = drain_in_turn,
                            .context = shared,
                            .is_nested = true};

    if (!shared)
        return error_no_memory(err);
    shared->data = data;
    shared->session = s;
    shared->second.run = threads.run;

    int status = run_tasks(&threads, err);
    copy_worker_finish(&shared->second);
    free(shared);
    if (status)
        counters_late_failure(data->context, &data->item);
    return status;
}

static int send_all(table_data *data, session *s, bool enclosed, error *err)
{
    restore_context *rs = data->context;
    bool in_one_commit = enclosed || data->source.plan->one_statement;
    amount size = in_one_commit ? (amount){0} : rs->commit_size;

    if (rs->run->options->single_transaction && !data->batches.ended && connector_processors() > 1
            ? drain_on_two_threads(data, s, err)
            : copy_worker_drain(&s->worker, &data->batches, &s->writer, size, err))
        return -1;
    if (copy_writer_end_copy(&s->writer, err))
        return -1;
    if (enclosed)
        return copy_writer_record(&s->writer, err);
    return atomic_load(&data->has_failed) ? copy_writer_rollback(&s->writer, err)
                                          : copy_writer_commit(&s->writer, err);
}

/* A script's transaction must fail with its COPY, even where it was the client that gave up. */
static int undo(session *s, bool enclosed, error *err)
{
    copy_writer *writer = &s->writer;

    if (!enclosed)
        return copy_writer_rollback(writer, err);
    if (copy_writer_abort_copy(writer, err))
        return -1;
    if (!session_has_failed_transaction(s) && pg_execute(writer->conn, "SELECT 1 / 0", err) &&
        err->kind != ERROR_FAILED)
        return -1;
    return 0;
}

static int give_up(table_data *data, session *s, bool enclosed, error *err)
{
    bool is_first = table_data_abandon(data);

    hint_search_path(err, s, &data->item);
    if ((is_first || err->kind != ERROR_FAILED) &&
        counters_failure(data->context, &data->item, err))
        return -1;
    return undo(s, enclosed, err);
}

static void take_up_writer(copy_writer *writer, table_data *data, bool enclosed)
{
    const set_state *st = data->item.state;

    writer->ledger = ledger_record_is_on(data->context) ? &data->context->ledger : NULL;
    writer->recorded_table = data->item.notes_storage ? data->item.table->quoted : NULL;
    writer->before_record = st->as_user ? st->as_user->identity : NULL;
    writer->after_record = st->identity;
    ledger_part_clear(&writer->unrecorded);
    writer->committed = writer->pending = writer->recorded = (result_table){0};
    writer->in_transaction = enclosed;
    writer->freeze = false;
    writer->checked = NULL;
    writer->copy_rows = 0;
}

static int take_part(table_data *data, session *s, bool freezes, error *err)
{
    copy_writer *writer = &s->writer;
    bool enclosed = session_in_transaction(s);

    take_up_writer(writer, data, enclosed);
    progress_begin(&data->context->progress, s, &(queued_statement *){&data->item}, 1);
    int status = session_enter(s, data->item.state, err) ||
                 (freezes && prepare_freeze(data, s, err)) || send_all(data, s, enclosed, err);
    progress_end(&data->context->progress, s);
    spans_note_items(s, &(queued_statement *){&data->item}, 1);
    counters_rows(data->context, data->item.table, enclosed ? &writer->pending : &writer->committed,
                  enclosed);
    return status ? give_up(data, s, enclosed, err) : 0;
}

/* Making a chunk locks its hypertable until the commit, so other connections would only wait. */
static bool can_be_split(const table_data *data)
{
    const table_info *table = &data->table;

    return !data->keeps_order && !data->is_minor && !data->batches.ended &&
           !table_need_for_one_connection(table) && !table->is_hypertable;
}

int copy_encoded_begin(table_data *data, session *s, error *err)
{
    if (make_plan(data, s, err)) {
        bool enclosed = session_in_transaction(s);

        take_up_writer(&s->writer, data, enclosed);
        return give_up(data, s, enclosed, err);
    }
    if (!data->source.plan) {
        queued_statement *copy = &data->item;

        copy->is_alone = true;
        return statement_batch_run(s, &copy, 1, err);
    }

    const column_info *text_column = plan_text_column(data->source.plan);
    if (text_column)
        run_debug(data->context->run,
                  "%s: column \"%s\": type %s has no binary encoder, so rows go as text",
                  data->item.table->loaded.name, text_column->name, text_column->type_name);

    bool is_split = can_be_split(data);
    data->item.succeeded = true;
    if (is_split)
        scheduler_share(&data->context->scheduler, data->task, USEFUL_WIDTH);
    return take_part(data, s, !is_split && data->may_freeze && table_is_plain(&data->table), err);
}

int copy_encoded_join(table_data *data, session *s, error *err)
{
    return take_part(data, s, false, err);
}
