/*
 * Opens a run's ledger, and decides what the run does about those that came before it.
 *
 * The ledger is three tables in the target database. pghaul_run has a row for each run. pghaul_part
 * has a row for each commit, which lists the records or statements in it, with their hashes.
 * pghaul_witness is unlogged, and so shows whether the server has crashed and emptied other
 * unlogged tables too. A resume reads the input again from its start, checks the listed ranges
 * against their hashes, and skips them.
 *
 * Three rules make each record load exactly once:
 *
 * 1. A part is inserted by the same transaction as the work that it describes. So the two are
 *    committed together or not at all, even if the client never hears the answer.
 * 2. Each attempt writes a token of its own into its run's row. Inserting a part checks that token,
 *    and holds a share lock on the row until the commit. To take a run over, a later attempt
 *    updates the token before it reads the parts. That update waits for any commit that is under
 *    way, so a dead client's COMMIT either lands before the parts are read, or fails.
 * 3. A live run holds an advisory lock (see run/liveness_lock.h). No other process takes it over
 *    while that is held.
 *
 * A load of many tables meets every load that has one of its tables. It can go on only from a run
 * with just the same tables. Any other that is unfinished holds it up, and is held up by it.
 *
 * Runs are looked up, added and removed under one more advisory lock, STORE_LOCK, so two that start
 * at once see each other. part.c writes and reads the parts, close.c ends a run, and retry.c starts
 * the next attempt after a transient error.
 */
#include "loader/ledger/ledger.h"

#include <assert.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "loader/ledger/fingerprint.h"
#include "loader/ledger/store.h"
#include "loader/run/liveness_lock.h"

typedef struct ledger_lookup {
    ledger *ledger;
    run *run;
    pg_conn *conn;
    ledger_request request; /* with its texts escaped */
    const char *id;
    const char *table;           /* a load's, as SQL has it */
    const char *finished_inputs; /* their name, with a fingerprint where there is an --id */
    arena memory;
    schema_list schemas;
    stored_run *runs, *own;
    size_t count;
} ledger_lookup;

int ledger_refuse(error *err)
{
    uint64_t line = err->line;
    char file[sizeof err->file];

    memcpy(file, err->file, sizeof file);
    error_set(err, "can't resume: %s", err->message);
    err->is_refused_resume = true;
    error_hint(err, "remove what the earlier run committed, and start again with --restart");
    return error_at(err, file, line);
}

static bool is_state(const stored_run *found, const char *state)
{
    return strcmp(found->state, state) == 0;
}

static bool is_ours(const ledger_lookup *lookup, const stored_run *found)
{
    return found->process == lookup->run->recovery.process;
}

static bool is_same_run(const ledger_lookup *lookup, const stored_run *found)
{
    if (lookup->id || found->id)
        return lookup->id && found->id && strcmp(lookup->id, found->id) == 0;
    return strcmp(lookup->request.inputs, found->inputs) == 0;
}

/* With --resume the input may have another name now, or be a pipe. Its hashes will tell. */
static int choose_own(ledger_lookup *lookup, error *err)
{
    for (size_t i = 0; i < lookup->count; i++) {
        bool is_better = !lookup->own || (lookup->own->owner && is_state(lookup->own, "finished") &&
                                          !is_ours(lookup, lookup->own));

        if (is_ours(lookup, &lookup->runs[i]) ||
            (is_better && !lookup->runs[i].shared_table && is_same_run(lookup, &lookup->runs[i])))
            lookup->own = &lookup->runs[i];
    }
    if (lookup->own || !lookup->run->options->resume)
        return 0;
    for (size_t i = 0; i < lookup->count; i++) {
        stored_run *found = &lookup->runs[i];

        if (!is_state(found, "running") || (lookup->id && found->id) || !found->has_work ||
            found->shared_table)
            continue;
        if (lookup->own) {
            error_set(err, "several runs are unfinished, so --resume can't tell which is meant");
            return error_hint(err, "give the --id, or the same file names, of one of them");
        }
        lookup->own = found;
    }
    return 0;
}

static const char *describe(ledger_lookup *lookup, const stored_run *found)
{
    const char *name = strcmp(found->inputs, "-") ? found->inputs : "a pipe";

    return arena_printf(&lookup->memory, "%.*s%s%s%s", (int)fingerprint_name_length(name), name,
                        found->id ? ", with --id " : "", found->id ? found->id : "",
                        found->id ? "," : "");
}

