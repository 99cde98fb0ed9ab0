#include "bench/race/race.h"

#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "bench/race/cpu_time.h"
#include "bench/race/results.h"
#include "bench/race/second_build.h"
#include "formats/base/bytes.h"
#include "loader/scratch/programs.h"

/* Durability is on. Neither a checkpoint nor a vacuum starts in the middle of a timed run. */
static const char *const standard_settings[] = {
    "fsync=on", "wal_level=replica", "shared_buffers=2GB", "max_wal_size=16GB", "autovacuum=off",
};

/* The contenders of one heat. */
typedef struct lineup {
    times lines[2 * MAX_CHOICES];
    entry entries[2 * MAX_CHOICES];
    size_t count;
} lineup;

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

static int find_rival(rival *out, arena *pool, const arguments *args, const char *pghaul,
                      error *err)
{
    if (!args->rival_pghaul && !args->rival_flags)
        return 0;
    if (!pghaul)
        return error_usage(err, "a rival needs a contender that runs pghaul");
    out->pghaul = args->rival_pghaul ? programs_find(pool, args->rival_pghaul) : pghaul;
    if (!out->pghaul)
        return error_set(err, "could not find the program \"%s\"", args->rival_pghaul);
    return rival_set_flags(out, args->rival_flags ? args->rival_flags : "", pool, err);
}

static const discipline *discipline_of(const heat *race)
{
    return race->rows.work->write_row ? &load_discipline : &restore_discipline;
}

static int measure(times *line, size_t round, const heat *race, const entry *timed, error *err)
{
    const double server = meter_server(race->postmaster), client = meter_clients();

    /* A report left by an earlier run must not pass for this one's. */
    if (timed->report)
        unlink(timed->report);
    for (uint64_t i = 0; i < race->repeats; i++) {
        double seconds;

        if (track_run(&seconds, race->course, timed->commands, timed->count, err) < 0)
            return -1;
        line->seconds[round] += seconds;
    }
    line->client[round] = meter_clients() - client;
    line->server[round] = meter_server(race->postmaster) - server;
    line->serial[round] = timed->report ? meter_serial(timed->report) : NAN;
    return 0;
}

static int check_entry(const heat *race, const entry *timed, const char *label, error *err)
{
    heat expected = *race;

    if (timed->checksum)
        expected.load.checksum = timed->checksum;
    return discipline_of(race)->check(&expected, label, timed->stores_nothing, err);
}

static int take_turn(times *line, size_t round, size_t rounds, const heat *race, const entry *timed,
                     error *err)
{
    const char *name = race->rows.work->name, *label = line->who->label;

    if (discipline_of(race)->empty(race, err) < 0 ||
        track_sql(NULL, race->course, "CHECKPOINT", err) < 0)
        return -1;
    if (measure(line, round, race, timed, err) == 0 && check_entry(race, timed, label, err) == 0) {
        fprintf(stderr, "%s: round %zu of %zu: %s took %.3f s\n", name, round + 1, rounds, label,
                line->seconds[round]);
        return 0;
    }
    if (!line->who->other.program || err->kind == ERROR_STOPPED)
        return -1;
    line->failure = arena_text(&race->course->pool, err->message);
    fprintf(stderr, "%s: round %zu of %zu: %s\n", name, round + 1, rounds, err->message);
    if (*err->detail)
        fprintf(stderr, "%s: detail: %s\n", name, err->detail);
    return 0;
}

static int run_rounds(lineup *field, size_t rounds, const heat *race, error *err)
{
    for (size_t round = 0; round < rounds; round++) {
        for (size_t turn = 0; turn < field->count; turn++) {
            /* Each round starts with a different contender, so that none gains by its place. */
            size_t i = (round + turn) % field->count;

            if (!field->lines[i].failure &&
                take_turn(&field->lines[i], round, rounds, race, &field->entries[i], err) < 0)
                return -1;
        }
    }
    return 0;
}

