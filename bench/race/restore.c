/* A race to fill a new database from a dump or from CSV files. It must end up equal to their
 * source. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "bench/race/workload_run.h"

#define SOURCE "source"
#define TARGET "target"
#define ROUND_TRIP_SECONDS 0.020

/* Only a table's line starts with a number. Each is a transaction, so locks don't pile up. */
static const char fingerprint_sql[] =
    "SELECT format($$SELECT count(*) || ' rows with checksum '\n"
    "    || coalesce(sum(hashtextextended(t::text, 0)), 0) || ' in ' || %L FROM %s t$$,\n"
    "    oid::regclass, oid::regclass)\n"
    "FROM pg_class WHERE relkind IN ('r', 'm') AND relnamespace = 'public'::regnamespace\n"
    "ORDER BY relname \\gexec\n"
    "SELECT format($$SELECT %L || ' at ' || (last_value, is_called)::text FROM %s$$,\n"
    "    oid::regclass, oid::regclass)\n"
    "FROM pg_class WHERE relkind = 'S' ORDER BY relname \\gexec\n";

typedef struct line_reader {
    const char *path;
    FILE *file;
    char *line;
    size_t capacity;
} line_reader;

static int open_lines(line_reader *out, const char *path, error *err)
{
    *out = (line_reader){.path = path, .file = fopen(path, "r")};
    return out->file ? 0 : error_system(err, errno, "could not open \"%s\"", path);
}

/* Leaves out pg_dump's \restrict lines, whose key is random. *out is NULL at the end. */
static int next_line(const char **out, line_reader *in, error *err)
{
    *out = NULL;
    while (getline(&in->line, &in->capacity, in->file) >= 0) {
        if (in->line[0] == '\\')
            continue;
        in->line[strcspn(in->line, "\n")] = '\0';
        *out = in->line;
        return 0;
    }
    return feof(in->file) ? 0 : error_system(err, errno, "could not read \"%s\"", in->path);
}

static void close_lines(line_reader *in)
{
    if (in->file)
        fclose(in->file);
    free(in->line);
}

static int compare_files(const char *found_path, const char *wanted_path, const char *complaint,
                         error *err)
{
    line_reader found_in = {0}, wanted_in = {0};
    const char *found, *wanted;
    int result = -1;

    if (open_lines(&found_in, found_path, err) < 0 || open_lines(&wanted_in, wanted_path, err) < 0)
        goto done;
    do {
        if (next_line(&found, &found_in, err) < 0 || next_line(&wanted, &wanted_in, err) < 0)
            goto done;
    } while (found && wanted && strcmp(found, wanted) == 0);
    if (found || wanted) {
        error_set(err, "%s", complaint);
        error_detail(err, "it has \"%s\" where the source has \"%s\"", found ? found : "",
                     wanted ? wanted : "");
        goto done;
    }
    result = 0;

done:
    close_lines(&found_in);
    close_lines(&wanted_in);
    return result;
}

static int count_rows(uint64_t *out, const db_fingerprint *database, error *err)
{
    line_reader in;
    const char *line;
    int result = open_lines(&in, database->rows, err);

    *out = 0;
    while (result == 0 && (result = next_line(&line, &in, err)) == 0 && line)
        *out += strtoull(line, NULL, 10);
    close_lines(&in);
    return result;
}

static int run_script(environment *env, const char *database, const char *script,
                      const char *output, error *err)
{
    command_spec psql = {
        .argv = {environment_program(env, "psql"), "--no-psqlrc", "--quiet", "--no-align",
                 "--tuples-only", "--set=ON_ERROR_STOP=1", "--dbname",
                 environment_conninfo(env, database), "--file", script},
        .output = output,
    };

    return environment_do(env, psql, err);
}

/* The output is a file, in which pg_dump can seek, so an archive gets its data offsets. */
static int dump(environment *env, const char *database, const char *flag, const char *path,
                error *err)
{
    command_spec pg_dump = {
        .argv = {environment_program(env, "pg_dump"), flag, environment_conninfo(env, database)},
        .output = path,
    };

    return environment_do(env, pg_dump, err);
}

static int take_fingerprint(db_fingerprint *out, const workload_run *race, const char *database,
                            error *err)
{
    environment *env = race->env;

    out->schema = environment_file(env, arena_printf(&env->pool, "%s.schema", database));
    out->rows = environment_file(env, arena_printf(&env->pool, "%s.rows", database));
    if (dump(env, database, "--schema-only", out->schema, err) < 0)
        return -1;
    return run_script(env, database, race->restore.fingerprint_sql, out->rows, err);
}

/* This also spares the first method the cost of untouched buffers and new WAL files. */
static int build_source(const workload_run *race, error *err)
{
    environment *env = race->env;
    const char *script = environment_file(env, SOURCE ".sql");

    if (environment_generate(env, script, &race->rows, err) < 0 ||
        environment_sql(NULL, env, "CREATE DATABASE " SOURCE " TEMPLATE template0", err) < 0 ||
        run_script(env, SOURCE, script, NULL, err) < 0)
        return -1;
    remove(script);
    return 0;
}

