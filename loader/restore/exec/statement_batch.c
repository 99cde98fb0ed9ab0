#include "loader/restore/exec/statement_batch.h"

#include <poll.h>
#include <stdlib.h>
#include <string.h>

#include "formats/base/clock.h"
#include "loader/pg/sqlstate.h"
#include "loader/restore/counters.h"
#include "loader/restore/exec/batch_query.h"
#include "loader/restore/exec/copy_raw.h"
#include "loader/restore/exec/hint.h"
#include "loader/restore/exec/ledger_record.h"
#include "loader/restore/exec/spans.h"

/* For a statement that failed only because of what other connections were doing. */
#define RETRY_LIMIT 5
#define RETRY_MILLISECONDS 100

static int account_for(session *s, queued_statement *it, bool enclosed, error *err)
{
    restore_context *rs = s->context;

    it->succeeded = true;
    if (it->data)
        return copy_raw_account(it->data, s, enclosed, err);
    if (it->table && it->effect == EFFECT_CREATES) {
        it->table->is_created = true;
        it->table->has_failed = false;
    } else if (it->table && it->effect == EFFECT_INSERTS) {
        counters_rows(rs, it->table, &(result_table){.rows = it->stored, .bytes = it->length},
                      enclosed);
        atomic_fetch_add(&rs->run->rows, it->stored);
        atomic_fetch_add(&rs->run->bytes, it->length);
    }
    return 0;
}

static int account_for_all(const batch_query *attempt)
{
    session *s = attempt->session;
    bool enclosed = session_in_transaction(s);
    uint64_t statements = 0;

    if (!s->is_pinned)
        s->state = attempt->items[attempt->count - 1]->state;
    for (size_t i = 0; i < attempt->count; i++) {
        statements += attempt->items[i]->is_counted;
        if (account_for(s, attempt->items[i], enclosed, attempt->err))
            return -1;
    }
    counters_statements(s->context, statements, enclosed);
    atomic_fetch_add(&s->context->run->retry->commits, attempt->is_recorded && !enclosed);
    return 0;
}

static int account_for_failure(session *s, queued_statement *it, error *err)
{
    if (it->harmless && err->kind == ERROR_FAILED && strcmp(err->sqlstate, it->harmless) == 0) {
        if (!it->is_quiet)
            counters_harmless(s->context, it, err);
        return 0;
    }
    if (it->put_off_on && sqlstate_is(err, it->put_off_on) && !session_in_transaction(s)) {
        if (!(it->failure = malloc(sizeof *err)))
            return error_no_memory(err);
        *it->failure = *err;
        return 0;
    }
    if (it->table && it->effect == EFFECT_CREATES)
        it->table->has_failed = true;
    if (err->kind == ERROR_FAILED && session_has_failed_transaction(s) && !err->detail[0] &&
        !s->context->stops_on_error)
        error_detail(err, "the rest of its transaction is skipped, and none of it is kept");
    hint_search_path(err, s, it);
    return counters_failure(s->context, it, err);
}

static int try_batch(batch_query *attempt)
{
    session *s = attempt->session;
    bool was_failing = session_has_failed_transaction(s);
    double started = clock_now();

    spans_note_planning(s);
    s->holds_notices = attempt->count > 1 && !attempt->enclosed;
    progress_begin(&s->context->progress, s, attempt->items, attempt->count);
    int status = batch_query_exchange(attempt);
    progress_end(&s->context->progress, s);
    session_release_notices(s, status == 0);
    if (attempt->enclosed && (attempt->committed || !session_in_transaction(s))) {
        transaction_end how = attempt->rolled_back ? ENDED_UNDONE : ENDED_COMMITTED;

        counters_end_transaction(s->context, status || was_failing ? ENDED_FAILED : how);
    }
    spans_note_items(s, attempt->items, attempt->count);
    s->worker.waits.server += clock_now() - started;
    if (status == 0 && attempt->count == 1 &&
        (attempt->items[0]->is_counted || attempt->items[0]->is_timed))
        counters_time(s->context, attempt->items[0], started);
    return status;
}

static bool stands_alone(const session *s, const queued_statement *it, bool enclosed)
{
    return it->is_alone || (enclosed && it->harmless) || query_is_private(s, it);
}

static size_t batch_size(const session *s, queued_statement *const *items, size_t most)
{
    uint64_t asked = s->context->given->transaction_size;
    bool enclosed = session_in_transaction(s);
    size_t count = 1;

    most = most < s->stride ? most : s->stride;
    most = most < BATCH_LIMIT ? most : BATCH_LIMIT;
    most = asked && asked < most ? (size_t)asked : most;
    while (count < most && !stands_alone(s, items[0], enclosed) &&
           !stands_alone(s, items[count], enclosed) &&
           items[count]->state->reading == items[0]->state->reading)
        count++;
    return count;
}

static bool is_worth_repeating(const batch_query *attempt)
{
    const queued_statement *it = attempt->items[0];

    return !attempt->enclosed && !it->is_alone &&
           (sqlstate_is(attempt->err, SQLSTATE_DEADLOCK) ||
            sqlstate_is(attempt->err, SQLSTATE_OUT_OF_LOCKS));
}