static int fail_alive(ledger_lookup *lookup, const stored_run *found, error *err)
{
    error_set(err, "the %s of %s is still running", lookup->run->result.command,
              describe(lookup, found));
    error_detail(err, "its connections hold advisory lock %" PRIu64, found->process);
    return error_hint(err, "wait for it to end; runs that belong side by side each need an --id");
}

static int fail_other_tables(ledger_lookup *lookup, const stored_run *found, error *err)
{
    bool is_finished = is_state(found, "finished");

    error_set(err, "an earlier load of %s %s, and had %s too", describe(lookup, found),
              is_finished ? "has finished" : "is unfinished", found->shared_table);
    error_detail(err, "it had other tables than this run, or differed in --tables, so this run "
                      "can't take its place");
    if (is_finished)
        return error_hint(err, "to load this all the same, use another --id, or add --restart");
    return error_hint(err, "run it again as it was, with --resume%s",
                      found->has_saved ? ", which builds its deferred indexes"
                                       : "; or forget it, for all its tables, with --restart");
}

static int fail_unfinished(ledger_lookup *lookup, const stored_run *found, error *err)
{
    if (found->shared_table)
        return fail_other_tables(lookup, found, err);
    error_set(err, "an earlier %s of %s is unfinished", lookup->run->result.command,
              describe(lookup, found));
    error_detail(err,
                 "it was last started or stopped at %s, and part of it is committed; its ledger "
                 "is in schema %s",
                 found->changed, found->schema);
    return error_hint(err, "continue it with --resume%s%s, or forget it with --restart",
                      found->id ? " or --id " : "", found->id ? found->id : "");
}

static int fail_foreign(ledger_lookup *lookup, const stored_run *found, error *err)
{
    error_set(err, "an earlier %s of %s is unfinished, and its ledger belongs to role %s",
              lookup->run->result.command, describe(lookup, found), found->owner);
    return error_hint(err, "as that role, continue it with --resume, or forget it with --restart");
}

/* The definitions of a table's deferred indexes are kept for as long as that table exists. */
static int check_no_table_waits(ledger_lookup *lookup, const stored_run *found, error *err)
{
    PGresult *res;

    if (!found->has_saved || found->came_in_dump)
        return 0;
    if (pg_queryf(&res, lookup->conn, err,
                  "SELECT oid::pg_catalog.regclass FROM pg_catalog.pg_class WHERE oid = %" PRIu64,
                  found->mark))
        return -1;

    int status =
        PQntuples(res)
            ? error_set(err, "%s still lacks the indexes that were deferred when it was named %s",
                        PQgetvalue(res, 0, 0), lookup->table)
            : 0;
    PQclear(res);
    return status ? error_hint(err, "give it that name again and use --resume, or drop it") : 0;
}

/* The table that has its name now may be a copy that was made while they were missing. */
static int show_saved(ledger_lookup *lookup, const stored_run *found, error *err)
{
    PGresult *res;

    if (pg_queryf(&res, lookup->conn, err,
                  "SELECT step FROM %s.pghaul_run, pg_catalog.unnest(saved) WITH ORDINALITY AS s "
                  "(step, n)"
                  " WHERE number = %" PRIu64 " AND n %% 2 = 0 ORDER BY n",
                  found->schema, found->number))
        return -1;
    for (int i = 0; i < PQntuples(res); i++)
        run_warn(lookup->run, "an earlier table of this name was left without: %s",
                 PQgetvalue(res, i, 0));
    PQclear(res);
    return 0;
}

/* Another role's entry is only passed over. */
static int forget(ledger_lookup *lookup, const stored_run *found, error *err)
{
    if (found->owner)
        return 0;
    if (check_no_table_waits(lookup, found, err) ||
        (found->has_saved && show_saved(lookup, found, err)))
        return -1;
    if (found->has_work && !is_state(found, "ended"))
        run_note(lookup->run, "the unfinished %s of %s is forgotten; what it committed stays",
                 lookup->run->result.command, describe(lookup, found));
    if (store_remove_run(&(ledger_location){.schema = found->schema, .number = found->number},
                         lookup->run, lookup->conn, err))
        return -1;
    return store_find_schemas(&lookup->schemas, &lookup->memory, &lookup->request, lookup->run,
                              lookup->conn, err);
}

