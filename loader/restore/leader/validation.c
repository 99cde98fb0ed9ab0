/*
 * --defer-validation: which foreign keys may wait, and checking their old rows at the end.
 *
 * VALIDATE CONSTRAINT blocks neither readers nor writers, so the application may be running by
 * then. The database must still end as it would without the flag. So only pg_dump's own keys wait,
 * a key that fails is dropped again, and the dump's event triggers don't see any of this.
 */
#include <poll.h>
#include <string.h>

#include "loader/pg/sqlstate.h"
#include "loader/restore/counters.h"
#include "loader/restore/exec/ledger_record.h"
#include "loader/restore/exec/statement_batch.h"
#include "loader/restore/leader/leader.h"

/* Dropping a key locks both tables against readers, who queue behind it for as long as it waits. */
#define WAIT_BRIEFLY "SET LOCAL lock_timeout = '200ms';"
#define PAUSE_MILLISECONDS 1000

#define SILENCE_TRIGGERS "SET LOCAL session_replication_role = replica;"

/* TimescaleDB and Citus pass a key on to tables of their own. */
bool leader_may_defer(restore_leader *leader, const statement *about)
{
    bool may = leader->context->given->defer_validation && about->kind == STATEMENT_FOREIGN_KEY &&
               !about->is_not_valid && restore_is_generated(leader->context) &&
               !leader->timescale.is_restoring && !leader->main->is_on_citus &&
               !leader->context->given->after_schema;

    leader->has_deferred |= may;
    return may;
}

static bool was_deferred(const restore_leader *leader)
{
    uint64_t number = leader->position.number;
    size_t count;
    const ledger_range *ranges = ledger_find(&count, &leader->context->ledger, UNIT_DEFERRED);

    for (size_t i = 0; i < count; i++)
        if (number >= ranges[i].first && number < ranges[i].first + ranges[i].count)
            return true;
    return false;
}

/* It is gone if it failed its validation, and is then added again. */
int leader_resume_deferred(bool *is_done, restore_leader *leader, const step *key, error *err)
{
    static const char sql[] = "SELECT FROM pg_catalog.pg_constraint WHERE contype = 'f'"
                              " AND conrelid = pg_catalog.to_regclass($1) AND conname = $2";
    const statement *about = &key->about;
    arena memory = {0};
    queued_statement original;
    PGresult *res;

    if (!was_deferred(leader))
        return 0;

    table_state *table =
        table_state_get(&leader->context->targets, about->table, leader->state->charset);
    if (!table)
        return error_no_memory(err);
    if (leader_flush(leader, err) || session_enter(leader->main, leader->section.own, err) ||
        pg_query(&res, leader->main->writer.conn, sql, 2,
                 (const char *[]){table->quoted, about->object.name}, err))
        return -1;
    *is_done = PQntuples(res) > 0;
    PQclear(res);
    if (!*is_done)
        return 0;

    queued_statement_from_step(&original, &memory, key, leader->state);
    original.range = leader->section.range;

    deferred_key *found =
        deferred_keys_add(&leader->deferred, &original, table, about->object.name);
    int status = found ? arena_check(&memory, err) : error_no_memory(err);
    if (found)
        found->is_added = leader->has_deferred = true;
    arena_free(&memory);
    return status;
}

static int drop_key(restore_leader *leader, const deferred_key *key, error *err)
{
    session *s = leader->main;
    struct pollfd stop = {.fd = s->writer.conn->stop_fd, .events = POLLIN};

    if (session_enter(s, key->validation.state, err))
        return -1;
    while (pg_executef(s->writer.conn, err, WAIT_BRIEFLY "%s%s",
                       leader->silences_triggers ? SILENCE_TRIGGERS : "", key->drop_sql)) {
        if (!sqlstate_is(err, SQLSTATE_LOCK_NOT_AVAILABLE) && !sqlstate_is(err, SQLSTATE_DEADLOCK))
            return -1;
        if (poll(&stop, 1, PAUSE_MILLISECONDS) > 0)
            return error_stopped(err);
    }
    return 0;
}

/* Every key that failed is dropped before any is reported, since a report may end the restore. */
static int drop_failed_keys(restore_leader *leader, error *err)
{
    restore_context *rs = leader->context;

    for (deferred_key *key = leader->deferred.first; key; key = key->next) {
        if (!key->validation.failure)
            continue;
        progress_begin(&rs->progress, leader->main, &(queued_statement *){&key->validation}, 1);

        int status = drop_key(leader, key, err);
        progress_end(&rs->progress, leader->main);
        if (status && err->kind != ERROR_FAILED)
            return -1;
        if (status)
            error_hint(key->validation.failure, "the key stays, as NOT VALID: %s", err->message);
    }
    for (deferred_key *key = leader->deferred.first; key; key = key->next) {
        if (!key->validation.failure)
            continue;
        *err = *key->validation.failure;
        if (counters_failure(rs, &key->validation, err))
            return -1;
    }
    return 0;
}

static int add_comments(restore_leader *leader, error *err)
{
    statement_list comments = {0};

    for (deferred_key *key = leader->deferred.first; key; key = key->next) {
        if (!key->comment)
            continue;
        key->comment->prelude = key->validation.prelude;
        statement_list_link(&comments, key->comment);
    }

    int status = arena_check(&comments.memory, err) ||
                 statement_batch_run(leader->main, comments.items, comments.count, err);
    statement_list_clear(&comments);
    return status ? -1 : 0;
}

int leader_validate_keys(restore_leader *leader, error *err)
{
    if (!leader->has_deferred)
        return 0;
    if (leader_settle(leader, err) || leader_open_section(leader, err))
        return -1;
    leader->has_deferred = false;
    for (deferred_key *key = leader->deferred.first; key; key = key->next) {
        key->validation.prelude = leader->silences_triggers ? SILENCE_TRIGGERS : NULL;
        if (key->is_added && section_add_validation(&leader->section, key, err))
            return -1;
    }
    if (section_close(&leader->section, err) || drop_failed_keys(leader, err) ||
        add_comments(leader, err))
        return -1;
    deferred_keys_clear(&leader->deferred);
    return 0;
}

/* Only a superuser can silence an event trigger, and not one that is enabled for replicas. */
static bool can_silence(const restore_leader *leader, const step *trigger)
{
    const statement *about = &trigger->about;

    if (about->kind == STATEMENT_ALTER)
        return !strstr(trigger->text, " ENABLE ");
    return !leader->deferred.has_identity && !leader->state->as_user &&
           strcmp(pg_parameter(leader->main->writer.conn, "is_superuser"), "on") == 0;
}

int leader_guard_deferred(restore_leader *leader, const step *next, error *err)
{
    const statement *about = &next->about;

    if (!leader->has_deferred)
        return 0;
    if (!restore_is_generated(leader->context))
        return leader_validate_keys(leader, err);
    if (strcmp(about->type, "EVENT TRIGGER") != 0 ||
        (about->kind != STATEMENT_CREATE && about->kind != STATEMENT_ALTER))
        return 0;
    if (leader_settle(leader, err))
        return -1;
    if (!can_silence(leader, next))
        return leader_validate_keys(leader, err);
    leader->silences_triggers = true;
    return 0;
}
