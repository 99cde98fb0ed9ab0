#include "bench/race/method.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "bench/race/other_tools.h"
#include "bench/race/parquet_file.h"
#include "bench/workloads/bad_rows.h"
#include "bench/workloads/etl.h"
#include "bench/workloads/lineitem.h"
#include "formats/base/bytes.h"
#include "loader/scratch/programs.h"

/* The workloads whose runs of pghaul write a report, for the sake of its serial time. */
#define REPORTED                                                                                   \
    (WORKLOAD_LOAD | WORKLOAD_SHAPE | WORKLOAD_COMPRESSED | WORKLOAD_FORMATS | WORKLOAD_PARTITIONED)

static const char *part_file(const workload_run *race, size_t part, const char *suffix)
{
    return environment_file(race->env, arena_printf(&race->env->pool, "part%zu.%s", part, suffix));
}

static int enter(method_entry *out, command_spec timed)
{
    out->commands[out->count++] = timed;
    return 0;
}

static const char *own_file(const method *who, const workload_run *race, const char *suffix)
{
    return environment_file(race->env, arena_printf(&race->env->pool, "%s.%s", who->name, suffix));
}

static int write_variant(method_entry *out, const char *path, const variant *load,
                         const workload_run *race, error *err)
{
    workload work = *race->rows.work;
    workload_rows rows = race->rows;
    struct stat file;

    work.write_row = load->write_row;
    rows.work = &work;
    if (load->share > 0)
        rows.end = (uint64_t)((double)rows.end * load->share + 0.5);
    rows.end = out->rows = rows.end ? rows.end : 1;
    if (environment_generate(race->env, path, &rows, err) < 0)
        return -1;
    if (stat(path, &file) < 0)
        return error_system(err, errno, "could not examine \"%s\"", path);
    out->bytes = (uint64_t)file.st_size;
    return 0;
}

static int prepare_variant(method_entry *out, const method *who, const workload_run *race,
                           error *err)
{
    const variant *load = &who->load;
    const char *input = load->write_row || load->packing || load->is_parquet
                            ? own_file(who, race, "csv")
                            : race->input;
    command_spec run = {
        .argv = {race->pghaul, "load", "-d", race->conninfo, "-t", race->rows.work->name,
                 load->is_on_stdin ? "-" : input},
        .input = load->is_on_stdin ? input : NULL,
        .status = load->status,
    };
    const char **next = run.argv;

    if (load->write_row && write_variant(out, input, load, race, err) < 0)
        return -1;
    if (load->packing &&
        (arena_check(&race->env->pool, err) < 0 ||
         compress_file(input, race->input, load->packing, race->env->stop, err) < 0))
        return -1;
    if (load->is_parquet && parquet_file_write(input, race, err) < 0)
        return -1;
    while (*next)
        next++;
    for (size_t i = 0; i < COUNT_OF(load->flags) && load->flags[i]; i++)
        *next++ = load->flags[i];
    if (load->takes_rejects) {
        *next++ = "--rejects";
        *next++ = own_file(who, race, "rejects");
    }
    if (race->rows.work->kind & REPORTED) {
        *next++ = "--report";
        *next = out->report = own_file(who, race, "json");
    }
    out->stores_nothing = load->stores_nothing;
    return enter(out, run);
}

static int prepare_peer(method_entry *out, const method *who, const workload_run *race, error *err)
{
    const char *program = programs_find(&race->env->pool, who->other.program);
    const char *input = race->input;

    if (!program)
        return error_set(err, "could not find the program \"%s\"", who->other.program);
    if (who->other.share > 0) {
        variant sample = {.write_row = race->rows.work->write_row, .share = who->other.share};

        input = own_file(who, race, "csv");
        if (write_variant(out, input, &sample, race, err) < 0 ||
            load_checksum_of(&out->checksum, race, input, err) < 0)
            return -1;
    }
    return who->other.command(&out->commands[out->count++], program, input, race, err);
}

static int prepare_copy(method_entry *out, const workload_run *race, error *err)
{
    (void)err;
    return enter(out, load_copy(race, race->input, "csv"));
}

