#include "loader/load/load.h"

#include <stdlib.h>
#include <string.h>

#include "formats/stream/input.h"
#include "loader/copy/local_time.h"
#include "loader/copy/settings.h"
#include "loader/ledger/retry.h"
#include "loader/load/dry_run_check.h"
#include "loader/load/guards.h"
#include "loader/load/load_private.h"
#include "loader/load/modes/compute.h"
#include "loader/load/modes/exclusion.h"
#include "loader/load/modes/truncate.h"
#include "loader/load/tables/tables.h"
#include "loader/pg/sqlstate.h"
#include "loader/run/span_writer.h"

/* Even if they are compressed, the server stores the rows of such a file in a moment. */
#define TINY_BYTES 16384

static int find_table(load *ld, error *err)
{
    const load_options *given = &ld->run->options->load;
    date_order *order = &ld->context.date_order;

    if (given->create)
        return date_order_find(order, ld->run->options, NULL, ld->conn, err)
                   ? -1
                   : create_table(&ld->table, &ld->created, &ld->context, &ld->connector, ld->conn,
                                  err);
    if (table_describe(&ld->table, &ld->memory, ld->conn, given->table, err) == 0)
        return date_order_find(order, ld->run->options, &ld->table, ld->conn, err);
    if (sqlstate_is(err, SQLSTATE_UNDEFINED_TABLE) && !err->hint[0])
        error_hint(err, "--create would make it from the input");
    return -1;
}

static int describe_target(load *ld, error *err)
{
    const options *opts = ld->run->options;
    const table_info *table = &ld->table;

    ld->connector.server.needs_no_session = !load_needs_session(opts);
    if (!ld->share) {
        if (connector_open(&ld->conn, &ld->connector, NULL, err))
            return -1;
        ld->run->recovery.is_wanted = load_wants_ledger(opts);
    }
    ld->context.run = ld->run;
    ld->context.memory = &ld->memory;
    ld->context.sql = options_row_sql(&opts->load) ? &ld->sql : NULL;
    if ((ld->context.sql && expressions_parse(&ld->sql, &ld->memory, &opts->load, ld->conn, err)) ||
        find_table(ld, err))
        return -1;
    if (!strchr("rpf", table->kind) && !(table->kind == 'v' && table->has_triggers))
        return error_set(err, "%s is not a table%s", table->name,
                         table->kind == 'v' ? ", and has no INSTEAD OF INSERT trigger" : "");

    if (opts->load.shard.count && table_needs_one_statement(table)) {
        error_usage(err, "--shard cannot be used with %s, which has %s", table->name,
                    table->has_triggers ? "triggers" : "a foreign key to itself");
        return error_detail(err, "each of its rows may depend on all the earlier ones");
    }

    if (ld->context.sql && expressions_resolve(&ld->sql, &ld->memory, table, err))
        return -1;
    ld->context.inferred = ld->created.is_made ? ld->created.inferred.choices : NULL;
    ld->context.rules = (plan_rules){
        .table = ld->context.sql ? &ld->sql.fields : table,
        .wire = opts->wire,
        .zone_is_utc = plan_zone_is_utc(ld->conn),
        .zone = &ld->zone,
        .session_charset = charset_find(pg_parameter(ld->conn, "client_encoding")),
        .database_is_utf8 = plan_database_is_utf8(ld->conn),
        .one_statement = table_needs_one_statement(table) && !staging_is_needed(&opts->load),
    };
    return input_context_start(&ld->context, ld->context.rules.session_charset,
                               ld->connector.chosen, err);
}

static int open_own_ledger(load *ld, error *err)
{
    const options *opts = ld->run->options;
    ledger_request request = {
        .target = ld->table.name,
        .inputs = retry_name_inputs(&ld->memory, ld->run),
        .shard = opts->load.shard,
        .mark = ld->table.oid,
        .is_load = true,
        .has_index = ld->table.has_index,
        .has_staging_table = staging_is_needed(&opts->load),
        .is_wanted = load_wants_ledger(opts) || (load_commits_for_chunks(ld) && !opts->dry_run),
    };

    ld->run->recovery.is_wanted = request.is_wanted;
    if (!opts->dry_run && ledger_open(&ld->ledger, ld->run, ld->conn, &request, err))
        return -1;
    if (ld->ledger.state != LEDGER_RESUMED || ld->ledger.mark == ld->table.oid)
        return 0;
    error_set(err, "%s has been recreated", ld->table.name);
    return ledger_refuse(err);
}

