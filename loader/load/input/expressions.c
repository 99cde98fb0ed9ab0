#include "loader/load/input/expressions.h"

#include <string.h>

#include "formats/base/bytes.h"
#include "formats/sql/quote.h"
#include "formats/sql/token.h"
#include "loader/load/input/names.h"

/*
 * Without quotes, these never name a field. So a header's `user` is refused as unknown, where the
 * server would quietly have read the session's user.
 */
static const char reserved_words[] =
    "all and any array as asc case collate current_catalog current_date current_role "
    "current_schema current_time current_timestamp current_user default desc distinct else end "
    "false for from group ilike in is join like limit localtime localtimestamp not null offset on "
    "or order select session_user system_user then true user when where with";

/* `rest` follows a name and the token `next`. Only the plainest ways to write a cast are known. */
static void note_cast(expressions *all, arena *memory, const char *name, token next, tokenizer rest)
{
    if (!token_is_word(next, "as") &&
        !(token_is_symbol(next, ':') && token_is_symbol(token_next(&rest), ':')))
        return;

    token type = token_next(&rest);
    if (token_is_among(type, "numeric decimal real float float4 float8 double"))
        text_list_add(&all->cast_to_number, memory, name);
    if (token_is_among(type, "date timestamp timestamptz"))
        text_list_add(&all->cast_to_date, memory, name);
}

/* It is put in parentheses inside larger statements, which it must not break out of. */
static int read_sql(expressions *all, arena *memory, const char *flag, const char *sql, error *err)
{
    const char *conforms = pg_parameter(all->conn, "standard_conforming_strings");
    sql_context context = {.backslash_escapes = strcmp(conforms, "off") == 0};
    tokenizer from = tokenizer_start(sql, strlen(sql), &context);
    token before = {.kind = TOKEN_END}, tok = token_next(&from);
    int depth = 0;

    while (tok.kind != TOKEN_END && tok.kind != TOKEN_BROKEN && !token_is_symbol(tok, ';') &&
           depth >= (token_is_symbol(tok, ',') ? 1 : 0)) {
        token next = token_next(&from);

        depth += (token_is_symbol(tok, '(') || token_is_symbol(tok, '[')) -
                 (token_is_symbol(tok, ')') || token_is_symbol(tok, ']'));
        if (token_is_name(tok) && !token_is_symbol(next, '(') &&
            !(token_is_symbol(before, ':') && before.text > sql && before.text[-1] == ':') &&
            (token_is_symbol(before, '.') || !token_is_among(tok, reserved_words))) {
            const char *name = token_name(memory, tok, &context);

            if (*name && !text_list_has(&all->names, name))
                text_list_add(&all->names, memory, name);
            note_cast(all, memory, name, next, from);
        }
        before = tok;
        tok = next;
    }
    if (tok.kind == TOKEN_END && before.kind != TOKEN_END && depth == 0)
        return arena_check(memory, err);
    error_usage(err, "--%s needs one SQL expression", flag);
    if (tok.kind == TOKEN_END && before.kind == TOKEN_END)
        return -1;
    return error_detail(err, "%s: %s",
                        tok.kind == TOKEN_BROKEN              ? "a quote or a comment is left open"
                        : token_is_symbol(tok, ';')           ? "it has a semicolon"
                        : token_is_symbol(tok, ',') && !depth ? "it is a list"
                                                              : "its parentheses don't match",
                        sql);
}

int expressions_parse(expressions *out, arena *memory, const load_options *given, pg_conn *conn,
                      error *err)
{
    const text_list *pairs = &given->expressions;

    *out = (expressions){.given = given,
                         .items = arena_alloc(memory, pairs->count + 1, sizeof *out->items),
                         .where = given->where,
                         .conn = conn};
    if (!out->items)
        return error_no_memory(err);
    for (size_t i = 0; i < pairs->count; i++) {
        const char *pair = pairs->items[i];
        size_t length = strcspn(pair, "=");

        out->items[out->count++] =
            (expression){.name = arena_slice(memory, pair, length), .sql = pair + length + 1};
        if (read_sql(out, memory, "expr", pair + length + 1, err))
            return -1;
    }
    return given->where ? read_sql(out, memory, "where", given->where, err) : 0;
}

const char *expressions_find_name(const expressions *all, const char *name)
{
    return names_find_alike(&all->names, name);
}

bool expressions_read_ignored(const expressions *all, arena *memory, const char *name)
{
    const load_options *given = all->given;
    const char *const single[] = {given->file_column, given->line_column, given->json_column};
    text_list filled = {0};

    for (size_t i = 0; i < COUNT_OF(single); i++)
        if (single[i])
            text_list_add(&filled, memory, single[i]);
    for (size_t i = 0; i < given->map.count; i++)
        text_list_add(&filled, memory, strrchr(given->map.items[i], '=') + 1);
    for (size_t i = 0; i < given->values.count; i++) {
        const char *pair = given->values.items[i];

        text_list_add(&filled, memory, arena_slice(memory, pair, strcspn(pair, "=")));
    }
    return expressions_find_name(all, name) && !names_find_alike(&filled, name);
}