static int prepare_split(method_entry *out, const workload_run *race, error *err)
{
    for (size_t part = 0; part < race->cores; part++) {
        const char *path = part_file(race, part, "csv");
        workload_rows share = race->rows;

        share.first = race->rows.end * part / race->cores;
        share.end = race->rows.end * (part + 1) / race->cores;
        if (environment_generate(race->env, path, &share, err) < 0)
            return -1;
        enter(out, load_copy(race, path, "csv"));
    }
    return 0;
}

#define ROWS_IN_A_SMALL_FILE 1000

/* A command has too few places for so many names, so a shell finds them. */
static int prepare_files(method_entry *out, const workload_run *race, error *err)
{
    static const char script[] = "db=$1 table=$2 stem=$3; shift 3; exec \"$0\" load -d \"$db\" -t "
                                 "\"$table\" \"$stem\"?* \"$@\"";
    const char *table = race->rows.work->name;
    arena *pool = &race->env->pool;
    const char *stem = environment_file(race->env, arena_printf(pool, "%s.small", table));
    workload_rows share = race->rows;

    for (; share.first < race->rows.end; share.first = share.end) {
        uint64_t end = share.first + ROWS_IN_A_SMALL_FILE;
        const char *name = arena_printf(pool, "%s.small%012" PRIu64, table, share.first);

        share.end = end < race->rows.end ? end : race->rows.end;
        if (environment_generate(race->env, environment_file(race->env, name), &share, err) < 0)
            return -1;
    }
    return enter(out, (command_spec){.argv = {"/bin/sh", "-c", script, race->pghaul, race->conninfo,
                                              table, stem}});
}

/* The server does the encoding, of one run of the table's pages for each core. */
static int prepare_ceiling(method_entry *out, const workload_run *race, error *err)
{
    environment *env = race->env;
    const char *table = race->rows.work->name, *size;
    const char *sql = arena_printf(
        &env->pool, "SELECT pg_relation_size('%s') / current_setting('block_size')::int", table);

    if (environment_sql(&size, env, sql, err) < 0)
        return -1;
    uint64_t pages = strtoull(size, NULL, 10);

    for (size_t part = 0; part < race->cores; part++) {
        uint64_t first = pages * part / race->cores, end = pages * (part + 1) / race->cores;
        command_spec export = environment_psql(
            env, arena_printf(&env->pool,
                              "COPY (SELECT * FROM %s WHERE ctid >= '(%" PRIu64 ",0)'"
                              " AND ctid < '(%" PRIu64 ",0)') TO STDOUT (FORMAT binary)",
                              table, first, end));

        export.output = part_file(race, part, "binary");
        if (environment_do(env, export, err) < 0)
            return -1;
        enter(out, load_copy(race, export.output, "binary"));
    }
    return 0;
}

static command_spec pghaul_restore(const workload_run *race, const char *dump)
{
    size_t jobs = race->rows.work->jobs;

    return (command_spec){.argv = {race->pghaul, "restore", "-d", race->conninfo, dump,
                                   jobs ? arena_printf(&race->env->pool, "-j%zu", jobs) : NULL}};
}

static int prepare_custom(method_entry *out, const workload_run *race, error *err)
{
    (void)err;
    return enter(out, pghaul_restore(race, race->restore.archive));
}

#define STORE_ROUND_TRIP_SECONDS 0.020

static int prepare_remote_load(method_entry *out, const workload_run *race, error *err)
{
    const char *url;

    if (environment_serve(&url, race->env, race->input, STORE_ROUND_TRIP_SECONDS, err) < 0)
        return -1;
    out->report = environment_file(race->env, "remote.json");
    return enter(out,
                 (command_spec){.argv = {race->pghaul, "load", "-d", race->conninfo, "-t",
                                         race->rows.work->name, url, "--report", out->report}});
}

static int prepare_remote_restore(method_entry *out, const workload_run *race, error *err)
{
    const char *url;

    if (environment_serve(&url, race->env, race->restore.archive, STORE_ROUND_TRIP_SECONDS, err) <
        0)
        return -1;
    return enter(out, pghaul_restore(race, url));
}

