#include "loader/restore/exec/statement_batch.h"

#include <poll.h>
#include <string.h>

#include "formats/base/clock.h"
#include "loader/restore/counters.h"
#include "loader/restore/exec/batch_query.h"
#include "loader/restore/exec/copy_raw.h"
#include "loader/restore/exec/hint.h"
#include "loader/restore/exec/ledger_record.h"
#include "loader/restore/exec/spans.h"

#define SQLSTATE_DEADLOCK "40P01"
#define SQLSTATE_OUT_OF_LOCKS "53200"

/* For a statement that failed only because of what other connections were doing. */
#define RETRY_LIMIT 5
#define RETRY_MILLISECONDS 100

static int account_for(session *s, item *it, bool enclosed, error *err)
{
    restoration *rs = s->restoration;

    it->succeeded = true;
    if (it->fill)
        return verbatim_account(it->fill, s, enclosed, err);
    if (it->table && it->effect == EFFECT_CREATES) {
        it->table->is_created = true;
        it->table->has_failed = false;
    } else if (it->table && it->effect == EFFECT_INSERTS) {
        tally_rows(rs, it->table, &(result_table){.rows = it->stored, .bytes = it->length},
                   enclosed);
        atomic_fetch_add(&rs->run->rows, it->stored);
        atomic_fetch_add(&rs->run->bytes, it->length);
    }
    return 0;
}

static int account_for_all(const attempt *a)
{
    session *s = a->session;
    bool enclosed = session_in_transaction(s);
    uint64_t statements = 0;

    if (!s->is_pinned)
        s->state = a->items[a->count - 1]->state;
    for (size_t i = 0; i < a->count; i++) {
        statements += a->items[i]->is_counted;
        if (account_for(s, a->items[i], enclosed, a->err))
            return -1;
    }
    tally_statements(s->restoration, statements, enclosed);
    atomic_fetch_add(&s->restoration->run->recovery.commits, a->is_recorded && !enclosed);
    return 0;
}

static int account_for_failure(session *s, item *it, error *err)
{
    if (it->harmless && err->kind == ERROR_FAILED && strcmp(err->sqlstate, it->harmless) == 0) {
        if (!it->is_quiet)
            tally_harmless(s->restoration, it, err);
        return 0;
    }
    if (it->table && it->effect == EFFECT_CREATES)
        it->table->has_failed = true;
    if (err->kind == ERROR_FAILED && session_has_failed_transaction(s) && !err->detail[0] &&
        !s->restoration->stops_on_error)
        error_detail(err, "the rest of its transaction is skipped, and none of it is kept");
    hint_search_path(err, s, it);
    return tally_failure(s->restoration, it, err);
}

static int try_group(attempt *a)
{
    session *s = a->session;
    bool was_failing = session_has_failed_transaction(s);
    double started = clock_now();

    spans_note_planning(s);
    s->holds_notices = a->count > 1 && !a->enclosed;
    int status = query_exchange(a);
    session_release_notices(s, status == 0);
    if (a->enclosed && (a->committed || !session_in_transaction(s))) {
        transaction_end how = a->rolled_back ? ENDED_UNDONE : ENDED_COMMITTED;

        tally_end_transaction(s->restoration, status || was_failing ? ENDED_FAILED : how);
    }
    spans_note_items(s, a->items, a->count);
    s->pump.waits.server += clock_now() - started;
    if (status == 0 && a->count == 1 && (a->items[0]->is_counted || a->items[0]->is_timed))
        tally_time(s->restoration, a->items[0], started);
    return status;
}

static bool stands_alone(const session *s, const item *it, bool enclosed)
{
    return it->is_alone || (enclosed && it->harmless) || query_is_private(s, it);
}

static size_t group_size(const session *s, item *const *items, size_t most)
{
    uint64_t asked = s->restoration->given->transaction_size;
    bool enclosed = session_in_transaction(s);
    size_t count = 1;

    most = most < s->stride ? most : s->stride;
    most = most < GROUP_LIMIT ? most : GROUP_LIMIT;
    most = asked && asked < most ? (size_t)asked : most;
    while (count < most && !stands_alone(s, items[0], enclosed) &&
           !stands_alone(s, items[count], enclosed) &&
           items[count]->state->reading == items[0]->state->reading)
        count++;
    return count;
}

