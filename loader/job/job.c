/* The job behind the public API: gathers options, runs a command, and keeps what came of it. */
#include <signal.h>
#include <stdlib.h>
#include <string.h>

#include "loader/history/command.h"
#include "loader/job/option_parse.h"
#include "loader/job/option_rules.h"
#include "loader/job/option_table.h"
#include "loader/job/reports.h"
#include "loader/job/resume_command.h"
#include "loader/pg/sqlstate.h"
#include "loader/restore/ready.h"
#include "loader/run/source_name.h"
#include "pghaul.h"

#define VERSION "0.2.0"

struct pghaul_job {
    run run; /* lives as long as the job, which makes cancelling safe at any time */
    const command_row *command;
    request request;
    arena memory; /* the request's strings and lists */
    reports reports;
    bool ran;
    buffer flags; /* the options so far, as a command line has them */
    history_command history_run;
    views views;

    /* About the last call. */
    bool failed;
    buffer error_text;
    char sqlstate[sizeof((error *)0)->sqlstate];
};

const char *pghaul_version(void)
{
    return VERSION;
}

int pghaul_job_new(pghaul_job **out, const char *command)
{
    const command_row *row = table_command(command);
    error err;

    *out = NULL;
    if (!row)
        return PGHAUL_USAGE;

    pghaul_job *job = calloc(1, sizeof *job);
    if (!job || run_init(&job->run, row->about.name, &job->request.options, &err) < 0) {
        free(job);
        return PGHAUL_FAILED;
    }
    job->command = row;
    job->views.result = &job->run.result;
    *out = job;
    return PGHAUL_OK;
}

/* Records how a call ended, and returns its code. */
static int conclude(pghaul_job *job, int status, const error *err)
{
    job->failed = status < 0;
    if (!job->failed)
        return PGHAUL_OK;
    buffer_clear(&job->error_text);
    result_describe(&job->error_text, err);
    buffer_text(&job->error_text);
    memcpy(job->sqlstate, err->sqlstate, sizeof job->sqlstate);
    return err->kind == ERROR_USAGE ? PGHAUL_USAGE : PGHAUL_FAILED;
}

static int check_unused(const pghaul_job *job, error *err)
{
    return job->ran ? error_usage(err, "the job has already run") : 0;
}

static int assign(pghaul_job *job, option_parser parse, assignment set, error *err)
{
    if (check_unused(job, err) < 0)
        return -1;
    set.memory = &job->memory;
    set.value = arena_text(&job->memory, set.value);
    return arena_check(&job->memory, err) < 0 ? -1 : parse(&set, err);
}

static int set_option(pghaul_job *job, const char *name, const char *value, error *err)
{
    const option_row *row = table_option(job->command, name);

    if (!row)
        return error_usage(err, "%s has no option --%s", job->command->about.name,
                           name ? name : "");
    if (row->about.argument && !value)
        return error_usage(err, "--%s needs a value", name);
    if (!row->about.argument && value)
        return error_usage(err, "--%s takes no value", name);

    assignment set = {.field = (char *)&job->request + row->offset, .name = name, .value = value};
    if (assign(job, row->parse, set, err) < 0)
        return -1;
    resume_command_add(&job->flags, row, value);
    return 0;
}

int pghaul_job_set(pghaul_job *job, const char *name, const char *value)
{
    error err;

    return conclude(job, set_option(job, name, value, &err), &err);
}

int pghaul_job_add_input(pghaul_job *job, const char *path)
{
    assignment set = {.field = &job->request.options.inputs, .value = path ? path : ""};
    error err;

    return conclude(job, assign(job, value_input, set, &err), &err);
}

void pghaul_job_on_progress(pghaul_job *job, pghaul_progress_fn callback, void *context)
{
    job->run.on_progress = callback;
    job->run.progress_context = context;
}

void pghaul_job_on_message(pghaul_job *job, pghaul_message_fn callback, void *context)
{
    job->run.on_message = callback;
    job->run.message_context = context;
}

