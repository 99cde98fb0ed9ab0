#include "loader/restore/counters.h"

#include <inttypes.h>
#include <string.h>

#include "formats/base/clock.h"
#include "loader/copy/copy_error.h"
#include "loader/ledger/retry.h"
#include "loader/pg/sqlstate.h"

/* Beyond these, errors are only counted. A dump of INSERTs may have one for every row. */
#define SHOWN_FOR_A_TABLE 10
#define SHOWN_IN_ALL 1000

#define NAMED_TABLE_LIMIT 10

static void place_error(const restore_context *rs, const queued_statement *it, error *err)
{
    if (it->object && *it->object)
        error_object(err, it->object);
    copy_error_to_utf8(err, it->state->charset);
    error_at(err, rs->file, err->line ? err->line : it->line);
}

static bool is_data(const queued_statement *it)
{
    return it->effect == EFFECT_INSERTS || it->effect == EFFECT_COPIES ||
           it->effect == EFFECT_OTHER_DATA;
}

int counters_failure(restore_context *rs, const queued_statement *it, error *err)
{
    if (err->kind == ERROR_STOPPED || run_is_stopping(rs->run))
        return error_stopped(err);
    place_error(rs, it, err);
    if (it->table && it->table->first)
        atomic_store(&it->table->first->has_failed, true);

    result *res = run_lock(rs->run);
    uint64_t in_table = 0;
    *(is_data(it) ? &res->data_errors : &res->other_errors) += 1;
    if (it->table && is_data(it)) {
        it->table->has_data = it->table->loaded.incomplete = true;
        in_table = ++it->table->errors;
    }
    uint64_t shown = in_table > SHOWN_FOR_A_TABLE ? 0 : ++rs->shown_errors;
    run_unlock(rs->run);

    if (err->kind != ERROR_FAILED || rs->stops_on_error || sqlstate_is(err, SQLSTATE_DISK_FULL) ||
        retry_would_follow(rs->run, err))
        return -1;
    if (shown && shown <= SHOWN_IN_ALL)
        run_report(rs->run, "error", err);
    else if (shown == SHOWN_IN_ALL + 1)
        run_note(rs->run, "further errors are counted, but not shown");
    else if (in_table == SHOWN_FOR_A_TABLE + 1)
        run_note(rs->run, "further errors in the rows of %s are counted, but not shown",
                 it->table->loaded.name);
    return 0;
}

void counters_late_failure(restore_context *rs, const queued_statement *it)
{
    result *res = run_lock(rs->run);

    if (rs->run->failed) {
        place_error(rs, it, &rs->run->failure);
        res->data_errors++;
    }
    run_unlock(rs->run);
}

int counters_broken_dump(restore_context *rs, const charset *encoding, error *err)
{
    if (err->kind != ERROR_FAILED)
        return -1;
    run_lock(rs->run)->data_errors++;
    run_unlock(rs->run);
    copy_error_to_utf8(err, encoding);
    return error_at(err, rs->file, err->line);
}

uint64_t counters_count_errors(restore_context *rs)
{
    result *res = run_lock(rs->run);
    uint64_t count = res->data_errors + res->other_errors;

    run_unlock(rs->run);
    return count;
}

void counters_harmless(restore_context *rs, const queued_statement *it, error *err)
{
    place_error(rs, it, err);
    error_detail(err, "this does no harm, and the statement was left out");
    err->hint[0] = '\0';
    run_report(rs->run, "note", err);
}

void counters_begin_part(restore_context *rs, table_state *table)
{
    run_lock(rs->run);
    table->has_data = true;
    table->open_parts++;
    run_unlock(rs->run);
}

void counters_end_part(restore_context *rs, table_state *table, bool is_whole)
{
    run_lock(rs->run);
    table->open_parts--;
    table->loaded.incomplete |= !is_whole;
    run_unlock(rs->run);
}

void counters_rows(restore_context *rs, table_state *table, const result_table *counts,
                   bool enclosed)
{
    run_lock(rs->run);
    table->has_data = true;
    result_table_add(enclosed ? &table->pending : &table->loaded, counts);
    if (enclosed && !table->is_pending) {
        table->is_pending = true;
        table->next_pending = rs->pending;
        rs->pending = table;
    }
    run_unlock(rs->run);
}

void counters_passed(restore_context *rs, table_state *table, const result_table *ours,
                     const result_table *earlier)
{
    result_table counts = *ours;

    counts.skipped = counts.resumed = earlier->rows;
    counters_rows(rs, table, &counts, false);
}

