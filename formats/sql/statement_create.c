/* CREATE, of anything. */
#include <string.h>
#include <xxhash.h>

#include "formats/sql/statement_parser.h"

bool take_index_columns(parser *p)
{
    tokenizer rest = p->rest;

    if (!take_symbol(p, '('))
        return false;
    for (token tok; (tok = token_next(&rest)).kind != TOKEN_END;)
        p->out->names_schema |= token_is_symbol(tok, '.');
    do {
        token second = parser_peek(p);
        const char *column = token_name(p->memory, p->tok, p->context);

        p->out->column_sum += XXH3_64bits(column, strlen(column));
        if (!token_is_name(p->tok) || token_is_symbol(second, '(') || token_is_symbol(second, '.'))
            p->out->has_expression = true;
    } while (parser_next_item(p));
    return take_symbol(p, ')');
}

/* Notes the tablespace among a relation's clauses. True if it then stands at the reserved `stop`.
 */
static bool read_storage(parser *p, const char *stop)
{
    sql_name passed;

    while (!parser_at_end(p) && !token_is_word(p->tok, stop)) {
        if (take_words(p, "TABLESPACE"))
            take_tablespace(p);
        else if (take_any_word(p, "OF USING SERVER"))
            take_qualified(&passed, p);
        else
            parser_skip(p);
    }
    return !parser_at_end(p);
}

static statement_kind create_index(parser *p)
{
    statement *out = p->out;
    bool is_concurrent = take_words(p, "CONCURRENTLY");

    take_words(p, "IF NOT EXISTS");
    if (!token_is_word(p->tok, "ON"))
        take_name(&out->object.name, p);
    if (!take_words(p, "ON") || !take_table(p))
        return STATEMENT_OTHER;
    out->object.schema = out->table.schema;
    if ((take_words(p, "USING") && !take_name(&out->method, p)) || !take_index_columns(p))
        return STATEMENT_OTHER;
    if (read_storage(p, "WHERE"))
        out->has_expression = true;
    return is_concurrent ? STATEMENT_OTHER : STATEMENT_INDEX;
}

static statement_kind create_materialized_view(parser *p)
{
    read_storage(p, "AS");
    while (parser_seek(p, "WITH")) {
        if (take_words(p, "WITH NO DATA") && parser_at_end(p))
            return STATEMENT_CREATE;
        take_words(p, "WITH");
    }
    return STATEMENT_OTHER;
}

/*
 * pg_dump replaces a view only to give it the query that it held back, because that needs a key or
 * closes a cycle. Its entry is then a rule's. A person's script may use the view in its very next
 * statement, so this can neither run early nor wait: it has to be a barrier.
 */
static statement_kind replace_view(parser *p)
{
    if (p->out->object.schema) {
        parser_describe(p, "RULE", SECTION_POST_DATA);
        p->out->object.name = "_RETURN";
    }
    return STATEMENT_OTHER;
}

static statement_kind create_schema(parser *p)
{
    statement *out = p->out;

    if (!token_is_word(p->tok, "AUTHORIZATION") && !take_name(&out->object.name, p))
        return STATEMENT_OTHER;
    if (take_words(p, "AUTHORIZATION") && !take_role(p))
        return STATEMENT_OTHER;
    if (!out->object.name && out->role_count > 0)
        out->object.name = out->roles[0].name;
    if (parser_at_end(p))
        return STATEMENT_CREATE;

    /* It holds statements of its own. */
    while (parser_seek(p, "GRANT")) {
        if (parser_seek(p, "TO") && take_words(p, "TO"))
            take_roles(p);
    }
    return STATEMENT_OTHER;
}

static statement_kind create_statistics(parser *p)
{
    bool has_name = !token_is_word(p->tok, "ON") && !token_is_symbol(p->tok, '(');

    if ((has_name && !take_qualified(&p->out->object, p)) || !parser_seek(p, "FROM"))
        return STATEMENT_OTHER;
    parser_advance(p);
    return take_table(p) ? STATEMENT_CREATE : STATEMENT_OTHER;
}

/* Of a database or a tablespace. */
static void read_global_options(parser *p)
{
    const char *source;

    while (parser_seek(p, "OWNER TABLESPACE TEMPLATE")) {
        token option = p->tok;

        parser_advance(p);
        take_symbol(p, '=');
        if (token_is_word(option, "TABLESPACE")) {
            take_tablespace(p);
        } else if (token_is_word(option, "TEMPLATE")) {
            take_name(&source, p);
        } else if (!parser_at_end(p)) {
            parser_note_role(p);
            parser_advance(p);
        }
    }
}

static bool has_atomic_body(parser *p)
{
    while (parser_seek(p, "BEGIN")) {
        parser_advance(p);
        if (take_words(p, "ATOMIC"))
            return true;
    }
    return false;
}

/* What follows the object's name. */
static statement_kind create_object(parser *p, const object_type *type, bool replaces)
{
    if (parser_is_global(p)) {
        if (!parser_is_about(p, "SUBSCRIPTION"))
            read_global_options(p);
        return STATEMENT_GLOBAL;
    }
    if (parser_is_about(p, "TABLE"))
        return read_storage(p, "AS") ? STATEMENT_OTHER : STATEMENT_CREATE;
    if (parser_is_about(p, "MATERIALIZED VIEW"))
        return create_materialized_view(p);
    if (parser_is_about(p, "VIEW") && replaces)
        return replace_view(p);
    /* An old pg_dump's way to do the same: the rule turns a table into a view. */
    if (parser_is_about(p, "RULE") && strcmp(p->out->object.name, "_RETURN") == 0)
        return STATEMENT_OTHER;

    if (parser_is_about(p, "TYPE") && parser_at_end(p))
        p->out->type = "SHELL TYPE";
    else if (parser_is_about(p, "POLICY"))
        read_policy_roles(p);
    else if (type->form == FORM_ROLE)
        read_role_options(p);
    else if (type->form == FORM_ROUTINE)
        p->has_body = has_atomic_body(p);
    return STATEMENT_CREATE;
}

static statement_kind create_any(parser *p, bool replaces)
{
    const object_type *type = take_object_type(p);

    if (!type)
        return STATEMENT_OTHER;
    if (parser_is_about(p, "INDEX"))
        return create_index(p);
    take_words(p, "IF NOT EXISTS");
    if (parser_is_about(p, "SCHEMA"))
        return create_schema(p);
    if (parser_is_about(p, "STATISTICS"))
        return create_statistics(p);
    return take_object(p, type) ? create_object(p, type, replaces) : STATEMENT_OTHER;
}

statement_kind classify_create(parser *p)
{
    bool replaces = take_words(p, "OR REPLACE");

    take_any_word(p, "GLOBAL LOCAL");

    bool is_temporary = take_any_word(p, "TEMP TEMPORARY");

    p->out->creates = true;
    p->out->is_unique = take_words(p, "UNIQUE");
    take_any_word(p, "UNLOGGED RECURSIVE TRUSTED DEFAULT");

    statement_kind kind = create_any(p, replaces);

    return is_temporary ? STATEMENT_SESSION : kind;
}
