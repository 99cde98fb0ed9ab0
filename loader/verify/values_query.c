#include "loader/verify/values_query.h"

#include <inttypes.h>
#include <string.h>

#include "loader/pg/quote.h"
#include "loader/verify/private.h"

typedef struct column {
    const char *name, *type;
    bool is_generated;
    const char *value; /* in the current row, as the dump has it; NULL for a null */
    size_t length;
} column;

/* Of the table's columns. An item is NULL for one that it doesn't have. */
typedef struct column_list {
    column **items;
    size_t count;
} column_list;

typedef struct values_builder {
    const dumped_rows *rows;
    buffer *sql;
    arena memory;
    column_list all;
    column_list given;   /* by the current statement */
    column_list written; /* by the query */
    uint64_t row_count;
} values_builder;

static void list_add(column_list *list, arena *memory, column *item)
{
    column **items = arena_extend(memory, list->items, list->count, sizeof(column *));

    if (items) {
        items[list->count++] = item;
        list->items = items;
    }
}

/* pg_dump's values already fit their type's modifier, so applying one could only hide a change. */
static int read_columns(column_list *out, arena *memory, const expected_table *t, pg_conn *conn,
                        error *err)
{
    PGresult *res;

    if (pg_queryf(&res, conn, err,
                  "SELECT attname, pg_catalog.format_type(atttypid, %s), attgenerated <> ''"
                  " FROM pg_catalog.pg_attribute WHERE attrelid = '%" PRIu32 "'"
                  " AND attnum > 0 AND NOT attisdropped ORDER BY attnum",
                  t->is_by_hand ? "atttypmod" : "-1", t->oid))
        return -1;

    column *all = arena_alloc(memory, (size_t)PQntuples(res) + 1, sizeof *all);
    for (int row = 0; all && row < PQntuples(res); row++) {
        all[row] = (column){.name = arena_text(memory, PQgetvalue(res, row, 0)),
                            .type = arena_text(memory, PQgetvalue(res, row, 1)),
                            .is_generated = pg_get_bool(res, row, 2)};
        list_add(out, memory, &all[row]);
    }
    PQclear(res);
    return arena_check(memory, err);
}

static column *find_column(const values_builder *b, const char *name)
{
    for (size_t i = 0; i < b->all.count; i++)
        if (strcmp(b->all.items[i]->name, name) == 0)
            return b->all.items[i];
    return NULL;
}

static int choose_stored_columns(values_builder *b, pg_conn *conn, error *err)
{
    column_list owners = {0};

    if (read_columns(&owners, &b->memory, b->rows->table->owner, conn, err))
        return -1;
    for (size_t i = 0; i < owners.count; i++)
        if (!owners.items[i]->is_generated)
            list_add(&b->written, &b->memory, find_column(b, owners.items[i]->name));
    return 0;
}

/* With no list, an INSERT has a place for each generated column, and a COPY has none. */
static void give_all_columns(values_builder *b)
{
    for (size_t i = 0; i < b->all.count; i++)
        if (!b->rows->lines || !b->all.items[i]->is_generated)
            list_add(&b->given, &b->memory, b->all.items[i]);
}

/* Reads a statement up to its rows, and returns the word that comes before them. */
static token read_head(values_builder *b, tokenizer *tokens)
{
    bool is_in_list = false;
    token tok;

    b->given = (column_list){0};
    while ((tok = token_next(tokens)).kind != TOKEN_END) {
        if (token_is_symbol(tok, '(') || token_is_symbol(tok, ')'))
            is_in_list = token_is_symbol(tok, '(');
        else if (is_in_list && token_is_name(tok))
            list_add(&b->given, &b->memory,
                     find_column(b, token_name(&b->memory, tok, b->rows->context)));
        else if (token_is_among(tok, "FROM VALUES"))
            break;
    }
    if (!b->given.count)
        give_all_columns(b);
    return tok;
}

static void set_value(values_builder *b, size_t place, const char *value, size_t length)
{
    if (place < b->given.count && b->given.items[place]) {
        b->given.items[place]->value = value;
        b->given.items[place]->length = length;
    }
}

/* COPY's escapes are those of an E string, except for \v, \u and \U. */
static void put_field(buffer *sql, const char *at, const char *end, lead_rule leads)
{
    buffer_puts(sql, "E'");
    for (; at < end; at++) {
        bool is_escaped = *at == '\\' && at + 1 < end;

        at += is_escaped;
        if (*at == '\'' || *at == '\\') {
            buffer_putc(sql, *at);
        } else if (is_escaped && *at == 'v') {
            buffer_puts(sql, "\\013");
            continue;
        } else if (is_escaped && *at != 'u' && *at != 'U') {
            buffer_putc(sql, '\\');
        } else if (is_lead_byte(leads, *at) && at + 1 < end) {
            buffer_putc(sql, *at++);
        }
        buffer_putc(sql, *at);
    }
    buffer_putc(sql, '\'');
}