void counters_finished_earlier(restore_context *rs)
{
    const result_table *total = &rs->run->retry->total;

    run_lock(rs->run)->unlisted =
        (result_table){.resumed = total->rows, .skipped = total->rows + total->skipped};
    run_unlock(rs->run);
}

result_table counters_total(restore_context *rs)
{
    result_table total = {0};

    run_lock(rs->run);
    for (const table_state *target = rs->targets.first; target; target = target->next)
        result_table_add(&total, &target->loaded);
    run_unlock(rs->run);
    return total;
}

void counters_statements(restore_context *rs, uint64_t count, bool enclosed)
{
    result *res = run_lock(rs->run);

    *(enclosed ? &rs->pending_statements : &res->statements) += count;
    run_unlock(rs->run);
}

void counters_end_transaction(restore_context *rs, transaction_end how)
{
    result *res = run_lock(rs->run);

    for (table_state *target = rs->pending; target; target = target->next_pending) {
        if (how == ENDED_COMMITTED)
            result_table_add(&target->loaded, &target->pending);
        target->loaded.incomplete |= how == ENDED_FAILED;
        target->pending = (result_table){0};
        target->is_pending = false;
    }
    if (how == ENDED_COMMITTED)
        res->statements += rs->pending_statements;
    rs->pending = NULL;
    rs->pending_statements = 0;
    run_unlock(rs->run);
}

void counters_time(restore_context *rs, const queued_statement *it, double started)
{
    double seconds = clock_now() - started;
    buffer name = {0};

    charset_append_utf8(&name, it->state->charset, it->object, strlen(it->object));
    run_debug(rs->run, "%s: %.3f s", buffer_text(&name), seconds);
    result_add_object(run_lock(rs->run), buffer_text(&name), seconds);
    run_unlock(rs->run);
    buffer_free(&name);
}

static void name_incomplete(buffer *text, const result *res)
{
    size_t count = 0;

    for (size_t i = 0; i < res->table_count; i++)
        if (res->tables[i].incomplete && count++ < NAMED_TABLE_LIMIT)
            buffer_printf(text, "%s%s", count == 1 ? "; incomplete: " : ", ", res->tables[i].name);
    if (count > NAMED_TABLE_LIMIT)
        buffer_printf(text, " and %zu more", count - NAMED_TABLE_LIMIT);
}

static void describe_restored(buffer *text, const result *res, bool has_finished)
{
    uint64_t rows = result_total(res).rows + result_total(res).resumed;
    size_t whole = 0;

    for (size_t i = 0; i < res->table_count; i++)
        whole += !res->tables[i].incomplete;
    buffer_printf(text,
                  "%s%" PRIu64 " statement%s and %" PRIu64 " row%s were restored, and %zu table%s",
                  has_finished ? "" : "the restore did not reach the dump's end; ", res->statements,
                  res->statements == 1 ? "" : "s", rows, rows == 1 ? "" : "s", whole,
                  whole == 1 ? " is whole" : "s are whole");
    name_incomplete(text, res);
}

static void describe_outcome(result *res, bool has_finished, bool is_in_doubt)
{
    buffer text = {0};

    if (is_in_doubt) {
        buffer_puts(&text, "it is not known whether the commit went through");
        res->status = STATUS_UNKNOWN;
    } else if (res->statements || result_total(res).rows) {
        describe_restored(&text, res, has_finished);
        res->status = STATUS_PARTIAL;
    } else {
        buffer_puts(&text, "nothing was committed");
    }
    res->outcome = arena_text(&res->memory, buffer_text(&text));
    buffer_free(&text);
}

void counters_conclude(restore_context *rs, bool has_finished, bool is_in_doubt)
{
    counters_end_transaction(rs, ENDED_FAILED);

    result *res = run_lock(rs->run);
    bool is_whole = has_finished && !res->data_errors;
    for (table_state *target = rs->targets.first; target; target = target->next) {
        target->loaded.incomplete |= target->open_parts > 0;
        is_whole = is_whole && !target->loaded.incomplete;
        if (target->has_data)
            result_add_table(res, &target->loaded);
    }
    rs->run->retry->has_ended = is_whole;
    if (!res->dry_run && (!has_finished || res->data_errors || res->other_errors))
        describe_outcome(res, has_finished, is_in_doubt);
    run_unlock(rs->run);
}
