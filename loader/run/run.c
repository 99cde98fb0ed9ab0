#include "loader/run/run.h"

#include <assert.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "formats/base/clock.h"
#include "loader/pg/sqlstate.h"
#include "loader/remote/remote.h"
#include "loader/report/printable.h"
#include "loader/run/input_list.h"
#include "loader/run/packed_dump.h"

#define SECONDS_BEFORE_ESTIMATE 0.5

/* Such a lock reports a thread that takes it twice, or lets go of it without holding it. */
static int init_checked_lock(pthread_mutex_t *lock)
{
    pthread_mutexattr_t checked;
    int code = pthread_mutexattr_init(&checked);

    if (code != 0)
        return code;
    pthread_mutexattr_settype(&checked, PTHREAD_MUTEX_ERRORCHECK);
    code = pthread_mutex_init(lock, &checked);
    pthread_mutexattr_destroy(&checked);
    return code;
}

int run_init(run *r, const char *command, const options *opts, error *err)
{
    memset(r, 0, sizeof *r);
    r->options = opts;
    r->result.command = command;
    r->started = clock_now();

    if (pipe(r->stop_fds) < 0)
        return error_system(err, errno, "could not create a pipe");
    fcntl(r->stop_fds[0], F_SETFD, FD_CLOEXEC);
    fcntl(r->stop_fds[1], F_SETFD, FD_CLOEXEC);

    int code = init_checked_lock(&r->lock);
    if (code != 0) {
        close(r->stop_fds[0]);
        close(r->stop_fds[1]);
        return error_system(err, code, "could not create a lock");
    }
    r->remote = remote_open(r->stop_fds[0], input_list_hides);
    if (!r->remote) {
        run_free(r);
        return error_no_memory(err);
    }
    return 0;
}

static void pass_message(const char *level, const char *text, void *context)
{
    run *whole = context;

    run_lock(whole);
    if (whole->on_message)
        whole->on_message(level, text, whole->message_context);
    run_unlock(whole);
}

int run_init_part(run *part, run *whole, const options *opts, error *err)
{
    *part = (run){.options = opts,
                  .whole = whole,
                  .on_message = pass_message,
                  .message_context = whole,
                  .started = whole->started,
                  .recovery = whole->recovery,
                  .retry = whole->retry,
                  .remote = whole->remote,
                  .result = {.command = whole->result.command, .dry_run = opts->dry_run},
                  .stop_fds = {whole->stop_fds[0], whole->stop_fds[1]}};

    int code = init_checked_lock(&part->lock);
    return code ? error_system(err, code, "could not create a lock") : 0;
}

void run_free(run *r)
{
    result_free(&r->result);
    pthread_mutex_destroy(&r->lock);
    if (r->whole)
        return;
    remote_free(r->remote);
    close(r->stop_fds[0]);
    close(r->stop_fds[1]);
}

result *run_lock(run *r)
{
    int code = pthread_mutex_lock(&r->lock);

    assert(code == 0);
    (void)code;
    return &r->result;
}

void run_unlock(run *r)
{
    int code = pthread_mutex_unlock(&r->lock);

    assert(code == 0);
    (void)code;
}

/* The pipe never holds more than one byte, so the write can't block. */
static void stop(run *r)
{
    int saved = errno;

    if (!atomic_exchange(&r->stopping, true)) {
        while (write(r->stop_fds[1], "", 1) < 0 && errno == EINTR)
            continue;
    }
    errno = saved;
}

void run_cancel(run *r)
{
    atomic_store(&r->cancelled, true);
    stop(r);
}

bool run_reset(run *r)
{
    char byte;

    if (atomic_load(&r->cancelled))
        return false;
    assert(run_is_stopping(r)); /* or the pipe is empty, and the read would block */
    while (read(r->stop_fds[0], &byte, 1) < 0 && errno == EINTR)
        continue;
    r->failed = r->failure_is_a_count = false;
    atomic_store(&r->stopping, false);

    /* A cancel that came just now found the run stopped already, and wrote nothing. */
    if (atomic_load(&r->cancelled))
        stop(r);
    return true;
}

