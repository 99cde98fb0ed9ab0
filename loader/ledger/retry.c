#include "loader/ledger/retry.h"

#include <assert.h>
#include <libgen.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "formats/base/clock.h"
#include "formats/stream/input.h"
#include "formats/stream/stream.h"
#include "loader/pg/sqlstate.h"
#include "loader/remote/url.h"
#include "loader/run/connector.h"
#include "loader/run/liveness_lock.h"
#include "loader/run/run_input.h"

#define FIRST_PAUSE 0.1
#define LONGEST_PAUSE 5.0

/* How long closing a ledger may take after a failure, and after a signal. */
#define TIDY_SECONDS 10.0
#define HASTY_SECONDS 1.0

typedef struct backoff {
    double deadline, pause;
    uint64_t commits;
} backoff;

bool retry_can_reread(run *r)
{
    const text_list *paths = r->retry->inputs;

    for (size_t i = 0; i < paths->count; i++)
        if (run_input_is_pipe(r, paths->items[i]))
            return false;
    return true;
}

/* The path that it had is all that tells one feed's finished --id from another's. */
static const char *name_missing(arena *memory, const char *path)
{
    char *above = strdup(path), *last = strdup(path);
    char *real = above && last ? realpath(dirname(above), NULL) : NULL;
    const char *name =
        real ? arena_printf(memory, "%s/%s", real[1] ? real : "", basename(last)) : path;

    free(real);
    free(last);
    free(above);
    return name;
}

static const char *name_input(arena *memory, run *r, const char *path)
{
    if (input_is_stdin(path) || run_input_is_pipe(r, path))
        return "-";
    if (url_is_remote(path))
        return url_name(memory, path);

    char *real = realpath(path, NULL);
    if (!real && r->options->load.tables)
        return name_missing(memory, path);

    const char *name = arena_text(memory, real ? real : "-");

    free(real);
    return name;
}

const char *retry_name_inputs(arena *memory, run *r)
{
    const text_list *paths = r->retry->inputs;
    const char *name = name_input(memory, r, paths->items[0]);

    return paths->count == 1 ? name
                             : arena_printf(memory, "%s and %zu more", name, paths->count - 1);
}

int retry_drain_pipes(run *r, error *err)
{
    const text_list *paths = r->retry->inputs;
    buffer scrap = {0};
    int status = 0;

    for (size_t i = 0; status == 0 && i < paths->count; i++) {
        const char *path = paths->items[i];
        stream *in = NULL;

        if (!input_is(path, INPUT_PIPE) || (input_is_stdin(path) && isatty(STDIN_FILENO)))
            continue;
        status = stream_open_file(&in, path, r->stop_fds[0], err);
        do
            buffer_clear(&scrap);
        while (status == 0 && (status = stream_fill(&scrap, in, 1 << 18, err)) == 0 &&
               scrap.length);
        stream_close(in);
    }
    buffer_free(&scrap);
    return status;
}

static bool has_ledger(const run *r)
{
    for (const ledger_location *place = r->retry->places; place; place = place->next)
        if (!place->is_removed)
            return true;
    return false;
}

bool retry_would_follow(run *r, const error *failure)
{
    return sqlstate_is_transient(failure) && r->recovery.is_wanted && !r->options->no_ledger &&
           !atomic_load(&r->retry->has_gap) && options_retry_seconds(r->options) > 0 &&
           retry_can_reread(r);
}

static int pause_within(backoff *delay, run *r)
{
    struct pollfd stop = {.fd = r->stop_fds[0], .events = POLLIN};
    double left = delay->deadline - clock_now();

    if (left <= 0)
        return -1;
    poll(&stop, 1, (int)(1000 * (delay->pause < left ? delay->pause : left)) + 1);
    delay->pause = 2 * delay->pause < LONGEST_PAUSE ? 2 * delay->pause : LONGEST_PAUSE;
    return run_is_stopping(r) ? -1 : 0;
}

/* After a dropped link, the server may still hold the old connections, and their locks. */
static int connect_anew(pg_conn **out, connector *c, const char *database, error *err)
{
    c->server.explains_refusal = true;
    if (connector_open(out, c, database, err))
        return -1;
    return liveness_lock_evict(c->run->recovery.process, *out, err);
}

/* One refusal proves nothing: the server may have become ready just after it. */
static int await_server(backoff *delay, run *r, error *why)
{
    int refusals = 0;

    while (refusals < 2 && pause_within(delay, r) == 0) {
        double left = delay->deadline - clock_now();
        pg_conn *conn = NULL;
        connector c;
        error err;

        connector_init(&c, r, r->retry->connection);
        c.server.connect_limit = left > 1 ? left : 1;

        int status = connect_anew(&conn, &c, NULL, &err);
        pg_close(conn);
        connector_free(&c);
        if (status == 0)
            return 0;
        if (err.kind != ERROR_STOPPED)
            error_detail(why, "could not reconnect: %s", err.message);
        refusals = sqlstate_is_transient(&err) ? 0 : refusals + 1;
    }
    return -1;
}

/* Time spent on attempts that commit nothing counts against the limit, so a run can't loop for
 * ever. */
