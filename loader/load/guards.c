/*
 * A guard can leave the old rows only if nothing is committed before it has been checked. So the
 * option rules refuse --commit-size and --shard beside one, and the strategy puts a TRUNCATE, or a
 * hypertable's rows, in a single transaction.
 */
#include "loader/load/guards.h"

#include <inttypes.h>

#include "loader/load/modes/sequences.h"

/* With what earlier runs and attempts have committed, so that a resume judges the whole input. */
static result_table count_whole(const load *ld)
{
    result_table all = load_count_committed(ld);

    for (size_t i = 0; i < ld->parallel.writer_count; i++)
        result_table_add(&all, &ld->parallel.writers[i].pending);
    all.rows += all.resumed;
    return all;
}

static int check_rejects(const load_options *given, result_table all, error *err)
{
    limit_option most = given->max_rejects.per_million;
    uint64_t total = all.rows + all.rejected;

    if (!most.is_given || all.rejected * MILLION <= total * most.count)
        return 0;
    return error_set(
        err, "%" PRIu64 " of %" PRIu64 " rows %s rejected, which is more than --max-rejects %s",
        all.rejected, total, all.rejected == 1 ? "was" : "were", given->max_rejects.text);
}

static int check_rows(const load_options *given, uint64_t rows, error *err)
{
    if (rows >= given->min_rows)
        return 0;
    return error_set(
        err, "the input has %" PRIu64 " row%s to load, which is fewer than --min-rows %" PRIu64,
        rows, rows == 1 ? "" : "s", given->min_rows);
}

static void warn_if_emptied(const load *ld, result_table all)
{
    const load_options *given = &ld->run->options->load;
    error warning;

    /* A trigger may have sent the rows elsewhere. */
    if (!(given->replace || load_has_emptied(ld)) || all.rows || ld->parallel.writers->dropped)
        return;
    error_set(&warning, "%s, so --%s only %s %s",
              given->where ? "no row meets --where" : "the input has no rows to load",
              given->replace_where ? "replace-where"
              : given->replace     ? "replace"
                                   : "truncate",
              given->replace_where ? "deletes from" : "empties", ld->table.name);
    if (!given->fail_on_warning)
        error_hint(&warning, "--min-rows 1 would keep the old rows");
    run_report(ld->run, "warning", &warning);
}

/* Each retry is announced by a warning, which says nothing about the rows. */
static uint64_t count_warnings(run *r)
{
    uint64_t all = atomic_load(&r->warnings), retries = r->result.retries;

    return all > retries ? all - retries : 0;
}

/*
 * A sequence that is behind is otherwise found after the commit. Each writer sees only its own new
 * rows. A review that isn't permitted is no error, but spoils the transaction up to the savepoint.
 */
static int review_sequences(load *ld, uint64_t bytes, error *err)
{
    for (size_t i = 0; i < ld->parallel.writer_count && !count_warnings(ld->run); i++) {
        const copy_writer *writer = &ld->parallel.writers[i];

        if (!writer->conn || !writer->in_transaction || writer->is_away)
            continue;
        if (pg_execute(writer->conn, "SAVEPOINT guard", err) ||
            sequences_review(ld->run, &ld->table, load_filled_columns(ld), bytes, writer->conn,
                             err) ||
            pg_execute(writer->conn, "ROLLBACK TO guard; RELEASE guard", err))
            return -1;
    }
    return 0;
}

static int check_warnings(load *ld, uint64_t bytes, error *err)
{
    const load_options *given = &ld->run->options->load;

    if (!given->fail_on_warning)
        return 0;
    if (!given->sync_sequences && review_sequences(ld, bytes, err))
        return -1;

    uint64_t count = count_warnings(ld->run);
    return count ? error_set(err, "--fail-on-warning was given, and there %s %" PRIu64 " warning%s",
                             count == 1 ? "was" : "were", count, count == 1 ? "" : "s")
                 : 0;
}

static int check_all(load *ld, result_table all, error *err)
{
    const load_options *given = &ld->run->options->load;

    if (check_rejects(given, all, err) || check_rows(given, all.rows, err))
        return -1;
    warn_if_emptied(ld, all);
    return check_warnings(ld, all.bytes, err);
}

int guards_check_copy(load *ld, error *err)
{
    return ld->is_staging && !ld->run->options->dry_run ? 0 : check_all(ld, count_whole(ld), err);
}

/* An upsert's row counts even if the table had it already: the input was not short of it. */
int guards_check_merge(load *ld, uint64_t offered, error *err)
{
    result_table all = count_whole(ld);

    if (ld->run->options->load.on_conflict)
        all.rows = offered - all.rejected;
    return check_all(ld, all, err);
}
