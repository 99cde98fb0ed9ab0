/* How many connections a load has, when they commit, and whether it keeps a ledger. */
#include "loader/ledger/retry.h"
#include "loader/load/load_private.h"
#include "loader/pg/citus.h"

/* Threads that parse for one connection. Two already outrun it. */
#define THREADS_PER_WRITER 2

/* Unless --jobs says otherwise, a connection isn't opened for less input than this. */
#define BYTES_PER_JOB ((uint64_t)1024 * 1024)

/* While a connection's new chunk is uncommitted, another that needs one waits. So commits are
 * small. */
#define HYPERTABLE_COMMIT_BYTES ((uint64_t)8 * 1000 * 1000)

bool load_wants_ledger(const options *opts)
{
    const load_options *given = &opts->load;
    bool leaves_things = !opts->single_transaction &&
                         (staging_is_needed(given) || (given->defer_indexes && !given->truncate));

    return !opts->dry_run && !opts->no_ledger &&
           (leaves_things || ledger_is_required(opts) || amount_is_limit(opts->commit_size));
}

/* A ledger is guarded by a session's lock, and staging and rejects use temporary tables. */
bool load_needs_session(const options *opts)
{
    return load_wants_ledger(opts) || opts->load.rejects || staging_is_needed(&opts->load);
}

/* Creating a chunk locks the hypertable until the commit, so writers can't commit together. */
bool load_commits_for_chunks(const load *ld)
{
    const options *opts = ld->run->options;

    return ld->table.is_hypertable && !staging_is_needed(&opts->load) &&
           !options_guard(&opts->load) && !opts->single_transaction &&
           !amount_is_limit(opts->commit_size) && !opts->commit_size.all &&
           connector_wanted_jobs(opts) > 1 && !pg_is_shared(ld->conn);
}

/*
 * Of two connections that insert one key, the second waits until the first commits. That is
 * noticed, and the load starts again on one connection, if it can be started again. Citus may
 * end such a wait first, and doesn't say what it was for.
 */
static bool must_reject_on_one_connection(const load *ld)
{
    run *r = ld->run;

    return ld->rejects && ld->table.has_unique_index &&
           (ld->carryover->needs_one_connection || ld->table.is_distributed ||
            !retry_can_reread(r) || atomic_load(&r->retry->has_gap));
}

