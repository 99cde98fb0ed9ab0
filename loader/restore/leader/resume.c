/* The director's use of the ledger: numbering steps, and passing over those that are done. */
#include <string.h>
#include <strings.h>

#include "loader/ledger/retry.h"
#include "loader/restore/counters.h"
#include "loader/restore/exec/ledger_record.h"
#include "loader/restore/leader/leader.h"

static bool is_resuming(const director *d)
{
    const run *r = d->restoration->run;

    return r->recovery.attempt || (ledger_is_required(r->options) && !r->options->restart);
}

static ledger_request make_request(director *d, bool is_wanted)
{
    return (ledger_request){
        .target = "",
        .inputs = recover_name_inputs(&d->memory, d->restoration->run),
        .mark = d->oid_mark,
        .is_wanted = is_wanted,
        .has_own_schema = true,
    };
}

static int take_bearings(director *d, error *err)
{
    const ledger *lg = &d->restoration->ledger;
    bookmark *b = &d->bookmark;
    size_t count;
    const ledger_range *stop = ledger_find(&count, lg, UNIT_STOP);

    if (stop) {
        error_set(err,
                  "from here on, the script's work depends on its session, and wasn't recorded");
        error_at(err, d->restoration->file, stop->count);
        return ledger_refuse(err);
    }
    d->oid_mark = (uint32_t)lg->mark;
    b->next = ledger_find(&b->left, lg, UNIT_STATEMENTS);
    for (const ledger_range *r = lg->ranges; r < lg->ranges + lg->range_count; r++) {
        uint64_t last = r->unit == UNIT_STATEMENTS ? r->first + r->count - 1 : r->unit;

        if (r->unit == UNIT_BEGUN)
            b->begun = r->first;
        else if (r->unit != UNIT_AFTER_SCHEMA && last > b->furthest)
            b->furthest = last;
    }
    return 0;
}

int director_open_ledger(director *d, bool is_wanted, error *err)
{
    restoration *rs = d->restoration;
    ledger_request request = make_request(d, is_wanted);

    ledger_free(&rs->ledger);
    if (director_settle(d, err) || session_enter(d->main, d->window.own, err) ||
        ledger_open(&rs->ledger, rs->run, d->main->lane.conn, &request, err))
        return -1;
    d->bookmark.is_open = is_wanted || director_is_atomic(d) || ledger_is_kept(&rs->ledger);
    d->bookmark.is_over = rs->ledger.state == LEDGER_FINISHED;
    atomic_store(&rs->is_recording, ledger_is_kept(&rs->ledger));
    if (rs->ledger.place)
        name_map_put(&d->visited, &d->memory, NULL, rs->ledger.place->database,
                     (void *)rs->ledger.place);
    return rs->ledger.state == LEDGER_RESUMED ? take_bearings(d, err) : 0;
}

/* Databases */

static int find_database(bool *exists, director *d, const char *name, error *err)
{
    static const char sql[] = "SELECT FROM pg_catalog.pg_database WHERE datname = $1"
                              " AND datallowconn AND datname <> pg_catalog.current_database()";
    PGresult *res;

    if (director_settle(d, err) || session_enter(d->main, d->state, err) ||
        pg_query(&res, d->main->lane.conn, sql, 1, &name, err))
        return -1;
    *exists = PQntuples(res) > 0;
    PQclear(res);
    return 0;
}

static int look_into(ledger_state *found, director *d, const char *name, error *err)
{
    restoration *rs = d->restoration;
    ledger_request request = make_request(d, false);
    pg_conn *conn;
    ledger lg;

    if (connector_open(&conn, &rs->connector, name, err))
        return is_resuming(d) || err->kind == ERROR_STOPPED ? -1 : 0;

    int status = ledger_open(&lg, rs->run, conn, &request, err);
    *found = lg.state;
    ledger_free(&lg);
    pg_close(conn);
    return status;
}

