#include "loader/load/watchdog.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "loader/pg/sqlstate.h"

/*
 * Each writer that waits, at any distance, for another, and the process that it waits for first.
 * The kinds of lock that are left out are released long before a commit.
 */
static const char stuck_sql[] =
    "WITH RECURSIVE waiting AS (SELECT pid FROM pg_catalog.pg_locks WHERE NOT granted"
    "   AND locktype NOT IN ('extend', 'page', 'spectoken', 'frozenid')),"
    " chain (writer, first, pid) AS ("
    "   SELECT w.pid, b, b FROM waiting w, pg_catalog.unnest(pg_catalog.pg_blocking_pids(w.pid)) b"
    "   WHERE w.pid = ANY ($1::int[])"
    "  UNION"
    "   SELECT c.writer, c.first, b FROM chain c JOIN waiting w ON w.pid = c.pid,"
    "    pg_catalog.unnest(pg_catalog.pg_blocking_pids(w.pid)) b)"
    "SELECT DISTINCT ON (writer) writer, first FROM chain WHERE pid = ANY ($1::int[]) AND pid <> "
    "writer"
    " ORDER BY writer, first = ANY ($1::int[]) DESC";

/*
 * The same across a Citus cluster, where a session's work on every node has its global pid. One
 * that has none yet is given a number from its node and pid. The view citus_lock_waits would leave
 * out other users' sessions, so this asks the function behind it, whose name goes between the
 * halves.
 */
static const char global_edges_sql[] =
    "WITH RECURSIVE edge (waiter, holder) AS (SELECT"
    "  coalesce(nullif(waiting_global_pid, 0), -(waiting_node_id * 10000000000 + waiting_pid)),"
    "  coalesce(nullif(blocking_global_pid, 0), -(blocking_node_id * 10000000000 + blocking_pid))"
    "  FROM ";
static const char global_stuck_sql[] =
    "()), chain (writer, first, pid) AS ("
    "   SELECT waiter, holder, holder FROM edge WHERE waiter = ANY ($1::bigint[])"
    "  UNION SELECT c.writer, c.first, e.holder FROM chain c JOIN edge e ON e.waiter = c.pid)"
    "SELECT DISTINCT ON (writer) writer, first FROM chain WHERE pid = ANY ($1::bigint[])"
    " AND pid <> writer ORDER BY writer, first = ANY ($1::bigint[]) DESC";

/* The server's context quotes the index, in any language. */
static const char index_sql[] =
    "SELECT c.relname, (SELECT pg_catalog.string_agg(pg_catalog.pg_get_indexdef(c.oid, k, true), "
    "', ')"
    "   FROM pg_catalog.generate_series(1, i.indnkeyatts) k)"
    " FROM pg_catalog.pg_index i JOIN pg_catalog.pg_class c ON c.oid = i.indexrelid"
    " WHERE i.indisunique AND pg_catalog.strpos(pg_catalog.split_part($1, E'\\n', 1), c.relname) > "
    "0"
    " ORDER BY pg_catalog.length(c.relname) DESC LIMIT 1";

/* Asking once shows that it can be asked, and connects to the nodes before the writers crowd them.
 */
static int prepare_global_query(buffer *sql, pg_conn *conn, error *err)
{
    PGresult *res;

    /* It could otherwise wait for ever for a connection to a node, if the writers have them all. */
    if (pg_execute(conn, "SET statement_timeout = '60s'", err))
        return -1;
    if (pg_query(
            &res, conn,
            "SELECT pg_catalog.to_regproc('pg_catalog.citus_internal_global_blocked_processes') IS "
            "NULL",
            0, NULL, err))
        return -1;
    buffer_printf(sql, "%s%sglobal_blocked_processes%s", global_edges_sql,
                  pg_get_bool(res, 0, 0) ? "citus_internal." : "pg_catalog.citus_internal_",
                  global_stuck_sql);
    PQclear(res);
    if (buffer_check(sql, err))
        return -1;
    return pg_query(NULL, conn, buffer_text(sql), 1, (const char *[]){"{0}"}, err);
}

int watchdog_start(watchdog *dog, pg_conn *conn, size_t capacity, bool is_global, error *err)
{
    /* Only the role that logged in is sure to be allowed to cancel the writers. */
    if (conn && pg_execute(conn, "SET ROLE NONE", err))
        return -1;
    *dog = (watchdog){.watches = calloc(capacity, sizeof *dog->watches), .is_global = is_global};
    if (!dog->watches)
        return error_no_memory(err);
    if (conn && is_global && prepare_global_query(&dog->sql, conn, err)) {
        watchdog_free(dog);
        return -1;
    }
    dog->conn = conn;
    return 0;
}

int watchdog_add(watchdog *dog, const copy_writer *writer, error *err)
{
    const char *sql = dog->is_global ? "SELECT pg_catalog.citus_backend_gpid()"
                                     : "SELECT pg_catalog.pg_backend_pid()";
    PGresult *res;

    /* A pooler makes up the number that libpq knows. */
    if (pg_query(&res, writer->conn, sql, 0, NULL, err))
        return -1;
    dog->watches[dog->count].writer = writer;
    dog->watches[dog->count++].pid = pg_get_int(res, 0, 0);
    PQclear(res);
    return 0;
}

