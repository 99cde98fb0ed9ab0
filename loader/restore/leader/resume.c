/* The leader's use of the ledger: numbering steps, and passing over those that are done. */
#include <string.h>
#include <strings.h>

#include "loader/ledger/retry.h"
#include "loader/pg/sqlstate.h"
#include "loader/restore/counters.h"
#include "loader/restore/exec/ledger_record.h"
#include "loader/restore/leader/leader.h"

static bool is_resuming(const restore_leader *leader)
{
    const run *r = leader->context->run;

    return r->recovery.attempt || (ledger_is_required(r->options) && !r->options->restart);
}

static ledger_request make_request(restore_leader *leader, bool is_wanted)
{
    return (ledger_request){
        .target = "",
        .inputs = retry_name_inputs(&leader->memory, leader->context->run),
        .mark = leader->oid_mark,
        .is_wanted = is_wanted,
        .has_own_schema = true,
    };
}

static int take_bearings(restore_leader *leader, error *err)
{
    const ledger *lg = &leader->context->ledger;
    resume_position *b = &leader->position;
    size_t count;
    const ledger_range *stop = ledger_find(&count, lg, UNIT_STOP);

    if (stop) {
        error_set(err,
                  "from here on, the script's work depends on its session, and wasn't recorded");
        error_at(err, leader->context->file, stop->count);
        return ledger_refuse(err);
    }
    leader->oid_mark = (uint32_t)lg->mark;
    b->next = ledger_find(&b->left, lg, UNIT_STATEMENTS);
    for (const ledger_range *r = lg->ranges; r < lg->ranges + lg->range_count; r++) {
        uint64_t last = r->unit == UNIT_STATEMENTS ? r->first + r->count - 1 : r->unit;

        if (r->unit == UNIT_BEGUN)
            b->begun = r->first;
        else if (r->unit < UNIT_BEGUN && last > b->furthest)
            b->furthest = last;
    }
    return 0;
}

int leader_open_ledger(restore_leader *leader, bool is_wanted, error *err)
{
    restore_context *rs = leader->context;
    ledger_request request = make_request(leader, is_wanted);

    ledger_free(&rs->ledger);
    if (leader_settle(leader, err) || session_enter(leader->main, leader->section.own, err) ||
        ledger_open(&rs->ledger, rs->run, leader->main->writer.conn, &request, err))
        return -1;
    leader->position.is_open = is_wanted || leader_is_atomic(leader) || ledger_is_kept(&rs->ledger);
    leader->position.is_over = rs->ledger.state == LEDGER_FINISHED;
    atomic_store(&rs->is_recording, ledger_is_kept(&rs->ledger));
    if (rs->ledger.place)
        name_map_put(&leader->visited, &leader->memory, NULL, rs->ledger.place->database,
                     (void *)rs->ledger.place);
    return rs->ledger.state == LEDGER_RESUMED ? take_bearings(leader, err) : 0;
}

/* Databases */

static int find_database(bool *exists, restore_leader *leader, const char *name, error *err)
{
    static const char sql[] = "SELECT FROM pg_catalog.pg_database WHERE datname = $1"
                              " AND datallowconn AND datname <> pg_catalog.current_database()";
    PGresult *res;

    if (leader_settle(leader, err) || session_enter(leader->main, leader->state, err) ||
        pg_query(&res, leader->main->writer.conn, sql, 1, &name, err))
        return -1;
    *exists = PQntuples(res) > 0;
    PQclear(res);
    return 0;
}

static int look_into(ledger_state *found, restore_leader *leader, const char *name, error *err)
{
    restore_context *rs = leader->context;
    ledger_request request = make_request(leader, false);
    pg_conn *conn;
    ledger lg;

    if (connector_open(&conn, &rs->connector, name, err))
        return is_resuming(leader) || err->kind == ERROR_STOPPED ? -1 : 0;

    int status = ledger_open(&lg, rs->run, conn, &request, err);
    *found = lg.state;
    ledger_free(&lg);
    pg_close(conn);
    return status;
}

