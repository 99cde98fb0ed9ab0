#include "bench/race/other_tools.h"

/* By default pgloader trims blanks, reads backslash escapes, and writes over one connection. */
int other_tools_pgloader(command_spec *out, const char *program, const char *input,
                         const workload_run *race, error *err)
{
    environment *env = race->env;
    const PGconn *server = env->conn->raw;
    const char *script = environment_file(env, "pgloader.load");
    const char *text =
        arena_printf(&env->pool,
                     "LOAD CSV FROM '%s' WITH ENCODING utf-8\n"
                     "INTO postgresql://%s@unix:%s:%s/%s TARGET TABLE %s\n"
                     "WITH fields terminated by ',', fields optionally enclosed by '\"',\n"
                     "    fields escaped by double-quote, keep unquoted blanks, workers = %zu, "
                     "concurrency = %zu;\n",
                     input, PQuser(server), PQhost(server), PQport(server), PQdb(server),
                     race->rows.work->name, race->cores + 1, race->cores);

    /* Its logs would otherwise go to /tmp/pgloader, and stay. */
    const char *logs = arena_printf(&env->pool, "%s/pgloader/", cluster_directory(env->cluster));

    *out =
        (command_spec){.argv = {program, "--quiet", "--on-error-stop", "--root-dir", logs, script}};
    remove(script);
    return environment_write(env, script, text, err);
}

/* Its driver isn't libpq, and would send the server any keyword that it doesn't know. */
int other_tools_timescale(command_spec *out, const char *program, const char *input,
                          const workload_run *race, error *err)
{
    arena *pool = &race->env->pool;
    const PGconn *server = race->env->conn->raw;
    const char *conninfo = arena_printf(pool, "host='%s' port=%s user=%s dbname=%s", PQhost(server),
                                        PQport(server), PQuser(server), PQdb(server));

    *out =
        (command_spec){.argv = {program, "--connection", conninfo, "--table", race->rows.work->name,
                                "--file", input, "--workers",
                                arena_printf(pool, "%zu", race->cores), "--batch-size", "50000"}};
    return arena_check(pool, err);
}
