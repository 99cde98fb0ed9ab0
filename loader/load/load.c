#include "loader/load/load.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "loader/engine/crew.h"
#include "loader/engine/settings.h"
#include "loader/ledger/recover.h"
#include "loader/load/locate.h"
#include "loader/load/reader.h"
#include "loader/load/truncate.h"
#include "loader/rejects/rejects.h"

/* Threads that parse for one connection. Two already outrun it. */
#define THREADS_PER_LANE 2

/* Unless --jobs says otherwise, a connection isn't opened for less input than this. */
#define BYTES_PER_JOB ((uint64_t)1024 * 1024)

typedef struct load {
    run *run;
    arena memory;
    connector connector;
    pg_conn *conn; /* until the crew has it */
    table_info table;
    ledger ledger;
    rejects *rejects;
    intake intake;
    reader reader;
    feed feed;
    crew crew;
    size_t jobs;
} load;

static bool wants_ledger(const options *opts)
{
    return !opts->dry_run &&
           (ledger_is_required(opts) || opts->commit_size.rows || opts->commit_size.bytes);
}

static int describe_target(load *ld, error *err)
{
    const options *opts = ld->run->options;
    const table_info *table = &ld->table;

    if (connector_open(&ld->conn, &ld->connector, NULL, err))
        return -1;
    ld->run->recovery.is_wanted = wants_ledger(opts);
    if (table_describe(&ld->table, &ld->memory, ld->conn, opts->load.table, err))
        return -1;
    if (!strchr("rpf", table->kind) && !(table->kind == 'v' && table->has_triggers))
        return error_set(err, "%s is not a table%s", table->name,
                         table->kind == 'v' ? ", and has no INSTEAD OF INSERT trigger" : "");

    ld->intake.run = ld->run;
    ld->intake.memory = &ld->memory;
    ld->intake.rules = (plan_rules){
        .table = table,
        .wire = opts->wire,
        .zone_is_utc = plan_zone_is_utc(ld->conn),
        .one_statement = table->has_triggers || table->refers_to_itself,
    };
    return intake_start(&ld->intake, charset_find(pg_parameter(ld->conn, "client_encoding")),
                        ld->connector.chosen, err);
}

static int open_ledger(load *ld, error *err)
{
    const options *opts = ld->run->options;
    ledger_request request = {
        .target = ld->table.name,
        .inputs = recover_name_inputs(&ld->memory, ld->run),
        .mark = ld->table.oid,
        .is_wanted = wants_ledger(opts),
    };

    if (!opts->dry_run && ledger_open(&ld->ledger, ld->run, ld->conn, &request, err))
        return -1;
    if (ld->ledger.state != LEDGER_RESUMED)
        return 0;
    if (ld->ledger.mark != ld->table.oid)
        error_set(err, "%s has been recreated", ld->table.name);
    else if (ld->ledger.earlier.rejected && !opts->load.rejects)
        return error_set(err, "the earlier run set rows aside, so this one needs --rejects too");
    else
        return 0;
    return ledger_refuse(err);
}

/* The files are written anew from the ledger, so that they have just what was committed. */
static int open_rejects(load *ld, error *err)
{
    if (!ld->run->options->load.rejects)
        return 0;
    if (rejects_open(&ld->rejects, ld->run, err))
        return -1;
    if (ld->ledger.state != LEDGER_RESUMED)
        return 0;
    return ledger_read_rejects(&ld->ledger, ld->conn, rejects_write, ld->rejects, err);
}

/*
 * Of two connections that insert one key, the second waits until the first commits. That is
 * noticed, and the load starts again on one connection, if it can be started again.
 */
static bool must_reject_on_one_connection(const load *ld)
{
    run *r = ld->run;

    return ld->rejects && ld->table.has_unique_index &&
           (r->recovery.needs_one_connection || !recover_can_reread(r) ||
            atomic_load(&r->recovery.has_gap));
}

/* Why rows that go to the table on several connections could end up wrong, or NULL. */
static const char *need_for_one_connection(const table_info *table)
{
    if (table->has_triggers)
        return "has triggers, which must see every earlier row";
    if (table->refers_to_itself)
        return "has a foreign key to itself";
    if (table->has_deferrable_key)
        return "has a deferrable key, whose duplicates could not be traced across connections";
    return table->has_foreign_part ? "is, or has, a foreign table" : NULL;
}

static void note_serial_order(load *ld, const copy_plan *plan)
{
    for (size_t i = 0; i < ld->table.column_count; i++) {
        const column_info *column = &ld->table.columns[i];
        bool is_loaded = false;

        for (size_t j = 0; j < plan->column_count; j++)
            is_loaded |= plan->columns[j].info == column;
        if (column->serial && !is_loaded)
            run_note(ld->run,
                     "column \"%s\" is numbered by a sequence, and its numbers won't follow "
                     "the file's order; --jobs 1 keeps the order",
                     column->name);
    }
}

