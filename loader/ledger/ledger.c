/* Decides what a run does about those that came before it. */
#include "loader/ledger/ledger.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "loader/ledger/fingerprint.h"
#include "loader/ledger/store.h"
#include "loader/run/liveness_lock.h"

typedef struct meeting {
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
} meeting;

int ledger_refuse(error *err)
{
    uint64_t line = err->line;
    char file[sizeof err->file];

    memcpy(file, err->file, sizeof file);
    error_set(err, "can't resume: %s", err->message);
    error_hint(err, "remove what the earlier run committed, and start again with --restart");
    return error_at(err, file, line);
}

static bool is_state(const stored_run *found, const char *state)
{
    return strcmp(found->state, state) == 0;
}

static bool is_ours(const meeting *m, const stored_run *found)
{
    return found->process == m->run->recovery.process;
}

static bool is_same_run(const meeting *m, const stored_run *found)
{
    if (m->id || found->id)
        return m->id && found->id && strcmp(m->id, found->id) == 0;
    return strcmp(m->request.inputs, found->inputs) == 0;
}

/* With --resume the input may have another name now, or be a pipe. Its hashes will tell. */
static int choose_own(meeting *m, error *err)
{
    for (size_t i = 0; i < m->count; i++) {
        bool is_better =
            !m->own || (m->own->owner && is_state(m->own, "finished") && !is_ours(m, m->own));

        if (is_ours(m, &m->runs[i]) || (is_better && is_same_run(m, &m->runs[i])))
            m->own = &m->runs[i];
    }
    if (m->own || !m->run->options->resume)
        return 0;
    for (size_t i = 0; i < m->count; i++) {
        stored_run *found = &m->runs[i];

        if (!is_state(found, "running") || (m->id && found->id) || !found->has_work)
            continue;
        if (m->own) {
            error_set(err, "several runs are unfinished, so --resume can't tell which is meant");
            return error_hint(err, "give the --id, or the same file names, of one of them");
        }
        m->own = found;
    }
    return 0;
}

static const char *describe(meeting *m, const stored_run *found)
{
    const char *name = strcmp(found->inputs, "-") ? found->inputs : "a pipe";

    return arena_printf(&m->memory, "%.*s%s%s%s", (int)fingerprint_name_length(name), name,
                        found->id ? ", with --id " : "", found->id ? found->id : "",
                        found->id ? "," : "");
}

static int fail_alive(meeting *m, const stored_run *found, error *err)
{
    error_set(err, "the %s of %s is still running", m->run->result.command, describe(m, found));
    error_detail(err, "its connections hold advisory lock %" PRIu64, found->process);
    return error_hint(err, "wait for it to end; runs that belong side by side each need an --id");
}

static int fail_unfinished(meeting *m, const stored_run *found, error *err)
{
    error_set(err, "an earlier %s of %s is unfinished", m->run->result.command, describe(m, found));
    error_detail(err,
                 "it was last started or stopped at %s, and part of it is committed; its ledger "
                 "is in schema %s",
                 found->changed, found->schema);
    return error_hint(err, "continue it with --resume%s%s, or forget it with --restart",
                      found->id ? " or --id " : "", found->id ? found->id : "");
}

static int fail_foreign(meeting *m, const stored_run *found, error *err)
{
    error_set(err, "an earlier %s of %s is unfinished, and its ledger belongs to role %s",
              m->run->result.command, describe(m, found), found->owner);
    return error_hint(err, "as that role, continue it with --resume, or forget it with --restart");
}

/* The definitions of a table's deferred indexes are kept for as long as that table exists. */
static int check_no_table_waits(meeting *m, const stored_run *found, error *err)
{
    PGresult *res;

    if (!found->has_saved || found->came_in_dump)
        return 0;
    if (pg_queryf(&res, m->conn, err,
                  "SELECT oid::pg_catalog.regclass FROM pg_catalog.pg_class WHERE oid = %" PRIu64,
                  found->mark))
        return -1;

    int status =
        PQntuples(res)
            ? error_set(err, "%s still lacks the indexes that were deferred when it was named %s",
                        PQgetvalue(res, 0, 0), m->table)
            : 0;
    PQclear(res);
    return status ? error_hint(err, "give it that name again and use --resume, or drop it") : 0;
}

/* The table that has its name now may be a copy that was made while they were missing. */
static int show_saved(meeting *m, const stored_run *found, error *err)
{
    PGresult *res;

    if (pg_queryf(&res, m->conn, err,
                  "SELECT step FROM %s.pghaul_run, pg_catalog.unnest(saved) WITH ORDINALITY AS s "
                  "(step, n)"
                  " WHERE number = %" PRIu64 " AND n %% 2 = 0 ORDER BY n",
                  found->schema, found->number))
        return -1;
    for (int i = 0; i < PQntuples(res); i++)
        run_warn(m->run, "an earlier table of this name was left without: %s",
                 PQgetvalue(res, i, 0));
    PQclear(res);
    return 0;
}

