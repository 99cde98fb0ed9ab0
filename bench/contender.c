#include "bench/contender.h"

#include <inttypes.h>
#include <stdlib.h>

#include "formats/base/bytes.h"

static const char *part_file(const heat *race, size_t part, const char *suffix)
{
    return track_file(race->course, arena_printf(&race->course->pool, "part%zu.%s", part, suffix));
}

static int enter(entry *out, command timed)
{
    out->commands[out->count++] = timed;
    return 0;
}

static int prepare_pghaul(entry *out, const heat *race, error *err)
{
    (void)err;
    return enter(out, (command){.argv = {race->pghaul, "load", "-d", race->conninfo, "-t",
                                         race->rows.work->name, race->input}});
}

static int prepare_copy(entry *out, const heat *race, error *err)
{
    (void)err;
    return enter(out, load_copy(race, race->input, "csv"));
}

static int prepare_split(entry *out, const heat *race, error *err)
{
    for (size_t part = 0; part < race->cores; part++) {
        const char *path = part_file(race, part, "csv");
        row_range share = race->rows;

        share.first = race->rows.end * part / race->cores;
        share.end = race->rows.end * (part + 1) / race->cores;
        if (track_generate(race->course, path, &share, err) < 0)
            return -1;
        enter(out, load_copy(race, path, "csv"));
    }
    return 0;
}

/* The server does the encoding, of one run of the table's pages for each core. */
static int prepare_ceiling(entry *out, const heat *race, error *err)
{
    track *course = race->course;
    const char *table = race->rows.work->name, *size;
    const char *sql = arena_printf(
        &course->pool, "SELECT pg_relation_size('%s') / current_setting('block_size')::int", table);

    if (track_sql(&size, course, sql, err) < 0)
        return -1;
    uint64_t pages = strtoull(size, NULL, 10);

    for (size_t part = 0; part < race->cores; part++) {
        uint64_t first = pages * part / race->cores, end = pages * (part + 1) / race->cores;
        command export = track_psql(
            course, arena_printf(&course->pool,
                                 "COPY (SELECT * FROM %s WHERE ctid >= '(%" PRIu64 ",0)'"
                                 " AND ctid < '(%" PRIu64 ",0)') TO STDOUT (FORMAT binary)",
                                 table, first, end));

        export.output = part_file(race, part, "binary");
        if (track_do(course, export, err) < 0)
            return -1;
        enter(out, load_copy(race, export.output, "binary"));
    }
    return 0;
}

static command pghaul_restore(const heat *race, const char *dump)
{
    return (command){.argv = {race->pghaul, "restore", "-d", race->conninfo, dump}};
}

static int prepare_custom(entry *out, const heat *race, error *err)
{
    (void)err;
    return enter(out, pghaul_restore(race, race->restore.archive));
}

static int prepare_plain(entry *out, const heat *race, error *err)
{
    (void)err;
    return enter(out, pghaul_restore(race, race->input));
}

static int prepare_pg_restore(entry *out, const heat *race, error *err)
{
    const char *jobs = arena_printf(&race->course->pool, "-j%zu", race->cores);

    (void)err;
    return enter(out, (command){.argv = {track_program(race->course, "pg_restore"), jobs, "-d",
                                         race->conninfo, race->restore.archive}});
}

static int prepare_psql(entry *out, const heat *race, error *err)
{
    (void)err;
    return enter(out, (command){.argv = {track_program(race->course, "psql"), "--no-psqlrc", "-d",
                                         race->conninfo, "-f", race->input}});
}

#define ANY_RESTORE (WORKLOAD_RESTORE | WORKLOAD_DISTANT_RESTORE)

static const contender contenders[] = {
    {"pghaul", "pghaul", "pghaul load, with default flags", WORKLOAD_LOAD, true, NULL,
     prepare_pghaul},
    {"copy", "\\copy", "psql's \\copy", WORKLOAD_LOAD, false, NULL, prepare_copy},
    {"split", "split text", "split beforehand; one CSV COPY per core", WORKLOAD_LOAD, false, NULL,
     prepare_split},
    {"ceiling", "ceiling", "encoded and split beforehand; one binary COPY per core", WORKLOAD_LOAD,
     false, NULL, prepare_ceiling},
    {"custom", "pghaul custom", "pghaul restore of a custom archive, with default flags",
     ANY_RESTORE, true, "pg_restore", prepare_custom},
    {"plain", "pghaul plain", "pghaul restore of a plain dump, with default flags",
     WORKLOAD_RESTORE, true, "psql", prepare_plain},
    {"pg_restore", "pg_restore -j", "pg_restore of the archive, with one job per core", ANY_RESTORE,
     false, NULL, prepare_pg_restore},
    {"psql", "psql -f", "psql running the plain dump", WORKLOAD_RESTORE, false, NULL, prepare_psql},
};

const contender *contender_at(size_t index)
{
    return index < COUNT_OF(contenders) ? &contenders[index] : NULL;
}

bool contender_takes(const contender *who, const workload *work)
{
    return (who->kinds & work->kind) != 0;
}
