#include "bench/race/race.h"

#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "bench/race/cpu_time.h"
#include "bench/race/parquet_file.h"
#include "bench/race/results.h"
#include "bench/race/second_build.h"
#include "bench/race/server_module.h"
#include "formats/base/bytes.h"
#include "loader/scratch/programs.h"

/* Durability is on. Neither a checkpoint nor a vacuum starts in the middle of a timed run. */
static const char *const standard_settings[] = {
    "fsync=on", "wal_level=replica", "shared_buffers=2GB", "max_wal_size=16GB", "autovacuum=off",
};

/* What each of pghaul's methods is run beside. */
typedef struct twins {
    second_build rival;
    server_module module;
} twins;

/* The methods of one workload run. */
typedef struct method_list {
    times lines[3 * MAX_CHOICES];
    method_entry entries[3 * MAX_CHOICES];
    size_t count;
} method_list;

static int find_pghaul(const char **out, arena *pool, const bench_arguments *args, error *err)
{
    const char *name = args->pghaul;
    bool needed = false;

    for (size_t i = 0; i < args->method_count; i++)
        needed |= args->methods[i]->is_pghaul;
    if (!needed)
        return 0;
    if (!name) {
        const char *self = programs_find(pool, args->program);
        const char *slash = self ? strrchr(self, '/') : NULL;

        name = slash ? arena_printf(pool, "%.*s/pghaul", (int)(slash - self), self) : "pghaul";
    }
    *out = programs_find(pool, name);
    if (*out)
        return arena_check(pool, err);
    error_set(err, "could not find the program \"%s\"", name);
    return error_hint(err, "name it with --pghaul");
}

static int find_second_build(second_build *out, arena *pool, const bench_arguments *args,
                             const char *pghaul, error *err)
{
    if (!args->second_build_pghaul && !args->second_build_flags)
        return 0;
    if (!pghaul)
        return error_usage(err, "a rival needs a contender that runs pghaul");
    out->pghaul =
        args->second_build_pghaul ? programs_find(pool, args->second_build_pghaul) : pghaul;
    if (!out->pghaul)
        return error_set(err, "could not find the program \"%s\"", args->second_build_pghaul);
    return second_build_set_flags(out, args->second_build_flags ? args->second_build_flags : "",
                                  pool, err);
}

static const bench_ops *ops_of(const workload_run *race)
{
    if (race->rows.work->kind == WORKLOAD_TABLES)
        return &tables_ops;
    return race->rows.work->write_row ? &load_ops : &restore_ops;
}

static int measure(times *line, size_t round, const workload_run *race, const method_entry *timed,
                   error *err)
{
    const double server = cpu_time_server(race->postmaster), client = cpu_time_clients();

    /* A report left by an earlier run must not pass for this one's. */
    if (timed->report)
        unlink(timed->report);
    for (uint64_t i = 0; i < race->repeats; i++) {
        double seconds;

        if (environment_run(&seconds, race->env, timed->commands, timed->count, err) < 0)
            return -1;
        line->seconds[round] += seconds;
    }
    line->client[round] = cpu_time_clients() - client;
    line->server[round] = cpu_time_server(race->postmaster) - server;
    line->serial[round] =
        timed->report ? cpu_time_from_report(timed->report, "serial_seconds") : NAN;
    if (timed->ends_when_ready)
        line->seconds[round] = cpu_time_from_report(timed->report, "ready_seconds");
    return 0;
}

static int check_entry(const workload_run *race, const method_entry *timed, const char *label,
                       error *err)
{
    workload_run expected = *race;

    if (timed->checksum)
        expected.load.checksum = timed->checksum;
    return ops_of(race)->check(&expected, label, timed->stores_nothing, err);
}

static int take_turn(times *line, size_t round, size_t rounds, const workload_run *race,
                     const method_entry *timed, error *err)
{
    const char *name = race->rows.work->name, *label = line->who->label;

    if (ops_of(race)->empty(race, err) < 0 ||
        environment_sql(NULL, race->env, "CHECKPOINT", err) < 0)
        return -1;
    if (measure(line, round, race, timed, err) == 0 && check_entry(race, timed, label, err) == 0) {
        fprintf(stderr, "%s: round %zu of %zu: %s took %.3f s\n", name, round + 1, rounds, label,
                line->seconds[round]);
        return 0;
    }
    if (!line->who->other.program || err->kind == ERROR_STOPPED)
        return -1;
    line->failure = arena_text(&race->env->pool, err->message);
    fprintf(stderr, "%s: round %zu of %zu: %s\n", name, round + 1, rounds, err->message);
    if (*err->detail)
        fprintf(stderr, "%s: detail: %s\n", name, err->detail);
    return 0;
}

