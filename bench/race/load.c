/* A race to load one CSV file into one table. The server's own COPY defines the right rows. */
#include <inttypes.h>
#include <string.h>

#include "bench/race/workload_run.h"

static command_spec copy_into(const workload_run *race, const char *table, const char *path,
                              const char *format)
{
    const char *sql =
        arena_printf(&race->env->pool, "\\copy %s FROM pstdin (FORMAT %s)", table, format);
    command_spec psql = environment_psql(race->env, sql);

    psql.input = path;
    return psql;
}

command_spec load_copy(const workload_run *race, const char *path, const char *format)
{
    return copy_into(race, race->rows.work->name, path, format);
}

/*
 * That of so many copies of the table's rows. A sum doesn't depend on their order, and unlike an
 * XOR it notices a row stored thrice.
 */
static int take_checksum(const char **out, const workload_run *race, const char *table,
                         uint64_t copies, error *err)
{
    const char *sql = arena_printf(&race->env->pool,
                                   "SELECT %" PRIu64 " * count(*) || ' rows with checksum ' || "
                                   "%" PRIu64 " * coalesce(sum(hashtextextended(t::text, 0)), 0)"
                                   " FROM %s t",
                                   copies, copies, table);

    return environment_sql(out, race->env, sql, err);
}

int load_checksum_of(const char **out, const workload_run *race, const char *path, error *err)
{
    environment *env = race->env;
    const char *create =
        arena_printf(&env->pool, "CREATE TABLE sample (LIKE %s)", race->rows.work->name);

    if (environment_sql(NULL, env, create, err) < 0 ||
        environment_do(env, copy_into(race, "sample", path, "csv"), err) < 0 ||
        take_checksum(out, race, "sample", race->repeats, err) < 0)
        return -1;
    return environment_sql(NULL, env, "DROP TABLE sample", err);
}

/* Set on the database, it reaches every method's sessions, however they connect. */
static int set_time_zone(const workload_run *race, const char *zone, error *err)
{
    arena *pool = &race->env->pool;
    const char *sql = arena_printf(pool, "ALTER DATABASE postgres SET TimeZone = %s",
                                   zone ? arena_printf(pool, "'%s'", zone) : "DEFAULT");

    return environment_sql(NULL, race->env, sql, err);
}

/* The first load also spares the first method the cost of untouched buffers and new WAL files.
 */
static int prepare_load(workload_run *race, error *err)
{
    environment *env = race->env;
    const workload *work = race->rows.work;

    if (work->file_rows && race->rows.end > work->file_rows) {
        race->repeats = race->rows.end / work->file_rows;
        race->rows.end = work->file_rows;
    }
    race->input = environment_file(env, arena_printf(&env->pool, "%s.csv", work->name));
    race->conninfo = cluster_conninfo(env->cluster);
    race->total_rows = race->rows.end * race->repeats;
    if (set_time_zone(race, work->time_zone, err) < 0 ||
        environment_generate(env, race->input, &race->rows, err) < 0 ||
        environment_sql(NULL, env, work->schema, err) < 0 ||
        environment_do(env, load_copy(race, race->input, "csv"), err) < 0)
        return -1;
    if (work->kind == WORKLOAD_UPSERT &&
        environment_sql(
            NULL, env,
            "CREATE TABLE old_rows AS SELECT * FROM upsert WHERE hashint8(l_orderkey) % 2 = 0;"
            "UPDATE old_rows SET l_comment = 'old'",
            err) < 0)
        return -1;
    return take_checksum(&race->load.checksum, race, work->name, race->repeats, err);
}

static int empty_table(const workload_run *race, error *err)
{
    const char *sql = arena_printf(
        &race->env->pool, "TRUNCATE %s;%s", race->rows.work->name,
        race->rows.work->kind == WORKLOAD_UPSERT ? "INSERT INTO upsert TABLE old_rows" : "");

    return environment_sql(NULL, race->env, sql, err);
}

static int check_table(const workload_run *race, const char *label, bool stores_nothing, error *err)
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

static int drop_table(const workload_run *race, error *err)
{
    const char *sql = arena_printf(&race->env->pool, "DROP TABLE %s; DROP TABLE IF EXISTS old_rows",
                                   race->rows.work->name);

    if (set_time_zone(race, NULL, err) < 0)
        return -1;
    return environment_sql(NULL, race->env, sql, err);
}

const bench_ops load_ops = {
    .verdict = "stored the same rows",
    .prepare = prepare_load,
    .empty = empty_table,
    .check = check_table,
    .finish = drop_table,
};
