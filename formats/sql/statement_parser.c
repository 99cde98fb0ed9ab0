#include "formats/sql/statement_parser.h"

#include <string.h>

/* A column's name may have a database, a schema and a table before it. */
enum {
    MOST_PARTS = 4
};

parser parser_start(statement *out, arena *memory, const char *text, size_t length,
                    const sql_context *context)
{
    parser p = {.out = out, .memory = memory, .context = context};

    p.rest = tokenizer_start(text, length, context);
    p.text = p.rest.at;
    p.tok = token_next(&p.rest);
    return p;
}

static bool opens(token tok)
{
    return token_is_symbol(tok, '(') || token_is_symbol(tok, '[');
}

static bool closes(token tok)
{
    return token_is_symbol(tok, ')') || token_is_symbol(tok, ']');
}

bool is_temp_schema(const char *name)
{
    return name && (strcmp(name, "pg_temp") == 0 || strncmp(name, "pg_temp_", 8) == 0);
}

/* It allocates only for a likely name, as every row of a long INSERT may have a qualified one. */
static bool is_temp_token(const parser *p, token tok)
{
    const size_t length = sizeof "pg_temp" - 1, quote = tok.text[0] == '"';
    bool has_escapes = tok.kind == TOKEN_QUOTED && !quote;
    bool is_likely = tok.length >= quote + length &&
                     token_is_word((token){TOKEN_WORD, tok.text + quote, length}, "pg_temp");

    return (is_likely || has_escapes) && is_temp_schema(token_value(p->memory, tok, p->context));
}

void parser_advance(parser *p)
{
    token passed = p->tok;

    p->tok = token_next(&p->rest);
    if (opens(passed))
        p->depth++;
    else if (closes(passed) && p->depth > 0)
        p->depth--;
    else if (closes(passed) || passed.kind == TOKEN_BROKEN)
        p->is_damaged = true;
    else if (token_is_symbol(p->tok, '.') && token_is_name(passed))
        p->names_temp |= is_temp_token(p, passed);
}

token parser_peek(const parser *p)
{
    tokenizer ahead = p->rest;

    return token_next(&ahead);
}

bool parser_at_end(const parser *p)
{
    return p->tok.kind == TOKEN_END || (p->depth == 0 && token_is_symbol(p->tok, ';'));
}

bool parser_at_item_end(const parser *p)
{
    return parser_at_end(p) || token_is_symbol(p->tok, ',') || closes(p->tok);
}

void parser_skip(parser *p)
{
    size_t depth = p->depth;

    do
        parser_advance(p);
    while (p->depth > depth && p->tok.kind != TOKEN_END);
}

bool parser_next_item(parser *p)
{
    while (!parser_at_item_end(p))
        parser_skip(p);
    return take_symbol(p, ',');
}

bool parser_seek(parser *p, const char *words)
{
    while (!parser_at_end(p)) {
        if (token_is_among(p->tok, words))
            return true;
        /* After a dot, even a reserved word is a name. */
        if (!take_symbol(p, '.') || token_is_name(p->tok))
            parser_skip(p);
    }
    return false;
}

statement_kind parser_finish(const parser *p, statement_kind kind)
{
    return parser_at_end(p) ? kind : STATEMENT_OTHER;
}

void parser_describe(parser *p, const char *type, dump_section section)
{
    p->out->type = type;
    p->out->section = section;
}

bool take_words(parser *p, const char *words)
{
    parser ahead = *p;

    while (token_is_word(ahead.tok, words)) {
        words += ahead.tok.length;
        parser_advance(&ahead);
        if (*words++ == '\0') {
            *p = ahead;
            return true;
        }
    }
    return false;
}

static bool take_if(parser *p, bool is_there)
{
    if (is_there)
        parser_advance(p);
    return is_there;
}

bool take_any_word(parser *p, const char *words)
{
    return take_if(p, token_is_among(p->tok, words));
}

bool take_symbol(parser *p, char symbol)
{
    return take_if(p, token_is_symbol(p->tok, symbol));
}

static bool take_value_if(const char **out, parser *p, bool is_there)
{
    if (is_there)
        *out = token_value(p->memory, p->tok, p->context);
    return take_if(p, is_there);
}

bool take_name(const char **out, parser *p)
{
    return take_value_if(out, p, token_is_name(p->tok));
}

bool take_string(const char **out, parser *p)
{
    return take_value_if(out, p, p->tok.kind == TOKEN_STRING);
}

/* Returns the number of parts in a dotted name, or 0 if it is malformed. */
static size_t take_parts(const char *parts[MOST_PARTS], parser *p)
{
    size_t count = 0;

    do {
        if (count == MOST_PARTS || !take_name(&parts[count++], p))
            return 0;
    } while (take_symbol(p, '.'));
    return count;
}

static sql_name last_parts(const char **parts, size_t count, parser *p)
{
    return (sql_name){
        .schema = count > 1 ? parts[count - 2] : arena_text(p->memory, p->context->default_schema),
        .name = parts[count - 1],
    };
}

bool take_qualified(sql_name *out, parser *p)
{
    const char *parts[MOST_PARTS];
    size_t count = take_parts(parts, p);

    if (count == 0 || count == MOST_PARTS)
        return false;
    *out = last_parts(parts, count, p);
    return true;
}

bool take_column(sql_name *table, const char **column, parser *p)
{
    const char *parts[MOST_PARTS];
    size_t count = take_parts(parts, p);

    if (count < 2)
        return false;
    *table = last_parts(parts, count - 1, p);
    *column = parts[count - 1];
    return true;
}

bool take_table(parser *p)
{
    p->out->is_only = take_words(p, "ONLY");

    bool in_brackets = p->out->is_only && take_symbol(p, '(');

    if (!take_qualified(&p->out->table, p))
        return false;
    take_symbol(p, '*');
    return !in_brackets || take_symbol(p, ')');
}

void parser_note_role(parser *p)
{
    statement *out = p->out;

    if (token_is_among(p->tok, "CURRENT_USER CURRENT_ROLE SESSION_USER USER ALL DEFAULT") ||
        !(token_is_name(p->tok) || p->tok.kind == TOKEN_STRING))
        return;

    const char *name = token_name(p->memory, p->tok, p->context);

    /* The server reserves these two, even in quotes. */
    if (strcmp(name, "public") == 0 || strcmp(name, "none") == 0)
        return;

    role_mention *roles = arena_extend(p->memory, out->roles, out->role_count, sizeof *roles);

    if (!roles)
        return;
    out->roles = roles;
    roles[out->role_count++] = (role_mention){
        .name = name,
        .at = (size_t)(p->tok.text - p->text),
        .length = p->tok.length,
        .is_literal = p->tok.kind == TOKEN_STRING,
    };
}

bool take_role(parser *p)
{
    if (!token_is_name(p->tok))
        return false;
    parser_note_role(p);
    parser_advance(p);
    return true;
}

bool take_roles(parser *p)
{
    do {
        take_words(p, "GROUP");
        if (!take_role(p))
            return false;
    } while (take_symbol(p, ','));
    return true;
}

bool take_tablespace(parser *p)
{
    return take_words(p, "DEFAULT") || take_name(&p->out->tablespace, p) ||
           take_string(&p->out->tablespace, p);
}