static int prepare_ready(method_entry *out, const workload_run *race, error *err)
{
    out->report = environment_file(race->env, "ready.json");
    out->ends_when_ready = true;
    enter(out, pghaul_restore(race, race->restore.archive));
    return method_add_flags(out,
                            (const char *[]){"--defer-validation", "--report", out->report, NULL},
                            &race->env->pool, err);
}

static int prepare_plain(method_entry *out, const workload_run *race, error *err)
{
    (void)err;
    return enter(out, pghaul_restore(race, race->input));
}

static int prepare_pg_restore(method_entry *out, const workload_run *race, error *err)
{
    size_t count = race->rows.work->jobs ? race->rows.work->jobs : race->cores;
    const char *jobs = arena_printf(&race->env->pool, "-j%zu", count);

    (void)err;
    return enter(out, (command_spec){.argv = {environment_program(race->env, "pg_restore"), jobs,
                                              "-d", race->conninfo, race->restore.archive}});
}

static int prepare_psql(method_entry *out, const workload_run *race, error *err)
{
    (void)err;
    return enter(out, (command_spec){.argv = {environment_program(race->env, "psql"), "--no-psqlrc",
                                              "-d", race->conninfo, "-f", race->input}});
}

static int enter_script(method_entry *out, const workload_run *race, const char *script)
{
    return enter(
        out, (command_spec){.argv = {"/bin/sh", "-c", script, race->pghaul, race->conninfo,
                                     cluster_directory(race->env->cluster), race->restore.tables}});
}

static int prepare_together(method_entry *out, const workload_run *race, error *err)
{
    (void)err;
    return enter_script(
        out, race,
        "db=$1 dir=$2; shift 3; exec \"$0\" load -d \"$db\" --tables \"$dir\"/*.csv \"$@\"");
}

static int prepare_in_turn(method_entry *out, const workload_run *race, error *err)
{
    (void)err;
    return enter_script(out, race,
                        "db=$1 dir=$2 all=$3; shift 3; for t in $all; do"
                        " \"$0\" load -d \"$db\" -t $t \"$dir/$t.csv\" \"$@\" || exit; done");
}

static int prepare_staged(method_entry *out, const workload_run *race, error *err)
{
    static const char columns_sql[] =
        "SELECT string_agg(format('%I = excluded.%1$I', attname), ', ') FROM pg_attribute"
        " WHERE attrelid = 'upsert'::regclass AND attnum > 0"
        " AND attname NOT IN ('l_orderkey', 'l_linenumber')";
    const char *assignments;

    if (environment_sql(&assignments, race->env, columns_sql, err) < 0)
        return -1;
    return enter(
        out,
        (command_spec){
            .argv = {environment_program(race->env, "psql"), "--no-psqlrc", "--set=ON_ERROR_STOP=1",
                     "-d", race->conninfo, "-c", "CREATE TEMP TABLE staged (LIKE upsert)", "-c",
                     "\\copy staged FROM pstdin (FORMAT csv)", "-c",
                     arena_printf(&race->env->pool,
                                  "INSERT INTO upsert TABLE staged"
                                  " ON CONFLICT (l_orderkey, l_linenumber) DO UPDATE SET %s",
                                  assignments)},
            .input = race->input});
}

#define EXIT_REJECTS 3
#define ANY_LOAD                                                                                   \
    (WORKLOAD_LOAD | WORKLOAD_REJECTS | WORKLOAD_VENDOR | WORKLOAD_INDEXED |                       \
     WORKLOAD_PARTITIONED | WORKLOAD_SHAPE | WORKLOAD_TINY | WORKLOAD_COMPRESSED |                 \
     WORKLOAD_FORMATS | WORKLOAD_LINEAGE)
#define ANY_RESTORE (WORKLOAD_RESTORE | WORKLOAD_DISTANT_RESTORE)

