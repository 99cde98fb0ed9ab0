/*
 * Each table is an ordinary load, in a part of the run (see run_init_part()), that borrows its
 * inputs, its worker's connection and a share of the one ledger. So every mode keeps its promises
 * for each table, and a resume checks and skips what is in, as for one table.
 *
 * The scheduler starts a table once its parents are committed. A table that dwarfs the smaller
 * ones runs alone, on all the jobs, and the others run side by side on one connection each. With
 * --single-transaction there is one worker, whose connection has an outer transaction.
 *
 * A failure stops every table. Each has then committed what its own load says, and no more.
 */
#include "loader/load/tables/tables.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "formats/base/clock.h"
#include "loader/copy/settings.h"
#include "loader/ledger/retry.h"
#include "loader/load/load_private.h"
#include "loader/load/modes/exclusion.h"
#include "loader/load/modes/truncate.h"
#include "loader/load/tables/targets.h"
#include "loader/run/scheduler.h"
#include "loader/run/threads.h"

/* Below this, more connections would take longer to open than they would save. */
#define SMALLEST_SPLIT ((uint64_t)4 * 1024 * 1024)

#define NAMED_LIMIT 20

typedef enum table_fate {
    FATE_WHOLE,
    FATE_PARTIAL,
    FATE_UNKNOWN,
    FATE_EARLIER, /* the ledger has rows of it, and this attempt has added none */
    FATE_ABSENT,
    FATE_COUNT
} table_fate;

typedef struct table_task {
    task task; /* first, so that a pointer to it is one to the whole */
    const table_target *target;
    load_carryover *carryover;
    uint64_t first_unit;
    bool is_added;
    table_fate fate;
    result_table counts;
} table_task;

typedef struct table_worker {
    pg_conn *conn;
    run *part; /* that it is loading, or NULL; the run's lock guards it */
} table_worker;

/* What outlasts an attempt. */
typedef struct tables_carryover {
    load_carryover *tables;
    size_t count;
    bool has_emptied, has_warned;
} tables_carryover;

typedef struct tables {
    run *run;
    tables_carryover *carryover;
    arena memory;
    connector connector;
    input_list inputs;
    ledger ledger;
    table_targets targets;
    table_task *tasks; /* for each target */
    table_worker *workers;
    size_t jobs, worker_count;
    copy_writer outer; /* for the TRUNCATE, and the commit of --single-transaction */
    scheduler scheduler;
    resource all_jobs;
    _Atomic size_t left;
    uint64_t rows, bytes, done; /* of the finished tables, under the run's lock */
} tables;

/* "bad.csv" becomes "bad.orders.csv". */
static const char *name_rejects(arena *memory, const char *path, const char *stem)
{
    const char *dot = strrchr(path, '.');

    if (!dot || strchr(dot, '/') || dot == path || dot[-1] == '/')
        dot = path + strlen(path);
    return arena_printf(memory, "%.*s.%s%s", (int)(dot - path), path, stem, dot);
}

static void take_result(tables *all, table_task *t, const run *part, bool is_whole)
{
    const result *own = &part->result;
    result *res = &all->run->result;

    if (own->table_count)
        t->counts = own->tables[0];
    if (is_whole)
        t->fate = FATE_WHOLE;
    else if (own->status == STATUS_UNKNOWN ||
             (own->status != STATUS_OK && (t->counts.rows || t->fate != FATE_EARLIER)))
        t->fate = own->status == STATUS_UNKNOWN ? FATE_UNKNOWN : FATE_PARTIAL;
    for (size_t i = 0; i < own->input_count; i++)
        result_add_input(res, &own->inputs[i]);
    res->waits.input += own->waits.input;
    res->waits.client += own->waits.client;
    res->waits.server += own->waits.server;
    res->has_conflicts |= own->has_conflicts;
    all->rows += atomic_load(&part->rows);
    all->bytes += atomic_load(&part->bytes);
    all->done += t->target->size;
}