/* These aren't recorded. A database was dropped and created already if it has this run's ledger. */
static int consult_database(bool *runs, director *d, const step *next, error *err)
{
    const statement *about = &next->about;
    bool drops = strncasecmp(next->text, "DROP", 4) == 0;
    ledger_place *own =
        about->object.name ? name_map_get(&d->visited, NULL, about->object.name) : NULL;
    ledger_state found = LEDGER_NONE;
    bool exists = false;

    if (!about->object.name || !(drops || about->creates) || session_in_transaction(d->main))
        return 0;
    if (own && drops) {
        own->is_removed = true;
        name_map_put(&d->visited, &d->memory, NULL, about->object.name, NULL);
    }
    if (!own && (find_database(&exists, d, about->object.name, err) ||
                 (exists && look_into(&found, d, about->object.name, err))))
        return -1;
    d->bookmark.is_over = found == LEDGER_FINISHED;
    *runs = found == LEDGER_NONE && !(exists && about->creates && is_resuming(d));
    return 0;
}

/* Steps */

static int fail_changed(director *d, const step *next, error *err)
{
    error_set(err, "statements that were committed have changed, or other flags select them");
    error_at(err, d->restoration->file, next->line);
    return ledger_refuse(err);
}

static int count_passed(director *d, const step *next, bool is_ours, error *err)
{
    restoration *rs = d->restoration;
    const statement *about = &next->about;
    bool creates_table = about->kind == STATEMENT_CREATE && strcmp(about->type, "TABLE") == 0;
    result_table rows = {.rows = 1 + about->more_rows, .bytes = next->length};
    result_table none = {0};

    d->has_loaded |= about->kind == STATEMENT_INSERT;
    tally_statements(rs, is_ours && item_is_counted(about->kind), false);
    if (!creates_table && about->kind != STATEMENT_INSERT)
        return 0;

    target *table = target_get(&rs->targets, about->table, d->state->charset);
    if (!table)
        return error_no_memory(err);
    *(creates_table ? &table->is_created : &table->is_stale) = true;
    if (!creates_table)
        tally_passed(rs, table, is_ours ? &rows : &none, is_ours ? &none : &rows);
    return 0;
}

/* A view that was refreshed while rows were missing is refreshed again. */
static int pass_over(bool *runs, director *d, const step *next, uint64_t hash, error *err)
{
    bookmark *b = &d->bookmark;
    const ledger_range *range = b->next;

    b->sum = (b->number == range->first ? 0 : b->sum) + hash;
    if (b->number + 1 == range->first + range->count && b->sum != range->hash)
        return fail_changed(d, next, err);
    if (next->about.kind == STATEMENT_REFRESH && director_settle(d, err))
        return -1;
    *runs = next->about.kind == STATEMENT_REFRESH && atomic_load(&d->restoration->run->rows);
    return *runs ? 0 : count_passed(d, next, range->is_ours, err);
}

/* Running a statement after those that followed it could undo their work, as a DROP would. */
static bool can_run_late(const director *d, const step *next)
{
    const statement *about = &next->about;
    bool is_generated = restoration_is_generated(d->restoration);

    switch (about->kind) {
    case STATEMENT_BEGIN:
    case STATEMENT_COMMIT:
    case STATEMENT_ROLLBACK:
    case STATEMENT_STATISTICS:
        return true;
    case STATEMENT_DROP:
    case STATEMENT_OTHER:
        return false;
    case STATEMENT_GLOBAL:
        return is_generated && about->creates;
    case STATEMENT_LARGE_OBJECT:
        return is_generated && !strstr(next->text, "lo_unlink");
    case STATEMENT_ALTER:
        return is_generated && about->section != SECTION_DATA;
    case STATEMENT_COPY:
    case STATEMENT_INDEX:
    case STATEMENT_KEY:
    case STATEMENT_FOREIGN_KEY:
        return is_generated || !d->bookmark.transaction.count;
    default:
        return is_generated || director_harmless_failure(d, about);
    }
}

static int fail_again(director *d, const step *next, error *err)
{
    arena memory = {0};
    item it;

    item_from_step(&it, &memory, next, d->state);
    error_set(err, "it failed in an earlier run, and it is not safe to run it this late");

    int status = tally_failure(d->restoration, &it, err);
    arena_free(&memory);
    return status;
}

static int settle_doubt(director *d, const step *next, error *err)
{
    static const char *const repeatable[] = {"VACUUM", "REINDEX", "CLUSTER", "ALTER SYSTEM"};

    for (size_t i = 0; i < sizeof repeatable / sizeof *repeatable; i++)
        if (strncasecmp(next->text, repeatable[i], strlen(repeatable[i])) == 0)
            return 0;
    d->bookmark.may_exist = next->about.kind == STATEMENT_GLOBAL;
    if (d->bookmark.may_exist)
        return 0;
    error_set(err, "this statement runs outside any transaction, and may be partly done");
    error_at(err, d->restoration->file, next->line);
    return ledger_refuse(err);
}

