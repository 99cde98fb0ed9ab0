#include "loader/drill/drill.h"

#include <inttypes.h>

#include "formats/base/clock.h"
#include "loader/drill/check_queries.h"
#include "loader/drill/checks.h"
#include "loader/drill/physical/base_backup.h"
#include "loader/drill/physical/physical.h"
#include "loader/drill/target.h"
#include "loader/drill/verification.h"
#include "loader/restore/restore.h"
#include "loader/run/packed_dump.h"

typedef struct drill {
    run *run;
    connection_options connection; /* to the drill's target */
    restore_options restore;       /* the user's, less what would reach beyond that target */
    check_queries queries;
    source_dump dump;
    drill_target target;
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
    how->create_roles = is_temp_cluster;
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
    restore_request request = {.path = d->dump.path,
                               .shown_name = d->dump.file,
                               .given = &d->restore,
                               .connection = &d->connection,
                               .records_settings = true,
                               .keeps_jobs_stopped = true,
                               .is_never_resumed = true,
                               .is_discarded = !r->options->drill.keep};

    run_enter_phase(r, "setup");

    double started = clock_now();
    int status = restore_into_server(r, &request, err);
    double seconds = clock_now() - started + packed_dump_seconds(r);

    *has_ended = true;
    if (status && take_failure(has_ended, d, err))
        return -1;
    if (status == 0)
        checks_add(r, (result_check){.kind = "restore", .name = "the restore", .seconds = seconds},
                   "%" PRIu64 " statements ran with no error", r->result.statements);
    if (!*has_ended)
        return 0;
    r->result.drill.recovery_seconds = seconds;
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

static int perform(drill *d, error *err)
{
    run *r = d->run;
    bool matches = true, has_ended;

    run_enter_phase(r, "prepare");
    if (drill_target_open(&d->target, r, err) || queries_read(&d->queries, r, err))
        return -1;
    if (drill_is_physical(r->options))
        return physical_drill(&d->target, &d->queries, err);
    if (source_dump_open(&d->dump, r, err))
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
    forget_target(r);
    if (status == 0)
        return checks_all(r, err);

    /* What was found before the failure still stands. */
    checks_all(r, &secondary);
    r->failure_is_a_count = false;
    return -1;
}