const expression *expressions_find(const expressions *all, const column_info *column)
{
    for (size_t i = 0; i < all->count; i++)
        if (all->items[i].column == column)
            return &all->items[i];
    return NULL;
}

static int find_columns(expressions *all, arena *memory, error *err)
{
    column_list *named = arena_alloc(memory, 1, sizeof *named);

    if (!named)
        return error_no_memory(err);
    for (expression *item = all->items; item < all->items + all->count; item++) {
        if (columns_from_name(named, all->table, "expr", item->name, err))
            return -1;
        if (expressions_find(all, named->items[0]))
            return error_usage(err, "--expr fills column \"%s\" twice", named->items[0]->name);
        item->column = named->items[0];
    }
    return 0;
}

/* No table can have a column named xmin, but the SQL never sees the staging table's own names. */
static column_info make_field(const column_info *text, arena *memory, const char *name,
                              bool is_optional)
{
    column_info info = *text;
    buffer quoted = {0};

    spell_name(&quoted,
               name_is_system_column(name) ? arena_printf(memory, "%s field", name) : name);
    info.name = name;
    info.quoted = arena_text(memory, buffer_text(&quoted));
    info.is_field = true;
    info.is_optional = is_optional;
    memory->broken |= quoted.broken;
    buffer_free(&quoted);
    return info;
}

static column_info stand_for(const column_info *column, const expressions *all,
                             const column_info *text, arena *memory)
{
    column_info unconstrained = *column;

    if (expressions_find(all, column))
        return make_field(text, memory, column->name, !expressions_find_name(all, column->name));
    if (column->generated ? expressions_find_name(all, column->name) != NULL
                          : names_find_alike(&all->given->ignored_columns, column->name) &&
                                expressions_read_ignored(all, memory, column->name))
        return make_field(text, memory, column->name, true);
    unconstrained.not_null = false;
    return unconstrained;
}

/* A field of such a name would take the header's name from the column, and leave that unloaded. */
static bool is_like_a_column(const table_info *table, const char *name)
{
    for (size_t i = 0; i < table->column_count; i++)
        if (names_compare(table->columns[i].name, name) != LIKE_NOT)
            return true;
    return false;
}

int expressions_resolve(expressions *all, arena *memory, const table_info *table, error *err)
{
    size_t most = table->column_count + all->names.count;
    table_info *fields = &all->fields;
    column_info text = {0};

    if (most > MAX_FIELDS)
        return error_usage(err, "the SQL has more than %zu names",
                           MAX_FIELDS - table->column_count);
    all->table = table;
    *fields = (table_info){.oid = table->oid,
                           .name = table->name,
                           .bare_name = table->bare_name,
                           .kind = 'r',
                           .columns = arena_alloc(memory, most + 1, sizeof *fields->columns)};
    if (arena_check(memory, err) || find_columns(all, memory, err) ||
        table_describe_type(&text, memory, all->conn, "text", err))
        return -1;
    for (size_t i = 0; i < table->column_count; i++)
        fields->columns[fields->column_count++] = stand_for(&table->columns[i], all, &text, memory);
    for (size_t i = 0; i < all->names.count; i++)
        if (!is_like_a_column(table, all->names.items[i]))
            fields->columns[fields->column_count++] =
                make_field(&text, memory, all->names.items[i], true);
    return arena_check(memory, err);
}

int expressions_declare_type(expressions *all, arena *memory, const column_info *info,
                             const char *type, bool is_settled, error *err)
{
    if (!type || strcmp(type, info->type_name) == 0)
        return 0;
    if (!is_settled)
        return table_describe_type(&all->fields.columns[info - all->fields.columns], memory,
                                   all->conn, type, err);
    error_set(err, "field \"%s\" is %s here, but %s in the earlier files", info->name, type,
              info->type_name);
    return error_hint(err, "the SQL needs one type for it, so load these in separate commands");
}

int expressions_check_columns(const expressions *all, const column_list *columns,
                              const added_columns *added, error *err)
{
    for (const expression *item = all->items; item < all->items + all->count; item++) {
        const column_info *info = &all->fields.columns[item->column - all->table->columns];
        const added_column *other = added_columns_find(added, info);

        if (!info->is_optional || !columns_have(columns, columns->count, info))
            continue;
        if (other)
            return error_usage(err, "column \"%s\" is filled by --%s, and again by --expr",
                               info->name, other->flag);
        error_set(err, "column \"%s\" is filled by --expr, but the input has it too", info->name);
        return error_hint(err, "leave the input's field out with --ignore-column");
    }
    return 0;
}