/* A statement that the run itself cancelled is an effect of stopping, not a cause. */
static bool is_cause(run *r, const error *err)
{
    return err->kind != ERROR_STOPPED &&
           !(atomic_load(&r->cancelled) && sqlstate_is(err, SQLSTATE_QUERY_CANCELED));
}

void run_fail(run *r, const error *err)
{
    run *whole = r->whole ? r->whole : r;

    run_lock(r);
    if (!r->failed && is_cause(whole, err)) {
        r->failed = true;
        r->failure = *err;
    }
    run_unlock(r);
    stop(whole);
}

/* The send_ functions are called with the lock held. */
static void send_line(run *r, const char *level, buffer *line)
{
    if (r->on_message)
        r->on_message(level, line->broken ? "out of memory" : buffer_text(line),
                      r->message_context);
    buffer_free(line);
}

static void send_text(run *r, const char *level, const char *text)
{
    buffer line = {0};

    if (text && *text) {
        printable_line(&line, text);
        send_line(r, level, &line);
    }
}

static void send_message(run *r, const char *level, const error *what, const char *outcome)
{
    buffer line = {0};

    if (what != &r->failure || !r->failure_is_a_count)
        result_add_message(&r->result, level, what);
    if (r->options->quiet && strcmp(level, "note") == 0)
        return;
    result_describe(&line, what);
    send_line(r, level, &line);
    send_text(r, "detail", what->detail);
    send_text(r, "detail", outcome);
    send_text(r, "hint", what->hint);
}

void run_report(run *r, const char *level, const error *what)
{
    run_lock(r);
    r->saw_damage |= what->is_damage;
    atomic_fetch_add(&r->warnings, strcmp(level, "warning") == 0);
    send_message(r, level, what, NULL);
    run_unlock(r);
    if (r->whole) {
        result_add_message(run_lock(r->whole), level, what);
        run_unlock(r->whole);
    }
}

PRINTF_LIKE(3, 0)
static void report_formatted(run *r, const char *level, const char *format, va_list args)
{
    error what = {0};

    vsnprintf(what.message, sizeof what.message, format, args);
    run_report(r, level, &what);
}

void run_note(run *r, const char *format, ...)
{
    va_list args;

    va_start(args, format);
    report_formatted(r, "note", format, args);
    va_end(args);
}

void run_warn(run *r, const char *format, ...)
{
    va_list args;

    va_start(args, format);
    report_formatted(r, "warning", format, args);
    va_end(args);
}

void run_debug(run *r, const char *format, ...)
{
    buffer text = {0};
    va_list args;

    if (!r->options->verbose)
        return;
    va_start(args, format);
    buffer_vprintf(&text, format, args);
    va_end(args);

    run_lock(r);
    send_text(r, "debug", buffer_text(&text));
    run_unlock(r);
    buffer_free(&text);
}

void run_output(run *r, const char *text)
{
    run_lock(r);
    if (r->on_message)
        r->on_message("output", text, r->message_context);
    run_unlock(r);
}

void run_enter_phase(run *r, const char *name)
{
    result *res = run_lock(r);

    if (name != r->phase) {
        double now = clock_now();

        if (r->phase)
            result_add_phase(res, r->phase, now - r->phase_started);
        r->phase = name;
        r->phase_started = now;
    }
    run_unlock(r);
}

double run_sample(run *r)
{
    timeline *t = &run_lock(r)->timeline;

    timeline_sample(t, clock_now(), atomic_load(&r->bytes));
    double interval = timeline_interval(t);
    run_unlock(r);
    return interval;
}

/* A file may grow while it is read. */
static void estimate_from_counts(run_estimate *out, const run *r, double seconds)
{
    uint64_t done = atomic_load(&r->done), total = atomic_load(&r->total);

    if (total)
        out->fraction = done < total ? (double)done / (double)total : 1;
    if (done && done < total && seconds >= SECONDS_BEFORE_ESTIMATE)
        out->seconds_left = seconds * (1 - out->fraction) / out->fraction;
}