static int dump_source(workload_run *race, error *err)
{
    environment *env = race->env;

    race->input = environment_file(env, "plain.sql");
    race->restore.archive = environment_file(env, "custom.dump");
    race->restore.fingerprint_sql = environment_file(env, "census.sql");
    if (build_source(race, err) < 0 || dump(env, SOURCE, "--format=plain", race->input, err) < 0 ||
        dump(env, SOURCE, "--format=custom", race->restore.archive, err) < 0 ||
        environment_write(env, race->restore.fingerprint_sql, fingerprint_sql, err) < 0 ||
        take_fingerprint(&race->restore.source, race, SOURCE, err) < 0)
        return -1;
    return count_rows(&race->total_rows, &race->restore.source, err);
}

static int prepare_restore(workload_run *race, error *err)
{
    environment *env = race->env;

    if (dump_source(race, err) < 0 || environment_sql(NULL, env, "DROP DATABASE " SOURCE, err) < 0)
        return -1;

    if (race->rows.work->kind == WORKLOAD_DISTANT_RESTORE)
        return environment_open_proxy(&race->conninfo, env, TARGET, ROUND_TRIP_SECONDS, err);
    race->conninfo = environment_conninfo(env, TARGET);
    return 0;
}

static int drop_target(const workload_run *race, error *err)
{
    return environment_sql(NULL, race->env, "DROP DATABASE IF EXISTS " TARGET, err);
}

static int renew_target(const workload_run *race, error *err)
{
    if (drop_target(race, err) < 0)
        return -1;
    return environment_sql(NULL, race->env, "CREATE DATABASE " TARGET " TEMPLATE template0", err);
}

static int check_target(const workload_run *race, const char *label, bool stores_nothing,
                        error *err)
{
    arena *pool = &race->env->pool;
    const char *name = race->rows.work->name;
    const char *wrong_schema = arena_printf(pool, "%s made the wrong schema in %s", label, name);
    const char *wrong_rows = arena_printf(pool, "%s stored the wrong rows in %s", label, name);
    db_fingerprint target;

    (void)stores_nothing;
    if (take_fingerprint(&target, race, TARGET, err) < 0 ||
        compare_files(target.schema, race->restore.source.schema, wrong_schema, err) < 0)
        return -1;
    return compare_files(target.rows, race->restore.source.rows, wrong_rows, err);
}

static int finish_restore(const workload_run *race, error *err)
{
    int result = drop_target(race, err);

    environment_close_proxy(race->env);
    return result;
}

const bench_ops restore_ops = {
    .verdict = "restored the same schema and rows",
    .prepare = prepare_restore,
    .empty = renew_target,
    .check = check_target,
    .finish = finish_restore,
};

/* The tables were created parents first. The emptied source is then each run's template. */
static int prepare_tables(workload_run *race, error *err)
{
    static const char list_sql[] = "SELECT relname FROM pg_class WHERE relkind = 'r'"
                                   " AND relnamespace = 'public'::regnamespace ORDER BY oid";
    environment *env = race->env;
    const char *list = environment_file(env, "tables.txt"),
               *script = environment_file(env, "list.sql");
    const char *export = environment_file(env, "export.sql"), *name;
    buffer names = {0}, copies = {0}, truncations = {0};
    line_reader in = {0};
    int status = dump_source(race, err) || environment_write(env, script, list_sql, err) ||
                 run_script(env, SOURCE, script, list, err) || open_lines(&in, list, err);

    while (status == 0 && (status = next_line(&name, &in, err)) == 0 && name) {
        buffer_printf(&names, "%s ", name);
        buffer_printf(&copies, "\\copy %s TO '%s' (FORMAT csv)\n", name,
                      environment_file(env, arena_printf(&env->pool, "%s.csv", name)));
        buffer_printf(&truncations, "TRUNCATE %s CASCADE;\n", name);
    }
    buffer_puts(&copies, buffer_text(&truncations));
    race->restore.tables = arena_text(&env->pool, buffer_text(&names));
    race->conninfo = environment_conninfo(env, TARGET);
    status = status || environment_write(env, export, buffer_text(&copies), err) ||
             run_script(env, SOURCE, export, NULL, err);
    close_lines(&in);
    buffer_free(&names);
    buffer_free(&copies);
    buffer_free(&truncations);
    return status ? -1 : 0;
}

static int copy_template(const workload_run *race, error *err)
{
    if (drop_target(race, err) < 0)
        return -1;
    return environment_sql(NULL, race->env, "CREATE DATABASE " TARGET " TEMPLATE " SOURCE, err);
}

static int finish_tables(const workload_run *race, error *err)
{
    return drop_target(race, err) < 0
               ? -1
               : environment_sql(NULL, race->env, "DROP DATABASE " SOURCE, err);
}

const bench_ops tables_ops = {
    .verdict = "stored the same rows",
    .prepare = prepare_tables,
    .empty = copy_template,
    .check = check_target,
    .finish = finish_tables,
};
