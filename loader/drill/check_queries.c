#include "loader/drill/check_queries.h"

#include <inttypes.h>
#include <string.h>

#include "formats/base/clock.h"
#include "formats/dump/select/edit.h"
#include "formats/sql/token.h"
#include "loader/drill/plan_shape.h"
#include "loader/run/connector.h"

#define BOOLEAN_TYPE 16

typedef struct check_query {
    const char *text, *name;
    const char *file, *database; /* the second is NULL for the drill's own */
    uint64_t line;
    bool is_setting;
    bool starts_session; /* a file's settings end with the file, or at a \connect */
} check_query;

/* Reading */

/* The text on one line, so that laying a query out anew doesn't cut it off from its history. */
static const char *name_of(arena *memory, const step *st)
{
    buffer name = {0};

    for (const char *at = st->text; *at;) {
        size_t space = strspn(at, " \t\r\n");
        size_t word = strcspn(at + space, " \t\r\n");

        if (space && word && name.length)
            buffer_putc(&name, ' ');
        buffer_append(&name, at + space, word);
        at += space + word;
    }
    while (name.length && strchr("; ", name.data[name.length - 1]))
        name.length--;

    const char *kept = arena_text(memory, buffer_text(&name));
    memory->broken |= name.broken;
    buffer_free(&name);
    return kept;
}

static int add_query(check_queries *all, check_query *next, const step *st, error *err)
{
    check_query *items = arena_extend(&all->memory, all->items, all->count, sizeof *items);

    if (!items)
        return error_no_memory(err);
    next->text = arena_text(&all->memory, st->text);
    next->name = name_of(&all->memory, st);
    next->line = st->line;
    next->is_setting = st->about.kind == STATEMENT_SET;
    all->items = items;
    items[all->count++] = *next;
    next->starts_session = false;
    return arena_check(&all->memory, err);
}

static int read_steps(check_queries *all, dump *d, const char *file, error *err)
{
    check_query next = {.file = file, .starts_session = true};
    bool has_query = false;
    step st;

    while (dump_next(&st, d, err) == 0) {
        step_close_data(&st);
        if (st.kind == STEP_END)
            return has_query ? 0 : error_set(err, "there is no query");
        if (st.kind == STEP_CONNECT && st.text && !st.user) {
            next.database = arena_text(&all->memory, st.text);
            next.starts_session = true;
        } else if (st.kind != STEP_SQL) {
            error_set(err, "checks are queries, with only SET and \\connect DATABASE beside them");
            return error_at(err, file, st.line);
        } else if (add_query(all, &next, &st, err)) {
            return -1;
        }
        has_query |= st.kind == STEP_SQL && !next.is_setting;
    }
    return -1;
}

/* On the user's server, the dump's database stands for the drill's, and is not to be read. */
static int check_reach(const check_queries *all, const run *r, error *err)
{
    for (size_t i = 0; r->result.is_drill && r->options->connection.dbname && i < all->count; i++) {
        if (all->items[i].database) {
            error_usage(err, "with --dbname, a check can't \\connect to another database");
            return error_at(err, all->items[i].file, all->items[i].line);
        }
    }
    return 0;
}

int queries_read(check_queries *out, run *r, error *err)
{
    const text_list *files = &r->options->drill.checks;
    const dump_options plain = {.format = "plain", .record_limit = DEFAULT_RECORD_LIMIT};

    for (size_t i = 0; i < files->count; i++) {
        dump *d = NULL;
        int status = dump_open(&d, files->items[i], &plain, r->stop_fds[0], err) ||
                     read_steps(out, d, files->items[i], err);

        dump_close(d);
        if (status && err->kind == ERROR_FAILED) {
            err->kind = ERROR_USAGE;
            return error_at(err, files->items[i], err->line);
        }
        if (status)
            return -1;
    }
    return check_reach(out, r, err);
}

void queries_free(check_queries *all)
{
    arena_free(&all->memory);
}

/* Running */

/* NULL for an answer that is true. */
static const char *find_fault(const PGresult *answer)
{
    if (PQnfields(answer) != 1 || PQftype(answer, 0) != BOOLEAN_TYPE)
        return "did not return one boolean column";
    for (int row = 0; row < PQntuples(answer); row++)
        if (!pg_get_bool(answer, row, 0))
            return PQgetisnull(answer, row, 0) ? "returned null" : "returned false";
    return PQntuples(answer) ? NULL : "returned no row";
}