static int load_table(tables *all, table_task *t, table_worker *worker, bool only_checks,
                      error *err)
{
    const table_target *target = t->target;
    options own = *all->run->options;
    load_share share = {worker->conn, all->connector.chosen, target->inputs, target->input_count,
                        &all->ledger, t->first_unit,         only_checks,    own.load.truncate};
    arena memory = {0};
    run part;

    own.jobs = t->task.owns ? own.jobs : 1;
    own.load.table = target->name;
    own.load.truncate = false;
    own.load.create = !target->oid;
    if (own.load.rejects)
        own.load.rejects = name_rejects(&memory, own.load.rejects, target->stem);
    if (arena_check(&memory, err) || run_init_part(&part, all->run, &own, err)) {
        arena_free(&memory);
        return -1;
    }
    run_lock(all->run);
    worker->part = &part;
    run_unlock(all->run);
    t->carryover->share = &share;

    int status = load_attempt(&part, t->carryover, err);
    t->carryover->share = NULL;
    worker->conn = share.conn;
    if (worker->conn)
        worker->conn->notice_context = &all->connector;
    if (part.failed)
        *err = part.failure;
    if (status && !*err->file && !*err->object && err->kind == ERROR_FAILED)
        error_object(err, target->name);
    run_lock(all->run);
    worker->part = NULL;
    if (!only_checks)
        take_result(all, t, &part, status == 0);
    run_unlock(all->run);
    run_free(&part);
    arena_free(&memory);
    return status;
}

static int work(void *context, size_t index, error *err)
{
    tables *all = context;
    table_worker *worker = &all->workers[index];
    span_writer spans = span_writer_begin(all->run, index);
    int status = worker->conn ? 0 : connector_open(&worker->conn, &all->connector, NULL, err);

    while (status == 0 && scheduler_await(&all->scheduler)) {
        task_batch next;

        scheduler_take(&next, &all->scheduler, index);
        if (next.count) {
            table_task *t = (table_task *)next.tasks[0];

            span_writer_resume(&spans, clock_now(), next.ready);
            status = load_table(all, t, worker, false, err);
            span_writer_mark(&spans, SPAN_DATA, t->target->name, 1);
        }
        if (next.count && status == 0) {
            scheduler_finish(&all->scheduler, next.tasks[0], &spans);
            if (atomic_fetch_sub(&all->left, 1) == 1)
                scheduler_close(&all->scheduler);
        }
        scheduler_rest(&all->scheduler);
    }
    return status;
}

static void count_progress(void *context)
{
    tables *all = context;

    run_lock(all->run);

    uint64_t rows = all->rows, bytes = all->bytes, done = all->done;
    for (size_t i = 0; i < all->worker_count; i++) {
        const run *part = all->workers[i].part;

        rows += part ? atomic_load(&part->rows) : 0;
        bytes += part ? atomic_load(&part->bytes) : 0;
        done += part ? atomic_load(&part->done) : 0;
    }
    run_unlock(all->run);
    atomic_store(&all->run->rows, rows);
    atomic_store(&all->run->bytes, bytes);
    atomic_store(&all->run->done, done);
}

static bool is_never_batched(const task *t)
{
    (void)t;
    return false;
}

/* On one connection it would outlast the tables that could run beside it: those no larger. */
static bool needs_all_jobs(const tables *all, const table_target *target)
{
    uint64_t beside = 0;

    if (target->size < SMALLEST_SPLIT || staging_is_needed(&all->run->options->load))
        return false;
    for (size_t i = 0; i < all->targets.count; i++)
        if (all->targets.items[i].size <= target->size)
            beside += all->targets.items[i].size;
    return target->size > beside / all->jobs * 2 / 3;
}

/* The units depend on --truncate and all the tables' names, so another run's ledger has none of
 * them. */