/* These aren't recorded. A database was dropped and created already if it has this run's ledger. */
static int consult_database(bool *runs, restore_leader *leader, const step *next, error *err)
{
    const statement *about = &next->about;
    bool drops = strncasecmp(next->text, "DROP", 4) == 0;
    ledger_location *own =
        about->object.name ? name_map_get(&leader->visited, NULL, about->object.name) : NULL;
    ledger_state found = LEDGER_NONE;
    bool exists = false;

    if (!about->object.name || !(drops || about->creates) || session_in_transaction(leader->main))
        return 0;
    if (own && drops) {
        own->is_removed = true;
        name_map_put(&leader->visited, &leader->memory, NULL, about->object.name, NULL);
    }
    if (!own && (find_database(&exists, leader, about->object.name, err) ||
                 (exists && look_into(&found, leader, about->object.name, err))))
        return -1;
    leader->position.is_over = found == LEDGER_FINISHED;
    *runs = found == LEDGER_NONE && !(exists && about->creates && is_resuming(leader));
    return 0;
}

/* Steps */

static int fail_changed(restore_leader *leader, const step *next, error *err)
{
    error_set(err, "statements that were committed have changed, or other flags select them");
    error_at(err, leader->context->file, next->line);
    return ledger_refuse(err);
}

static int count_passed(restore_leader *leader, const step *next, bool is_ours, error *err)
{
    restore_context *rs = leader->context;
    const statement *about = &next->about;
    bool creates_table = about->kind == STATEMENT_CREATE && strcmp(about->type, "TABLE") == 0;
    result_table rows = {.rows = 1 + about->more_rows, .bytes = next->length};
    result_table none = {0};

    leader->has_loaded |= about->kind == STATEMENT_INSERT;
    counters_statements(rs, is_ours && queued_statement_is_counted(about->kind), false);
    if (!creates_table && about->kind != STATEMENT_INSERT)
        return 0;

    table_state *table = table_state_get(&rs->targets, about->table, leader->state->charset);
    if (!table)
        return error_no_memory(err);
    first_tables_find(&rs->carryover->first, about->table, leader->state->charset);
    *(creates_table ? &table->is_created : &table->is_stale) = true;
    if (!creates_table)
        counters_passed(rs, table, is_ours ? &rows : &none, is_ours ? &none : &rows);
    return 0;
}

/* A view that was refreshed while rows were missing is refreshed again. */
static int pass_over(bool *runs, restore_leader *leader, const step *next, uint64_t hash,
                     error *err)
{
    resume_position *b = &leader->position;
    const ledger_range *range = b->next;

    b->sum = (b->number == range->first ? 0 : b->sum) + hash;
    if (b->number + 1 == range->first + range->count && b->sum != range->hash)
        return fail_changed(leader, next, err);
    if (next->about.kind == STATEMENT_REFRESH && !leader->section.has_refreshes &&
        leader_settle(leader, err))
        return -1;
    *runs = next->about.kind == STATEMENT_REFRESH && atomic_load(&leader->context->run->rows);
    return *runs ? 0 : count_passed(leader, next, range->is_ours, err);
}

/* Running a statement after those that followed it could undo their work, as a DROP would. */
static bool can_run_late(const restore_leader *leader, const step *next)
{
    const statement *about = &next->about;
    bool is_generated = restore_is_generated(leader->context);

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
        return is_generated || !leader->position.transaction.count;
    default:
        return is_generated || leader_harmless_failure(leader, about);
    }
}

static int fail_again(restore_leader *leader, const step *next, error *err)
{
    arena memory = {0};
    queued_statement it;

    queued_statement_from_step(&it, &memory, next, leader->state);
    error_set(err, "it failed in an earlier run, and it is not safe to run it this late");

    int status = counters_failure(leader->context, &it, err);
    arena_free(&memory);
    return status;
}

static int settle_doubt(restore_leader *leader, const step *next, error *err)
{
    static const char *const repeatable[] = {"VACUUM", "REINDEX", "CLUSTER", "ALTER SYSTEM"};

    for (size_t i = 0; i < sizeof repeatable / sizeof *repeatable; i++)
        if (strncasecmp(next->text, repeatable[i], strlen(repeatable[i])) == 0)
            return 0;
    leader->position.may_exist = next->about.kind == STATEMENT_GLOBAL;
    if (leader->position.may_exist)
        return 0;
    error_set(err, "this statement runs outside any transaction, and may be partly done");
    error_at(err, leader->context->file, next->line);
    return ledger_refuse(err);
}

static bool is_in_script_transaction(const restore_leader *leader)
{
    return !leader_is_atomic(leader) && session_in_transaction(leader->main);
}