/* Planning can call functions. A statement that has no plan, or fails, is left to fail later. */
static int explain(buffer *shape, const check_query *q, pg_conn *conn, error *err)
{
    buffer sql = {0};
    PGresult *plan;

    if (pg_execute(conn, "BEGIN READ ONLY", err))
        return -1;
    buffer_printf(&sql, "EXPLAIN (FORMAT JSON, COSTS OFF) %s", q->text);

    int status =
        buffer_check(&sql, err) ? -1 : pg_query(&plan, conn, buffer_text(&sql), 0, NULL, err);
    buffer_free(&sql);
    if (status)
        return err->kind == ERROR_FAILED ? pg_execute(conn, "ROLLBACK", err) : -1;
    if (PQntuples(plan) == 1)
        plan_shape(shape, PQgetvalue(plan, 0, 0));
    PQclear(plan);
    return pg_execute(conn, "ROLLBACK", err);
}

/* Leaves *fault pointing into *err where the server refused the query. */
static int ask(const char **fault, double *seconds, const check_query *q, pg_conn *conn, error *err)
{
    PGresult *answer;
    error later;

    if (!q->is_setting && pg_execute(conn, "BEGIN READ ONLY", err))
        return -1;

    double started = clock_now();
    int status = pg_query(&answer, conn, q->text, 0, NULL, err);
    *seconds = clock_now() - started;
    if (status && err->kind != ERROR_FAILED)
        return -1;
    *fault = status ? err->message : q->is_setting ? NULL : find_fault(answer);
    if (status == 0)
        PQclear(answer);
    if (!pg_in_transaction(conn) || pg_execute(conn, "ROLLBACK", &later) == 0)
        return 0;
    *err = later;
    return -1;
}

/* A read-only transaction still allows LOCK, ANALYZE, REINDEX and the like. */
static bool is_query(const check_query *q)
{
    const sql_context context = {0};
    tokenizer tokens = tokenizer_start(q->text, strlen(q->text), &context);
    token first = token_next(&tokens);

    return token_is_symbol(first, '(') || token_is_among(first, "SELECT WITH VALUES TABLE");
}

static int run_query(const check_query *q, run *r, pg_conn *conn, error *err)
{
    result_check check = {.kind = "query", .name = q->name};
    buffer shape = {0};
    const char *fault;

    if (!r->result.is_drill && !q->is_setting && !is_query(q)) {
        fault = "is not a query, so it was not run";
    } else if ((!q->is_setting && explain(&shape, q, conn, err)) ||
               ask(&fault, &check.seconds, q, conn, err)) {
        buffer_free(&shape);
        return -1;
    }

    result *res = run_lock(r);
    check.outcome = fault ? CHECK_FAILED : CHECK_PASSED;
    check.plan = shape.length ? buffer_text(&shape) : NULL;
    check.detail = arena_printf(&res->memory, "%s:%" PRIu64 ": %s", q->file, q->line,
                                fault ? fault : "returned true");
    if (q->database)
        check.name = arena_printf(&res->memory, "%s: %s", q->database, q->name);
    if (fault || !q->is_setting)
        result_add_check(res, &check);
    run_unlock(r);
    buffer_free(&shape);
    return 0;
}

/* TimescaleDB's restoring mode keeps its jobs from running, but would hide compressed rows. */
static int start_session(pg_conn **conn, connector *c, const check_query *q, error *err)
{
    static const char sql[] =
        "SELECT pg_catalog.set_config('timescaledb.restoring', 'off', false)"
        " WHERE pg_catalog.current_setting('timescaledb.restoring', true) = 'on'";

    pg_close(*conn);
    *conn = NULL;
    if (connector_open(conn, c, q->database, err) || pg_execute(*conn, sql, err))
        return error_at(err, q->file, q->line);
    return 0;
}

int queries_run(const check_queries *all, run *r, const connection_options *target, error *err)
{
    pg_conn *conn = NULL;
    connector c;
    int status = 0;

    connector_init(&c, r, target);
    for (size_t i = 0; status == 0 && i < all->count; i++) {
        const check_query *q = &all->items[i];

        if (!conn || q->starts_session)
            status = start_session(&conn, &c, q, err);
        if (status == 0 && conn)
            status = run_query(q, r, conn, err);
    }
    pg_close(conn);
    connector_free(&c);
    return status ? -1 : 0;
}