static int make_tasks(tables *all, error *err)
{
    const table_targets *targets = &all->targets;
    tables_carryover *kept = all->carryover;
    uint64_t hash = all->run->options->load.truncate, total = 0;
    size_t recorded = 0;

    if (!kept->tables && (kept->tables = calloc(targets->count + 1, sizeof *kept->tables)))
        kept->count = targets->count;
    all->tasks = arena_alloc(&all->memory, targets->count + 1, sizeof *all->tasks);
    if (!kept->tables || !all->tasks)
        return error_no_memory(err);
    if (kept->count != targets->count)
        return error_set(err, "the inputs have changed during the run");
    if (all->inputs.count >= LEDGER_SHARE_UNITS)
        return error_set(err, "--tables takes fewer than %" PRIu64 " files", LEDGER_SHARE_UNITS);
    for (size_t i = 0; i < targets->count; i++) {
        hash = cursor_hash(targets->items[i].name, strlen(targets->items[i].name), hash);
        total += targets->items[i].size;
    }
    for (size_t i = 0; i < targets->count; i++) {
        const table_target *target = &targets->items[i];
        uint64_t first_unit = ((hash >> 42 | 1) * LEDGER_SHARE_UNITS + i) * LEDGER_SHARE_UNITS;
        size_t ranges = ledger_count_share(&all->ledger, first_unit);

        all->tasks[i] = (table_task){.task = {.cost = (double)target->size + 1,
                                              .is_small = is_never_batched,
                                              .uses = {&all->all_jobs},
                                              .owns = needs_all_jobs(all, target)},
                                     .target = target,
                                     .carryover = &kept->tables[i],
                                     .first_unit = first_unit,
                                     .fate = ranges ? FATE_EARLIER : FATE_ABSENT};
        recorded += ranges;
    }
    atomic_store(&all->run->total, total);
    atomic_store(&all->left, targets->count);
    if (recorded == all->ledger.range_count)
        return 0;
    error_set(err, "the earlier run had other tables, or differed in --truncate");
    return ledger_refuse(err);
}

/* Setting a row aside takes an immediate check, which every row of a cycle would fail. */
static int check_cycle(const tables *all, error *err)
{
    const options *opts = all->run->options;
    const table_target *t = all->targets.in_cycle;

    if (t && opts->load.rejects)
        return error_set(err, "the foreign keys of %s form a cycle, so --rejects can't be used",
                         t->name);
    if (t && !opts->single_transaction)
        run_note(all->run, "the foreign keys of %s form a cycle; if they are deferrable, use -1",
                 t->name);
    return 0;
}

static int schedule(tables *all, error *err)
{
    for (size_t i = 0; i < all->targets.count; i++) {
        table_task *t = &all->tasks[all->targets.order[i]];

        if (scheduler_add(&all->scheduler, &t->task, err))
            return -1;
        for (size_t j = 0; j < t->target->parent_count; j++)
            if (all->tasks[t->target->parents[j]].is_added)
                scheduler_order(&all->scheduler, &all->tasks[t->target->parents[j]].task, &t->task);
        t->is_added = true;
    }
    return scheduler_release(&all->scheduler, err);
}

/* In the order of their names, so that two runs can't each hold a lock that the other wants. */
static int empty_tables(tables *all, error *err)
{
    table_info *found = arena_alloc(&all->memory, all->targets.count + 1, sizeof *found);
    table_worker *first = all->workers;
    bool is_resumed = all->ledger.state == LEDGER_RESUMED;
    size_t count = 0;

    if (!found)
        return error_no_memory(err);
    for (table_task *t = all->tasks; t < all->tasks + all->targets.count; t++)
        if (t->target->oid &&
            ((!is_resumed && load_table(all, t, first, true, err)) ||
             table_describe(&found[count], &all->memory, first->conn, t->target->name, err) ||
             exclusion_acquire(all->run, &found[count++], first->conn, err)))
            return -1;
    if (is_resumed)
        return ledger_check_storage(&all->ledger, first->conn, err);
    all->outer.conn = first->conn;
    return count ? truncate_together(&all->outer, found, count, err) : 0;
}

/* With --single-transaction, the transaction that is begun here stays open. */
static int prepare_tables(tables *all, error *err)
{
    const options *opts = all->run->options;
    bool empties = opts->load.truncate && all->ledger.state != LEDGER_RESUMED;

    if (opts->load.truncate && empty_tables(all, err))
        return -1;

    pg_conn *conn = all->outer.conn = all->workers->conn;
    if (all->ledger.state == LEDGER_NEW &&
        ledger_note_storages(&all->ledger, all->targets.oids, conn, err))
        return -1;
    if (opts->single_transaction) {
        if (copy_writer_begin(&all->outer, err) ||
            pg_execute(conn, "SET CONSTRAINTS ALL DEFERRED", err))
            return -1;
        conn->has_outer_transaction = true;
        return 0;
    }

    int status = copy_writer_commit(&all->outer, err);
    all->carryover->has_emptied |= empties && (all->outer.commits || all->outer.in_doubt);
    return status;
}

