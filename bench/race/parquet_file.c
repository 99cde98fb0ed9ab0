#include "bench/race/parquet_file.h"

#include "loader/scratch/programs.h"

static const char script[] =
    "import os, sys, pyarrow as pa, pyarrow.csv as csv, pyarrow.parquet as pq\n"
    "source, target, columns = sys.argv[1:]\n"
    "known = {'bigint': pa.int64(), 'integer': pa.int32(), 'date': pa.date32(),\n"
    "         'numeric(15,2)': pa.decimal128(15, 2)}\n"
    "types = {name: known.get(kind, pa.string())\n"
    "         for name, kind in (column.split(':') for column in columns.split(';'))}\n"
    "table = csv.read_csv(source, csv.ReadOptions(column_names=list(types)),\n"
    "                     convert_options=csv.ConvertOptions(column_types=types))\n"
    "pq.write_table(table, target)\n"
    "os.fsync(os.open(target, os.O_RDONLY))\n";

bool parquet_file_can_write(environment *env)
{
    const char *python = programs_find(&env->pool, "python3");
    error ignored;

    return python &&
           environment_do(env, (command_spec){.argv = {python, "-c", "import pyarrow.parquet"}},
                          &ignored) == 0;
}

int parquet_file_write(const char *path, const workload_run *race, error *err)
{
    environment *env = race->env;
    const char *columns;
    const char *sql = arena_printf(
        &env->pool,
        "SELECT string_agg(attname || ':' || format_type(atttypid, atttypmod), ';' ORDER BY attnum)"
        " FROM pg_attribute WHERE attrelid = '%s'::regclass AND attnum > 0",
        race->rows.work->name);

    if (environment_sql(&columns, env, sql, err) < 0)
        return -1;
    return environment_do(env,
                          (command_spec){.argv = {programs_find(&env->pool, "python3"), "-c",
                                                  script, race->input, path, columns}},
                          err);
}
