/*
 * A dump's SETs. Each is tried once on the leader's connection, and then becomes state. Where a
 * script's session holds more than its SETs tell, the rest of the script is pinned to it.
 */
#include <stdlib.h>
#include <string.h>

#include "formats/base/bytes.h"
#include "loader/pg/sqlstate.h"
#include "loader/restore/counters.h"
#include "loader/restore/exec/ledger_record.h"
#include "loader/restore/leader/leader.h"
#include "loader/restore/plan/catalog.h"

static const char verdict_good, verdict_harmless;

static bool is_one_of(const char *name, const char *const *names, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (strcmp(name, names[i]) == 0)
            return true;
    return false;
}

/* The user's --set wins, except where the dump's own text would then mean something else. */
static bool is_overridden(const restore_leader *leader, const char *name)
{
    static const char *const meanings[] = {"client_encoding", "standard_conforming_strings",
                                           "search_path", "session_authorization", "role"};

    return connection_options_find(leader->context->request->connection, name) &&
           !is_one_of(name, meanings, COUNT_OF(meanings));
}

/* In a script that someone wrote, an unknown setting is more likely a slip. */
static bool may_be_unknown(const restore_leader *leader, const char *name)
{
    static const char *const newer[] = {"transaction_timeout", "idle_session_timeout",
                                        "default_toast_compression"};

    return restore_is_generated(leader->context) || is_one_of(name, newer, COUNT_OF(newer));
}

/* An archive's opening SETs are pghaul's own words, so there is nothing to tell the user. */
static bool is_needless(const restore_leader *leader, const char *name)
{
    return leader->context->dump->preview && strcmp(name, "transaction_timeout") == 0 &&
           pg_version(leader->main->writer.conn) < 170000;
}

static int try_setting(const char **verdict, restore_leader *leader, const step *set, error *err)
{
    uint64_t errors = counters_count_errors(leader->context);
    arena memory = {0};
    queued_statement it;

    queued_statement_from_step(&it, &memory, set, leader->state);
    if (may_be_unknown(leader, set->about.object.name))
        it.harmless = SQLSTATE_UNDEFINED_OBJECT;

    int status = arena_check(&memory, err) ? -1 : leader_run_alone(leader, &it, err);
    *verdict = it.succeeded                                       ? &verdict_good
               : errors == counters_count_errors(leader->context) ? &verdict_harmless
                                                                  : NULL;
    arena_free(&memory);
    return status;
}

int leader_set(restore_leader *leader, const step *set, error *err)
{
    restore_context *rs = leader->context;
    setting made = {set->about.object.name, set->text, set->about.value};
    const char *verdict = name_map_get(&leader->verdicts, NULL, set->text);

    if (is_overridden(leader, made.name) || is_needless(leader, made.name) ||
        verdict == &verdict_harmless)
        return 0;

    /* Workers switch between a section's states without resetting anything. */
    const set_state *next = set_state_with(&leader->states, leader->state, &made);
    if (arena_check(&leader->states.memory, err) ||
        ((!set_state_has(leader->state, made.name) || next->reading != leader->state->reading) &&
         leader_settle(leader, err)))
        return -1;

    if (!verdict || leader->main->is_pinned || !restore_is_generated(rs)) {
        if (try_setting(&verdict, leader, set, err))
            return -1;
        if (verdict && !session_has_failed_transaction(leader->main))
            name_map_put(&leader->verdicts, &leader->memory, NULL, set->text, (void *)verdict);
        if (verdict != &verdict_good)
            return 0;
        leader->main->state = next;
    }
    leader->state = next;
    leader->section.own = set_state_own(&leader->states, next);
    return arena_check(&leader->states.memory, err);
}

int leader_pin(restore_leader *leader, error *err)
{
    if (leader->main->is_pinned)
        return 0;
    if (leader_settle(leader, err) || (!session_has_failed_transaction(leader->main) &&
                                       session_enter(leader->main, leader->state, err)))
        return -1;
    run_debug(leader->context->run, "the script keeps state in its session, so the rest of it runs "
                                    "on one connection");
    leader->main->is_pinned = true;
    if (leader_is_atomic(leader))
        return 0;
    if (!leader->position.is_open && leader_open_ledger(leader, true, err))
        return -1;
    return ledger_record_stop(leader->main, leader->line, err);
}

static int compare_sessions(bool *is_same, restore_leader *leader, session *other, error *err)
{
    char *mine = NULL;
    char *theirs = NULL;
    int status = session_enter(leader->main, leader->state, err) ||
                 catalog_describe_session(&mine, leader->main, err);
    error ignored;

    *is_same = status == 0 && session_open(other, &ignored) == 0 &&
               session_enter(other, leader->state, &ignored) == 0 &&
               catalog_describe_session(&theirs, other, &ignored) == 0 && strcmp(mine, theirs) == 0;
    if (!*is_same)
        session_close(other);
    free(mine);
    free(theirs);
    return status ? -1 : 0;
}

/* No section is open, so a worker's connection can be borrowed. */
int leader_check_session(restore_leader *leader, error *err)
{
    bool is_same = restore_is_generated(leader->context);

    if (!leader->is_unsure || leader_is_confined(leader) || leader->section.first)
        return 0;
    leader->is_unsure = false;
    if (!leader_is_atomic(leader)) {
        if (!leader->workers && !leader->probe_session &&
            !(leader->probe_session = session_new(leader->context)))
            return error_no_memory(err);
        if (compare_sessions(&is_same, leader,
                             leader->workers ? leader->workers[0] : leader->probe_session, err))
            return -1;
    }
    return is_same ? 0 : leader_pin(leader, err);
}