static const method methods[] = {
    {"pghaul", "pghaul", "pghaul load, with default flags", ANY_LOAD, true, NULL, .load = {0}},
    {"clean", "none bad", "pghaul load --rejects, of the same file", WORKLOAD_REJECTS, true,
     "pghaul", .load = {.takes_rejects = true}},
    {"flawed", "0.1% bad", "the same, with a bad row added to each 1,000", WORKLOAD_REJECTS, true,
     "pghaul", .load = {bad_rows_write_mixed, .takes_rejects = true, .status = EXIT_REJECTS}},
    {"bad", "all bad", "the same, of bad rows only, 1 for each 300", WORKLOAD_REJECTS, true, NULL,
     .load = {bad_rows_write_bad, 1.0 / 300, .takes_rejects = true, .stores_nothing = true,
              .status = EXIT_REJECTS}},
    {"bad4", "all bad, 4x", "the same, of four times as many", WORKLOAD_REJECTS, true, "bad",
     .load = {bad_rows_write_bad, 4.0 / 300, .takes_rejects = true, .stores_nothing = true,
              .status = EXIT_REJECTS}},
    {"european", "semicolons", "pghaul load, of semicolons and decimal commas", WORKLOAD_VENDOR,
     true, "pghaul", .load = {.write_row = etl_write_european}},
    {"files", "small files", "pghaul load, of a file for each 1,000 rows",
     WORKLOAD_VENDOR | WORKLOAD_PARTITIONED, true, "pghaul", .prepare = prepare_files},
    {"deferred", "deferred", "pghaul load --defer-indexes", WORKLOAD_INDEXED, true, "pghaul",
     .load = {.flags = {"--defer-indexes"}}},
    {"gzip", "gzip", "pghaul load, of a gzip file", WORKLOAD_COMPRESSED, true, "pghaul",
     .load = {.packing = COMPRESS_GZIP}},
    {"lz4", "lz4", "pghaul load, of an lz4 file", WORKLOAD_COMPRESSED, true, "pghaul",
     .load = {.packing = COMPRESS_LZ4}},
    {"zstd", "zstd", "pghaul load, of a zstd file of one frame", WORKLOAD_COMPRESSED, true,
     "pghaul", .load = {.packing = COMPRESS_ZSTD}},
    {"frames", "zstd frames", "pghaul load, of a zstd file of many frames", WORKLOAD_COMPRESSED,
     true, "pghaul", .load = {.packing = COMPRESS_ZSTD_FRAMES}},
    {"jsonl", "JSON Lines", "pghaul load, of JSON Lines", WORKLOAD_FORMATS, true, "pghaul",
     .load = {.write_row = lineitem_write_json}},
    {"parquet", "Parquet", "pghaul load, of Parquet, if python3 has pyarrow to write it",
     WORKLOAD_FORMATS, true, "pghaul", .load = {.is_parquet = true}},
    {"added", "column flags", "pghaul load --value --file-column --line-column", WORKLOAD_LINEAGE,
     true, "pghaul",
     .load = {etl_write_plain,
              .flags = {"--value=batch=17", "--file-column=source", "--line-column=line"},
              .is_on_stdin = true}},
    {"computed", "--expr", "the same, with --expr in place of --value", WORKLOAD_LINEAGE, true,
     "pghaul",
     .load = {etl_write_plain,
              .flags = {"--expr=batch=17", "--file-column=source", "--line-column=line"},
              .is_on_stdin = true}},
    {"upsert", "pghaul upsert", "pghaul load --on-conflict update", WORKLOAD_UPSERT, true, "staged",
     .load = {.flags = {"--on-conflict", "update"}}},
    {"staged", "\\copy + INSERT", "\\copy into a temporary table, and INSERT ... ON CONFLICT",
     WORKLOAD_UPSERT, false, NULL, .prepare = prepare_staged},
    {"tables", "--tables", "pghaul load --tables", WORKLOAD_TABLES, true, "in-turn",
     .prepare = prepare_together},
    {"in-turn", "in turn", "pghaul load, of one table after another", WORKLOAD_TABLES, true, NULL,
     .prepare = prepare_in_turn},
    {"copy", "\\copy", "psql's \\copy", WORKLOAD_LOAD | WORKLOAD_TINY, false, NULL,
     .prepare = prepare_copy},
    {"split", "split text", "split beforehand; one CSV COPY per core",
     WORKLOAD_LOAD | WORKLOAD_SHAPE | WORKLOAD_PARTITIONED, false, NULL, .prepare = prepare_split},
    {"ceiling", "ceiling", "encoded and split beforehand; one binary COPY per core", WORKLOAD_LOAD,
     false, NULL, .prepare = prepare_ceiling},
    {"remote", "remote", "pghaul load, over HTTP with a round trip of 20 ms", WORKLOAD_LOAD, true,
     "pghaul", .prepare = prepare_remote_load, .only_workload = "lineitem"},
    {"timescale", "parallel-copy", "timescaledb-parallel-copy, if it is on the PATH", WORKLOAD_LOAD,
     false, NULL, .other = {"timescaledb-parallel-copy", other_tools_timescale, 0}},
    {"pgloader", "pgloader", "pgloader, if it is on the PATH, with a tenth of the rows",
     WORKLOAD_LOAD, false, NULL, .other = {"pgloader", other_tools_pgloader, 0.1}},
    {"custom", "pghaul custom", "pghaul restore of a custom archive, with default flags",
     ANY_RESTORE, true, "pg_restore", .prepare = prepare_custom},
    {"ready", "pghaul ready", "the same with --defer-validation, until it is ready",
     WORKLOAD_RESTORE, true, "pg_restore", .prepare = prepare_ready},
    {"plain", "pghaul plain", "pghaul restore of a plain dump, with default flags",
     WORKLOAD_RESTORE, true, "psql", .prepare = prepare_plain},
    {"remote-custom", "remote custom", "the same as custom, over HTTP with a round trip of 20 ms",
     WORKLOAD_RESTORE, true, "custom", .prepare = prepare_remote_restore,
     .only_workload = "warehouse"},
    {"pg_restore", "pg_restore -j", "pg_restore of the archive, with one job per core", ANY_RESTORE,
     false, NULL, .prepare = prepare_pg_restore},
    {"psql", "psql -f", "psql running the plain dump", WORKLOAD_RESTORE, false, NULL,
     .prepare = prepare_psql},
};

