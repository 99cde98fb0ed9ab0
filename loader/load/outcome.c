/* What a load did, and after a failure what is in the table. */
#include <inttypes.h>
#include <string.h>

#include "formats/rows/input_format.h"
#include "loader/load/find_key.h"
#include "loader/load/input/encoding.h"
#include "loader/load/load_private.h"
#include "loader/pg/sqlstate.h"

copy_counts load_counts(const load *ld)
{
    return ld->is_staging && !ld->run->options->dry_run ? (copy_counts){0}
                                                        : parallel_copy_count(&ld->parallel);
}

result_table load_count_committed(const load *ld)
{
    result_table loaded = load_counts(ld).committed;
    const result_table *earlier = &ld->ledger.earlier;

    result_table_add(&loaded, &ld->ledger.ours);
    loaded.name = ld->table.name;
    loaded.resumed = earlier->rows;
    loaded.skipped += earlier->rows + earlier->skipped;
    loaded.rejected += earlier->rejected;
    return loaded;
}

static void describe_outcome(result *res, const load *ld, copy_counts counts)
{
    uint64_t rows = counts.committed.rows + ld->ledger.ours.rows + ld->ledger.earlier.rows;
    const char *name = ld->table.name;
    bool empties = load_truncates(ld);
    bool emptied = ld->carryover->has_emptied || (empties && counts.first_commits);
    bool diverted = counts.commits && ld->table.has_triggers;
    buffer text = {0};

    ld->carryover->has_emptied = emptied;
    if (emptied)
        buffer_printf(&text, "%s was emptied; ", name);
    if (rows)
        buffer_printf(&text, "%" PRIu64 " rows were committed, and are in %s", rows, name);
    if (counts.commits_in_doubt) {
        buffer_printf(&text,
                      "%sit is not known whether the commit of %" PRIu64 " rows%s went through",
                      rows ? "; " : "", counts.in_doubt.rows + counts.in_doubt.skipped,
                      empties && !emptied ? " and the TRUNCATE" : "");
        res->status = STATUS_UNKNOWN;
    } else if (rows || emptied || diverted) {
        if (!rows)
            buffer_puts(&text,
                        diverted ? "the triggers' work was committed" : "no new row was committed");
        res->status = STATUS_PARTIAL;
    } else {
        buffer_printf(&text, "nothing was committed; %s is unchanged", name);
    }
    if (ld->deferred.steps.count && !ld->is_one_transaction) {
        if (res->status == STATUS_OK)
            buffer_clear(&text);
        buffer_printf(&text, "%s%s lacks its deferred indexes and keys, which the ledger has",
                      text.length ? "; " : "no row was committed; ", name);
        res->status = res->status == STATUS_OK ? STATUS_PARTIAL : res->status;
    }
    res->outcome = arena_text(&res->memory, buffer_text(&text));
    buffer_free(&text);
}

void load_record_result(load *ld, copy_counts counts, result_table loaded, bool failed)
{
    result *res = run_lock(ld->run);

    if (!failed)
        result_table_add(&loaded, &ld->reader.unsent);
    else if (res->dry_run || ld->rows_were_undone)
        loaded = (result_table){.name = loaded.name};
    result_add_table(res, &loaded);
    res->advice_inputs.needs_one_connection = ld->needs_one_connection;
    res->advice_inputs.keeps_indexes = ld->table.has_index && ld->table.kind == 'r' &&
                                       !ld->staging.name && !ld->rejects &&
                                       !ld->run->options->load.defer_indexes;
    res->advice_inputs.defeats_module =
        !ld->is_staging && (!table_is_plain(&ld->table) || ld->table.has_triggers ||
                            ld->table.has_foreign_key || ld->table.has_deferrable_key);
    res->advice_inputs.commits = counts.commits;
    res->has_conflicts = ld->run->options->load.on_conflict && !res->dry_run;
    if (ld->rows_were_undone && !ld->deferred.steps.count)
        res->outcome = arena_printf(
            &res->memory,
            "the new rows were deleted again; %s has its old rows, and all its indexes",
            ld->table.name);
    else if (failed && !res->dry_run)
        describe_outcome(res, ld, ld->rows_were_undone ? (copy_counts){0} : counts);
    run_unlock(ld->run);
}