static size_t jobs_for_input(const load *ld)
{
    const options *opts = ld->run->options;
    size_t jobs = connector_wanted_jobs(opts);
    uint64_t size = atomic_load(&ld->run->total);

    if (opts->single_transaction || ld->feed.ended)
        return 1;
    if (!opts->jobs && size && !ld->reader.file.found.compression && size / BYTES_PER_JOB < jobs)
        return (size_t)(size / BYTES_PER_JOB) + 1;
    return jobs;
}

/* Its start can't be read ahead of its turn: one writer may be filling the pipes one by one. */
static bool has_later_pipe(const text_list *paths)
{
    for (size_t i = 1; i < paths->count; i++)
        if (!reader_can_reread(paths->items[i]))
            return true;
    return false;
}

/* A resumed run's TRUNCATE has been done. */
static bool truncates(const load *ld)
{
    return ld->run->options->load.truncate && ld->ledger.state != LEDGER_RESUMED;
}

static int choose_method(load *ld, error *err)
{
    const options *opts = ld->run->options;
    const char *need = need_for_one_connection(&ld->table);
    bool in_one_commit = ld->intake.rules.one_statement;
    crew *c = &ld->crew;

    if (!need && must_reject_on_one_connection(ld))
        need = "has a unique key, whose repeats are to be set aside";
    if (!need && truncates(ld) && !ld->feed.ended && has_later_pipe(&opts->inputs)) {
        need = "must keep its rows until the last pipe has been read";
        in_one_commit = true;
    }
    *c = (crew){.connector = &ld->connector,
                .feed = &ld->feed,
                .table = &ld->table,
                .ledger = &ld->ledger,
                .rejects = ld->rejects};
    if (!in_one_commit)
        c->commit_size = (amount){.rows = opts->commit_size.rows, .bytes = opts->commit_size.bytes};
    if (need && !opts->single_transaction)
        run_note(ld->run, "%s %s, so it is loaded on one connection%s", ld->table.name, need,
                 in_one_commit ? ", in one transaction" : "");

    c->threads = opts->dry_run ? connector_wanted_jobs(opts) : THREADS_PER_LANE;
    if (ld->feed.ended || connector_processors() == 1)
        c->threads = 1;
    ld->jobs = need ? 1 : jobs_for_input(ld);
    bool needs_watchdog = !c->commit_size.rows && !c->commit_size.bytes;
    return connector_fit_jobs(&ld->jobs, &ld->connector, ld->conn, needs_watchdog, err);
}

static void print_plan(load *ld)
{
    const copy_plan *plan = ld->intake.last_plan;
    const column_info *text_column = plan_text_column(plan);
    bool in_parts = ld->crew.commit_size.rows || ld->crew.commit_size.bytes;
    buffer text = {0};

    buffer_printf(&text, "would %sload %s\n", ld->run->options->load.truncate ? "empty and " : "",
                  plan->target);
    buffer_printf(&text, "on %zu connection%s, committing %s, as %s COPY", ld->jobs,
                  ld->jobs == 1 ? "" : "s", in_parts ? "in parts" : "at the end",
                  plan->wire == WIRE_TEXT ? "text" : "binary");
    if (text_column)
        buffer_printf(&text, " because of column %s", text_column->quoted);
    buffer_putc(&text, '\n');
    run_output(ld->run, buffer_text(&text));
    buffer_free(&text);
}

static int empty_table(load *ld, error *err)
{
    lane *first = ld->crew.lanes;

    if (ld->feed.ended && !ld->reader.saw_bytes) {
        error_set(err, "there is no input, so --truncate would only empty the table");
        return error_hint(err, "check the program that should have written it");
    }
    if (!first->conn)
        return 0;
    if (ld->rejects && truncate_check_any_row(first, &ld->feed.ahead[0], err))
        return -1;
    if (ld->jobs == 1)
        return truncate_within(first, &ld->table, err);
    return truncate_before(first, &ld->feed.ahead[0], ld->rejects != NULL, err);
}

static int assemble_crew(load *ld, error *err)
{
    const options *opts = ld->run->options;

    if (crew_start(&ld->crew, opts->dry_run ? NULL : ld->conn, ld->jobs, err))
        return -1;
    if (opts->dry_run)
        print_plan(ld);
    else
        ld->conn = NULL;
    if ((truncates(ld) && empty_table(ld, err)) ||
        (ld->ledger.state == LEDGER_NEW &&
         ledger_note_storage(&ld->ledger, ld->table.oid, ld->crew.lanes->conn, err)))
        return -1;
    if (!opts->dry_run) {
        if (crew_grow(&ld->crew, ld->jobs, err))
            return -1;
        ld->jobs = ld->crew.lane_count;
    }
    if (ld->jobs > 1)
        note_serial_order(ld, ld->intake.last_plan);
    return 0;
}

static result_table count_committed(const load *ld)
{
    result_table loaded = crew_count(&ld->crew).committed;
    const result_table *earlier = &ld->ledger.earlier;

    result_table_add(&loaded, &ld->ledger.ours);
    loaded.name = ld->table.name;
    loaded.resumed = earlier->rows;
    loaded.skipped += earlier->rows + earlier->skipped;
    loaded.rejected += earlier->rejected;
    return loaded;
}