static int run_rounds(method_list *field, size_t rounds, const workload_run *race, error *err)
{
    for (size_t round = 0; round < rounds; round++) {
        for (size_t turn = 0; turn < field->count; turn++) {
            /* Each round starts with a different method, so that none gains by its place. */
            size_t i = (round + turn) % field->count;

            if (!field->lines[i].failure &&
                take_turn(&field->lines[i], round, rounds, race, &field->entries[i], err) < 0)
                return -1;
        }
    }
    return 0;
}

static void add_line(method_list *field, const method *who, const method_entry *timed)
{
    field->entries[field->count] = *timed;
    field->lines[field->count++] = (times){
        .who = who,
        .rows = timed->rows,
        .bytes = timed->bytes,
        .is_sample = timed->checksum != NULL,
    };
}

static int add_twins(method_list *field, const method *who, const method_entry *timed,
                     const twins *other, const workload_run *race, error *err)
{
    arena *pool = &race->env->pool;
    method_entry own = *timed, with_module = *timed, rival = *timed;
    const char *off[] = {"--server-module", "off", NULL};
    const char *on[] = {"--server-module", other->module.path, NULL};

    if (other->module.is_installed && method_add_flags(&own, off, pool, err) < 0)
        return -1;
    add_line(field, who, &own);
    if (other->module.path) {
        if (method_add_flags(&with_module, on, pool, err) < 0)
            return -1;
        add_line(field, method_twin(who, "", " + module", pool), &with_module);
    }
    if (other->rival.pghaul) {
        if (second_build_take_over(&rival, &other->rival, race, err) < 0)
            return -1;
        add_line(field, method_twin(who, "rival ", "", pool), &rival);
    }
    return arena_check(pool, err);
}

static int line_up(method_list *field, const method *who, const twins *other,
                   const workload_run *race, error *err)
{
    arena *pool = &race->env->pool;
    method_entry timed = {.commands = arena_alloc(pool, race->cores, sizeof(command_spec))};

    if (!timed.commands)
        return error_no_memory(err);
    if (method_prepare(&timed, who, race, err) < 0)
        return -1;
    if (who->is_pghaul)
        return add_twins(field, who, &timed, other, race, err);
    add_line(field, who, &timed);
    return 0;
}

/* Fails instead for a workload that was asked for by name. */
static int lacks_extension(bool *out, const workload_run *race, const bench_arguments *args,
                           error *err)
{
    const workload *work = race->rows.work;
    const char *count = "1";

    if (work->extension &&
        environment_sql(
            &count, race->env,
            arena_printf(&race->env->pool,
                         "SELECT count(*) FROM pg_available_extensions WHERE name = '%s'",
                         work->extension),
            err) < 0)
        return -1;
    *out = strcmp(count, "0") == 0;
    if (*out && args->are_workloads_named)
        return error_set(err,
                         "the workload \"%s\" needs the extension \"%s\", which the server lacks",
                         work->name, work->extension);
    if (*out)
        printf("\nthe server lacks the extension \"%s\", so %s is left out\n", work->extension,
               work->name);
    return 0;
}

static int run_workload(workload_run *race, const bench_arguments *args, const twins *other,
                        error *err)
{
    const bench_ops *rules = ops_of(race);
    const workload *work = race->rows.work;
    arena *pool = &race->env->pool;
    method_list *field = arena_alloc(pool, 1, sizeof *field);
    struct stat file;

    if (!field)
        return error_no_memory(err);
    fprintf(stderr, "%s: preparing %" PRIu64 " rows\n", work->name, race->rows.end);
    if (rules->prepare(race, err) < 0)
        return -1;
    if (stat(race->input, &file) < 0)
        return error_system(err, errno, "could not examine \"%s\"", race->input);
    for (size_t i = 0; i < args->method_count; i++) {
        const method *who = args->methods[i];

        if (!method_takes(who, work) || method_is_missing(who, pool))
            continue;
        if (who->load.is_parquet && !parquet_file_can_write(race->env))
            printf("python3 has no pyarrow, so %s is left out\n", who->name);
        else if (line_up(field, who, other, race, err) < 0)
            return -1;
    }
    if (field->count == 0)
        return error_set(err, "no contender for \"%s\" is installed", work->name);
    if (run_rounds(field, (size_t)args->rounds, race, err) < 0)
        return -1;

    results_print(&(results){
        .workload = work->name,
        .verdict = rules->verdict,
        .rows = race->total_rows,
        .bytes = (uint64_t)file.st_size * race->repeats,
        .repeats = race->repeats,
        .lines = field->lines,
        .count = field->count,
        .rounds = (size_t)args->rounds,
    });
    environment_remove_files(race->env);
    return rules->finish(race, err);
}

