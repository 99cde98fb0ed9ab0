/* A race to load one CSV file into one table. The server's own COPY defines the right rows. */
#include <string.h>

#include "bench/heat.h"

command load_copy(const heat *race, const char *path, const char *format)
{
    const char *sql = arena_printf(&race->course->pool, "\\copy %s FROM pstdin (FORMAT %s)",
                                   race->rows.work->name, format);
    command psql = track_psql(race->course, sql);

    psql.input = path;
    return psql;
}

/* A sum doesn't depend on the rows' order, and unlike an XOR it notices a row stored thrice. */
static int take_checksum(const char **out, const heat *race, error *err)
{
    const char *sql = arena_printf(&race->course->pool,
                                   "SELECT count(*) || ' rows with checksum ' || "
                                   "coalesce(sum(hashtextextended(t::text, 0)), 0) FROM %s t",
                                   race->rows.work->name);

    return track_sql(out, race->course, sql, err);
}

/* The first load also spares the first contender the cost of untouched buffers and new WAL files.
 */
static int prepare_load(heat *race, error *err)
{
    track *course = race->course;

    race->input = track_file(course, arena_printf(&course->pool, "%s.csv", race->rows.work->name));
    race->conninfo = scratch_conninfo(course->cluster);
    race->total_rows = race->rows.end;
    if (track_generate(course, race->input, &race->rows, err) < 0 ||
        track_sql(NULL, course, race->rows.work->schema, err) < 0 ||
        track_do(course, load_copy(race, race->input, "csv"), err) < 0)
        return -1;
    return take_checksum(&race->load.checksum, race, err);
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

    if (take_checksum(&stored, race, err) < 0)
        return -1;
    if (strcmp(stored, wanted) == 0)
        return 0;
    error_set(err, "%s stored the wrong rows in %s", label, race->rows.work->name);
    return error_detail(err, "it stored %s, and the server's own COPY %s", stored, wanted);
}

static int drop_table(const heat *race, error *err)
{
    const char *sql = arena_printf(&race->course->pool, "DROP TABLE %s", race->rows.work->name);

    return track_sql(NULL, race->course, sql, err);
}

const discipline load_discipline = {
    .verdict = "stored the same rows",
    .prepare = prepare_load,
    .empty = empty_table,
    .check = check_table,
    .finish = drop_table,
};