/* A row of VALUES can't be empty, so each begins with a column that isn't selected. */
static void put_row(values_builder *b)
{
    buffer_puts(b->sql, b->row_count++ ? ",(0" : "(0");
    for (size_t i = 0; i < b->written.count; i++) {
        column *c = b->written.items[i];

        if (!c || !c->value) {
            buffer_puts(b->sql, ",NULL");
            continue;
        }
        buffer_puts(b->sql, ",CAST(");
        if (b->rows->lines)
            put_field(b->sql, c->value, c->value + c->length, b->rows->context->leads);
        else
            buffer_append(b->sql, c->value, c->length);
        buffer_printf(b->sql, " AS %s)", c->type);
        c->value = NULL;
    }
    buffer_putc(b->sql, ')');
}

static void put_lines(values_builder *b)
{
    const char *at = b->rows->lines->data, *end = at + b->rows->lines->length;
    lead_rule leads = b->rows->context->leads;

    for (size_t place = 0; at < end; at++) {
        const char *field = at;

        while (at < end && *at != '\t' && *at != '\n' && *at != '\r') {
            at += *at == '\\' && at + 1 < end;
            at += 1 + (is_lead_byte(leads, *at) && at + 1 < end);
        }

        size_t length = (size_t)(at - field);
        bool is_null = length == 2 && memcmp(field, "\\N", 2) == 0;
        set_value(b, place++, is_null ? NULL : field, length);
        if (at < end && *at == '\t')
            continue;
        put_row(b);
        place = 0;
        if (at == end)
            return;
        at += *at == '\r' && at + 1 < end && at[1] == '\n';
    }
}

/* Reads one item of a row, and returns the comma or the bracket that ends it. */
static token read_item(values_builder *b, size_t place, tokenizer *tokens)
{
    token first = token_next(tokens), tok = first, last = first;

    for (int depth = 0; tok.kind != TOKEN_END; last = tok, tok = token_next(tokens)) {
        if (depth == 0 && (token_is_symbol(tok, ',') || token_is_symbol(tok, ')')))
            break;
        depth += token_is_symbol(tok, '(') || token_is_symbol(tok, '[');
        depth -= token_is_symbol(tok, ')') || token_is_symbol(tok, ']');
    }
    set_value(b, place, token_is_among(first, "NULL DEFAULT") ? NULL : first.text,
              (size_t)(last.text + last.length - first.text));
    return tok;
}

static void put_insert(values_builder *b, tokenizer *tokens)
{
    uint64_t before = b->row_count;

    for (token tok = token_next(tokens); tok.kind != TOKEN_END && !token_is_symbol(tok, ';');
         tok = token_next(tokens)) {
        if (!token_is_symbol(tok, '('))
            continue;
        for (size_t place = 0; token_is_symbol(read_item(b, place, tokens), ','); place++)
            continue;
        put_row(b);
    }
    if (b->row_count == before) /* DEFAULT VALUES */
        put_row(b);
}

/* The server reads literals as it parses a statement, and so before this condition runs. */
static void put_own_settings(buffer *sql, const char *time_zone)
{
    buffer_puts(sql, " WHERE (SELECT pg_catalog.concat("
                     "pg_catalog.set_config('search_path', '', true),"
                     "pg_catalog.set_config('datestyle', 'ISO', true),"
                     "pg_catalog.set_config('intervalstyle', 'postgres', true),"
                     "pg_catalog.set_config('timezone', ");
    quote_literal(sql, time_zone);
    buffer_puts(sql, ", true))) IS NOT NULL");
}

static int build(values_builder *b, const char *time_zone, pg_conn *conn, error *err)
{
    const dumped_rows *rows = b->rows;
    const expected_table *owner = rows->table->owner;
    tokenizer tokens = tokenizer_start(rows->statements, strlen(rows->statements), rows->context);

    if (read_columns(&b->all, &b->memory, rows->table, conn, err))
        return -1;
    read_head(b, &tokens);
    if (owner->columns)
        b->written = b->given;
    else if (choose_stored_columns(b, conn, err))
        return -1;

    buffer_puts(b->sql, "COPY (SELECT");
    for (size_t i = 0; i < b->written.count; i++)
        buffer_printf(b->sql, "%s column%zu", i ? "," : "", i + 2);
    buffer_puts(b->sql, " FROM (VALUES ");
    if (rows->lines) {
        put_lines(b);
    } else {
        do
            put_insert(b, &tokens);
        while (read_head(b, &tokens).kind != TOKEN_END);
    }
    buffer_puts(b->sql, ") dumped");
    put_own_settings(b->sql, time_zone);
    tables_end_copy(b->sql, owner);
    return arena_check(&b->memory, err) ? -1 : buffer_check(b->sql, err);
}

int values_query(buffer *sql, const dumped_rows *rows, const char *time_zone, pg_conn *conn,
                 error *err)
{
    values_builder b = {.rows = rows, .sql = sql};
    int status = build(&b, time_zone, conn, err);

    arena_free(&b.memory);
    return status;
}
