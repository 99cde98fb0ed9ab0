#include "bench/contender.h"

#include <inttypes.h>
#include <stdlib.h>

#include "formats/base/bytes.h"

static command copy_from(const heat *race, const char *path, const char *format)
{
    const char *sql = arena_printf(&race->course->pool, "\\copy %s FROM pstdin (FORMAT %s)",
                                   race->rows.work->name, format);
    command psql = track_psql(race->course, sql);

    psql.input = path;
    return psql;
}

command contender_reference(const heat *race)
{
    return copy_from(race, race->csv, "csv");
}

static const char *part_file(const heat *race, size_t part, const char *suffix)
{
    return track_file(race->course, arena_printf(&race->course->pool, "part%zu.%s", part, suffix));
}

static int prepare_pghaul(entry *out, const heat *race, error *err)
{
    const char *conninfo = scratch_conninfo(race->course->cluster);

    (void)err;
    out->commands[out->count++] = (command){
        .argv = {race->pghaul, "load", "-d", conninfo, "-t", race->rows.work->name, race->csv}};
    return 0;
}

static int prepare_copy(entry *out, const heat *race, error *err)
{
    (void)err;
    out->commands[out->count++] = contender_reference(race);
    return 0;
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
        out->commands[out->count++] = copy_from(race, path, "csv");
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
        double seconds;

        export.output = part_file(race, part, "binary");
        if (track_run(&seconds, course, &export, 1, err) < 0)
            return -1;
        out->commands[out->count++] = copy_from(race, export.output, "binary");
    }
    return 0;
}

static const contender contenders[] = {
    {"pghaul", "pghaul", "pghaul load, with default flags", prepare_pghaul},
    {"copy", "\\copy", "psql's \\copy", prepare_copy},
    {"split", "split text", "split beforehand; one CSV COPY per core", prepare_split},
    {"ceiling", "ceiling", "encoded and split beforehand; one binary COPY per core",
     prepare_ceiling},
};

const contender *contender_at(size_t index)
{
    return index < COUNT_OF(contenders) ? &contenders[index] : NULL;
}

bool contender_is_pghaul(const contender *who)
{
    return who->prepare == prepare_pghaul;
}
