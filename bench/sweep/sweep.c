#include "bench/sweep/sweep.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

#include "bench/sweep/compare.h"
#include "bench/sweep/disk.h"
#include "bench/sweep/output.h"
#include "bench/sweep/plan.h"
#include "bench/sweep/rounds.h"
#include "bench/sweep/servers.h"
#include "bench/sweep/size.h"
#include "formats/base/clock.h"
#include "loader/run/connector.h"
#include "loader/scratch/lock_file.h"

/* Of the budget, what is kept for cleaning up. */
#define RESERVED_SHARE 0.1
#define MOST_RESERVED_SECONDS 10

static int make_directory(sweep *s, error *err)
{
    const char *parent = cluster_parent(s->args->scratch_dir);
    char *path = (char *)arena_printf(&s->pool, "%s/" CLUSTER_PREFIX "XXXXXX", parent);
    text_list removed = {0};

    lock_file_remove_stale(&removed, &s->pool, parent);
    if (arena_check(&s->pool, err) < 0)
        return -1;
    if (!mkdtemp(path))
        return error_system(err, errno, "could not make a directory in \"%s\"", parent);
    s->directory = path;
    return lock_file_take(&s->lock_file, path, err);
}

static int measure(sweep *s, error *err)
{
    if (make_directory(s, err) < 0 || sweep_servers_open(s, err) < 0)
        return -1;
    sweep_plan_settle(s);
    sweep_disk_describe(s);
    if (sweep_rounds_prepare(s, err) < 0)
        return -1;

    int status = sweep_rounds_run(s, err);
    if (sweep_compare_all(s) && status == 0)
        status = sweep_rounds_confirm(s, err);
    return status;
}

/* The end of the budget is no failure, once there is something to report. */
static int measure_in_time(sweep *s, const atomic_bool *stop, error *err)
{
    double budget = s->args->sweep.budget, reserve = budget * RESERVED_SHARE;

    if (reserve > MOST_RESERVED_SECONDS)
        reserve = MOST_RESERVED_SECONDS;
    if (sweep_deadline_start(&s->watch, stop, s->began + budget - reserve, err) < 0)
        return -1;
    if (measure(s, err) == 0)
        return 0;
    if (atomic_load(stop))
        return error_stopped(err);
    if (err->kind != ERROR_STOPPED)
        return -1;
    if (s->variants[0].runs)
        return 0;
    error_set(err, "the budget ran out before the first timed run had finished");
    return error_hint(err, "give a longer --budget, or fewer --rows");
}

static void note_doubts(sweep *s)
{
    const sweep_variant *base = s->variants;

    if (s->rounds < SWEEP_FEWEST_ROUNDS)
        sweep_note(s, s->rounds < s->args->rounds
                          ? "The budget allowed too few rounds to judge; give it longer, or fewer "
                            "rows or dimensions."
                          : "There were too few rounds to judge.");
    if (sweep_size_misleads(s))
        sweep_note(s, "Fixed costs rule a load of this sample, so no flag is recommended; give a "
                      "longer budget, more rows or fewer dimensions.");
    if (base->connections < connector_wanted_jobs(&s->given.options) && !s->sample.is_all)
        sweep_note(s, "The baseline had fewer connections than a larger input may get by default.");
}

/* A failure to clean up is always told, even after another. */
static int clean_up(sweep *s, int status, error *err)
{
    error trouble;
    bool failed = sweep_servers_close(s, &trouble) < 0;

    sweep_deadline_end(&s->watch);
    failed |= s->directory && lock_file_remove(s->directory, &trouble) < 0;
    if (s->lock_file >= 0)
        close(s->lock_file);
    if (failed && status < 0)
        fprintf(stderr, "pghaul-bench: warning: %s\n", trouble.message);
    else if (failed)
        *err = trouble;
    return failed ? -1 : status;
}

static int perform(sweep *s, const atomic_bool *stop, error *err)
{
    error trouble;

    if (sweep_plan(s, err) < 0 || sweep_output_check(s, err) < 0)
        return -1;

    int status = clean_up(s, measure_in_time(s, stop, err), err);
    s->elapsed = clock_now() - s->began;
    if (status == 0) {
        note_doubts(s);
        sweep_recommend(s);
        return sweep_output_write(s, NULL, err);
    }
    if (sweep_output_write(s, err, &trouble) < 0)
        fprintf(stderr, "pghaul-bench: warning: %s\n", trouble.message);
    return -1;
}

int sweep_run(const bench_arguments *args, const atomic_bool *stop, error *err)
{
    sweep *s = calloc(1, sizeof *s);

    if (!s)
        return error_no_memory(err);
    s->args = args;
    s->lock_file = -1;
    s->started = time(NULL);
    s->began = clock_now();

    int status = perform(s, stop, err);
    json_decref(s->baseline_report);
    buffer_free(&s->single.text);
    buffer_free(&s->multi.text);
    arena_free(&s->pool);
    free(s);
    return status;
}
