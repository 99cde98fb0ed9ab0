#include "loader/load/modes/create.h"

#include <inttypes.h>
#include <string.h>

#include "formats/types/infer.h"
#include "loader/load/modes/infer_computed.h"
#include "loader/pg/quote.h"
#include "loader/pg/sqlstate.h"
#include "loader/report/printable.h"

#define QUOTED_VALUE_LIMIT 60

/* How long the drop may take after a failure, and after a signal. */
#define TIDY_SECONDS 10.0
#define HASTY_SECONDS 1.0

/* The server would read many a misfit, and store 007 as 7, or a timestamp without its offset. */
static int check_row(bool *is_bad, row_check *self, const row *r, const input_file *from,
                     error *err)
{
    const inferred_table *inferred = &((created_table *)self)->inferred;
    const copy_plan *plan = from->plan;

    for (size_t i = 0; i < plan->column_count && !*is_bad; i++) {
        const column_info *column = plan->columns[i].info;
        const field *value = &r->fields[plan->columns[i].field];
        unsigned choice = inferred->choices[column - plan->table->columns];
        bool cut = value->length > QUOTED_VALUE_LIMIT;

        if (!choice || value->kind == FIELD_NULL ||
            (infer_readings(value->text, value->length) & choice & READS_TYPES))
            continue;
        *is_bad = true;
        error_set(err, "\"%.*s%s\" doesn't fit the type %s, which was chosen from a sample",
                  cut ? QUOTED_VALUE_LIMIT : (int)value->length, value->text, cut ? "..." : "",
                  infer_type_name(choice));
        error_hint(err, "load from a file, which --create reads whole, or create the table first");
        error_column(err, column->name);
    }
    return 0;
}

row_check *create_row_check(created_table *made)
{
    made->check.check = check_row;
    return made->is_made && made->inferred.is_from_sample ? &made->check : NULL;
}

/* Sets *name to NULL if the table is there, and otherwise to what it is to be called in SQL. */
static int find_table(const char **name, arena *memory, pg_conn *conn, const char *given,
                      error *err)
{
    static const char sql[] =
        "SELECT CASE WHEN pg_catalog.to_regclass($1) IS NULL THEN ("
        " SELECT pg_catalog.concat(CASE WHEN pg_catalog.count(*) = 1"
        "   THEN pg_catalog.quote_ident(pg_catalog.current_schema()) || '.' END,"
        "  pg_catalog.string_agg(pg_catalog.quote_ident(part), '.' ORDER BY place))"
        " FROM pg_catalog.unnest(pg_catalog.parse_ident($1)) WITH ORDINALITY AS p (part, place))"
        " END";
    PGresult *res;

    if (pg_query(&res, conn, sql, 1, &given, err))
        return err->kind == ERROR_FAILED && !err->hint[0]
                   ? error_hint(err, "--table takes a name as SQL has it, in quotes if need be")
                   : -1;
    *name = PQgetisnull(res, 0, 0) ? NULL : arena_text(memory, PQgetvalue(res, 0, 0));
    PQclear(res);
    return arena_check(memory, err);
}

/* --on-conflict needs a key, and the next load will too. */
static int write_key(buffer *sql, const char *list, error *err)
{
    buffer name = {0};
    const char *at = list;

    buffer_puts(sql, ",\n    PRIMARY KEY (");
    for (;; at++) {
        at = columns_read_name(&name, at + strspn(at, " "));
        quote_name(sql, buffer_text(&name));
        if (!at || *at != ',')
            break;
        buffer_puts(sql, ", ");
    }
    buffer_putc(sql, ')');
    buffer_free(&name);
    return at && !*at ? 0 : error_usage(err, "--key must be names with commas between them");
}

static int write_statement(buffer *sql, const char *name, const inferred_table *inferred,
                           const char *key, error *err)
{
    buffer_printf(sql, "CREATE TABLE %s (", name);
    for (size_t i = 0; i < inferred->count; i++) {
        buffer_puts(sql, i ? ",\n    " : "\n    ");
        quote_name(sql, inferred->names[i]);
        buffer_printf(sql, " %s", inferred->types[i]);
    }
    if (key && write_key(sql, key, err))
        return -1;
    buffer_puts(sql, "\n);\n");
    return buffer_check(sql, err);
}

/* A name's own line breaks can stay, since they are inside its quotes. */
static int print_statement(run *r, arena *memory, const char *sql, error *err)
{
    buffer text = {0};

    for (size_t length; *sql; sql += length + 1) {
        length = strcspn(sql, "\n");
        printable_line(&text, arena_slice(memory, sql, length));
        buffer_putc(&text, '\n');
    }
    run_output(r, buffer_text(&text));

    int status = buffer_check(&text, err);
    buffer_free(&text);
    return status;
}

