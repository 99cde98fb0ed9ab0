/* What follows a load's rows: the staging table's merge, deferred indexes, sequences and ANALYZE.
 */
#include <string.h>

#include "loader/ledger/retry.h"
#include "loader/load/guards.h"
#include "loader/load/load_private.h"
#include "loader/load/modes/sequences.h"
#include "loader/load/modes/truncate.h"
#include "loader/pg/sqlstate.h"
#include "loader/run/span_writer.h"

/* From here on the parallel copy's counts are the table's: nothing, until the first writer commits
 * again. */
static result_table leave_staging_table(load *ld)
{
    result_table staged = parallel_copy_count(&ld->parallel).committed;

    for (copy_writer *writer = ld->parallel.writers;
         writer < ld->parallel.writers + ld->parallel.writer_count; writer++) {
        writer->committed = (result_table){0};
        writer->commits = 0;
    }
    ld->is_staging = false;
    return staged;
}

/* A flag that isn't given adds nothing, so that older ledgers still match. */
static uint64_t hash_flag(const char *name, const char *value, uint64_t hash)
{
    return value ? cursor_hash(value, strlen(value), cursor_hash(name, strlen(name), hash)) : hash;
}

/* Never 0, which a ledger has if it was written without one. */
static uint64_t hash_merge(const load *ld)
{
    const load_options *given = &ld->run->options->load;
    const char *mode = given->replace ? "replace" : given->on_conflict ? given->on_conflict : "";
    uint64_t hash = cursor_hash(mode, strlen(mode), reader_hash(&ld->reader));

    hash = hash_flag("update-where", given->update_where, hash);
    hash = hash_flag("skip-unchanged", given->skip_unchanged ? "on" : NULL, hash);
    hash = hash_flag("where", given->where, hash);
    hash = hash_flag("truncate", given->truncate ? "on" : NULL, hash);
    for (size_t i = 0; i < given->expressions.count; i++)
        hash = hash_flag("expr", given->expressions.items[i], hash);
    return hash_flag("replace-where", given->replace_where, hash) | 1;
}

int load_check_merged(load *ld, const ledger_range *merged, error *err)
{
    numbered_batch next = {0};
    int status;

    if (merged->is_ours || (!merged->hash && ld->ledger.has_same_inputs))
        return retry_drain_pipes(ld->run, err);
    ld->reader.ledger = &ld->no_ledger;
    if (reader_start_hash(&ld->reader, err) || reader_check_inputs(&ld->reader, false, err))
        return -1;
    do
        status = run_is_stopping(ld->run) ? error_stopped(err)
                                          : batch_source_next(&next, &ld->batches, err);
    while (status == 0 && next.from);
    buffer_free(&next.batch.data);
    ld->reader.unsent = (result_table){0};
    if (status || hash_merge(ld) == merged->hash)
        return status;
    error_set(err, "the earlier run merged another input into the table, or had other flags");
    ledger_refuse(err);
    return error_hint(err, "finish it with its own input, or load this one with --restart");
}

/* With no row to show for it, the old rows are deleted only for an input that was read cleanly. */
static int check_not_only_emptied(const load *ld, result_table rows, error *err)
{
    const load_options *given = &ld->run->options->load;

    if (!(given->replace || given->truncate) || rows.rows ||
        (!rows.rejected && ld->reader.saw_bytes))
        return 0;
    return error_set(err, "%s, so %s",
                     !rows.rejected                 ? "there is no input"
                     : given->where && rows.skipped ? "every row was rejected or skipped"
                                                    : "every row was rejected",
                     given->replace_where ? "--replace-where would only delete rows"
                     : given->replace     ? "--replace would only empty the table"
                                          : "--truncate would only empty the table");
}

/* The TRUNCATE and the deferred indexes of an append belong to the same transaction. */
static int move_staged_rows(load *ld, result_table staged, error *err)
{
    copy_writer *writer = ld->parallel.writers;
    uint64_t filtered;

    if (copy_writer_begin(writer, err) ||
        (load_truncates(ld) && truncate_together(writer, &ld->table, 1, err)) ||
        (ld->run->options->load.defer_indexes && defer_drop(&ld->deferred, writer->conn, err)) ||
        staging_merge(&filtered, &ld->staging, staged.rows, writer, err) ||
        check_not_only_emptied(ld, writer->pending, err))
        return -1;
    if (ld->table.has_triggers && staging_appends(ld->staging.given))
        writer->dropped = writer->pending.skipped - staged.skipped;
    if ((load_has_emptied(ld) && truncate_check_none_diverted(writer, &ld->table, err)) ||
        defer_build(&ld->deferred, 1, writer->conn, err))
        return -1;
    return guards_check_merge(ld, staged.rows + staged.rejected - filtered, err);
}