/* Its transaction has failed, which will leave its table incomplete. */
static void note_lost(session *s, const queued_statement *it)
{
    if (it->table && it->effect == EFFECT_INSERTS)
        counters_rows(s->context, it->table, &(result_table){0}, true);
}

/* `codes` has spaces between them. */
static bool is_one_of(const error *err, const char *codes)
{
    return err->kind == ERROR_FAILED && err->sqlstate[0] && strstr(codes, err->sqlstate);
}

/* It is marked as begun first, so that a resume knows when it may or may not have happened. */
static int run_outside_transaction(session *s, queued_statement *it, error *err)
{
    batch_query attempt = {s, &it, 1, .err = err};
    ledger_range range = it->range;

    it->range.count = 0;
    if (ledger_record_alone(s, (ledger_range){.unit = UNIT_BEGUN, .first = range.first, .count = 1},
                            err))
        return -1;
    if (try_batch(&attempt))
        return account_for_failure(s, it, err);
    return account_for_all(&attempt) ? -1 : ledger_record_alone(s, range, err);
}

/* A script can drop the ledger, or forbid writing to it. Only --id and --resume can't do without.
 */
static int lose_ledger(const batch_query *attempt)
{
    restore_context *rs = attempt->session->context;

    if (ledger_explain(attempt->err))
        return -1;
    if (attempt->enclosed || ledger_is_required(rs->run->options) || attempt->items[0]->data)
        return error_set(attempt->err, "could not write to the ledger: %s", attempt->err->message);
    run_warn(rs->run,
             "the script keeps the ledger from being written, so the rest can't be resumed");
    return ledger_record_stop(attempt->session, attempt->items[0]->line, attempt->err);
}

static bool is_ledgers_failure(const batch_query *attempt)
{
    const char *harmless = attempt->items[0]->harmless;

    return attempt->is_recorded && attempt->at == attempt->count &&
           is_one_of(attempt->err,
                     SQLSTATE_NOT_NULL " " SQLSTATE_READ_ONLY " " SQLSTATE_UNDEFINED_SCHEMA
                                       " " SQLSTATE_NO_PRIVILEGE " " SQLSTATE_UNDEFINED_TABLE) &&
           !(harmless && strcmp(attempt->err->sqlstate, harmless) == 0);
}

typedef struct batch_progress {
    size_t at;
    size_t suspect; /* an item that failed in a batch, and is to be tried by itself */
    int retries;
} batch_progress;

static int handle_failure(batch_progress *p, const batch_query *attempt)
{
    session *s = attempt->session;
    size_t index = attempt->at < attempt->count ? attempt->at : attempt->count - 1;
    queued_statement *failed = attempt->items[index];

    if (is_ledgers_failure(attempt))
        return lose_ledger(attempt);
    if (attempt->count > 1 && !attempt->enclosed && attempt->err->kind == ERROR_FAILED) {
        /* An error at the commit, such as a deferred constraint's, may be any item's. */
        s->stride = index + 1 == attempt->count ? attempt->count / 2 : index + 1;
        p->suspect = p->at + index;
        return 0;
    }
    if (is_worth_repeating(attempt) && p->retries++ < RETRY_LIMIT) {
        poll(NULL, 0, RETRY_MILLISECONDS * p->retries);
        return 0;
    }
    p->at += index + 1;
    p->retries = 0;
    if (attempt->is_recorded && !attempt->enclosed && !failed->data &&
        is_one_of(attempt->err, SQLSTATE_ACTIVE_TRANSACTION " " SQLSTATE_INVALID_TRANSACTION_END))
        return run_outside_transaction(s, failed, attempt->err);
    for (size_t i = 0; i < index; i++)
        note_lost(s, attempt->items[i]);
    return account_for_failure(s, failed, attempt->err);
}

int statement_batch_run(session *s, queued_statement *const *items, size_t count, error *err)
{
    for (batch_progress p = {.suspect = count}; p.at < count;) {
        if (run_is_stopping(s->context->run))
            return error_stopped(err);

        /* The server would refuse it, and the transaction's one real error has been reported. */
        if (session_has_failed_transaction(s) && items[p.at]->effect != EFFECT_ENDS_TRANSACTION) {
            note_lost(s, items[p.at++]);
            continue;
        }

        size_t most = p.at < p.suspect ? p.suspect - p.at : p.at == p.suspect ? 1 : count - p.at;
        batch_query attempt = {s, items + p.at, batch_size(s, items + p.at, most),
                               session_in_transaction(s), .err = err};
        if (try_batch(&attempt)) {
            if (handle_failure(&p, &attempt))
                return -1;
            continue;
        }
        if (account_for_all(&attempt))
            return -1;
        s->stride = attempt.count < s->stride ? s->stride : 2 * attempt.count;
        p.at += attempt.count;
        p.retries = 0;
    }
    return 0;
}
