#include "loader/drill/sql_file.h"

#include <inttypes.h>

#include "formats/base/clock.h"
#include "formats/dump/select/edit.h"
#include "loader/drill/checks.h"
#include "loader/run/connector.h"

typedef struct file_reader {
    sql_file *file;
    bool may_connect;
} file_reader;

/* Reading */

int sql_file_add(sql_file *file, sql_file_statement next, error *err)
{
    sql_file_statement *all =
        arena_extend(&file->memory, file->statements, file->count, sizeof *all);

    if (!all)
        return error_no_memory(err);
    next.text = arena_text(&file->memory, next.text);
    next.database = arena_text(&file->memory, next.database);
    all[file->count++] = next;
    file->statements = all;
    return arena_check(&file->memory, err);
}

static int read_steps(dump *d, step_visitor take, void *context, error *err)
{
    step next;

    while (dump_next(&next, d, err) == 0) {
        step_close_data(&next);
        if (next.kind == STEP_END)
            return 0;
        if (next.kind != STEP_STOP_ON_ERROR && take(&next, context, err)) {
            err->line = next.line;
            break;
        }
    }
    return -1;
}

int sql_file_read_with(sql_file *file, step_visitor take, void *context, run *r, error *err)
{
    const dump_options plain = {.format = "plain", .record_limit = DEFAULT_RECORD_LIMIT};
    dump *d = NULL;
    int status =
        dump_open(&d, file->path, &plain, r->stop_fds[0], err) || read_steps(d, take, context, err);

    dump_close(d);
    if (status == 0)
        return 0;
    if (err->kind == ERROR_FAILED)
        err->kind = ERROR_USAGE;
    return error_at(err, file->path, err->line);
}

static int take_step(const step *st, void *context, error *err)
{
    static const sql_context plain_sql;
    file_reader *reader = context;
    sql_file *file = reader->file;

    if (st->kind == STEP_CONNECT && !reader->may_connect)
        return error_set(err, "with --dbname, --%s can't \\connect to another database",
                         file->flag);
    if (st->kind == STEP_CONNECT && st->text && !st->user)
        return sql_file_add(file, (sql_file_statement){.database = st->text, .line = st->line},
                            err);
    if (st->kind == STEP_COPY ||
        (st->kind == STEP_SQL && step_begins_with(st, "COPY", &plain_sql) &&
         step_has_words(st, "TO STDOUT", &plain_sql)))
        return error_set(err, "--%s can't run a COPY from stdin or to stdout", file->flag);
    if (st->kind != STEP_SQL)
        return error_set(err, "--%s takes SQL, with only \\connect DATABASE beside it", file->flag);
    return sql_file_add(file, (sql_file_statement){.text = st->text, .line = st->line}, err);
}

int sql_file_read(sql_file *out, const char *flag, const char *path, run *r, error *err)
{
    file_reader reader = {out, !r->options->connection.dbname};

    out->flag = flag;
    out->path = path;
    return path ? sql_file_read_with(out, take_step, &reader, r, err) : 0;
}

void sql_file_free(sql_file *file)
{
    arena_free(&file->memory);
}

/* Running */

/* Hanging up would silently undo an open transaction. */
static int end_session(pg_conn **conn, error *err)
{
    bool is_open = *conn && pg_in_transaction(*conn);

    pg_close(*conn);
    *conn = NULL;
    return is_open ? error_set(err, "a transaction was begun and not committed") : 0;
}

static int run_statement(pg_conn **conn, connector *c, const sql_file_statement *it, error *err)
{
    if (it->database)
        return end_session(conn, err) ? -1 : connector_open(conn, c, it->database, err);
    if (!*conn && connector_open(conn, c, NULL, err))
        return -1;
    if (pg_execute(*conn, it->text, err) == 0)
        return 0;
    return it->fallback && err->kind == ERROR_FAILED ? pg_execute(*conn, it->fallback, err) : -1;
}

int sql_file_run(bool *has_passed, const sql_file *file, run *r, const connection_options *target,
                 error *err)
{
    double started = clock_now();
    pg_conn *conn = NULL;
    uint64_t line = 0;
    int status = 0;
    connector c;

    *has_passed = true;
    if (!file->path)
        return 0;
    run_enter_phase(r, file->flag);
    connector_init(&c, r, target);
    for (size_t i = 0; status == 0 && i < file->count; i++) {
        line = file->statements[i].line;
        status = run_statement(&conn, &c, &file->statements[i], err);
    }
    if (status == 0)
        status = end_session(&conn, err);
    pg_close(conn);
    connector_free(&c);
    if (status && err->kind != ERROR_FAILED)
        return error_at(err, file->path, line);

    char name[32];
    result_check check = {.kind = file->flag,
                          .name = name,
                          .outcome = status ? CHECK_FAILED : CHECK_PASSED,
                          .seconds = clock_now() - started};
    snprintf(name, sizeof name, "the --%s file", file->flag);
    *has_passed = status == 0;
    if (status)
        checks_add(r, check, "%s:%" PRIu64 ": %s", file->path, line, err->message);
    else
        checks_add(r, check, "%s ran with no error", file->path);
    return 0;
}

int sql_file_run_after(const sql_file *file, run *r, const connection_options *target, error *err)
{
    double started = clock_now();
    bool has_passed;

    if (sql_file_run(&has_passed, file, r, target, err))
        return -1;
    if (file->path && r->result.ready_seconds > 0)
        r->result.ready_seconds += clock_now() - started;
    return 0;
}
