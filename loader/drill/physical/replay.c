#include "loader/drill/physical/replay.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "formats/base/clock.h"

#define PROGRESS_SECONDS 0.2

static void estimate(run_estimate *out, void *context)
{
    const wal_source *wal = context;
    double done = (double)(wal->last.number - wal->first.number);
    double all = (double)wal->newest.number + 1 - (double)wal->first.number;

    if (!wal->last.timeline)
        return;
    snprintf(out->activity, sizeof out->activity, "WAL segment %s",
             wal_source_name(wal, wal->last).text);
    if (wal->run->options->drill.target_time || !wal->newest.timeline || done > all || all <= 0)
        return;
    out->fraction = done / all;
    if (done > 1)
        out->seconds_left = (clock_now() - wal->run->phase_started) * (all - done) / done;
}

static int explain_ending(recovery_log *log, wal_source *wal, error *err)
{
    error cause;

    recovery_log_read(log, cluster_log(wal->cluster));
    if (wal_source_serve(wal, &cause) || !*log->fatal)
        return -1;

    bool lacks_wal = strstr(log->fatal, "recovery ended before") ||
                     strstr(log->fatal, "WAL ends") || strstr(log->fatal, "checkpoint record");
    if (lacks_wal && wal_source_check_end(wal, log, err))
        return -1;
    if (lacks_wal && wal->last.timeline) {
        error_set(err, "%s: the WAL ends at the segment %s%s%s", log->fatal,
                  wal_source_name(wal, wal->last).text,
                  *log->last_transaction ? ", and its last transaction was at " : "",
                  log->last_transaction);
        return wal->archive || wal->command
                   ? -1
                   : error_hint(err, "name the archive with --wal-archive");
    }
    error_set(err, "the recovery failed: %s", log->fatal);
    if (*log->new_tablespace) {
        error_set(err, "the WAL creates a tablespace outside the scratch directory: %s",
                  log->new_tablespace);
        return error_hint(err, "take a new base backup after each CREATE TABLESPACE");
    }
    return log->first_lsn ? -1 : error_hint(err, "to change a setting, use --server-set");
}

static int follow(recovery_log *log, wal_source *wal, error *err)
{
    run *r = wal->run;
    uint64_t fetched = atomic_load(&r->bytes);
    double next_show = 0;

    for (bool is_ready = false; !is_ready;) {
        if (run_is_stopping(r))
            return error_stopped(err);
        if (cluster_poll(&is_ready, wal->cluster, err))
            return explain_ending(log, wal, err);
        if (wal_source_serve(wal, err))
            return -1;
        recovery_log_read(log, cluster_log(wal->cluster));
        if (log->first_lsn)
            run_enter_phase(r, log->last_lsn ? "promote" : "replay");
        if (clock_now() >= next_show) {
            atomic_store(&r->bytes,
                         fetched + (wal->last.number - wal->first.number) * wal->segment_size);
            run_show_progress(r);
            next_show = clock_now() + PROGRESS_SECONDS;
        }
    }
    return 0;
}

/*
 * Replaying CREATE TABLESPACE would link to production's directory, and then write there. With
 * pg_tblspc read-only, the server fails instead, even on a system that can't confine it.
 */
int replay_run(recovery_log *log, wal_source *wal, const cluster_options *how, error *err)
{
    run *r = wal->run;
    int data = openat(wal->home_fd, "data", O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    int links = openat(data, "pg_tblspc", O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    int status = links < 0 || fchmod(data, 0700) < 0 || fchmod(links, 0500) < 0
                     ? error_system(err, errno, "could not use the copy's directory \"pg_tblspc\"")
                     : 0;

    r->estimate = estimate;
    r->estimate_context = wal;
    status = status || cluster_launch(wal->cluster, how, err) || follow(log, wal, err);
    r->estimate = NULL;
    if (links >= 0) {
        fchmod(links, 0700);
        close(links);
    }
    if (data >= 0)
        close(data);
    return status ? -1 : 0;
}