/* Saved definitions have the table's old name in them. */
static int check_usable(const stored_run *found, error *err)
{
    if (found->has_saved && found->is_renamed) {
        error_set(err, "the table was renamed while its deferred indexes were missing");
        return error_hint(err, "give it its old name again, and use --resume");
    }
    if (found->format <= LEDGER_FORMAT)
        return 0;
    error_set(err, "the ledger in schema %s has format %d, and this pghaul reads only up to %d",
              found->schema, found->format, LEDGER_FORMAT);
    return error_hint(err, "use the version of pghaul that wrote it");
}

static ledger_location *find_location(const ledger_lookup *lookup)
{
    ledger_location *place = lookup->run->retry->places;

    while (place && (place->is_removed || strcmp(place->database, pg_database(lookup->conn)) != 0))
        place = place->next;
    return place;
}

static int keep_location(ledger_lookup *lookup, const stored_run *found, ledger_state state,
                         error *err)
{
    retry_state *retry = lookup->run->retry;
    ledger_location *place = find_location(lookup);

    if (!place && (place = arena_alloc(&retry->memory, 1, sizeof *place))) {
        place->database = arena_text(&retry->memory, pg_database(lookup->conn));
        place->user = arena_text(&retry->memory, pg_user(lookup->conn));
        place->next = retry->places;
        retry->places = place;
    }
    if (!place)
        return error_no_memory(err);
    place->schema = arena_text(&retry->memory, found->schema);
    place->number = found->number;
    place->has_own_schema = lookup->request.has_own_schema &&
                            !lookup->run->options->ledger_schema &&
                            strncmp(found->schema, "\"pghaul_", 8) == 0;
    place->finished_inputs = arena_text(&retry->memory, lookup->finished_inputs);
    lookup->ledger->place = place;
    lookup->ledger->mark = found->mark;
    lookup->ledger->state = state;
    return arena_check(&retry->memory, err);
}

static int adopt_id(ledger_lookup *lookup, const stored_run *found, error *err)
{
    const char *sql =
        arena_printf(&lookup->memory, "UPDATE %s.pghaul_run SET id = $1 WHERE number = %" PRIu64,
                     found->schema, found->number);

    return lookup->id && !found->id ? pg_query(NULL, lookup->conn, sql, 1, &lookup->id, err) : 0;
}

static int resume(ledger_lookup *lookup, const stored_run *found, error *err)
{
    if (keep_location(lookup, found, LEDGER_RESUMED, err) || adopt_id(lookup, found, err))
        return -1;
    lookup->ledger->has_same_inputs = strcmp(found->inputs, lookup->request.inputs) == 0;
    return store_read_parts(lookup->ledger, lookup->conn, err);
}

static int start_afresh(ledger_lookup *lookup, stored_run *found, error *err)
{
    found->mark = lookup->request.mark;
    if (pg_executef(lookup->conn, err,
                    "DELETE FROM %s.pghaul_part WHERE run = %" PRIu64 ";"
                    "INSERT INTO %s.pghaul_witness VALUES (%" PRIu64 ");"
                    "UPDATE %s.pghaul_run SET mark = %" PRIu64 " WHERE number = %" PRIu64,
                    found->schema, found->number, found->schema, found->number, found->schema,
                    found->mark, found->number))
        return -1;
    return keep_location(lookup, found, LEDGER_NEW, err);
}

/* Indexes that it dropped must not be forgotten with it, so this run takes its place. */
static int restart(ledger_lookup *lookup, stored_run *found, error *err)
{
    const char *sql = arena_printf(
        &lookup->memory, "UPDATE %s.pghaul_run SET id = $1, inputs = $2 WHERE number = %" PRIu64,
        found->schema, found->number);

    if (found->has_saved && lookup->run->options->no_ledger)
        return error_set(err, "an earlier load's deferred indexes are in the ledger, so "
                              "--no-ledger can't be used yet");
    bool is_bare_copy = found->came_in_dump && !lookup->request.has_index;
    if (!found->has_saved || (found->mark != lookup->request.mark && !is_bare_copy))
        return forget(lookup, found, err);
    if (pg_query(NULL, lookup->conn, sql, 2, (const char *[]){lookup->id, lookup->request.inputs},
                 err))
        return -1;
    return start_afresh(lookup, found, err);
}