static bool is_worth_repeating(const attempt *a)
{
    const item *it = a->items[0];

    return !a->enclosed && !it->is_alone &&
           (strcmp(a->err->sqlstate, SQLSTATE_DEADLOCK) == 0 ||
            strcmp(a->err->sqlstate, SQLSTATE_OUT_OF_LOCKS) == 0);
}

/* Its transaction has failed, which will leave its table incomplete. */
static void note_lost(session *s, const item *it)
{
    if (it->table && it->effect == EFFECT_INSERTS)
        tally_rows(s->restoration, it->table, &(result_table){0}, true);
}

static bool is_sqlstate(const error *err, const char *codes)
{
    return err->kind == ERROR_FAILED && err->sqlstate[0] && strstr(codes, err->sqlstate);
}

/* It is marked as begun first, so that a resume knows when it may or may not have happened. */
static int run_outside_transaction(session *s, item *it, error *err)
{
    attempt a = {s, &it, 1, .err = err};
    ledger_range range = it->range;

    it->range.count = 0;
    if (record_alone(s, (ledger_range){.unit = UNIT_BEGUN, .first = range.first, .count = 1}, err))
        return -1;
    if (try_group(&a))
        return account_for_failure(s, it, err);
    return account_for_all(&a) ? -1 : record_alone(s, range, err);
}

/* A script can drop the ledger, or forbid writing to it. Only --id and --resume can't do without.
 */
static int lose_ledger(const attempt *a)
{
    restoration *rs = a->session->restoration;

    if (ledger_explain(a->err))
        return -1;
    if (a->enclosed || ledger_is_required(rs->run->options) || a->items[0]->fill)
        return error_set(a->err, "could not write to the ledger: %s", a->err->message);
    run_warn(rs->run,
             "the script keeps the ledger from being written, so the rest can't be resumed");
    return record_stop(a->session, a->items[0]->line, a->err);
}

static bool is_ledgers_failure(const attempt *a)
{
    const char *harmless = a->items[0]->harmless;

    return a->is_recorded && a->at == a->count &&
           is_sqlstate(a->err, "23502 25006 3F000 42501 42P01") &&
           !(harmless && strcmp(a->err->sqlstate, harmless) == 0);
}

typedef struct progress {
    size_t at;
    size_t suspect; /* an item that failed in a group, and is to be tried by itself */
    int retries;
} progress;

static int handle_failure(progress *p, const attempt *a)
{
    session *s = a->session;
    size_t index = a->at < a->count ? a->at : a->count - 1;
    item *failed = a->items[index];

    if (is_ledgers_failure(a))
        return lose_ledger(a);
    if (a->count > 1 && !a->enclosed && a->err->kind == ERROR_FAILED) {
        /* An error at the commit, such as a deferred constraint's, may be any item's. */
        s->stride = index + 1 == a->count ? a->count / 2 : index + 1;
        p->suspect = p->at + index;
        return 0;
    }
    if (is_worth_repeating(a) && p->retries++ < RETRY_LIMIT) {
        poll(NULL, 0, RETRY_MILLISECONDS * p->retries);
        return 0;
    }
    p->at += index + 1;
    p->retries = 0;
    if (a->is_recorded && !a->enclosed && !failed->fill && is_sqlstate(a->err, "25001 2D000"))
        return run_outside_transaction(s, failed, a->err);
    for (size_t i = 0; i < index; i++)
        note_lost(s, a->items[i]);
    return account_for_failure(s, failed, a->err);
}

int group_run(session *s, item *const *items, size_t count, error *err)
{
    for (progress p = {.suspect = count}; p.at < count;) {
        if (run_is_stopping(s->restoration->run))
            return error_stopped(err);

        /* The server would refuse it, and the transaction's one real error has been reported. */
        if (session_has_failed_transaction(s) && items[p.at]->effect != EFFECT_ENDS_TRANSACTION) {
            note_lost(s, items[p.at++]);
            continue;
        }

        size_t most = p.at < p.suspect ? p.suspect - p.at : p.at == p.suspect ? 1 : count - p.at;
        attempt a = {s, items + p.at, group_size(s, items + p.at, most), session_in_transaction(s),
                     .err = err};
        if (try_group(&a)) {
            if (handle_failure(&p, &a))
                return -1;
            continue;
        }
        if (account_for_all(&a))
            return -1;
        s->stride = a.count < s->stride ? s->stride : 2 * a.count;
        p.at += a.count;
        p.retries = 0;
    }
    return 0;
}