/* A script's transaction is recorded as a whole, by one more statement just before its COMMIT. */
static int join_transaction(restore_leader *leader, const step *next, uint64_t hash, error *err)
{
    resume_position *b = &leader->position;

    if (!b->transaction.count) {
        b->transaction = (ledger_range){.unit = UNIT_STATEMENTS, .first = b->number};
        b->errors = counters_count_errors(leader->context);
        b->is_written = false;
    }
    b->transaction.count++;
    b->transaction.hash += hash;
    if (next->kind != STEP_SQL || next->about.kind != STATEMENT_COMMIT)
        return 0;

    queued_statement it = {.text = "SELECT",
                           .length = 6,
                           .state = leader->state,
                           .object = "COMMIT",
                           .line = next->line,
                           .harmless = SQLSTATE_READ_ONLY,
                           .is_quiet = true,
                           .range = b->transaction};
    int status = leader_run_alone(leader, &it, err);
    b->is_written = it.succeeded;
    return status;
}

static int consult_step(bool *runs, restore_leader *leader, const step *next, error *err)
{
    resume_position *b = &leader->position;
    uint64_t hash = cursor_hash(next->text, next->length, ++b->number);

    for (; b->left && b->next->first + b->next->count <= b->number; b->left--)
        b->next++;
    if (b->left && b->next->first <= b->number)
        return pass_over(runs, leader, next, hash, err);
    if (b->number == b->begun && b->number > b->furthest && settle_doubt(leader, next, err))
        return -1;
    if (!ledger_record_is_on(leader->context))
        return 0;
    if (is_in_script_transaction(leader) ||
        (next->about.kind == STATEMENT_BEGIN && !leader_is_atomic(leader))) {
        if (join_transaction(leader, next, hash, err))
            return -1;
    } else {
        leader->section.range = (ledger_range){UNIT_STATEMENTS, b->number, 1, hash, false};
    }
    leader->section.is_late = b->number < b->furthest;
    *runs = !leader->section.is_late || can_run_late(leader, next);
    return *runs || (next->about.drops && leader_harmless_failure(leader, &next->about))
               ? 0
               : fail_again(leader, next, err);
}

/* Closing the ledger must not set these off. Their names go into SQL that is UTF-8. */
static void note_event_trigger(restore_leader *leader, const statement *about)
{
    restore_context *rs = leader->context;
    arena *memory = &rs->run->retry->memory;
    buffer name = {0};

    if (!rs->ledger.place || !about->creates || !about->object.name ||
        strcmp(about->type, "EVENT TRIGGER") != 0)
        return;
    charset_append_utf8(&name, leader->state->charset, about->object.name,
                        strlen(about->object.name));
    text_list_add(&rs->ledger.place->event_triggers, memory,
                  arena_text(memory, buffer_text(&name)));
    buffer_free(&name);
}

int leader_consult(bool *runs, restore_leader *leader, const step *next, error *err)
{
    resume_position *b = &leader->position;

    *runs = true;
    leader->section.range = (ledger_range){0};
    leader->section.is_late = b->may_exist = false;
    if (next->about.kind == STATEMENT_SET)
        return 0;
    if (strncmp(next->about.type, "DATABASE", 8) == 0)
        return consult_database(runs, leader, next, err);
    if (!b->is_open && leader_open_ledger(leader, true, err))
        return -1;
    note_event_trigger(leader, &next->about);
    *runs = !b->is_over;
    return *runs ? consult_step(runs, leader, next, err) : 0;
}

/* One that was rolled back on purpose, or could not write, is done with all the same. */
int leader_conclude_step(restore_leader *leader, error *err)
{
    resume_position *b = &leader->position;
    ledger_range range = b->transaction;

    if (!range.count || session_in_transaction(leader->main))
        return 0;
    b->transaction.count = 0;
    if (b->is_written || b->errors != counters_count_errors(leader->context) ||
        !ledger_record_is_on(leader->context))
        return 0;
    return ledger_record_alone(leader->main, range, err);
}

int leader_check_end(restore_leader *leader, error *err)
{
    if (leader->position.number >= leader->position.furthest ||
        atomic_load(&leader->context->is_cut))
        return 0;
    error_set(err, "the dump ends before work that was committed, or other flags select from it");
    return ledger_refuse(err);
}
