/* A race to load one CSV file into one table. The server's own COPY defines the right rows. */
#include <inttypes.h>
#include <string.h>

#include "bench/race/workload_run.h"

static command copy_into(const heat *race, const char *table, const char *path, const char *format)
{
    const char *sql =
        arena_printf(&race->course->pool, "\\copy %s FROM pstdin (FORMAT %s)", table, format);
    command psql = track_psql(race->course, sql);

    psql.input = path;
    return psql;
}

command load_copy(const heat *race, const char *path, const char *format)
{
    return copy_into(race, race->rows.work->name, path, format);
}

/*
 * That of so many copies of the table's rows. A sum doesn't depend on their order, and unlike an
 * XOR it notices a row stored thrice.
 */
static int take_checksum(const char **out, const heat *race, const char *table, uint64_t copies,
                         error *err)
{
    const char *sql = arena_printf(&race->course->pool,
                                   "SELECT %" PRIu64 " * count(*) || ' rows with checksum ' || "
                                   "%" PRIu64 " * coalesce(sum(hashtextextended(t::text, 0)), 0)"
                                   " FROM %s t",
                                   copies, copies, table);

    return track_sql(out, race->course, sql, err);
}

int load_checksum_of(const char **out, const heat *race, const char *path, error *err)
{
    track *course = race->course;
    const char *create =
        arena_printf(&course->pool, "CREATE TABLE sample (LIKE %s)", race->rows.work->name);

    if (track_sql(NULL, course, create, err) < 0 ||
        track_do(course, copy_into(race, "sample", path, "csv"), err) < 0 ||
        take_checksum(out, race, "sample", race->repeats, err) < 0)
        return -1;
    return track_sql(NULL, course, "DROP TABLE sample", err);
}

/* Set on the database, it reaches every contender's sessions, however they connect. */
static int set_time_zone(const heat *race, const char *zone, error *err)
{
    arena *pool = &race->course->pool;
    const char *sql = arena_printf(pool, "ALTER DATABASE postgres SET TimeZone = %s",
                                   zone ? arena_printf(pool, "'%s'", zone) : "DEFAULT");

    return track_sql(NULL, race->course, sql, err);
}

/* The first load also spares the first contender the cost of untouched buffers and new WAL files.
 */
static int prepare_load(heat *race, error *err)
{
    track *course = race->course;
    const workload *work = race->rows.work;

    if (work->file_rows && race->rows.end > work->file_rows) {
        race->repeats = race->rows.end / work->file_rows;
        race->rows.end = work->file_rows;
    }
    race->input = track_file(course, arena_printf(&course->pool, "%s.csv", work->name));
    race->conninfo = scratch_conninfo(course->cluster);
    race->total_rows = race->rows.end * race->repeats;
    if (set_time_zone(race, work->time_zone, err) < 0 ||
        track_generate(course, race->input, &race->rows, err) < 0 ||
        track_sql(NULL, course, work->schema, err) < 0 ||
        track_do(course, load_copy(race, race->input, "csv"), err) < 0)
        return -1;
    return take_checksum(&race->load.checksum, race, work->name, race->repeats, err);
}

static int empty_table(const heat *race, error *err)
{
    const char *sql = arena_printf(&race->course->pool, "TRUNCATE %s", race->rows.work->name);

    return track_sql(NULL, race->course, sql, err);
}

static int check_table(const heat *race, const char *label, bool stores_nothing, error *err)
{
    const char *wanted = stores_nothing ? "0 rows with checksum 0" : race->load.checksum;
    const char *stored;

    if (take_checksum(&stored, race, race->rows.work->name, 1, err) < 0)
        return -1;
    if (strcmp(stored, wanted) == 0)
        return 0;
    error_set(err, "%s stored the wrong rows in %s", label, race->rows.work->name);
    return error_detail(err, "it stored %s, and the server's own COPY %s", stored, wanted);
}

static int drop_table(const heat *race, error *err)
{
    const char *sql = arena_printf(&race->course->pool, "DROP TABLE %s", race->rows.work->name);

    if (set_time_zone(race, NULL, err) < 0)
        return -1;
    return track_sql(NULL, race->course, sql, err);
}

const discipline load_discipline = {
    .verdict = "stored the same rows",
    .prepare = prepare_load,
    .empty = empty_table,
    .check = check_table,
    .finish = drop_table,
};
