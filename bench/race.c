#include "bench/race.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "bench/standings.h"
#include "formats/base/bytes.h"
#include "loader/scratch/programs.h"

/* Durability is on. Neither a checkpoint nor a vacuum starts in the middle of a timed run. */
static const char *const standard_settings[] = {
    "fsync=on", "wal_level=replica", "shared_buffers=2GB", "max_wal_size=16GB", "autovacuum=off",
};

static int find_pghaul(const char **out, arena *pool, const arguments *args, error *err)
{
    const char *name = args->pghaul;
    bool needed = false;

    for (size_t i = 0; i < args->contender_count; i++)
        needed |= args->contenders[i]->is_pghaul;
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

static const discipline *discipline_of(const heat *race)
{
    return race->rows.work->write_row ? &load_discipline : &restore_discipline;
}

static int time_entry(double *seconds, const heat *race, const entry *timed, const char *label,
                      error *err)
{
    const discipline *rules = discipline_of(race);

    if (rules->empty(race, err) < 0 || track_sql(NULL, race->course, "CHECKPOINT", err) < 0 ||
        track_run(seconds, race->course, timed->commands, timed->count, err) < 0)
        return -1;
    return rules->check(race, label, timed->stores_nothing, err);
}

static int run_rounds(times *lines, size_t count, size_t rounds, const heat *race, error *err)
{
    entry entries[MAX_CHOICES] = {0};

    for (size_t i = 0; i < count; i++) {
        entries[i].commands = arena_alloc(&race->course->pool, race->cores, sizeof(command));
        if (!entries[i].commands)
            return error_no_memory(err);
        if (contender_prepare(&entries[i], lines[i].who, race, err) < 0)
            return -1;
        lines[i].rows = entries[i].rows;
        lines[i].bytes = entries[i].bytes;
    }
    for (size_t round = 0; round < rounds; round++) {
        for (size_t turn = 0; turn < count; turn++) {
            /* Each round starts with a different contender, so that none gains by its place. */
            size_t i = (round + turn) % count;
            const char *label = lines[i].who->label;
            double *seconds = &lines[i].seconds[round];

            if (time_entry(seconds, race, &entries[i], label, err) < 0)
                return -1;
            fprintf(stderr, "%s: round %zu of %zu: %s took %.3f s\n", race->rows.work->name,
                    round + 1, rounds, label, *seconds);
        }
    }
    return 0;
}

static size_t line_up(times *lines, const arguments *args, const workload *work)
{
    size_t count = 0;

    for (size_t i = 0; i < args->contender_count; i++)
        if (contender_takes(args->contenders[i], work))
            lines[count++].who = args->contenders[i];
    return count;
}

static int run_heat(heat *race, const arguments *args, error *err)
{
    const discipline *rules = discipline_of(race);
    const workload *work = race->rows.work;
    times lines[MAX_CHOICES];
    const size_t count = line_up(lines, args, work), rounds = (size_t)args->rounds;
    struct stat file;

    fprintf(stderr, "%s: preparing %" PRIu64 " rows\n", work->name, race->rows.end);
    if (rules->prepare(race, err) < 0)
        return -1;
    if (stat(race->input, &file) < 0)
        return error_system(err, errno, "could not examine \"%s\"", race->input);
    if (run_rounds(lines, count, rounds, race, err) < 0)
        return -1;

    standings_print(&(standings){
        .workload = work->name,
        .verdict = rules->verdict,
        .rows = race->total_rows,
        .bytes = (uint64_t)file.st_size,
        .lines = lines,
        .count = count,
        .rounds = rounds,
    });
    track_remove_files(race->course);
    return rules->finish(race, err);
}

/* The settings are read back from the server, so that the record shows what was in force. */
static int print_conditions(const heat *race, const arguments *args, error *err)
{
    const char *settings;

    if (track_sql(&settings, race->course,
                  "SELECT string_agg(name || '=' || current_setting(name), ' ' ORDER BY name)"
                  " FROM pg_settings WHERE source = 'command line'"
                  " AND category !~ '^(Connections|File Locations)'",
                  err) < 0)
        return -1;
    printf("PostgreSQL %s, %zu cores, ",
           PQparameterStatus(race->course->connection, "server_version"), race->cores);
    if (args->rounds > 1)
        printf("medians of %" PRIu64 " interleaved rounds\n", args->rounds);
    else
        puts("one round");
    puts(settings);
    fflush(stdout);
    return 0;
}

static int open_track(track *out, const arguments *args, const atomic_bool *stop, error *err)
{
    const char *settings[COUNT_OF(standard_settings) + MAX_CHOICES];
    scratch_options options = {
        .bindir = args->bindir,
        .parent = args->scratch_dir,
        .settings = settings,
        .setting_count = COUNT_OF(standard_settings) + args->setting_count,
        .stop = stop,
    };

    memcpy(settings, standard_settings, sizeof standard_settings);
    memcpy(settings + COUNT_OF(standard_settings), args->settings, sizeof args->settings);
    return track_open(out, &options, err);
}

int race_run(const arguments *args, const atomic_bool *stop, error *err)
{
    long cores = sysconf(_SC_NPROCESSORS_ONLN);
    track course = {0};
    heat race = {.course = &course, .cores = cores > 0 ? (size_t)cores : 1};
    arena paths = {0};
    error secondary;
    int result = -1;

    if (find_pghaul(&race.pghaul, &paths, args, err) < 0 ||
        open_track(&course, args, stop, err) < 0 || print_conditions(&race, args, err) < 0)
        goto done;
    for (size_t i = 0; i < args->workload_count; i++) {
        race.rows = arguments_rows(args, args->workloads[i]);
        if (run_heat(&race, args, err) < 0)
            goto done;
    }
    result = 0;

done:
    if (track_close(&course, result == 0 ? err : &secondary) < 0)
        result = -1;
    arena_free(&paths);
    return result;
}
