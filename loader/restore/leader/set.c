/*
 * A dump's SETs. Each is tried once on the director's connection, and then becomes state. Where a
 * script's session holds more than its SETs tell, the rest of the script is pinned to it.
 */
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "formats/base/bytes.h"
#include "loader/restore/counters.h"
#include "loader/restore/exec/ledger_record.h"
#include "loader/restore/leader/leader.h"
#include "loader/restore/plan/catalog.h"

#define SQLSTATE_UNDEFINED_OBJECT "42704"

static const char verdict_good, verdict_harmless;

static bool is_one_of(const char *name, const char *const *names, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (strcmp(name, names[i]) == 0)
            return true;
    return false;
}

/* The user's --set wins, except where the dump's own text would then mean something else. */
static bool is_overridden(const director *d, const char *name)
{
    static const char *const meanings[] = {"client_encoding", "standard_conforming_strings",
                                           "search_path", "session_authorization", "role"};
    const text_list *given = &d->restoration->run->options->connection.settings;
    size_t length = strlen(name);

    for (size_t i = 0; i < given->count; i++)
        if (strncasecmp(given->items[i], name, length) == 0 && given->items[i][length] == '=')
            return !is_one_of(name, meanings, COUNT_OF(meanings));
    return false;
}

/* In a script that someone wrote, an unknown setting is more likely a slip. */
static bool may_be_unknown(const director *d, const char *name)
{
    static const char *const newer[] = {"transaction_timeout", "idle_session_timeout",
                                        "default_toast_compression"};

    return restoration_is_generated(d->restoration) || is_one_of(name, newer, COUNT_OF(newer));
}

/* An archive's opening SETs are pghaul's own words, so there is nothing to tell the user. */
static bool is_needless(const director *d, const char *name)
{
    return d->restoration->dump->preview && strcmp(name, "transaction_timeout") == 0 &&
           PQserverVersion(d->main->lane.conn->raw) < 170000;
}

static int try_setting(const char **verdict, director *d, const step *set, error *err)
{
    uint64_t errors = tally_count_errors(d->restoration);
    arena memory = {0};
    item it;

    item_from_step(&it, &memory, set, d->state);
    if (may_be_unknown(d, set->about.object.name))
        it.harmless = SQLSTATE_UNDEFINED_OBJECT;

    int status = arena_check(&memory, err) ? -1 : director_run_alone(d, &it, err);
    *verdict = it.succeeded                                   ? &verdict_good
               : errors == tally_count_errors(d->restoration) ? &verdict_harmless
                                                              : NULL;
    arena_free(&memory);
    return status;
}

int director_set(director *d, const step *set, error *err)
{
    restoration *rs = d->restoration;
    setting made = {set->about.object.name, set->text, set->about.value};
    const char *verdict = name_map_get(&d->verdicts, NULL, set->text);

    if (is_overridden(d, made.name) || is_needless(d, made.name) || verdict == &verdict_harmless)
        return 0;

    /* Workers switch between a window's states without resetting anything. */
    const state *next = state_with(&d->states, d->state, &made);
    if (arena_check(&d->states.memory, err) ||
        ((!state_has(d->state, made.name) || next->reading != d->state->reading) &&
         director_settle(d, err)))
        return -1;

    if (!verdict || d->main->is_pinned || !restoration_is_generated(rs)) {
        if (try_setting(&verdict, d, set, err))
            return -1;
        if (verdict && !session_has_failed_transaction(d->main))
            name_map_put(&d->verdicts, &d->memory, NULL, set->text, (void *)verdict);
        if (verdict != &verdict_good)
            return 0;
        d->main->state = next;
    }
    d->state = next;
    d->window.own = state_own(&d->states, next);
    return arena_check(&d->states.memory, err);
}

int director_pin(director *d, error *err)
{
    if (d->main->is_pinned)
        return 0;
    if (director_settle(d, err) ||
        (!session_has_failed_transaction(d->main) && session_enter(d->main, d->state, err)))
        return -1;
    run_debug(d->restoration->run, "the script keeps state in its session, so the rest of it runs "
                                   "on one connection");
    d->main->is_pinned = true;
    if (director_is_atomic(d))
        return 0;
    if (!d->bookmark.is_open && director_open_ledger(d, true, err))
        return -1;
    return record_stop(d->main, d->line, err);
}

static int compare_sessions(bool *is_same, director *d, session *other, error *err)
{
    char *mine = NULL;
    char *theirs = NULL;
    int status =
        session_enter(d->main, d->state, err) || catalog_describe_session(&mine, d->main, err);
    error ignored;

    *is_same = status == 0 && session_open(other, &ignored) == 0 &&
               session_enter(other, d->state, &ignored) == 0 &&
               catalog_describe_session(&theirs, other, &ignored) == 0 && strcmp(mine, theirs) == 0;
    if (!*is_same)
        session_close(other);
    free(mine);
    free(theirs);
    return status ? -1 : 0;
}

/* No window is open, so a worker's connection can be borrowed. */
int director_check_session(director *d, error *err)
{
    bool is_same = restoration_is_generated(d->restoration);

    if (!d->is_unsure || director_is_confined(d) || d->window.first)
        return 0;
    d->is_unsure = false;
    if (!director_is_atomic(d)) {
        if (!d->workers && !d->witness && !(d->witness = session_new(d->restoration)))
            return error_no_memory(err);
        if (compare_sessions(&is_same, d, d->workers ? d->workers[0] : d->witness, err))
            return -1;
    }
    return is_same ? 0 : director_pin(d, err);
}