/* A table whose rows can't all be seen is taken to have some. */
static int find_emptiness(bool *is_empty, ledger_lookup *lookup, const char *table, error *err)
{
    int status = pg_askf(is_empty, lookup->conn, err,
                         "SELECT pg_catalog.set_config('row_security', 'off', true); SELECT NOT "
                         "EXISTS (SELECT FROM %s)",
                         table);

    return status && err->kind != ERROR_FAILED ? -1 : 0;
}

/* The tables of a finished load that are no longer those that it loaded. */
typedef struct remade_tables {
    const char *filled, *empty; /* one of each kind, or NULL; a table that is gone is empty */
    bool are_all_empty;
} remade_tables;

static int note_remade(remade_tables *all, ledger_lookup *lookup, const char *table,
                       uint64_t before, uint64_t now, error *err)
{
    bool is_remade = !now || (before && before != now), is_empty = !now;

    if (is_remade && now && find_emptiness(&is_empty, lookup, table, err))
        return -1;
    if (is_remade)
        *(is_empty ? &all->empty : &all->filled) = table;
    all->are_all_empty &= is_empty;
    return 0;
}

static int find_remade(remade_tables *out, ledger_lookup *lookup, const stored_run *found,
                       error *err)
{
    const ledger_tables *tables = lookup->request.tables;

    *out = (remade_tables){.are_all_empty = true};
    if (lookup->table)
        return note_remade(out, lookup, lookup->table, found->mark, lookup->request.mark, err);

    const char *before = found->oids, *now = tables ? tables->oids : "";
    for (size_t i = 0; *before && *now && tables && i < tables->names.count; i++) {
        if (note_remade(out, lookup, tables->names.items[i], strtoull(before, NULL, 10),
                        strtoull(now, NULL, 10), err))
            return -1;
        before += strcspn(before, ",") + (strchr(before, ',') != NULL);
        now += strcspn(now, ",") + (strchr(now, ',') != NULL);
    }
    return 0;
}

static int handle_finished(ledger_lookup *lookup, stored_run *found, error *err)
{
    const char *command = lookup->run->result.command;
    remade_tables remade;

    if (find_remade(&remade, lookup, found, err))
        return -1;
    if (remade.empty) {
        error_set(err,
                  "the load of %s finished at %s, but %s has since been made anew, and is empty",
                  describe(lookup, found), found->changed, remade.empty);
        if (!remade.are_all_empty)
            return error_hint(err, "to load all the tables again, add --restart and --truncate");
        run_note(lookup->run, "%s", err->message);
        return forget(lookup, found, err);
    }

    bool is_other_table = remade.filled != NULL;
    bool is_other_input = !fingerprints_agree(found->inputs, lookup->finished_inputs);
    error said;
    error_set(&said, "the %s of %s finished at %s, so there is nothing to do", command,
              describe(lookup, found), found->changed);
    if (is_other_table)
        error_detail(&said, "%s has been made anew since then, and has rows, as after a restore",
                     remade.filled);
    else if (is_other_input)
        error_detail(&said, "this run was given a different input, which has not been loaded");
    if (is_other_table || is_other_input)
        error_hint(&said, "to %s it all the same, use another --id, or add --restart", command);
    run_report(lookup->run, is_other_table || is_other_input ? "warning" : "note", &said);
    lookup->ledger->state = LEDGER_FINISHED;
    lookup->ledger->earlier = lookup->run->retry->total = found->total;
    return found->id ? 0 : forget(lookup, found, err);
}

/* This role can neither go on with it nor remove it. */
static int handle_foreign(ledger_lookup *lookup, const stored_run *found, error *err)
{
    return found->has_work && is_state(found, "running") ? fail_foreign(lookup, found, err) : 0;
}