static bool is_in_script_transaction(const director *d)
{
    return !director_is_atomic(d) && session_in_transaction(d->main);
}

/* A script's transaction is recorded as a whole, by one more statement just before its COMMIT. */
static int join_transaction(director *d, const step *next, uint64_t hash, error *err)
{
    bookmark *b = &d->bookmark;

    if (!b->transaction.count) {
        b->transaction = (ledger_range){.unit = UNIT_STATEMENTS, .first = b->number};
        b->errors = tally_count_errors(d->restoration);
        b->is_written = false;
    }
    b->transaction.count++;
    b->transaction.hash += hash;
    if (next->kind != STEP_SQL || next->about.kind != STATEMENT_COMMIT)
        return 0;

    item it = {.text = "SELECT",
               .length = 6,
               .state = d->state,
               .object = "COMMIT",
               .line = next->line,
               .harmless = "25006",
               .is_quiet = true,
               .range = b->transaction};
    int status = director_run_alone(d, &it, err);
    b->is_written = it.succeeded;
    return status;
}

static int consult_step(bool *runs, director *d, const step *next, error *err)
{
    bookmark *b = &d->bookmark;
    uint64_t hash = cursor_hash(next->text, next->length, ++b->number);

    for (; b->left && b->next->first + b->next->count <= b->number; b->left--)
        b->next++;
    if (b->left && b->next->first <= b->number)
        return pass_over(runs, d, next, hash, err);
    if (b->number == b->begun && b->number > b->furthest && settle_doubt(d, next, err))
        return -1;
    if (!record_is_on(d->restoration))
        return 0;
    if (is_in_script_transaction(d) ||
        (next->about.kind == STATEMENT_BEGIN && !director_is_atomic(d))) {
        if (join_transaction(d, next, hash, err))
            return -1;
    } else {
        d->window.range = (ledger_range){UNIT_STATEMENTS, b->number, 1, hash, false};
    }
    d->window.is_late = b->number < b->furthest;
    *runs = !d->window.is_late || can_run_late(d, next);
    return *runs || (next->about.drops && director_harmless_failure(d, &next->about))
               ? 0
               : fail_again(d, next, err);
}

/* Closing the ledger must not set these off. Their names go into SQL that is UTF-8. */
static void note_event_trigger(director *d, const statement *about)
{
    restoration *rs = d->restoration;
    arena *memory = &rs->run->recovery.memory;
    buffer name = {0};

    if (!rs->ledger.place || !about->creates || !about->object.name ||
        strcmp(about->type, "EVENT TRIGGER") != 0)
        return;
    charset_append_utf8(&name, d->state->charset, about->object.name, strlen(about->object.name));
    text_list_add(&rs->ledger.place->event_triggers, memory,
                  arena_text(memory, buffer_text(&name)));
    buffer_free(&name);
}

int director_consult(bool *runs, director *d, const step *next, error *err)
{
    bookmark *b = &d->bookmark;

    *runs = true;
    d->window.range = (ledger_range){0};
    d->window.is_late = b->may_exist = false;
    if (next->about.kind == STATEMENT_SET)
        return 0;
    if (strncmp(next->about.type, "DATABASE", 8) == 0)
        return consult_database(runs, d, next, err);
    if (!b->is_open && director_open_ledger(d, true, err))
        return -1;
    note_event_trigger(d, &next->about);
    *runs = !b->is_over;
    return *runs ? consult_step(runs, d, next, err) : 0;
}

/* One that was rolled back on purpose, or could not write, is done with all the same. */
int director_conclude_step(director *d, error *err)
{
    bookmark *b = &d->bookmark;
    ledger_range range = b->transaction;

    if (!range.count || session_in_transaction(d->main))
        return 0;
    b->transaction.count = 0;
    if (b->is_written || b->errors != tally_count_errors(d->restoration) ||
        !record_is_on(d->restoration))
        return 0;
    return record_alone(d->main, range, err);
}

int director_check_end(director *d, error *err)
{
    if (d->bookmark.number >= d->bookmark.furthest || atomic_load(&d->restoration->is_cut))
        return 0;
    error_set(err, "the dump ends before work that was committed, or other flags select from it");
    return ledger_refuse(err);
}
