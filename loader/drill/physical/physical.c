#include "loader/drill/physical/physical.h"

#include <inttypes.h>
#include <string.h>

#include "formats/base/clock.h"
#include "loader/drill/checks.h"
#include "loader/drill/physical/configuration.h"
#include "loader/drill/physical/control_data.h"
#include "loader/drill/physical/fetch.h"
#include "loader/drill/physical/login.h"
#include "loader/drill/physical/replay.h"
#include "loader/drill/temp_cluster.h"
#include "loader/restore/server_settings.h"
#include "loader/run/connector.h"
#include "loader/verify/verify.h"

typedef struct physical {
    run *run;
    drill_target *target;
    const sql_file *after;
    arena memory;
    control_data control;
    configuration configuration;
    cluster_options server;
    wal_source wal;
    recovery_log log;
    connection_options connection;
} physical;

/* What is wrong with the backup is one of the drill's findings. */
static int take_failure(run *r, const char *kind, const char *name, error *err)
{
    if (err->kind == ERROR_USAGE || run_is_stopping(r))
        return -1;
    if (*err->detail || *err->hint)
        run_report(r, "error", err);
    checks_add(r, (result_check){.kind = kind, .name = name, .outcome = CHECK_FAILED}, "%s%s%s",
               err->file, *err->file ? ": " : "", err->message);
    return 0;
}

static int recover(physical *p, error *err)
{
    run *r = p->run;
    scratch_cluster *cluster = p->target->cluster;
    const char *data = cluster_data(cluster), *restore_command;
    server_programs programs;
    text_list arguments = {0};

    run_enter_phase(r, "fetch");
    if (fetch_data_directory(&programs, &p->memory, r, cluster, err))
        return -1;
    r->result.drill.physical.fetch_bytes = atomic_load(&r->bytes);
    run_enter_phase(r, "startup");
    if (control_data_read(&p->control, &p->memory, programs.directory, data, err) ||
        configuration_read(&p->configuration, r, data, err) ||
        wal_source_open(&restore_command, &p->wal, r, cluster, p->configuration.restore_command,
                        p->control.segment_size, err) ||
        configuration_write(&arguments, &p->configuration, r, data, p->control.settings,
                            restore_command, programs.version, err) ||
        cluster_hand_over(cluster, programs.directory, err))
        return -1;
    p->server = (cluster_options){
        .settings = arguments.items, .setting_count = arguments.count, .stop = &r->stopping};
    return replay_run(&p->log, &p->wal, &p->server, err);
}

static void record_recovery(physical *p, double seconds)
{
    result *res = run_lock(p->run);
    result_physical *found = &res->drill.physical;
    uint64_t lsn = p->log.last_lsn;

    res->drill.recovery_seconds = res->ready_seconds = seconds;
    res->drill.dump.created = p->control.checkpoint_time;
    found->replay_bytes = lsn > p->log.first_lsn ? lsn - p->log.first_lsn : 0;
    if (lsn)
        found->last_lsn = arena_printf(&res->memory, "%" PRIX32 "/%" PRIX32, (uint32_t)(lsn >> 32),
                                       (uint32_t)lsn);
    res->unlisted.bytes = found->fetch_bytes + found->replay_bytes;
    run_unlock(p->run);
}

/* The server reads the times, since it wrote one, and has already read the other. */
static int check_point(physical *p, pg_conn *conn, error *err)
{
    static const char sql[] =
        "SELECT pg_catalog.floor(pg_catalog.date_part('epoch',"
        "  NULLIF($1, '')::pg_catalog.timestamptz))::bigint,"
        " NULLIF(pg_catalog.current_setting('recovery_target_time'), '')::pg_catalog.timestamptz"
        "  < pg_catalog.to_timestamp($2::bigint)";
    const char *values[] = {p->log.last_transaction,
                            arena_printf(&p->memory, "%" PRId64, p->control.checkpoint_time)};
    result_check check = {.kind = "restore", .name = "the recovery"};
    result_drill *drill = &p->run->result.drill;
    PGresult *res;

    if (pg_query(&res, conn, sql, 2, values, err))
        return -1;
    drill->physical.last_transaction = PQgetisnull(res, 0, 0) ? 0 : pg_get_int(res, 0, 0);
    check.outcome = pg_get_bool(res, 0, 1) ? CHECK_FAILED : CHECK_PASSED;
    check.seconds = drill->recovery_seconds;
    PQclear(res);
    if (check.outcome == CHECK_FAILED)
        checks_add(p->run, check, "the target time is before the backup was taken");
    else
        checks_add(p->run, check, "promoted at %s; %s%s",
                   p->log.has_reached_target ? "the target" : "the end of the WAL",
                   *p->log.last_transaction ? "the last transaction was at "
                                            : "no transaction was replayed",
                   p->log.last_transaction);
    return 0;
}