static int merge(load *ld, error *err)
{
    result_table staged = leave_staging_table(ld);
    copy_writer *writer = ld->parallel.writers;

    if (check_not_only_emptied(ld, staged, err))
        return -1;
    run_enter_phase(ld->run, "merge");
    ld->staging.rejects = ld->rejects;
    ld->staging.is_parallel = ld->parallel.writer_count > 1;
    writer->pending = staged;
    writer->pending.rows = 0;
    writer->ledger = &ld->ledger;
    ledger_part_add(&writer->unrecorded,
                    (ledger_range){.unit = UNIT_MERGED, .count = 1, .hash = hash_merge(ld)});

    span_writer work = span_writer_begin(ld->run, 0);
    int status = move_staged_rows(ld, staged, err) || copy_writer_commit(writer, err);
    span_writer_mark(&work, SPAN_SQL, "merge", 1);
    if (status || pg_settle(writer->conn, err))
        return -1;
    return ld->staging.is_shared
               ? 0
               : pg_executef(writer->conn, err, "DROP TABLE %s", ld->staging.copy_name);
}

static int build_or_undo_rows(load *ld, pg_conn *conn, error *err)
{
    size_t jobs = connector_wanted_jobs(ld->run->options);
    error later;

    ld->has_tried_to_build = true;
    run_enter_phase(ld->run, "indexes");
    if (defer_build(&ld->deferred, jobs, conn, err) == 0)
        return 0;
    if (!sqlstate_blames_row(err))
        return -1;
    if (defer_undo_rows(&ld->deferred, conn, &later) == 0) {
        ld->rows_were_undone = true;
        ld->ledger.ours = ld->ledger.earlier = (result_table){0};
        if (defer_build(&ld->deferred, jobs, conn, &later) == 0)
            return -1;
    }
    if (later.kind == ERROR_FAILED)
        run_report(ld->run, "error", &later);
    else
        *err = later;
    return -1;
}

int load_before_commit(void *context, error *err)
{
    load *ld = context;

    if (load_has_emptied(ld) && truncate_check_none_diverted(ld->parallel.writers, &ld->table, err))
        return -1;
    if (guards_check_copy(ld, err))
        return -1;
    if (!ld->builds_within)
        return 0;
    run_enter_phase(ld->run, "indexes");
    return defer_build(&ld->deferred, 1, ld->parallel.writers->conn, err);
}

/* After a signal it doesn't, since the user wants it to stop; nor if another attempt follows. */
void load_rebuild_indexes(load *ld)
{
    run *r = ld->run;
    error failure = r->failure;
    pg_conn *conn = NULL;
    error err;

    if (!ld->deferred.steps.count || ld->is_one_transaction || ld->has_tried_to_build ||
        !r->failed || retry_would_follow(r, &failure) || !run_reset(r))
        return;
    if ((connector_open(&conn, &ld->connector, NULL, &err) || build_or_undo_rows(ld, conn, &err)) &&
        err.kind != ERROR_STOPPED)
        run_report(r, "error", &err);
    pg_close(conn);
    run_fail(r, &failure);
}

static int analyze(load *ld, pg_conn *conn, error *err)
{
    if (!ld->run->options->load.analyze)
        return 0;
    run_enter_phase(ld->run, "analyze");

    span_writer work = span_writer_begin(ld->run, 0);
    int status = pg_executef(conn, err, "ANALYZE %s", ld->table.name);
    span_writer_mark(&work, SPAN_ANALYZE, ld->table.name, 1);
    return status ? -1 : table_check_name(&ld->table, conn, err);
}

int load_finish(load *ld, pg_conn *conn, error *err)
{
    run *r = ld->run;

    /* The other writers' places on the server are free for the builds. */
    for (size_t i = 1; i < ld->parallel.writer_count; i++)
        copy_writer_close(&ld->parallel.writers[i]);
    if ((ld->is_staging && merge(ld, err)) ||
        (ld->deferred.steps.count && (build_or_undo_rows(ld, conn, err) || pg_settle(conn, err))))
        return -1;

    if (ledger_is_kept(&ld->ledger) && !ld->share && !staging_is_needed(&r->options->load) &&
        ledger_review_storage(&ld->ledger, conn, err))
        return -1;

    result_table counts = load_count_committed(ld);
    if (sequences_review(r, &ld->table, load_filled_columns(ld), counts.bytes, conn, err) ||
        (r->options->load.sync_sequences && table_check_name(&ld->table, conn, err)) ||
        analyze(ld, conn, err))
        return -1;
    result_table_add(&counts, &ld->reader.unsent);
    if (ledger_is_kept(&ld->ledger) && !ld->share)
        retry_finish(r, counts, conn);
    return 0;
}
