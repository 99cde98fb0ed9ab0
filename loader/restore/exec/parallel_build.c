#include "loader/restore/exec/parallel_build.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

#define WORKERS "max_parallel_maintenance_workers"
#define MEMORY "maintenance_work_mem"

/* Only through a socket is the server sure to share this machine's processors. */
int parallel_build_prepare(restore_context *rs, pg_conn *conn, error *err)
{
    bool is_local = strchr("/@", *pg_host(conn)) && !conn->is_pooled;
    size_t processors = is_local ? connector_processors() : 1;
    PGresult *res;

    if (pg_queryf(&res, conn, err,
                  "SELECT pg_catalog.current_setting('" WORKERS "'),"
                  " pg_catalog.current_setting('max_parallel_workers')"))
        return -1;
    rs->builds.usual_workers = (size_t)pg_get_int(res, 0, 0);
    rs->builds.most_workers = rs->builds.usual_workers ? (size_t)pg_get_int(res, 0, 1) : 0;
    rs->builds.fewest_workers = is_local ? 0 : rs->builds.usual_workers;
    rs->builds.cores = processors > rs->jobs ? processors : rs->jobs;
    PQclear(res);
    return 0;
}

static int apply(session *s, size_t workers, uint64_t memory_kb, error *err)
{
    const connection_options *given = s->context->request->connection;

    if (session_has_failed_transaction(s))
        return 0;
    buffer_clear(&s->sql);
    if (!connection_options_find(given, WORKERS))
        buffer_printf(&s->sql, "SET " WORKERS " = %zu;", workers);
    if (!connection_options_find(given, MEMORY))
        buffer_printf(&s->sql, "SET " MEMORY " = '%" PRIu64 "kB'", memory_kb);
    return s->sql.length ? pg_execute_buffer(s->writer.conn, &s->sql, err) : 0;
}

/*
 * A parallel build takes more processor time than a serial one, so it gets none while other work
 * fills the cores. Each task that can still run beside it keeps its share of the memory.
 */
int parallel_build_begin(session *s, const task *build, error *err)
{
    restore_context *rs = s->context;
    task_share share = scheduler_find_share(&rs->scheduler, build);
    size_t workers = (size_t)fmax(ceil(share.of_work * (double)rs->builds.cores - 0.05) - 1, 0);
    uint64_t memory_kb = rs->memory_kb * (rs->jobs > share.tasks ? rs->jobs / share.tasks : 1);

    workers = workers > rs->builds.fewest_workers ? workers : rs->builds.fewest_workers;
    workers = workers < rs->builds.most_workers ? workers : rs->builds.most_workers;
    return apply(s, workers, memory_kb < MOST_MEMORY_KB ? memory_kb : MOST_MEMORY_KB, err);
}

int parallel_build_end(session *s, error *err)
{
    return apply(s, s->context->builds.usual_workers, s->context->memory_kb, err);
}