void run_show_progress(run *r)
{
    run_estimate now = {.fraction = -1, .seconds_left = -1};
    double seconds = clock_now() - r->started;

    if (!r->on_progress)
        return;
    if (r->estimate)
        r->estimate(&now, r->estimate_context);
    else
        estimate_from_counts(&now, r, seconds);

    run_lock(r);
    pghaul_progress progress = {
        .phase = r->phase ? r->phase : "",
        .seconds = seconds,
        .fraction = now.fraction,
        .rows = atomic_load(&r->rows),
        .bytes = atomic_load(&r->bytes),
        .seconds_left = now.seconds_left,
        .activity = now.activity,
    };
    r->on_progress(&progress, r->progress_context);
    run_unlock(r);
}

/* An archive that pg_dump compressed has a checksum for each table, so damage stays in one. */
static bool is_all_in_doubt(const run *r)
{
    const char *format = r->result.input_count ? r->result.inputs[0].format : NULL;

    return (r->failure.is_damage || r->saw_damage) &&
           (!format || strcmp(format, "plain") == 0 || strcmp(format, "tar") == 0 ||
            packed_dump_is_member(r));
}

/* Partial and unknown say what is in the database, which matters more than why the run ended. */
static void conclude_failure(run *r, result *res)
{
    if (res->status != STATUS_PARTIAL && res->status != STATUS_UNKNOWN)
        res->status = atomic_load(&r->cancelled) ? STATUS_INTERRUPTED : STATUS_FAILED;
    if (!r->failed)
        error_stopped(&r->failure);
    r->failed = true;
    if (res->status == STATUS_PARTIAL && r->saw_damage) {
        error_object(&r->failure, NULL);
        error_hint(&r->failure, "remove what was committed, and start again with a good copy");
        res->outcome = arena_printf(
            &res->memory,
            "%" PRIu64 " rows were committed before the damage showed, and any may be wrong",
            result_total(res).rows + result_total(res).resumed);
        res->can_resume = false;
    }
    send_message(r, "error", &r->failure, res->outcome);
    if (res->can_resume && r->resume_command) {
        res->resume_command = r->resume_command;
        if (!r->failure.is_refused_resume)
            send_text(r, "hint",
                      arena_printf(&res->memory, "to continue, run: %s", r->resume_command));
    }
}

/* The command has ended, so the tables no longer change. */
static void explain_module(run *r)
{
    if (r->result.server.module_obstacle && !result_total(&r->result).has_module)
        run_debug(r, "the server module is not used: %s", r->result.server.module_obstacle);
    for (size_t i = 0; r->result.server.has_module && i < r->result.table_count; i++) {
        const result_table *table = &r->result.tables[i];

        if (!table->has_module && table->rows && !r->result.dry_run)
            run_debug(r, "%s: the server module is not used: %s", table->name,
                      table->module_obstacle[0] ? table->module_obstacle : "its rows went as text");
    }
}

void run_execute(run *r, int (*command)(run *r, error *err))
{
    error err = {0};

    if (gethostname(r->result.host, sizeof r->result.host - 1) < 0)
        r->result.host[0] = '\0';
    r->started = clock_now();
    r->result.started = (int64_t)time(NULL);
    r->result.dry_run = r->options->dry_run;

    int status = run_is_stopping(r) ? error_stopped(&err) : command(r, &err);
    if (status < 0)
        run_fail(r, &err);
    r->saw_damage = is_all_in_doubt(r);
    packed_dump_release(r);
    remote_disconnect(r->remote);
    run_enter_phase(r, NULL);
    explain_module(r);

    /* A cancel that came too late to stop the command changes nothing: the work is committed. */
    result *res = run_lock(r);
    res->seconds = clock_now() - r->started;
    if (status < 0 || r->failed)
        conclude_failure(r, res);
    else if (res->status == STATUS_OK && result_total(res).rejected)
        res->status = STATUS_REJECTS;
    run_unlock(r);
}