static void close_ledger(load *ld)
{
    result_table counts = count_committed(ld);

    result_table_add(&counts, &ld->reader.unsent);
    recover_finish(ld->run, counts, ld->crew.lanes->conn);
}

static int perform(load *ld, error *err)
{
    const options *opts = ld->run->options;

    run_enter_phase(ld->run, "setup");
    ld->reader = (reader){.intake = &ld->intake,
                          .limit = pump_batch_limit(opts),
                          .ledger = &ld->ledger,
                          .feed = &ld->feed};
    if ((opts->load.rejects && rejects_check_paths(ld->run, err)) || describe_target(ld, err) ||
        open_ledger(ld, err))
        return -1;
    if (ld->ledger.state == LEDGER_FINISHED)
        return recover_drain_pipes(ld->run, err);
    if (reader_survey(&ld->reader, truncates(ld), err) || open_rejects(ld, err) ||
        feed_look_ahead(&ld->feed, 2, err) || choose_method(ld, err) || assemble_crew(ld, err))
        return -1;
    settings_record(ld->run, ld->jobs, ld->crew.commit_size);
    run_enter_phase(ld->run, "data");
    if (crew_load(&ld->crew, err))
        return -1;
    if (ledger_is_kept(&ld->ledger))
        close_ledger(ld);
    return 0;
}

static void describe_outcome(result *res, const load *ld)
{
    crew_tally tally = crew_count(&ld->crew);
    uint64_t rows = tally.committed.rows + ld->ledger.ours.rows + ld->ledger.earlier.rows;
    const char *name = ld->table.name;
    const lane *first = ld->crew.lanes;
    bool empties = truncates(ld) && first;
    bool emptied = ld->run->recovery.has_emptied || (empties && first->commits);
    bool diverted = tally.commits && ld->table.has_triggers;
    buffer text = {0};

    ld->run->recovery.has_emptied = emptied;
    if (emptied)
        buffer_printf(&text, "%s was emptied; ", name);
    if (rows)
        buffer_printf(&text, "%" PRIu64 " rows were committed, and are in %s", rows, name);
    if (tally.commits_in_doubt) {
        buffer_printf(&text,
                      "%sit is not known whether the commit of %" PRIu64 " rows%s went through",
                      rows ? "; " : "", tally.in_doubt.rows + tally.in_doubt.skipped,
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
    res->outcome = arena_text(&res->memory, buffer_text(&text));
    buffer_free(&text);
}

static void record_result(load *ld, bool failed)
{
    result_table loaded = count_committed(ld);
    result *res = run_lock(ld->run);

    if (!failed)
        result_table_add(&loaded, &ld->reader.unsent);
    else if (res->dry_run)
        loaded = (result_table){.name = loaded.name};
    result_add_table(res, &loaded);
    if (failed && !res->dry_run)
        describe_outcome(res, ld);
    run_unlock(ld->run);
}

static void explain_failure(load *ld)
{
    run *r = ld->run;
    error *failure = &r->failure;
    bool is_bad_row =
        failure->line && (!failure->sqlstate[0] ? failure->column[0] != '\0'
                                                : strncmp(failure->sqlstate, "22", 2) == 0 ||
                                                      strncmp(failure->sqlstate, "23", 2) == 0);

    if (ld->rejects && ld->jobs > 1 && strncmp(failure->sqlstate, "23", 2) == 0 &&
        r->result.status != STATUS_UNKNOWN && ld->table.has_unique_index) {
        r->recovery.tries_again = r->recovery.needs_one_connection = true;
        return;
    }
    if (strcmp(failure->sqlstate, "22021") == 0 && !failure->hint[0])
        error_hint(failure, "name the file's character set with --encoding");
    if (is_bad_row && !ld->rejects && !failure->hint[0])
        error_hint(failure, "use --rejects FILE to load the other rows");
    if (ld->intake.last_plan)
        locate_key(failure, &ld->intake);
}

static int attempt(run *r, error *err)
{
    load *ld = calloc(1, sizeof *ld);

    if (!ld)
        return error_no_memory(err);
    ld->run = r;
    connector_init(&ld->connector, r);
    feed_init(&ld->feed, reader_read, &ld->reader);

    int status = perform(ld, err);
    if (status)
        run_fail(r, err);
    if (ld->table.name)
        record_result(ld, status != 0);
    crew_free(&ld->crew);
    pg_close(ld->conn);
    reader_close(&ld->reader);
    if (r->failed)
        explain_failure(ld);

    rejects_close(ld->rejects);
    ledger_free(&ld->ledger);
    feed_free(&ld->feed);
    intake_free(&ld->intake);
    connector_free(&ld->connector);
    arena_free(&ld->memory);
    free(ld);
    return status;
}

int load_run(run *r, error *err)
{
    return recover_run(r, attempt, err);
}
