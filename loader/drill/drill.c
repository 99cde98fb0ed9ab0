#include "loader/drill/drill.h"

#include <inttypes.h>

#include "formats/base/clock.h"
#include "loader/drill/check_queries.h"
#include "loader/drill/checks.h"
#include "loader/drill/globals.h"
#include "loader/drill/physical/base_backup.h"
#include "loader/drill/physical/physical.h"
#include "loader/drill/shrink_check.h"
#include "loader/drill/sql_file.h"
#include "loader/drill/target.h"
#include "loader/drill/verification.h"
#include "loader/restore/restore.h"

typedef struct drill {
    run *run;
    connection_options connection; /* to the drill's target */
    restore_options restore;       /* the user's, less what would reach beyond that target */
    check_queries queries;
    source_dump dump;
    drill_target target;
    sql_file globals, before, after;
    double fetch_seconds; /* on the clock, before the target was prepared */
} drill;

bool drill_is_physical(const options *opts)
{
    return opts->drill.fetch ||
           (opts->inputs.count && base_backup_recognize(opts->inputs.items[0]));
}

static void begin_result(run *r)
{
    const drill_options *given = &r->options->drill;
    result *res = run_lock(r);

    res->is_drill = res->is_restore = true;
    res->drill = (result_drill){.rto = given->rto.seconds,
                                .rto_warn = given->rto_warn.seconds,
                                .rpo = given->rpo.seconds,
                                .has_max_shrink = given->max_shrink.is_given,
                                .max_shrink = given->max_shrink.count,
                                .is_temp_cluster = !r->options->connection.dbname,
                                .is_durable = true,
                                .is_full = given->level == VERIFY_FULL};
    run_unlock(r);
}

/* A tablespace's directory, or a subscription's publisher, is not the drill's to use. */
static void choose_parts(drill *d)
{
    restore_options *how = &d->restore;
    bool is_temp_cluster = d->target.cluster != NULL;

    *how = d->run->options->restore;
    how->create_roles = is_temp_cluster && !d->globals.path;
    how->dump.record_limit = options_record_limit(d->run->options);
    how->dump.no_tablespaces |= is_temp_cluster;
    how->dump.no_subscriptions = !is_temp_cluster;
    how->dump.skips_drops = true;
    how->dump.spares_server = !is_temp_cluster;
    how->dump.stays_in_database =
        !is_temp_cluster || !(d->dump.info.is_cluster || d->dump.is_script);
}

/* The restore's failure is one of the drill's findings, and stops only what needs a database. */
static int take_failure(bool *has_ended, drill *d, error *err)
{
    run *r = d->run;
    result_check check = {.kind = "restore", .name = "the restore", .outcome = CHECK_FAILED};

    run_fail(r, err);
    *has_ended = r->failure_is_a_count;
    if (!r->failed || !run_reset(r))
        return -1;
    if (!*has_ended)
        run_report(r, "error", &r->failure);
    checks_add(r, check, "%s", r->failure.message);
    return 0;
}

static int recover(bool *has_ended, drill *d, error *err)
{
    run *r = d->run;
    double started = clock_now() - d->fetch_seconds;

    if (sql_file_run(has_ended, &d->globals, r, &d->connection, err) ||
        (*has_ended && sql_file_run(has_ended, &d->before, r, &d->connection, err)))
        return -1;
    if (!*has_ended)
        return 0;

    restore_request request = {.path = d->dump.path,
                               .shown_name = d->dump.file,
                               .given = &d->restore,
                               .connection = &d->connection,
                               .earlier_seconds = clock_now() - started,
                               .records_settings = true,
                               .keeps_jobs_stopped = true,
                               .is_never_resumed = true,
                               .is_discarded = !r->options->drill.keep};

    run_enter_phase(r, "setup");

    int status = restore_into_server(r, &request, err);
    double seconds = clock_now() - started - request.earlier_seconds;

    *has_ended = true;
    if (status && take_failure(has_ended, d, err))
        return -1;
    if (status == 0)
        checks_add(r, (result_check){.kind = "restore", .name = "the restore", .seconds = seconds},
                   "%" PRIu64 " statement%s ran with no error", r->result.statements,
                   r->result.statements == 1 ? "" : "s");
    if (!*has_ended)
        return 0;
    if (sql_file_run_after(&d->after, r, &d->connection, err))
        return -1;
    r->result.drill.recovery_seconds = clock_now() - started;
    checks_recovery_time(r);
    if (!r->result.drill.is_durable)
        run_warn(r, "the server's durability is off, so a real recovery would take longer");
    return 0;
}

static int verify(drill *d, bool has_database, error *err)
{
    verification what = {&d->dump, &d->restore.dump, &d->queries,
                         has_database ? &d->connection : NULL};

    return verification_run(d->run, &what, err);
}

/* A real recovery would also wait for the pipe, the download and the unpacking. */
static int fetch_dump(drill *d, error *err)
{
    double started = clock_now();

    run_enter_phase(d->run, "fetch");
    if (source_dump_open(&d->dump, d->run, err) || globals_read(&d->globals, &d->dump, d->run, err))
        return -1;
    d->fetch_seconds = clock_now() - started;
    run_enter_phase(d->run, "prepare");
    return 0;
}

static int perform(drill *d, error *err)
{
    run *r = d->run;
    bool matches = true, has_ended;

    run_enter_phase(r, "prepare");
    if (drill_target_open(&d->target, r, err) || queries_read(&d->queries, r, err) ||
        sql_file_read(&d->before, "before", r->options->drill.before, r, err) ||
        sql_file_read(&d->after, "after", r->options->drill.after, r, err))
        return -1;
    if (drill_is_physical(r->options))
        return physical_drill(&d->target, &d->after, &d->queries, err);
    if (fetch_dump(d, err))
        return -1;
    checks_age(r, &d->dump);
    if (r->options->drill.sha256 && checks_digest(&matches, r, &d->dump, err))
        return -1;
    if (!matches)
        return 0;
    if (drill_target_prepare(&d->connection, &d->target, &d->dump, err))
        return -1;
    choose_parts(d);
    return recover(&has_ended, d, err) ? -1 : verify(d, has_ended, err);
}

/* Nothing of the target is left to describe, or to resume. */
static void forget_target(run *r)
{
    result *res = run_lock(r);

    res->status = STATUS_OK;
    res->outcome = NULL;
    run_unlock(r);
}

int drill_run(run *r, error *err)
{
    drill d = {.run = r};
    error secondary;

    begin_result(r);

    int status = perform(&d, err);
    run_enter_phase(r, "cleanup");
    if (drill_target_close(&d.target, &secondary))
        run_report(r, "warning", &secondary);
    source_dump_free(&d.dump);
    queries_free(&d.queries);
    sql_file_free(&d.globals);
    sql_file_free(&d.before);
    sql_file_free(&d.after);
    forget_target(r);
    if (status == 0 && shrink_check_run(r, err) == 0)
        return checks_all(r, err);

    /* What was found before the failure still stands. */
    checks_all(r, &secondary);
    r->failure_is_a_count = false;
    return -1;
}