/* The table is noted before the commit, whose answer may never come. */
static int make_table(table_info *out, created_table *made, arena *memory, run *r, pg_conn *conn,
                      const char *name, const char *sql, error *err)
{
    if (conn->has_outer_transaction)
        return pg_execute(conn, sql, err) ? -1 : table_describe(out, memory, conn, name, err);
    if (pg_executef(conn, err, "BEGIN; %s", sql) || table_describe(out, memory, conn, name, err))
        return -1;
    if (r->options->dry_run)
        return pg_execute(conn, "ROLLBACK", err);
    made->oid = out->oid;
    return pg_execute(conn, "COMMIT", err);
}

static int take_existing(table_info *out, arena *memory, run *r, pg_conn *conn, error *err)
{
    if (table_describe(out, memory, conn, r->options->load.table, err))
        return -1;
    if (!r->recovery.attempt)
        run_note(r, "%s exists already, so it is not created", out->name);
    return 0;
}

static bool lost_race(const error *err)
{
    return sqlstate_is(err, SQLSTATE_DUPLICATE_TABLE) || sqlstate_is(err, SQLSTATE_DUPLICATE_KEY);
}

int create_table(table_info *out, created_table *made, input_context *in, connector *c,
                 pg_conn *conn, error *err)
{
    run *r = c->run;
    arena *memory = in->memory;
    const load_options *given = &r->options->load;
    const charset *session = charset_find(pg_parameter(conn, "client_encoding"));
    const char *name = NULL;
    buffer sql = {0};

    if (find_table(&name, memory, conn, given->table, err))
        return -1;
    if (!name)
        return take_existing(out, memory, r, conn, err);

    const charset *assumed = c->chosen ? c->chosen : session;
    if (in->sql ? infer_computed_table(&made->inferred, in, assumed, conn, err)
                : infer_table(&made->inferred, in, given, assumed, err))
        return -1;

    int status = write_statement(&sql, name, &made->inferred, given->key, err);
    if (status == 0 && r->options->dry_run)
        status = print_statement(r, memory, buffer_text(&sql), err);
    if (status == 0)
        status = make_table(out, made, memory, r, conn, name, buffer_text(&sql), err);
    buffer_free(&sql);
    made->is_made = status == 0;
    if (status && lost_race(err) && !conn->has_outer_transaction)
        return pg_execute(conn, "ROLLBACK", err) ? -1 : take_existing(out, memory, r, conn, err);
    if (made->is_made && !r->options->dry_run)
        run_note(r, "created %s", out->name);
    return status;
}

/* Someone else may have filled it, or put another in its place. *name is NULL if it is gone. */
static int drop_if_empty(bool *is_dropped, const char **name, arena *memory, uint32_t table,
                         pg_conn *conn, error *err)
{
    const char *oid = arena_printf(memory, "%" PRIu32, table);
    PGresult *res;

    if (pg_query(&res, conn,
                 "SELECT pg_catalog.format('%I.%I', n.nspname, c.relname)"
                 " FROM pg_catalog.pg_class c JOIN pg_catalog.pg_namespace n"
                 " ON n.oid = c.relnamespace WHERE c.oid = $1::pg_catalog.oid",
                 1, &oid, err))
        return -1;
    *name = PQntuples(res) ? arena_text(memory, PQgetvalue(res, 0, 0)) : NULL;
    PQclear(res);
    if (!*name)
        return 0;

    const char *sql = arena_printf(memory,
                                   "BEGIN; SET LOCAL lock_timeout = '5s'; LOCK TABLE %s;"
                                   " SELECT FROM %s LIMIT 1",
                                   *name, *name);
    if (arena_check(memory, err) || pg_query(&res, conn, sql, 0, NULL, err))
        return -1;
    *is_dropped = PQntuples(res) == 0;
    PQclear(res);
    return *is_dropped ? pg_executef(conn, err, "DROP TABLE %s; COMMIT", *name) : 0;
}

void create_undo(run *r, uint32_t created)
{
    result *res = &r->result;
    const char *name = NULL;
    bool is_dropped = false;
    pg_conn *conn = NULL;
    connector c;
    error err;

    if (!created || res->status != STATUS_OK || res->can_resume)
        return;
    connector_init(&c, r, &r->options->connection);
    c.server.needs_no_session = true;
    c.server.connect_limit = c.server.grace =
        atomic_load(&r->cancelled) ? HASTY_SECONDS : TIDY_SECONDS;
    if (connector_open(&conn, &c, NULL, &err) ||
        drop_if_empty(&is_dropped, &name, &res->memory, created, conn, &err))
        res->outcome = arena_printf(
            &res->memory, "no row was committed, but the new table could not be dropped: %s",
            err.message);
    else if (is_dropped)
        res->outcome =
            arena_printf(&res->memory, "nothing was committed; %s was dropped again", name);
    pg_close(conn);
    connector_free(&c);
}