static int commit_outer(tables *all, error *err)
{
    pg_conn *conn = all->workers->conn;

    if (!conn->has_outer_transaction)
        return 0;
    conn->has_outer_transaction = false;

    /* No table's guard has seen what the deferred triggers say. */
    uint64_t warnings = atomic_load(&all->run->warnings);
    if (copy_writer_prepare(&all->outer, err))
        return -1;
    if (all->run->options->load.fail_on_warning && atomic_load(&all->run->warnings) > warnings)
        return error_set(err, "--fail-on-warning was given, and a deferred trigger gave one");
    return copy_writer_commit(&all->outer, err) ? -1 : pg_settle(conn, err);
}

static int open_ledger(tables *all, const ledger_tables *which, error *err)
{
    ledger_request request = {.tables = which,
                              .inputs = retry_name_inputs(&all->memory, all->run),
                              .is_load = true,
                              .is_wanted = all->run->recovery.is_wanted && which->names.count};

    if (arena_check(&all->memory, err))
        return -1;
    return all->run->options->dry_run
               ? 0
               : ledger_open(&all->ledger, all->run, all->workers->conn, &request, err);
}

/* A finished --id needs no inputs, which may be gone. Its tables are then not known. */
static bool has_finished(tables *all, const error *failure)
{
    const run *r = all->run;
    error ignored;

    return failure->kind == ERROR_FAILED && r->options->id && !r->options->restart &&
           !r->retry->places && open_ledger(all, &(ledger_tables){.oids = ""}, &ignored) == 0 &&
           all->ledger.state == LEDGER_FINISHED;
}

static int find_work(tables *all, error *err)
{
    input_list_open(&all->inputs, all->run);
    if (input_list_check(&all->inputs, err))
        return has_finished(all, err) ? 0 : -1;
    if (targets_find(&all->targets, &all->memory, all->run, &all->inputs, all->workers->conn, err))
        return -1;

    ledger_tables which = {.oids = all->targets.oids};
    for (size_t i = 0; i < all->targets.count; i++)
        text_list_add(&which.names, &all->memory, all->targets.items[i].name);
    return open_ledger(all, &which, err);
}

/* Each table's guard sees only its own warnings, so these are judged here, before any is written.
 */
static int warn_of_left_out(tables *all, error *err)
{
    const text_list *warnings = &all->targets.left_out;

    for (size_t i = 0; !all->carryover->has_warned && i < warnings->count; i++)
        run_warn(all->run, "%s", warnings->items[i]);
    all->carryover->has_warned = true;
    if (warnings->count && all->run->options->load.fail_on_warning)
        return error_set(err, "--fail-on-warning was given, and a table has no input");
    return 0;
}

static int perform(tables *all, error *err)
{
    run *r = all->run;
    const options *opts = r->options;

    run_enter_phase(r, "setup");
    all->jobs = opts->single_transaction || opts->dry_run ? 1 : connector_wanted_jobs(opts);
    all->workers = arena_alloc(&all->memory, all->jobs, sizeof *all->workers);
    if (!all->workers)
        return error_no_memory(err);
    all->worker_count = 1;
    if (connector_open(&all->workers->conn, &all->connector, NULL, err))
        return -1;
    r->recovery.is_wanted = !opts->dry_run && !opts->no_ledger &&
                            (!opts->single_transaction || ledger_is_required(opts));
    if (find_work(all, err))
        return -1;
    if (all->ledger.state == LEDGER_FINISHED)
        return 0;
    if (warn_of_left_out(all, err) ||
        connector_fit_jobs(&all->jobs, &all->connector, all->workers->conn, 0, err) ||
        check_cycle(all, err) || make_tasks(all, err) ||
        (!opts->dry_run && prepare_tables(all, err)) || schedule(all, err))
        return -1;
    all->worker_count = all->scheduler.workers =
        all->jobs < all->targets.count ? all->jobs : all->targets.count;
    settings_record(r, all->jobs, opts->commit_size);
    run_enter_phase(r, "data");

    thread_group group = {
        .run = r, .size = all->worker_count, .work = work, .tick = count_progress, .context = all};
    int status = run_tasks(&group, err);
    count_progress(all);
    if (status || commit_outer(all, err))
        return -1;
    return ledger_is_kept(&all->ledger)
               ? ledger_review_storage(&all->ledger, all->workers->conn, err)
               : 0;
}

