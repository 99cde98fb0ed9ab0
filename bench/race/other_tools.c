#include "bench/race/other_tools.h"

/* By default pgloader trims blanks, reads backslash escapes, and writes over one connection. */
int peers_pgloader(command *out, const char *program, const char *input, const heat *race,
                   error *err)
{
    track *course = race->course;
    const PGconn *server = course->connection;
    const char *script = track_file(course, "pgloader.load");
    const char *text =
        arena_printf(&course->pool,
                     "LOAD CSV FROM '%s' WITH ENCODING utf-8\n"
                     "INTO postgresql://%s@unix:%s:%s/%s TARGET TABLE %s\n"
                     "WITH fields terminated by ',', fields optionally enclosed by '\"',\n"
                     "    fields escaped by double-quote, keep unquoted blanks, workers = %zu, "
                     "concurrency = %zu;\n",
                     input, PQuser(server), PQhost(server), PQport(server), PQdb(server),
                     race->rows.work->name, race->cores + 1, race->cores);

    /* Its logs would otherwise go to /tmp/pgloader, and stay. */
    const char *logs =
        arena_printf(&course->pool, "%s/pgloader/", scratch_directory(course->cluster));

    *out = (command){.argv = {program, "--quiet", "--on-error-stop", "--root-dir", logs, script}};
    remove(script);
    return track_write(course, script, text, err);
}

/* Its driver isn't libpq, and would send the server any keyword that it doesn't know. */
int peers_timescale(command *out, const char *program, const char *input, const heat *race,
                    error *err)
{
    arena *pool = &race->course->pool;
    const PGconn *server = race->course->connection;
    const char *conninfo = arena_printf(pool, "host='%s' port=%s user=%s dbname=%s", PQhost(server),
                                        PQport(server), PQuser(server), PQdb(server));

    *out = (command){.argv = {program, "--connection", conninfo, "--table", race->rows.work->name,
                              "--file", input, "--workers", arena_printf(pool, "%zu", race->cores),
                              "--batch-size", "50000"}};
    return arena_check(pool, err);
}