static int prepare(pghaul_job *job, error *err)
{
    if (check_request(&job->request, job->command, err) < 0)
        return -1;
    /* Some monitoring systems read standard error too, and take its first line for the status. */
    job->request.options.quiet |= job->request.options.nagios && !job->request.options.verbose;
    job->request.options.connection.date_order = job->request.options.load.date_order;
    job->run.resume_command = resume_command_finish(
        &job->memory, &job->flags, job->command->about.name, &job->request.options);
    if (reports_open(&job->reports, &job->request.options, err) ||
        ready_prepare(&job->request.options, err))
        return -1;
    if (job->request.options.history && job->run.on_progress && !job->request.options.load.table) {
        source_name(&job->run.result, &job->request.options);
        history_find_earlier(&job->run, job->run.result.source);
    }
    return 0;
}

/*
 * A write to a closed pipe must fail, not kill the host program. Blocking the signal does that
 * without touching its handler, and the job's other threads inherit the mask.
 */
static void block_sigpipe(sigset_t *before)
{
    sigset_t only;

    sigemptyset(&only);
    sigaddset(&only, SIGPIPE);
    pthread_sigmask(SIG_BLOCK, &only, before);
}

static void restore_sigpipe(const sigset_t *before)
{
    sigset_t only, pending;
    int number;

    if (sigismember(before, SIGPIPE))
        return;
    sigemptyset(&only);
    sigaddset(&only, SIGPIPE);
    if (sigpending(&pending) == 0 && sigismember(&pending, SIGPIPE))
        sigwait(&only, &number);
    pthread_sigmask(SIG_UNBLOCK, &only, NULL);
}

static int exit_code(pghaul_job *job)
{
    run *r = &job->run;
    int code = conclude(job, r->failed ? -1 : 0, &r->failure);

    if (r->failed)
        return atomic_load(&r->cancelled) ? PGHAUL_INTERRUPTED : code;
    if (r->result.status == STATUS_REJECTS)
        return PGHAUL_REJECTS;
    return r->result.status == STATUS_OK ? PGHAUL_OK : PGHAUL_FAILED;
}

/* The one command that keeps more than a result. A job begins with its run. */
static int history_command_history(run *r, error *err)
{
    return history_command_run(&((pghaul_job *)r)->history_run, r, err);
}

static int finish(pghaul_job *job)
{
    int code = exit_code(job);

    if (job->command->execute)
        source_name(&job->run.result, &job->request.options);
    else if (job->history_run.is_complete)
        job->views.history = &job->history_run.history;
    job->views.is_inconclusive = code == PGHAUL_USAGE || code == PGHAUL_INTERRUPTED;
    if (job->request.will_ask && code == PGHAUL_FAILED &&
        strcmp(job->run.failure.sqlstate, SQLSTATE_INVALID_PASSWORD) == 0)
        job->reports.history = job->reports.prometheus = NULL;
    reports_finish(&job->reports, &job->views, &job->run);
    return code;
}

int pghaul_job_run(pghaul_job *job)
{
    sigset_t before;
    error err;

    if (check_unused(job, &err) < 0)
        return conclude(job, -1, &err);
    job->ran = true;

    block_sigpipe(&before);
    if (prepare(job, &err) < 0)
        run_fail(&job->run, &err);
    run_execute(&job->run, job->command->execute ? job->command->execute : history_command_history);
    int code = finish(job);
    restore_sigpipe(&before);
    return code;
}

void pghaul_job_cancel(pghaul_job *job)
{
    run_cancel(&job->run);
}

const char *pghaul_job_result(pghaul_job *job, const char *format)
{
    const buffer *view;
    view_kind kind;
    error err;

    if (!job->ran)
        error_usage(&err, "the job has not run");
    else if (view_named(&kind, format, &err) == 0 && views_get(&view, &job->views, kind, &err) == 0)
        return view->data;
    conclude(job, -1, &err);
    return NULL;
}

const char *pghaul_job_error(const pghaul_job *job)
{
    if (!job->failed)
        return NULL;
    return job->error_text.broken || !job->error_text.data ? "out of memory" : job->error_text.data;
}

const char *pghaul_job_sqlstate(const pghaul_job *job)
{
    return job->failed && *job->sqlstate ? job->sqlstate : NULL;
}

void pghaul_job_free(pghaul_job *job)
{
    if (!job)
        return;
    run_free(&job->run);
    arena_free(&job->memory);
    buffer_free(&job->flags);
    history_command_free(&job->history_run);
    views_free(&job->views);
    buffer_free(&job->error_text);
    free(job);
}