static int handle_own(ledger_lookup *lookup, stored_run *found, error *err)
{
    const options *opts = lookup->run->options;
    bool continues = is_ours(lookup, found) || (ledger_is_required(opts) && !opts->restart);
    bool is_alive = false;

    if (check_usable(found, err))
        return -1;
    if (is_state(found, "finished"))
        return continues ? handle_finished(lookup, found, err) : forget(lookup, found, err);
    if (!is_ours(lookup, found) &&
        liveness_lock_is_alive(&is_alive, found->process, true, lookup->conn, err))
        return -1;
    if (is_alive)
        return fail_alive(lookup, found, err);
    if (found->owner)
        return handle_foreign(lookup, found, err);
    if (!continues && !opts->restart && found->has_work && is_state(found, "running"))
        return fail_unfinished(lookup, found, err);
    if (store_take_over(found, lookup->run, lookup->conn, err))
        return -1;
    if (!found->has_work && is_ours(lookup, found))
        return start_afresh(lookup, found, err);
    if (found->has_work && continues)
        return resume(lookup, found, err);
    if (found->has_work && !opts->restart && is_state(found, "running"))
        return fail_unfinished(lookup, found, err);
    return restart(lookup, found, err);
}

/* Names don't tell two pipes apart, nor a feed from the same one with a file more or less. */
static bool may_be_same_run(const ledger_lookup *lookup, const stored_run *found)
{
    if (lookup->id || found->id)
        return found->shared_table && is_same_run(lookup, found);
    return found->shared_table || strcmp(found->inputs, "-") == 0 ||
           strcmp(lookup->request.inputs, "-") == 0;
}

static int handle_other(ledger_lookup *lookup, stored_run *found, error *err)
{
    bool forgets = (lookup->run->options->restart && !lookup->own) || !is_state(found, "running");
    bool is_alive;

    if (check_usable(found, err) ||
        liveness_lock_is_alive(&is_alive, found->process, false, lookup->conn, err))
        return -1;
    if (found->shared_table && found->id && is_state(found, "finished"))
        return lookup->run->options->restart ? forget(lookup, found, err)
                                             : fail_other_tables(lookup, found, err);
    if (is_alive)
        return may_be_same_run(lookup, found) ? fail_alive(lookup, found, err) : 0;
    if (found->owner)
        return lookup->own ? 0 : handle_foreign(lookup, found, err);
    if ((forgets || !found->has_work) && store_take_over(found, lookup->run, lookup->conn, err))
        return -1;
    if (found->shared_table && found->has_saved)
        return fail_other_tables(lookup, found, err);
    if (forgets || !found->has_work)
        return restart(lookup, found, err);
    return lookup->own ? 0 : fail_unfinished(lookup, found, err);
}

/* Its shares of the input are not this run's, so neither can go on from the other. */
static int handle_other_division(ledger_lookup *lookup, stored_run *found, error *err)
{
    const options *opts = lookup->run->options;
    bool is_finished = is_state(found, "finished");
    bool may_be_same = is_same_run(lookup, found) || (!lookup->id && !found->id);
    bool is_alive = false;

    if (check_usable(found, err) ||
        (!is_finished &&
         liveness_lock_is_alive(&is_alive, found->process, false, lookup->conn, err)))
        return -1;
    if (is_alive ? !may_be_same : is_finished && !found->id)
        return 0;
    if (!is_alive && !is_finished && !found->owner &&
        store_take_over(found, lookup->run, lookup->conn, err))
        return -1;
    if (!is_alive && !found->has_saved && (opts->restart || !(is_finished || found->has_work)))
        return forget(lookup, found, err);

    const char *how = found->shard.count
                          ? arena_printf(&lookup->memory, "--shard %" PRIu64 "/%" PRIu64,
                                         found->shard.index, found->shard.count)
                          : "no --shard";
    error_set(err, "the %s load of %s has %s, and so divides its input in another way",
              is_alive      ? "running"
              : is_finished ? "finished"
                            : "unfinished",
              describe(lookup, found), how);
    return error_hint(err, "divide it in the same way%s",
                      is_alive || found->has_saved ? "" : ", or forget that run with --restart");
}

/* Leaves only the runs of this same shard, and those with other tables. */
static int handle_other_shards(ledger_lookup *lookup, bool is_retry, error *err)
{
    shard_option own = lookup->request.shard;
    size_t kept = 0;

    for (size_t i = 0; i < lookup->count; i++) {
        stored_run *found = &lookup->runs[i];

        if (found->shared_table ||
            (found->shard.count == own.count && found->shard.index == own.index))
            lookup->runs[kept++] = *found;
        else if (found->shard.count != own.count && !is_retry &&
                 handle_other_division(lookup, found, err))
            return -1;
    }
    lookup->count = kept;
    return 0;
}