static void add_line(lineup *field, const contender *who, const entry *timed)
{
    field->entries[field->count] = *timed;
    field->lines[field->count++] = (times){
        .who = who,
        .rows = timed->rows,
        .bytes = timed->bytes,
        .is_sample = timed->checksum != NULL,
    };
}

static int line_up(lineup *field, const contender *who, const rival *other, const heat *race,
                   error *err)
{
    arena *pool = &race->course->pool;
    entry timed = {.commands = arena_alloc(pool, race->cores, sizeof(command))};

    if (!timed.commands)
        return error_no_memory(err);
    if (contender_prepare(&timed, who, race, err) < 0)
        return -1;
    add_line(field, who, &timed);
    if (!who->is_pghaul || !other->pghaul)
        return 0;

    const contender *twin = rival_of(who, pool);
    if (!twin)
        return error_no_memory(err);
    if (rival_take_over(&timed, other, race, err) < 0)
        return -1;
    add_line(field, twin, &timed);
    return 0;
}

static int run_heat(heat *race, const arguments *args, const rival *other, error *err)
{
    const discipline *rules = discipline_of(race);
    const workload *work = race->rows.work;
    arena *pool = &race->course->pool;
    lineup *field = arena_alloc(pool, 1, sizeof *field);
    struct stat file;

    if (!field)
        return error_no_memory(err);
    fprintf(stderr, "%s: preparing %" PRIu64 " rows\n", work->name, race->rows.end);
    if (rules->prepare(race, err) < 0)
        return -1;
    if (stat(race->input, &file) < 0)
        return error_system(err, errno, "could not examine \"%s\"", race->input);
    for (size_t i = 0; i < args->contender_count; i++) {
        const contender *who = args->contenders[i];

        if (contender_takes(who, work) && !contender_is_missing(who, pool) &&
            line_up(field, who, other, race, err) < 0)
            return -1;
    }
    if (field->count == 0)
        return error_set(err, "no contender for \"%s\" is installed", work->name);
    if (run_rounds(field, (size_t)args->rounds, race, err) < 0)
        return -1;

    standings_print(&(standings){
        .workload = work->name,
        .verdict = rules->verdict,
        .rows = race->total_rows,
        .bytes = (uint64_t)file.st_size * race->repeats,
        .repeats = race->repeats,
        .lines = field->lines,
        .count = field->count,
        .rounds = (size_t)args->rounds,
    });
    track_remove_files(race->course);
    return rules->finish(race, err);
}

static void print_field(const arguments *args, const rival *other, arena *pool)
{
    if (other->pghaul) {
        printf("rival: %s", other->pghaul);
        for (const char *const *flag = other->flags; *flag; flag++)
            printf(" %s", *flag);
        putchar('\n');
    }
    for (size_t i = 0; i < args->contender_count; i++)
        if (contender_is_missing(args->contenders[i], pool))
            printf("%s is not on the PATH, so it is left out\n",
                   args->contenders[i]->other.program);
    fflush(stdout);
}

static int find_postmaster(heat *race, error *err)
{
    const char *pid_file;

    if (track_sql(&pid_file, race->course, "SELECT pg_read_file('postmaster.pid')", err) < 0)
        return -1;
    race->postmaster = strtol(pid_file, NULL, 10);
    return 0;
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
    rival other = {0};
    arena paths = {0};
    error secondary;
    int result = -1;

    if (find_pghaul(&race.pghaul, &paths, args, err) < 0 ||
        find_rival(&other, &paths, args, race.pghaul, err) < 0 ||
        open_track(&course, args, stop, err) < 0 || find_postmaster(&race, err) < 0 ||
        print_conditions(&race, args, err) < 0)
        goto done;
    print_field(args, &other, &paths);
    for (size_t i = 0; i < args->workload_count; i++) {
        race.rows = arguments_rows(args, args->workloads[i]);
        race.repeats = 1;
        if (run_heat(&race, args, &other, err) < 0)
            goto done;
    }
    result = 0;

done:
    if (track_close(&course, result == 0 ? err : &secondary) < 0)
        result = -1;
    arena_free(&paths);
    return result;
}