/* Another role's entry is only passed over. */
static int forget(meeting *m, const stored_run *found, error *err)
{
    if (found->owner)
        return 0;
    if (check_no_table_waits(m, found, err) || (found->has_saved && show_saved(m, found, err)))
        return -1;
    if (found->has_work && !is_state(found, "ended"))
        run_note(m->run, "the unfinished %s of %s is forgotten; what it committed stays",
                 m->run->result.command, describe(m, found));
    if (store_remove_run(&(ledger_place){.schema = found->schema, .number = found->number}, m->run,
                         m->conn, err))
        return -1;
    return store_find_schemas(&m->schemas, &m->memory, &m->request, m->run, m->conn, err);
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

static ledger_place *find_place(const meeting *m)
{
    ledger_place *place = m->run->recovery.places;

    while (place && (place->is_removed || strcmp(place->database, PQdb(m->conn->raw)) != 0))
        place = place->next;
    return place;
}

static int keep_place(meeting *m, const stored_run *found, ledger_state state, error *err)
{
    recovery *rec = &m->run->recovery;
    ledger_place *place = find_place(m);

    if (!place && (place = arena_alloc(&rec->memory, 1, sizeof *place))) {
        place->database = arena_text(&rec->memory, PQdb(m->conn->raw));
        place->user = arena_text(&rec->memory, PQuser(m->conn->raw));
        place->next = rec->places;
        rec->places = place;
    }
    if (!place)
        return error_no_memory(err);
    place->schema = arena_text(&rec->memory, found->schema);
    place->number = found->number;
    place->has_own_schema = m->request.has_own_schema && !m->run->options->ledger_schema &&
                            strncmp(found->schema, "\"pghaul_", 8) == 0;
    place->finished_inputs = arena_text(&rec->memory, m->finished_inputs);
    m->ledger->place = place;
    m->ledger->mark = found->mark;
    m->ledger->state = state;
    return arena_check(&rec->memory, err);
}

static int adopt_id(meeting *m, const stored_run *found, error *err)
{
    const char *sql =
        arena_printf(&m->memory, "UPDATE %s.pghaul_run SET id = $1 WHERE number = %" PRIu64,
                     found->schema, found->number);

    return m->id && !found->id ? pg_query(NULL, m->conn, sql, 1, &m->id, err) : 0;
}

static int resume(meeting *m, const stored_run *found, error *err)
{
    if (keep_place(m, found, LEDGER_RESUMED, err) || adopt_id(m, found, err))
        return -1;
    m->ledger->has_same_inputs = strcmp(found->inputs, m->request.inputs) == 0;
    return store_read_parts(m->ledger, m->conn, err);
}

static int start_afresh(meeting *m, stored_run *found, error *err)
{
    found->mark = m->request.mark;
    if (pg_executef(m->conn, err,
                    "DELETE FROM %s.pghaul_part WHERE run = %" PRIu64 ";"
                    "INSERT INTO %s.pghaul_witness VALUES (%" PRIu64 ");"
                    "UPDATE %s.pghaul_run SET mark = %" PRIu64 " WHERE number = %" PRIu64,
                    found->schema, found->number, found->schema, found->number, found->schema,
                    found->mark, found->number))
        return -1;
    return keep_place(m, found, LEDGER_NEW, err);
}

/* Indexes that it dropped must not be forgotten with it, so this run takes its place. */
static int restart(meeting *m, stored_run *found, error *err)
{
    const char *sql = arena_printf(
        &m->memory, "UPDATE %s.pghaul_run SET id = $1, inputs = $2 WHERE number = %" PRIu64,
        found->schema, found->number);

    if (found->has_saved && m->run->options->no_ledger)
        return error_set(err, "an earlier load's deferred indexes are in the ledger, so "
                              "--no-ledger can't be used yet");
    bool is_bare_copy = found->came_in_dump && !m->request.has_index;
    if (!found->has_saved || (found->mark != m->request.mark && !is_bare_copy))
        return forget(m, found, err);
    if (pg_query(NULL, m->conn, sql, 2, (const char *[]){m->id, m->request.inputs}, err))
        return -1;
    return start_afresh(m, found, err);
}

/* A table whose rows can't all be seen is taken to have some. */
static int find_emptiness(bool *is_empty, meeting *m, error *err)
{
    int status = pg_askf(is_empty, m->conn, err,
                         "SELECT pg_catalog.set_config('row_security', 'off', true); SELECT NOT "
                         "EXISTS (SELECT FROM %s)",
                         m->table);

    return status && err->kind != ERROR_FAILED ? -1 : 0;
}

static int meet_finished(meeting *m, stored_run *found, error *err)
{
    const char *command = m->run->result.command;
    bool is_other_table = m->table && found->mark != m->request.mark;
    bool is_empty = false;

    if (is_other_table && find_emptiness(&is_empty, m, err))
        return -1;
    if (is_empty) {
        run_note(m->run,
                 "the load of %s finished at %s, but %s has since been made anew, and is empty",
                 describe(m, found), found->changed, m->table);
        return forget(m, found, err);
    }

    bool is_other_input = !fingerprints_agree(found->inputs, m->finished_inputs);
    error said;
    error_set(&said, "the %s of %s finished at %s, so there is nothing to do", command,
              describe(m, found), found->changed);
    if (is_other_table)
        error_detail(&said, "%s has been made anew since then, and has rows, as after a restore",
                     m->table);
    else if (is_other_input)
        error_detail(&said, "this run was given a different input, which has not been loaded");
    if (is_other_table || is_other_input)
        error_hint(&said, "to %s it all the same, use another --id, or add --restart", command);
    run_report(m->run, is_other_table || is_other_input ? "warning" : "note", &said);
    m->ledger->state = LEDGER_FINISHED;
    m->ledger->earlier = m->run->recovery.total = found->total;
    return found->id ? 0 : forget(m, found, err);
}

/* This role can neither go on with it nor remove it. */
static int meet_foreign(meeting *m, const stored_run *found, error *err)
{
    return found->has_work && is_state(found, "running") ? fail_foreign(m, found, err) : 0;
}

static int meet_own(meeting *m, stored_run *found, error *err)
{
    const options *opts = m->run->options;
    bool continues = is_ours(m, found) || (ledger_is_required(opts) && !opts->restart);
    bool is_alive = false;

    if (check_usable(found, err))
        return -1;
    if (is_state(found, "finished"))
        return continues ? meet_finished(m, found, err) : forget(m, found, err);
    if (!is_ours(m, found) && presence_is_alive(&is_alive, found->process, true, m->conn, err))
        return -1;
    if (is_alive)
        return fail_alive(m, found, err);
    if (found->owner)
        return meet_foreign(m, found, err);
    if (!continues && !opts->restart && found->has_work && is_state(found, "running"))
        return fail_unfinished(m, found, err);
    if (store_take_over(found, m->run, m->conn, err))
        return -1;
    if (!found->has_work && is_ours(m, found))
        return start_afresh(m, found, err);
    if (found->has_work && continues)
        return resume(m, found, err);
    if (found->has_work && !opts->restart && is_state(found, "running"))
        return fail_unfinished(m, found, err);
    return restart(m, found, err);
}

/* Two pipes can't be told apart, so a second one may well be the first one again. */
static int meet_other(meeting *m, stored_run *found, error *err)
{
    bool may_be_same = !m->id && !found->id &&
                       (strcmp(found->inputs, "-") == 0 || strcmp(m->request.inputs, "-") == 0);
    bool forgets = (m->run->options->restart && !m->own) || !is_state(found, "running");
    bool is_alive;

    if (check_usable(found, err) ||
        presence_is_alive(&is_alive, found->process, false, m->conn, err))
        return -1;
    if (is_alive)
        return may_be_same ? fail_alive(m, found, err) : 0;
    if (found->owner)
        return m->own ? 0 : meet_foreign(m, found, err);
    if ((forgets || !found->has_work) && store_take_over(found, m->run, m->conn, err))
        return -1;
    if (forgets || !found->has_work)
        return restart(m, found, err);
    return m->own ? 0 : fail_unfinished(m, found, err);
}

/* Its shares of the input are not this run's, so neither can go on from the other. */
static int meet_other_division(meeting *m, stored_run *found, error *err)
{
    const options *opts = m->run->options;
    bool is_finished = is_state(found, "finished");
    bool may_be_same = is_same_run(m, found) || (!m->id && !found->id);
    bool is_alive = false;

    if (check_usable(found, err) ||
        (!is_finished && presence_is_alive(&is_alive, found->process, false, m->conn, err)))
        return -1;
    if (is_alive ? !may_be_same : is_finished && !found->id)
        return 0;
    if (!is_alive && !is_finished && !found->owner && store_take_over(found, m->run, m->conn, err))
        return -1;
    if (!is_alive && !found->has_saved && (opts->restart || !(is_finished || found->has_work)))
        return forget(m, found, err);

    const char *how = found->shard.count ? arena_printf(&m->memory, "--shard %" PRIu64 "/%" PRIu64,
                                                        found->shard.index, found->shard.count)
                                         : "no --shard";
    error_set(err, "the %s load of %s has %s, and so divides its input in another way",
              is_alive      ? "running"
              : is_finished ? "finished"
                            : "unfinished",
              describe(m, found), how);
    return error_hint(err, "divide it in the same way%s",
                      is_alive || found->has_saved ? "" : ", or forget that run with --restart");
}

/* Leaves only the runs of this same shard. */
static int meet_other_shards(meeting *m, bool is_retry, error *err)
{
    shard_option own = m->request.shard;
    size_t kept = 0;

    for (size_t i = 0; i < m->count; i++) {
        stored_run *found = &m->runs[i];

        if (found->shard.count == own.count && found->shard.index == own.index)
            m->runs[kept++] = *found;
        else if (found->shard.count != own.count && !is_retry && meet_other_division(m, found, err))
            return -1;
    }
    m->count = kept;
    return 0;
}

static int meet_all(meeting *m, error *err)
{
    bool is_retry = find_place(m) != NULL;

    if (store_find_schemas(&m->schemas, &m->memory, &m->request, m->run, m->conn, err) ||
        store_find_runs(&m->runs, &m->count, &m->memory, &m->schemas, &m->request, m->run, m->conn,
                        err) ||
        meet_other_shards(m, is_retry, err) || choose_own(m, err))
        return -1;
    if (is_retry && !(m->own && is_ours(m, m->own)))
        return error_set(err, "another run has taken this one's ledger over, or has removed it");
    if (m->own && meet_own(m, m->own, err))
        return -1;
    for (size_t i = 0; m->runs && !is_retry && m->ledger->state == LEDGER_NONE && i < m->count; i++)
        if (&m->runs[i] != m->own && meet_other(m, &m->runs[i], err))
            return -1;
    return 0;
}

static int go_without(meeting *m, error *err)
{
    char sqlstate[sizeof err->sqlstate];

    memcpy(sqlstate, err->sqlstate, sizeof sqlstate);
    error_set(err, "could not create the ledger: %s", err->message);
    memcpy(err->sqlstate, sqlstate, sizeof sqlstate);
    error_hint(err, "--ledger-schema names another schema for it");
    if (ledger_is_required(m->run->options))
        return -1;
    error_detail(err, "the run goes on, but can't be resumed, and won't reconnect");
    run_report(m->run, "warning", err);
    atomic_store(&m->run->recovery.has_gap, true);
    return 0;
}

static int start_new(meeting *m, error *err)
{
    stored_run added = {.mark = m->request.mark};

    if (store_add_run(&added, &m->memory, &m->schemas, &m->request, m->run, m->conn, err))
        return err->kind == ERROR_FAILED ? go_without(m, err) : -1;
    return keep_place(m, &added, LEDGER_NEW, err);
}

static int hold_meeting(meeting *m, error *err)
{
    bool is_wanted = m->request.is_wanted;

    if (arena_check(&m->memory, err) ||
        (!is_wanted &&
         store_find_schemas(&m->schemas, &m->memory, &m->request, m->run, m->conn, err)))
        return -1;
    if (!is_wanted && m->schemas.count == 0)
        return 0;

    if (presence_keep(m->run, m->conn, err) ||
        pg_execute(m->conn, "SELECT pg_catalog.pg_advisory_lock(" STORE_LOCK ")", err) ||
        meet_all(m, err) || (is_wanted && m->ledger->state == LEDGER_NONE && start_new(m, err)))
        return -1;
    return pg_execute(m->conn, "SELECT pg_catalog.pg_advisory_unlock(" STORE_LOCK ")", err);
}

int ledger_open(ledger *out, run *r, pg_conn *conn, const ledger_request *request, error *err)
{
    meeting m = {.ledger = out, .run = r, .conn = conn, .request = *request};

    *out = (ledger){.run = r, .is_load = request->is_load};
    m.request.target = store_escape(&m.memory, request->target);
    m.request.inputs = store_escape(&m.memory, request->inputs);
    m.request.is_wanted = request->is_wanted && !r->options->no_ledger;
    m.id = store_escape(&m.memory, r->options->id);
    m.table = request->is_load ? request->target : NULL;
    m.finished_inputs =
        m.id ? fingerprint_add(&m.memory, m.request.inputs, &r->options->inputs) : m.request.inputs;

    int status = hold_meeting(&m, err);
    r->recovery.is_informed |= status == 0;
    arena_free(&m.memory);
    return status;
}

void ledger_free(ledger *lg)
{
    free(lg->ranges);
    *lg = (ledger){0};
}