static bool any_writer_lingers(watchdog *dog)
{
    bool lingers = false;

    for (size_t i = 0; i < dog->count; i++) {
        watched_writer *w = &dog->watches[i];
        uint64_t visit = atomic_load_explicit(&w->writer->visit, memory_order_relaxed);

        if (visit % 2 && visit == w->visit)
            lingers = true;
        else
            w->suspect = false;
        w->visit = visit;
    }
    return lingers;
}

static int64_t find_blocker(const PGresult *stuck, int64_t pid)
{
    for (int i = 0; i < PQntuples(stuck); i++)
        if (pg_get_int(stuck, i, 0) == pid)
            return pg_get_int(stuck, i, 1);
    return 0;
}

/* The server's locks aren't all read at one instant, so one sighting proves nothing. */
static int cancel_repeaters(watchdog *dog, const PGresult *stuck, error *err)
{
    for (size_t i = 0; i < dog->count; i++) {
        watched_writer *w = &dog->watches[i];
        int64_t blocker = find_blocker(stuck, w->pid);

        if (blocker && w->suspect) {
            atomic_store(&w->stuck_on, blocker);
            w->suspect = false;
            return pg_executef(dog->conn, err, "SELECT pg_catalog.pg_cancel_backend(%" PRId64 ")",
                               w->pid);
        }
        w->suspect = blocker != 0;
    }
    return 0;
}

int watchdog_check(watchdog *dog, error *err)
{
    buffer pids = {0};
    PGresult *stuck = NULL;

    if (!dog->conn || !any_writer_lingers(dog))
        return 0;
    for (size_t i = 0; i < dog->count; i++)
        buffer_printf(&pids, "%c%" PRId64, i ? ',' : '{', dog->watches[i].pid);
    buffer_putc(&pids, '}');

    const char *sql = dog->is_global ? buffer_text(&dog->sql) : stuck_sql;
    const char *list = buffer_text(&pids);
    int status = buffer_check(&pids, err) || pg_query(&stuck, dog->conn, sql, 1, &list, err)
                     ? -1
                     : cancel_repeaters(dog, stuck, err);
    PQclear(stuck);
    buffer_free(&pids);
    return status;
}

static bool is_writer(const watchdog *dog, int64_t pid)
{
    for (size_t i = 0; i < dog->count; i++)
        if (dog->watches[i].pid == pid)
            return true;
    return false;
}

static bool names_number(const char *text, int64_t number)
{
    char *end;

    for (; *(text += strcspn(text, "0123456789")); text = end)
        if (strtoll(text, &end, 10) == number)
            return true;
    return false;
}

/* The server's account of a deadlock has a line for each process in it. */
static bool is_among_writers(const watchdog *dog, const char *detail)
{
    size_t processes = 1;
    size_t writers = 0;

    for (const char *at = strchr(detail, '\n'); at; at = strchr(at + 1, '\n'))
        processes++;
    for (size_t i = 0; i < dog->count; i++)
        writers += names_number(detail, dog->watches[i].pid);
    return writers >= processes;
}

/* False if the writer wasn't waiting to insert into a unique index. */
static bool explain_duplicate(error *cause, copy_writer *writer)
{
    const char *context = buffer_text(&writer->context);
    PGresult *res;
    error ignored;

    if (copy_writer_rollback(writer, &ignored) ||
        pg_query(&res, writer->conn, index_sql, 1, &context, &ignored))
        return false;

    bool found = PQntuples(res) > 0;
    if (found) {
        error_set(cause, "duplicate key value violates unique constraint \"%s\"",
                  PQgetvalue(res, 0, 0));
        error_detail(cause, "another row of the input, before or after this one, has the same key");
        error_column(cause, PQgetvalue(res, 0, 1));
        sqlstate_set(cause, SQLSTATE_DUPLICATE_KEY);
    }
    PQclear(res);
    return found;
}

void watchdog_explain(error *err, const watchdog *dog, size_t index, copy_writer *writer)
{
    int64_t blocker = index < dog->count ? atomic_load(&dog->watches[index].stuck_on) : 0;
    bool cancelled = blocker && sqlstate_is(err, SQLSTATE_QUERY_CANCELED);
    error cause;

    if (!cancelled && (!sqlstate_is(err, SQLSTATE_DEADLOCK) || !is_among_writers(dog, err->detail)))
        return;
    if (cancelled && !is_writer(dog, blocker)) {
        error_set(&cause,
                  "deadlock: the load waits for a lock behind process %" PRId64 ", which waits for "
                  "the load",
                  blocker);
        error_hint(&cause,
                   "load again when that process has finished, or use --single-transaction");
        sqlstate_set(&cause, SQLSTATE_DEADLOCK);
    } else if (!explain_duplicate(&cause, writer)) {
        if (!cancelled)
            return;
        error_set(&cause, "two rows of the input conflict over a key or an exclusion constraint");
        error_hint(&cause, "with --single-transaction, the server names the key");
        sqlstate_set(&cause, SQLSTATE_CONSTRAINT_VIOLATION);
    }
    error_at(&cause, err->file, err->line);
    *err = cause;
}

void watchdog_free(watchdog *dog)
{
    pg_close(dog->conn);
    buffer_free(&dog->sql);
    free(dog->watches);
    *dog = (watchdog){0};
}