const method *method_at(size_t index)
{
    return index < COUNT_OF(methods) ? &methods[index] : NULL;
}

int method_prepare(method_entry *out, const method *who, const workload_run *race, error *err)
{
    if (who->other.program)
        return prepare_peer(out, who, race, err);
    return who->prepare ? who->prepare(out, race, err) : prepare_variant(out, who, race, err);
}

const method *method_twin(const method *original, const char *prefix, const char *suffix,
                          arena *pool)
{
    method *twin = arena_alloc(pool, 1, sizeof *twin);

    if (!twin)
        return NULL;
    *twin = *original;
    twin->name = arena_printf(pool, "%s%s%s", prefix, original->name, suffix);
    twin->label = arena_printf(pool, "%s%s%s", prefix, original->label, suffix);
    twin->second_build = original->name;
    return twin;
}

int method_add_flags(method_entry *copy, const char *const *flags, arena *pool, error *err)
{
    command_spec *run = arena_alloc(pool, 1, sizeof *run);
    size_t count = 0;

    if (!run)
        return error_no_memory(err);
    *run = copy->commands[0];
    copy->commands = run;
    while (run->argv[count])
        count++;
    for (; *flags; flags++) {
        if (count == COUNT_OF(run->argv) - 1)
            return error_usage(err, "--rival-flags has too many words");
        run->argv[count++] = *flags;
    }
    return 0;
}

bool method_is_missing(const method *who, arena *pool)
{
    return who->other.program && !programs_find(pool, who->other.program);
}

bool method_takes(const method *who, const workload *work)
{
    return (who->kinds & work->kind) &&
           (!who->only_workload || strcmp(who->only_workload, work->name) == 0);
}