static bool could_be_empty(const error *failure, const load *ld)
{
    const column_info *column = table_find_column(&ld->table, failure->column);

    return sqlstate_is(failure, SQLSTATE_NOT_NULL) && column && column->takes_empty &&
           input_format_of(&ld->context.dialect)->empty_is_null && ld->context.last_plan &&
           plan_has_column(ld->context.last_plan, column) && !ld->rejects &&
           !ld->run->options->load.defer_indexes;
}

/* A trailer has few lines, and they don't parse. They break no constraint or encoding. */
static void hint_at_footer(error *failure, const load *ld)
{
    const uint64_t most_lines = 3;
    uint64_t lines = reader_lines_left(&ld->reader, failure->file, failure->line);
    bool is_other_fault =
        (failure->sqlstate[0] && !sqlstate_in_class(failure->sqlstate, SQLCLASS_DATA)) ||
        sqlstate_is(failure, SQLSTATE_BAD_ENCODING);
    char other[sizeof failure->hint];

    if (!lines || lines > most_lines || lines >= failure->line || is_other_fault)
        return;
    memcpy(other, failure->hint, sizeof other);
    error_hint(failure, "%s%sif the file ends with a trailer, use --skip-footer %" PRIu64, other,
               *other ? "; " : "", lines + ld->run->options->load.skip_footer);
}

/* Binary rows are malformed only for a column whose type is no longer the one they were made for.
 */
static void blame_changed_table(load *ld)
{
    const double most_seconds = 5;
    error *failure = &ld->run->failure;
    pg_conn *conn = NULL;
    error cause;

    if (!sqlstate_is(failure, SQLSTATE_PROTOCOL_VIOLATION) &&
        !sqlstate_is(failure, SQLSTATE_BAD_BINARY_VALUE))
        return;
    ld->connector.server.connect_limit = ld->connector.server.grace = most_seconds;
    if (connector_open(&conn, &ld->connector, NULL, &cause) == 0 &&
        table_check(&ld->table, conn, &cause) && cause.kind == ERROR_FAILED && !cause.sqlstate[0])
        *failure = cause;
    pg_close(conn);
}

void load_explain_failure(load *ld)
{
    run *r = ld->run;
    error *failure = &r->failure;

    if (ld->table.name)
        blame_changed_table(ld);

    /* An error that the client found has no SQLSTATE. */
    bool is_bad_row = failure->line && (failure->sqlstate[0] ? sqlstate_blames_row(failure)
                                                             : failure->column[0] != '\0');

    if (ld->rejects && !ld->staging.name && ld->jobs > 1 &&
        sqlstate_in_class(failure->sqlstate, SQLCLASS_CONSTRAINT) &&
        r->result.status != STATUS_UNKNOWN && ld->table.has_unique_index) {
        r->retry->tries_again = ld->carryover->needs_one_connection = true;
        return;
    }
    if (sqlstate_is(failure, SQLSTATE_BAD_ENCODING) && !failure->hint[0])
        decode_hint(failure);
    if (is_bad_row && could_be_empty(failure, ld))
        error_hint(failure, "to load an empty field as an empty string, use --force-not-null; or "
                            "use --rejects FILE to load the other rows");
    if (is_bad_row && !ld->rejects && !ld->run->options->load.defer_indexes && !failure->hint[0])
        error_hint(failure, "use --rejects FILE to load the other rows");
    if (is_bad_row)
        hint_at_footer(failure, ld);
    if (ld->context.last_plan)
        locate_key(failure, &ld->context);
}