static void renew(backoff *delay, run *r)
{
    uint64_t commits = atomic_load(&r->retry->commits);

    if (delay->deadline == 0 || commits > delay->commits)
        *delay = (backoff){clock_now() + options_retry_seconds(r->options), FIRST_PAUSE, commits};
}

static int prepare_retry(backoff *delay, run *r, error *err)
{
    error warning = *err;

    if (r->retry->tries_again) {
        r->retry->tries_again = false;
        return run_reset(r) ? 0 : -1;
    }
    if (!retry_would_follow(r, err))
        return -1;
    renew(delay, r);
    if (clock_now() >= delay->deadline || !run_reset(r))
        return -1;
    error_hint(&warning, "trying again, from what the ledger has, for up to %.0f s",
               delay->deadline - clock_now());
    run_report(r, "warning", &warning);
    r->result.retries++;
    return await_server(delay, r, err);
}

static int run_attempts(run *r, const retry_command *command, error *err)
{
    int64_t start = text_list_has(command->inputs, "-") ? input_mark("-") : -1;
    backoff delay = {0};
    result before = {0};

    for (;; r->recovery.attempt++) {
        r->retry->has_read_ledger = false;
        if (command->attempt(r, command->context, err) == 0 && !r->failed)
            return 0;
        run_fail(r, err);
        if (r->failed)
            *err = r->failure;

        /* An attempt that never read the ledger knows less of the database than the one before it.
         */
        if (r->recovery.attempt && !r->retry->has_read_ledger)
            result_take_outcome(&r->result, &before);
        if (prepare_retry(&delay, r, err))
            return -1;
        before = r->result;
        result_forget_attempt(&r->result);
        atomic_store(&r->rows, 0);
        atomic_store(&r->bytes, 0);
        atomic_store(&r->done, 0);
        if (input_rewind(start, err))
            return -1;
    }
}

static int close_location(ledger_location *place, run *r, ledger_verdict verdict, error *err)
{
    pg_conn *conn = NULL;
    connector c;

    if (place->is_removed)
        return 0;
    connector_init(&c, r, r->retry->connection);
    c.server.user = place->user;
    if (run_is_stopping(r))
        c.server.connect_limit = c.server.grace =
            atomic_load(&r->cancelled) ? HASTY_SECONDS : TIDY_SECONDS;

    int status =
        connect_anew(&conn, &c, place->database, err) || ledger_close(place, r, conn, verdict, err);
    pg_close(conn);
    connector_free(&c);
    return status ? -1 : 0;
}

/* A resume meets the first ledger first. Once that says finished, the others no longer matter. */
static int close_locations(run *r, ledger_verdict verdict, error *err)
{
    ledger_location *first = r->retry->places;

    while (first && first->next)
        first = first->next;
    if (verdict == VERDICT_FINISHED && first != r->retry->places &&
        close_location(first, r, VERDICT_FINISHING, err))
        return -1;
    for (ledger_location *place = r->retry->places; place; place = place->next)
        if (close_location(place, r, verdict, err))
            return -1;
    return 0;
}

/* The removal may have gone through unanswered, and --resume would then do everything again. */
static void close_after_success(run *r)
{
    backoff delay = {0};
    error err;

    renew(&delay, r);
    while (close_locations(r, VERDICT_FINISHED, &err)) {
        if (!sqlstate_is_transient(&err) || pause_within(&delay, r)) {
            run_warn(r, "everything is committed, but the ledger could not be closed: %s; %s",
                     err.message,
                     r->options->id
                         ? "the same command closes it"
                         : "only if pghaul_run still has this run, close it with --resume");
            return;
        }
    }
}

/* A commit whose answer never came isn't in the counts, but the ledger knows of it. */
static void close_after_failure(run *r)
{
    result *res = &r->result;
    error ignored;
    int status = close_locations(r, r->retry->has_ended ? VERDICT_ENDED : VERDICT_FAILED, &ignored);

    if (!has_ledger(r))
        return;
    res->can_resume = !r->retry->is_never_resumed && !atomic_load(&r->retry->has_gap);
    if (res->status == STATUS_OK) {
        res->status = status ? STATUS_UNKNOWN : STATUS_PARTIAL;
        res->outcome = status ? "it is not known whether anything was committed"
                              : "part of the work is committed";
    }
}

void retry_finish(run *r, result_table counts, pg_conn *conn)
{
    ledger_location *place = r->retry->places;
    error ignored;

    r->retry->total = (result_table){.rows = counts.rows + counts.resumed,
                                     .rejected = counts.rejected,
                                     .skipped = counts.skipped - counts.resumed};
    if (place && !place->next && !place->is_removed && !strcmp(place->database, pg_database(conn)))
        ledger_close(place, r, conn, VERDICT_FINISHED, &ignored);
}

int retry_run(run *r, const retry_command *command, error *err)
{
    retry_state state = {.inputs = command->inputs,
                         .connection = command->connection,
                         .is_never_resumed = command->is_never_resumed};

    assert(!r->retry);
    if (liveness_lock_random(&r->recovery.process, err))
        return -1;
    r->retry = &state;

    int status = run_attempts(r, command, err);
    if (status == 0) {
        close_after_success(r);
    } else {
        run_fail(r, err);
        if (state.has_read_ledger || r->recovery.attempt)
            close_after_failure(r);
    }
    r->retry = NULL;
    arena_free(&state.memory);
    return status;
}