void load_note_serial_order(load *ld)
{
    const copy_plan *plan = ld->context.last_plan;

    for (size_t i = 0; i < ld->table.column_count; i++) {
        const column_info *column = &ld->table.columns[i];

        if (column->serial && !plan_has_column(plan, column))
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

    if (opts->single_transaction || ld->batches.ended)
        return 1;
    if (!opts->jobs && size && !ld->reader.file.found.compression && size / BYTES_PER_JOB < jobs)
        return (size_t)(size / BYTES_PER_JOB) + 1;
    return jobs;
}

/* Its start can't be read ahead of its turn: one writer may be filling the pipes one by one. */
static bool has_later_pipe(const input_list *inputs)
{
    for (size_t i = 1; i < inputs->count; i++)
        if (!inputs->items[i].can_reopen)
            return true;
    return false;
}

/*
 * A writer could wait for a key of another shard's writer, which waits for its own shard's common
 * commit, which waits for a key of ours. Neither the server nor a watchdog sees that whole circle.
 */
static bool could_wait_across_shards(const load *ld)
{
    const options *opts = ld->run->options;

    return opts->load.shard.count > 1 && ld->table.has_unique_index &&
           !amount_is_limit(opts->commit_size) && !load_commits_for_chunks(ld);
}

/* Why the table needs one connection, or NULL. Some of the reasons need one commit too. */
static const char *find_need(bool *in_one_commit, const load *ld)
{
    const options *opts = ld->run->options;
    const char *need = table_need_for_one_connection(&ld->table);

    *in_one_commit = ld->context.rules.one_statement;
    if (load_truncates(ld) && opts->load.defer_indexes) {
        *in_one_commit = true;
        return "must keep its rows until its indexes have been built";
    }
    if (load_truncates(ld) && options_guard(&opts->load)) {
        *in_one_commit = true;
        return "must keep its rows until the whole input has been judged";
    }
    if (pg_is_shared(ld->conn)) {
        *in_one_commit = true;
        return "is behind a pooler, and --pool-mode is not \"session\"";
    }
    if (need)
        return need;
    if (ld->table.is_hypertable && (opts->commit_size.all || options_guard(&opts->load)))
        return "is a hypertable, whose new chunks can't wait for a common commit";
    if (could_wait_across_shards(ld))
        return "has a unique key, and this shard has no --commit-size";
    if (load_truncates(ld) && !ld->batches.ended && has_later_pipe(&ld->context.inputs)) {
        *in_one_commit = true;
        return "must keep its rows until the last pipe has been read";
    }
    return must_reject_on_one_connection(ld) ? "has a unique key, whose repeats are to be set aside"
                                             : NULL;
}

/* Rows in a staging table are nobody's concern yet, so each writer just commits when it is done. */
static bool choose_commits(load *ld)
{
    const options *opts = ld->run->options;
    parallel_copy *parallel = &ld->parallel;
    bool in_one_commit;

    if (ld->is_staging) {
        parallel->commit_size.bytes = UINT64_MAX;
        ld->is_one_transaction = true;
        return !ld->staging.is_shared && !opts->dry_run;
    }

    const char *need = find_need(&in_one_commit, ld);
    if (!in_one_commit)
        parallel->commit_size =
            (amount){.rows = opts->commit_size.rows, .bytes = opts->commit_size.bytes};
    if (need && !opts->single_transaction)
        run_note(ld->run, "%s %s, so it is loaded on one connection%s", ld->table.name, need,
                 in_one_commit ? ", in one transaction" : "");
    ld->is_one_transaction = opts->single_transaction || in_one_commit;
    return need != NULL;
}

/* Why the rows of a distributed table must all pass through the coordinator, or NULL. */
static const char *need_for_coordinator(const load *ld)
{
    const copy_plan *plan = ld->context.last_plan;

    if (ledger_is_kept(&ld->ledger) || amount_is_limit(ld->parallel.commit_size))
        return "the ledger is there, and is written in the same transactions as the rows";
    for (size_t i = 0; i < ld->table.column_count; i++) {
        const column_info *column = &ld->table.columns[i];

        /* A later file may have other columns. */
        if (column->serial && (ld->context.inputs.count > 1 || !plan_has_column(plan, column)))
            return "other nodes can't take numbers from its sequence";
        if (column->shape.kind != TYPE_ARRAY && column->shape.kind != TYPE_RECORD)
            continue;
        if (pg_version(ld->conn) < 140000)
            return "before PostgreSQL 14, binary arrays and composites need one node's type OIDs";
    }
    return NULL;
}

/* Each writer holds a connection to every node, and the watchdog two, out of one pool. */
static int fit_to_cluster(load *ld, error *err)
{
    int pool = 0;

    if (ld->jobs > 1 && citus_pool_size(&pool, ld->conn, err))
        return -1;
    if (pool && ld->jobs + 2 > (size_t)pool) {
        size_t possible = pool > 2 ? (size_t)pool - 2 : 1;

        run_note(ld->run, "using %zu connection%s, not %zu: citus.max_shared_pool_size is %d",
                 possible, possible == 1 ? "" : "s", ld->jobs, pool);
        ld->jobs = possible;
    }

    const char *need = ld->jobs > 1 ? need_for_coordinator(ld) : NULL;
    if (need)
        run_note(ld->run, "%s is loaded through the coordinator alone: %s", ld->table.name, need);
    ld->parallel.writes_shards = true;
    ld->parallel.may_use_citus_nodes = !need;
    return 0;
}

int load_choose_strategy(load *ld, error *err)
{
    const options *opts = ld->run->options;
    parallel_copy *parallel = &ld->parallel;

    *parallel = (parallel_copy){.connector = &ld->connector,
                                .batches = &ld->batches,
                                .table = &ld->table,
                                .ledger = ld->reader.ledger,
                                .rejects = ld->rejects};
    ld->needs_one_connection = choose_commits(ld);
    ld->jobs = ld->needs_one_connection ? 1 : jobs_for_input(ld);
    if (ld->jobs > 1 && load_commits_for_chunks(ld)) {
        parallel->commit_size.bytes = HYPERTABLE_COMMIT_BYTES;
        run_note(ld->run,
                 "%s is a hypertable, so each connection commits as it goes; with -1, all the rows "
                 "or none are committed",
                 ld->table.name);
    }
    parallel->threads = opts->dry_run ? connector_wanted_jobs(opts) : THREADS_PER_WRITER;
    if (ld->batches.ended || connector_processors() == 1)
        parallel->threads = 1;

    bool needs_watchdog = !amount_is_limit(parallel->commit_size);
    if (connector_fit_jobs(&ld->jobs, &ld->connector, ld->conn, needs_watchdog, err))
        return -1;
    if (!ld->table.is_distributed)
        return 0;
    if (!ld->is_staging && fit_to_cluster(ld, err))
        return -1;
    return citus_prepare_session(ld->conn, parallel->writes_shards && ld->jobs > 1, err);
}