static void print_field(const bench_arguments *args, const second_build *other, arena *pool)
{
    if (other->pghaul) {
        printf("rival: %s", other->pghaul);
        for (const char *const *flag = other->flags; *flag; flag++)
            printf(" %s", *flag);
        putchar('\n');
    }
    for (size_t i = 0; i < args->method_count; i++)
        if (method_is_missing(args->methods[i], pool))
            printf("%s is not on the PATH, so it is left out\n", args->methods[i]->other.program);
    fflush(stdout);
}

static int find_postmaster(workload_run *race, error *err)
{
    const char *pid_file;

    if (environment_sql(&pid_file, race->env, "SELECT pg_read_file('postmaster.pid')", err) < 0)
        return -1;
    race->postmaster = strtol(pid_file, NULL, 10);
    return 0;
}

/* The settings are read back from the server, so that the record shows what was in force. */
static int print_conditions(const workload_run *race, const bench_arguments *args, error *err)
{
    const char *settings;

    if (environment_sql(&settings, race->env,
                        "SELECT string_agg(name || '=' || current_setting(name), ' ' ORDER BY name)"
                        " FROM pg_settings WHERE source = 'command line'"
                        " AND category !~ '^(Connections|File Locations)'",
                        err) < 0)
        return -1;
    printf("PostgreSQL %s, %zu cores, ", pg_parameter(race->env->conn, "server_version"),
           race->cores);
    if (args->rounds > 1)
        printf("medians of %" PRIu64 " interleaved rounds\n", args->rounds);
    else
        puts("one round");
    puts(settings);
    return 0;
}

static int open_environment(environment *out, const bench_arguments *args, const atomic_bool *stop,
                            int stop_fd, error *err)
{
    const char *settings[COUNT_OF(standard_settings) + MAX_CHOICES];
    cluster_options options = {
        .bindir = args->bindir,
        .parent = args->scratch_dir,
        .settings = settings,
        .setting_count = COUNT_OF(standard_settings) + args->setting_count,
        .stop = stop,
    };

    memcpy(settings, standard_settings, sizeof standard_settings);
    memcpy(settings + COUNT_OF(standard_settings), args->settings, sizeof args->settings);
    return environment_open(out, &options, stop_fd, err);
}

int race_run(const bench_arguments *args, const atomic_bool *stop, int stop_fd, error *err)
{
    long cores = sysconf(_SC_NPROCESSORS_ONLN);
    environment env = {0};
    workload_run race = {.env = &env, .cores = cores > 0 ? (size_t)cores : 1};
    twins other = {0};
    arena paths = {0};
    error secondary;
    int result = -1;

    if (find_pghaul(&race.pghaul, &paths, args, err) < 0 ||
        find_second_build(&other.rival, &paths, args, race.pghaul, err) < 0 ||
        open_environment(&env, args, stop, stop_fd, err) < 0 || find_postmaster(&race, err) < 0 ||
        print_conditions(&race, args, err) < 0 ||
        server_module_prepare(&other.module, &env, args->server_module, race.pghaul, err) < 0)
        goto done;
    print_field(args, &other.rival, &paths);
    for (size_t i = 0; i < args->workload_count; i++) {
        bool is_left_out;

        race.rows = arguments_rows(args, args->workloads[i]);
        race.repeats = 1;
        if (lacks_extension(&is_left_out, &race, args, err) < 0 ||
            (!is_left_out && run_workload(&race, args, &other, err) < 0))
            goto done;
    }
    result = 0;

done:
    if (environment_close(&env, result == 0 ? err : &secondary) < 0)
        result = -1;
    arena_free(&paths);
    return result;
}