static int open_ledger(load *ld, error *err)
{
    const load_share *share = ld->share;

    if (share ? ledger_open_share(&ld->ledger, share->ledger, share->first_unit, ld->conn, err)
              : open_own_ledger(ld, err))
        return -1;
    if (ld->ledger.state == LEDGER_RESUMED && ld->ledger.earlier.rejected &&
        !ld->run->options->load.rejects)
        return error_set(err, "the earlier run set rows aside, so this one needs --rejects too");
    return 0;
}

/* The table may have been truncated while a resumed run waited. A shared session can't hold locks.
 */
static int exclude_others(load *ld, error *err)
{
    const options *opts = ld->run->options;

    if (opts->dry_run || pg_is_shared(ld->conn) ||
        !(opts->load.truncate || opts->load.defer_indexes))
        return 0;
    if (exclusion_acquire(ld->run, &ld->table, ld->conn, err))
        return -1;
    return ld->ledger.state == LEDGER_RESUMED ? ledger_check_storage(&ld->ledger, ld->conn, err)
                                              : 0;
}

static int prepare_table(load *ld, error *err)
{
    const options *opts = ld->run->options;

    ld->deferred =
        (deferred_indexes){.connector = &ld->connector, .table = &ld->table, .ledger = &ld->ledger};
    if (opts->dry_run && ld->created.is_made && (opts->load.key || !opts->load.on_conflict))
        return 0;
    if ((!ld->share && defer_recall(&ld->deferred, ld->conn, err)) ||
        (opts->load.defer_indexes && defer_check(&ld->deferred,
                                                 opts->single_transaction || opts->load.truncate ||
                                                     opts->dry_run || ld->context.sql,
                                                 ld->conn, err)))
        return -1;
    if (!staging_is_needed(&opts->load))
        return 0;
    if (ld->ledger.state == LEDGER_RESUMED || ld->deferred.steps.count) {
        error_set(err, "the earlier run loaded straight into the table");
        return ledger_refuse(err);
    }

    /* A ledger has room for one staging table, so those of --tables are temporary. */
    if (staging_plan(&ld->staging, &ld->memory, &ld->table, ld->context.sql, ld->run,
                     ld->share ? &ld->no_ledger : &ld->ledger, ld->conn, err) ||
        reader_start_hash(&ld->reader, err))
        return -1;
    ld->is_staging = true;
    ld->reader.ledger = &ld->no_ledger;
    if (!opts->dry_run) {
        ld->context.rules.staging = ld->staging.copy_name;
        ld->context.rules.staging_bare_name = ld->staging.copy_bare_name;
        ld->context.rules.number_column = ld->staging.number_column;
        ld->context.rules.record_column = ld->staging.record_column;
    }
    return 0;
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

static int empty_table(load *ld, error *err)
{
    copy_writer *first = ld->parallel.writers;

    if (ld->batches.ended && !ld->reader.saw_bytes) {
        error_set(err, "there is no input, so --truncate would only empty the table");
        return error_hint(err, "check the program that should have written it");
    }
    if (!first->conn)
        return 0;
    if (ld->rejects && truncate_check_any_row(first, &ld->batches.ahead[0], err))
        return -1;
    if (pg_is_shared(first->conn) &&
        (copy_writer_begin(first, err) || exclusion_acquire(ld->run, &ld->table, first->conn, err)))
        return -1;
    if (ld->jobs == 1)
        return truncate_within(first, &ld->table, err);
    return truncate_before(first, &ld->batches.ahead[0], ld->rejects != NULL, err);
}

static int drop_indexes(load *ld, error *err)
{
    copy_writer *first = ld->parallel.writers;

    ld->builds_within = ld->is_one_transaction &&
                        (ld->run->options->load.defer_indexes || ld->deferred.steps.count);
    if (ld->builds_within && copy_writer_begin(first, err))
        return -1;
    return ld->run->options->load.defer_indexes ? defer_drop(&ld->deferred, first->conn, err) : 0;
}

/* An input with no bytes has no fields to check it with. */
static int check_sql(load *ld, error *err)
{
    const input_context *in = &ld->context;
    bool has_table = !(ld->created.is_made && ld->run->options->dry_run);

    return in->sql && in->binding_plan
               ? compute_check(in->sql, in->binding_plan, has_table, ld->conn, err)
               : 0;
}

/* The rows go straight to the table, so it is made ready before the first of them. */
static int make_table_ready(load *ld, pg_conn *conn, error *err)
{
    if ((load_truncates(ld) && empty_table(ld, err)) ||
        (ld->reader.ledger->state == LEDGER_NEW && (!ld->share || ld->created.is_made) &&
         ledger_note_storage(&ld->ledger, ld->table.oid, conn, err)))
        return -1;
    return drop_indexes(ld, err);
}

static int start_writers(load *ld, error *err)
{
    bool is_dry = ld->run->options->dry_run;
    pg_conn *conn = ld->conn;

    if (parallel_copy_start(&ld->parallel, is_dry ? NULL : conn, ld->jobs, err))
        return -1;
    if (is_dry)
        return load_dry_run(ld, err) || (load_truncates(ld) && empty_table(ld, err)) ? -1 : 0;
    ld->conn = NULL;
    ld->parallel.before_commit = load_before_commit;
    ld->parallel.context = ld;
    if ((ld->is_staging
             ? staging_create(&ld->staging, &ld->memory, ld->context.last_plan, conn, err)
             : make_table_ready(ld, conn, err)) ||
        parallel_copy_grow(&ld->parallel, ld->jobs, err))
        return -1;
    ld->jobs = ld->parallel.writer_count;
    return 0;
}

/* A file gets its row check with its first batch, before any other thread has it. */
static int read_batch(numbered_batch *out, void *context, error *err)
{
    load *ld = context;
    row_check *check = create_row_check(&ld->created);

    if (reader_read(out, &ld->reader, err))
        return -1;
    if (out->from && !out->from->check && (check || ld->check))
        out->from->check = check ? check : ld->check;
    return out->from && ld->is_staging
               ? staged_rows_note_file(&ld->staging, &ld->memory, out->from, err)
               : 0;
}

static int check_before_emptying(load *ld, error *err)
{
    if (reader_check_inputs(&ld->reader, true, err) || check_sql(ld, err))
        return -1;
    for (size_t i = 0; i < ld->share->input_count; i++)
        if (ld->share->inputs[i].identity.size)
            return 0;
    return error_set(err, "there is no input, so --truncate would only empty %s", ld->table.name);
}

static int perform(load *ld, error *err)
{
    const options *opts = ld->run->options;
    span_writer setup = span_writer_begin(ld->run, 0);

    run_enter_phase(ld->run, "setup");
    ld->reader = (reader){.context = &ld->context,
                          .limit = copy_worker_batch_limit(opts),
                          .ledger = &ld->ledger,
                          .batches = &ld->batches};
    if ((opts->load.rejects && rejects_check_paths(ld->run, err)) || describe_target(ld, err) ||
        open_ledger(ld, err))
        return -1;
    if (ld->ledger.state == LEDGER_FINISHED)
        return retry_drain_pipes(ld->run, err);

    if (ld->share && ld->share->only_checks)
        return check_before_emptying(ld, err);

    size_t count;
    const ledger_range *merged = ledger_find(&count, &ld->ledger, UNIT_MERGED);
    if (merged)
        return load_check_merged(ld, merged, err) ? -1 : load_finish(ld, ld->conn, err);
    if (opts->dry_run && dry_run_check_open(&ld->check, ld->context.rules.table, ld->conn, err))
        return -1;
    if (exclude_others(ld, err) || prepare_table(ld, err) ||
        reader_check_inputs(&ld->reader, load_truncates(ld) && !ld->context.held.stream, err) ||
        open_rejects(ld, err) || batch_source_look_ahead(&ld->batches, 2, err) ||
        check_sql(ld, err) ||
        local_time_prepare(&ld->zone, &ld->memory, &ld->batches, ld->conn, err) ||
        load_choose_strategy(ld, err) || start_writers(ld, err))
        return -1;
    if (ld->jobs > 1 && !opts->load.on_conflict && !ld->context.sql)
        load_note_serial_order(ld);
    if (ld->table.has_children && (opts->load.replace || load_truncates(ld)))
        run_note(ld->run, "the tables that inherit from %s keep their rows", ld->table.name);
    settings_record(ld->run, ld->jobs, ld->is_staging ? (amount){0} : ld->parallel.commit_size);
    span_writer_mark(&setup, SPAN_OWN, "setup", 0);
    run_enter_phase(ld->run, "data");
    if (parallel_copy_load(&ld->parallel, err))
        return -1;
    if (opts->dry_run)
        dry_run_check_report(ld->check, ld->run);
    return opts->dry_run ? guards_check_copy(ld, err)
                         : load_finish(ld, ld->parallel.writers->conn, err);
}

static bool is_tiny(const input_list *inputs)
{
    const input *only = inputs->items;

    return inputs->count == 1 && only->type == INPUT_FILE && only->identity.size < TINY_BYTES;
}

static void borrow(load *ld)
{
    ld->context.inputs = (input_list){.items = ld->share->inputs, .count = ld->share->input_count};
    ld->connector.chosen = ld->share->chosen;
    ld->conn = ld->share->conn;
    ld->share->conn = NULL;
    ld->conn->notice_context = &ld->connector;
}

static void give_back(load *ld)
{
    pg_conn **held = ld->conn ? &ld->conn : &ld->parallel.writers->conn;

    ld->share->conn = *held;
    ld->share->conn->grace = 0;
    *held = NULL;
}

int load_attempt(run *r, void *carryover, error *err)
{
    load *ld = calloc(1, sizeof *ld);

    if (!ld)
        return error_no_memory(err);
    ld->run = r;
    ld->carryover = carryover;
    ld->share = ld->carryover->share;
    connector_init(&ld->connector, r, &r->options->connection);
    if (ld->share)
        borrow(ld);
    else
        input_list_open(&ld->context.inputs, r);
    ld->connector.server.wants_module = true;
    ld->connector.server.has_few_rows = is_tiny(&ld->context.inputs);
    batch_source_init(&ld->batches, read_batch, ld);

    int status = perform(ld, err);
    if (status)
        run_fail(r, err);

    if (ld->created.oid)
        ld->carryover->created = ld->created.oid;

    copy_counts counts = load_counts(ld);
    result_table loaded = load_count_committed(ld);
    if (ld->share && status == 0)
        give_back(ld);
    parallel_copy_free(&ld->parallel);
    pg_close(ld->conn);
    reader_close(&ld->reader);
    load_rebuild_indexes(ld);
    if (ld->table.name)
        load_record_result(ld, counts, loaded, status != 0);
    if (r->failed)
        load_explain_failure(ld);

    dry_run_check_close(ld->check);
    defer_free(&ld->deferred);
    rejects_close(ld->rejects);
    ledger_free(&ld->ledger);
    batch_source_free(&ld->batches);
    input_context_free(&ld->context);
    connector_free(&ld->connector);
    arena_free(&ld->memory);
    free(ld);
    return status;
}

int load_run(run *r, error *err)
{
    load_carryover carryover = {0};
    retry_command command = {load_attempt, &carryover, &r->options->inputs, &r->options->connection,
                             false};

    if (r->options->load.tables)
        return tables_load(r, err);
    if (retry_run(r, &command, err) == 0)
        return 0;
    create_undo(r, carryover.created);
    return -1;
}