static void describe_outcome(result *res, const tables *all)
{
    static const char *const titles[FATE_COUNT] = {"loaded", "partly loaded", "in doubt",
                                                   "with rows from an earlier try", "not loaded"};
    bool has_emptied = all->carryover->has_emptied ||
                       (all->run->options->load.truncate && all->ledger.state == LEDGER_RESUMED);
    size_t counts[FATE_COUNT] = {0};
    buffer text = {0};

    buffer_puts(&text, has_emptied ? "the tables were emptied" : "");
    for (table_fate fate = 0; fate < FATE_COUNT; fate++) {
        for (size_t i = 0; i < all->targets.count; i++) {
            if (all->tasks[i].fate != fate || counts[fate]++ >= NAMED_LIMIT)
                continue;
            if (counts[fate] == 1)
                buffer_printf(&text, "%s%s:", text.length ? "; " : "", titles[fate]);
            buffer_printf(&text, "%s %s", counts[fate] > 1 ? "," : "", all->targets.items[i].name);
        }
        if (counts[fate] > NAMED_LIMIT)
            buffer_printf(&text, " and %zu more", counts[fate] - NAMED_LIMIT);
    }
    if (counts[FATE_UNKNOWN])
        res->status = STATUS_UNKNOWN;
    else if (has_emptied || counts[FATE_ABSENT] < all->targets.count)
        res->status = STATUS_PARTIAL;
    res->outcome = res->status == STATUS_OK ? "nothing was committed"
                                            : arena_text(&res->memory, buffer_text(&text));
    buffer_free(&text);
}

static void record_result(tables *all, bool has_failed)
{
    const options *opts = all->run->options;
    bool is_undone =
        has_failed && (opts->dry_run || (opts->single_transaction && !all->outer.commits));
    result *res = run_lock(all->run);

    for (size_t i = 0; all->tasks && i < all->targets.count; i++) {
        table_task *t = &all->tasks[i];

        if (is_undone && !ledger_count_share(&all->ledger, t->first_unit)) {
            t->counts = (result_table){0};
            t->fate = all->outer.in_doubt ? FATE_UNKNOWN : FATE_ABSENT;
        }
        t->counts.name = all->targets.items[i].name;
        t->counts.incomplete = t->fate != FATE_WHOLE;
        result_add_table(res, &t->counts);
    }
    if (all->ledger.state == LEDGER_FINISHED) {
        const result_table *earlier = &all->ledger.earlier;

        res->unlisted = (result_table){.resumed = earlier->rows,
                                       .skipped = earlier->rows + earlier->skipped,
                                       .rejected = earlier->rejected};
    }
    if (has_failed && all->tasks && !opts->dry_run)
        describe_outcome(res, all);
    run_unlock(all->run);
}

static int attempt(run *r, void *carryover, error *err)
{
    tables all = {.run = r, .carryover = carryover};

    connector_init(&all.connector, r, &r->options->connection);
    all.connector.server.wants_module = true;
    scheduler_init(&all.scheduler, r, 1);

    int status = perform(&all, err);
    record_result(&all, status != 0);
    if (status == 0 && ledger_is_kept(&all.ledger))
        retry_finish(r, result_total(&r->result), all.workers->conn);
    for (size_t i = 0; i < all.worker_count; i++)
        pg_close(all.workers[i].conn);
    all.outer.conn = NULL;
    copy_writer_close(&all.outer);
    scheduler_free(&all.scheduler);
    ledger_free(&all.ledger);
    input_list_close(&all.inputs);
    connector_free(&all.connector);
    arena_free(&all.memory);
    return status;
}

int tables_load(run *r, error *err)
{
    tables_carryover carryover = {0};
    retry_command command = {attempt, &carryover, &r->options->inputs, &r->options->connection,
                             false};
    int status = retry_run(r, &command, err);

    for (size_t i = 0; status && i < carryover.count; i++)
        create_undo(r, carryover.tables[i].created);
    free(carryover.tables);
    return status;
}