static int handle_all(ledger_lookup *lookup, error *err)
{
    bool is_retry = find_location(lookup) != NULL;

    if (store_find_schemas(&lookup->schemas, &lookup->memory, &lookup->request, lookup->run,
                           lookup->conn, err) ||
        store_find_runs(&lookup->runs, &lookup->count, &lookup->memory, &lookup->schemas,
                        &lookup->request, lookup->run, lookup->conn, err) ||
        handle_other_shards(lookup, is_retry, err) || choose_own(lookup, err))
        return -1;
    if (is_retry && !(lookup->own && is_ours(lookup, lookup->own)))
        return error_set(err, "another run has taken this one's ledger over, or has removed it");
    if (lookup->own && handle_own(lookup, lookup->own, err))
        return -1;
    for (size_t i = 0;
         lookup->runs && !is_retry && lookup->ledger->state == LEDGER_NONE && i < lookup->count;
         i++)
        if (&lookup->runs[i] != lookup->own && handle_other(lookup, &lookup->runs[i], err))
            return -1;
    return 0;
}

static int go_without(ledger_lookup *lookup, error *err)
{
    char sqlstate[sizeof err->sqlstate];

    memcpy(sqlstate, err->sqlstate, sizeof sqlstate);
    error_set(err, "could not create the ledger: %s", err->message);
    memcpy(err->sqlstate, sqlstate, sizeof sqlstate);
    error_hint(err, "--ledger-schema names another schema for it");
    if (ledger_is_required(lookup->run->options))
        return -1;
    error_detail(err, "the run goes on, but can't be resumed, and won't reconnect");
    run_report(lookup->run, "warning", err);
    atomic_store(&lookup->run->retry->has_gap, true);
    return 0;
}

static int start_new(ledger_lookup *lookup, error *err)
{
    stored_run added = {.mark = lookup->request.mark};

    if (store_add_run(&added, &lookup->memory, &lookup->schemas, &lookup->request, lookup->run,
                      lookup->conn, err))
        return err->kind == ERROR_FAILED ? go_without(lookup, err) : -1;
    return keep_location(lookup, &added, LEDGER_NEW, err);
}

static int look_up_runs(ledger_lookup *lookup, error *err)
{
    bool is_wanted = lookup->request.is_wanted;

    if (arena_check(&lookup->memory, err) ||
        (!is_wanted && store_find_schemas(&lookup->schemas, &lookup->memory, &lookup->request,
                                          lookup->run, lookup->conn, err)))
        return -1;
    if (!is_wanted && lookup->schemas.count == 0)
        return 0;

    if (liveness_lock_keep(lookup->run, lookup->conn, err) ||
        pg_execute(lookup->conn, "SELECT pg_catalog.pg_advisory_lock(" STORE_LOCK ")", err) ||
        handle_all(lookup, err) ||
        (is_wanted && lookup->ledger->state == LEDGER_NONE && start_new(lookup, err)))
        return -1;
    return pg_execute(lookup->conn, "SELECT pg_catalog.pg_advisory_unlock(" STORE_LOCK ")", err);
}

int ledger_open(ledger *out, run *r, pg_conn *conn, const ledger_request *request, error *err)
{
    ledger_lookup lookup = {.ledger = out, .run = r, .conn = conn, .request = *request};

    assert(r->retry);
    *out = (ledger){.run = r,
                    .oids = request->tables ? request->tables->oids : NULL,
                    .is_load = request->is_load};
    lookup.request.target = store_name_request(&lookup.memory, request);
    lookup.request.inputs = store_escape(&lookup.memory, request->inputs);
    lookup.request.is_wanted = request->is_wanted && !r->options->no_ledger;
    lookup.id = store_escape(&lookup.memory, r->options->id);
    lookup.table = request->is_load ? request->target : NULL;
    lookup.finished_inputs =
        lookup.id ? fingerprint_add(&lookup.memory, r, lookup.request.inputs, r->retry->inputs)
                  : lookup.request.inputs;

    int status = look_up_runs(&lookup, err);
    r->retry->has_read_ledger |= status == 0;
    arena_free(&lookup.memory);
    return status;
}

void ledger_free(ledger *lg)
{
    free(lg->ranges);
    *lg = (ledger){0};
}