static int check_wal(physical *p, error *err)
{
    result_check check = {.kind = "wal", .name = "the WAL archive"};

    if (!p->wal.archive && !p->wal.command)
        return 0;
    if (!p->log.has_reached_target && wal_source_check_end(&p->wal, &p->log, err))
        return take_failure(p->run, check.kind, check.name, err);
    if (wal_source_ended_oddly(&p->wal, &p->log)) {
        check.outcome = CHECK_WARNING;
        checks_add(p->run, check, "the last segment, %s, is cut off or damaged: %s",
                   wal_source_name(&p->wal, p->wal.last).text, p->log.complaint);
        return 0;
    }
    checks_add(p->run, check, "no gap from the segment %s to %s",
               wal_source_name(&p->wal, p->wal.first).text,
               p->log.has_reached_target ? "the target" : "the archive's end");
    return 0;
}

static int describe_server(physical *p, error *err)
{
    run *r = p->run;
    connector to_server;
    pg_conn *conn = NULL;

    connector_init(&to_server, r, &p->connection);

    int status = connector_open(&conn, &to_server, NULL, err) || check_point(p, conn, err) ||
                 server_settings_record(r, conn, err);
    pg_close(conn);
    connector_free(&to_server);
    if (status == 0 && !r->result.drill.is_durable)
        run_warn(r, "the server's durability is off, so a real recovery would take longer");
    return status ? -1 : 0;
}

static int examine(physical *p, const check_queries *queries, error *err)
{
    run *r = p->run;
    double started = clock_now();
    verify_request request = {.connection = &p->connection,
                              .is_full = r->options->drill.level == VERIFY_FULL};

    atomic_store(&r->total, 0);
    if (login_find(&p->connection, p->target, &p->server, err) || describe_server(p, err) ||
        check_wal(p, err) || sql_file_run_after(p->after, r, &p->connection, err))
        return -1;
    r->result.drill.recovery_seconds = r->result.ready_seconds;
    run_enter_phase(r, "verify");
    checks_data_loss(r);
    checks_recovery_time(r);
    if (verify_cluster(r, &request, err) || queries_run(queries, r, &p->connection, err))
        return -1;
    r->result.drill.verify_seconds = clock_now() - started;
    return 0;
}

static int perform(physical *p, const check_queries *queries, error *err)
{
    run *r = p->run;

    r->result.drill.is_physical = true;
    result_add_number(run_lock(r), "jobs", (int64_t)connector_wanted_jobs(r->options));
    run_unlock(r);
    if (temp_cluster_create(&p->target->cluster, r, err))
        return -1;

    double started = clock_now();
    if (recover(p, err)) {
        cluster_stop(p->target->cluster);
        return take_failure(r, "restore", "the recovery", err);
    }
    run_enter_phase(r, "verify");
    record_recovery(p, clock_now() - started);
    return examine(p, queries, err) ? take_failure(r, "rows", "the recovered databases", err) : 0;
}

int physical_drill(drill_target *target, const sql_file *after, const check_queries *queries,
                   error *err)
{
    physical p = {.run = target->run, .target = target, .after = after};
    int status = perform(&p, queries, err);

    wal_source_close(&p.wal);
    configuration_free(&p.configuration);
    arena_free(&p.memory);
    return status;
}
