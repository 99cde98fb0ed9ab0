/* The types of object, and how SQL names an object of each. */
#include <string.h>

#include "formats/base/bytes.h"
#include "formats/sql/statement_parser.h"

#define PRE SECTION_PRE_DATA
#define POST SECTION_POST_DATA

/* Where one type's words begin another's, the longer comes first. */
static const object_type types[] = {
    {"TABLE", FORM_RELATION, PRE, NULL, NULL},
    {"SEQUENCE", FORM_RELATION, PRE, NULL, NULL},
    {"INDEX", FORM_QUALIFIED, POST, NULL, NULL},
    {"ACCESS METHOD", FORM_PLAIN, PRE, NULL, NULL},
    {"AGGREGATE", FORM_ROUTINE, PRE, NULL, NULL},
    {"CAST", FORM_CAST, PRE, NULL, NULL},
    {"COLLATION", FORM_QUALIFIED, PRE, NULL, NULL},
    {"COLUMN", FORM_COLUMN, PRE, NULL, NULL},
    {"CONSTRAINT TRIGGER", FORM_ON_TABLE, POST, NULL, "TRIGGER"},
    {"CONSTRAINT", FORM_ON_TABLE, POST, NULL, NULL},
    {"CONVERSION", FORM_QUALIFIED, PRE, NULL, NULL},
    {"DATABASE", FORM_PLAIN, PRE, NULL, NULL},
    {"DOMAIN", FORM_QUALIFIED, PRE, NULL, NULL},
    {"EVENT TRIGGER", FORM_PLAIN, POST, NULL, NULL},
    {"EXTENSION", FORM_PLAIN, PRE, NULL, NULL},
    {"FOREIGN DATA WRAPPER", FORM_PLAIN, PRE, NULL, NULL},
    {"FOREIGN SERVER", FORM_PLAIN, PRE, NULL, "SERVER"},
    {"FOREIGN TABLE", FORM_RELATION, PRE, NULL, NULL},
    {"FUNCTION", FORM_ROUTINE, PRE, NULL, NULL},
    {"GROUP", FORM_ROLE, PRE, NULL, "ROLE"},
    {"LANGUAGE", FORM_PLAIN, PRE, NULL, "PROCEDURAL LANGUAGE"},
    {"LARGE OBJECT", FORM_NUMBER, SECTION_DATA, NULL, "BLOB"},
    {"MATERIALIZED VIEW", FORM_RELATION, PRE, NULL, NULL},
    {"OPERATOR CLASS", FORM_FAMILY, PRE, NULL, NULL},
    {"OPERATOR FAMILY", FORM_FAMILY, PRE, "ADD", NULL},
    {"OPERATOR", FORM_OPERATOR, PRE, NULL, NULL},
    {"PARAMETER", FORM_PLAIN, PRE, NULL, NULL},
    {"POLICY", FORM_ON_TABLE, POST, NULL, NULL},
    {"PROCEDURAL LANGUAGE", FORM_PLAIN, PRE, NULL, NULL},
    {"PROCEDURE", FORM_ROUTINE, PRE, NULL, NULL},
    {"PUBLICATION", FORM_PLAIN, POST, NULL, NULL},
    {"ROLE", FORM_ROLE, PRE, NULL, NULL},
    {"ROUTINE", FORM_ROUTINE, PRE, NULL, "FUNCTION"},
    {"RULE", FORM_ON_TABLE, POST, NULL, NULL},
    {"SCHEMA", FORM_PLAIN, PRE, NULL, NULL},
    {"SERVER", FORM_PLAIN, PRE, NULL, NULL},
    {"STATISTICS", FORM_QUALIFIED, POST, "SET STATISTICS", NULL},
    {"SUBSCRIPTION", FORM_PLAIN, POST, NULL, NULL},
    {"TABLESPACE", FORM_PLAIN, PRE, NULL, NULL},
    {"TEXT SEARCH CONFIGURATION", FORM_QUALIFIED, PRE, "ADD MAPPING", NULL},
    {"TEXT SEARCH DICTIONARY", FORM_QUALIFIED, PRE, NULL, NULL},
    {"TEXT SEARCH PARSER", FORM_QUALIFIED, PRE, NULL, NULL},
    {"TEXT SEARCH TEMPLATE", FORM_QUALIFIED, PRE, NULL, NULL},
    {"TRANSFORM", FORM_TRANSFORM, PRE, NULL, NULL},
    {"TRIGGER", FORM_ON_TABLE, POST, NULL, NULL},
    {"TYPE", FORM_QUALIFIED, PRE, NULL, NULL},
    {"USER MAPPING", FORM_MAPPING, PRE, NULL, NULL},
    {"USER", FORM_ROLE, PRE, NULL, "ROLE"},
    {"VIEW", FORM_RELATION, PRE, NULL, NULL},
};

/* Whether the last of a type's words, just taken, was an object's name after all. */
static bool took_a_name(const parser *p, const object_type *type)
{
    if (type->form == FORM_MAPPING)
        return !token_is_among(p->tok, "FOR IF");
    return token_is_symbol(p->tok, '.') ||
           (type->form == FORM_ON_TABLE && token_is_word(p->tok, "ON"));
}

const object_type *take_object_type(parser *p)
{
    for (const object_type *type = types; type < types + COUNT_OF(types); type++) {
        parser ahead = *p;

        if (take_words(&ahead, type->words) && !took_a_name(&ahead, type)) {
            *p = ahead;
            parser_describe(p, type->type ? type->type : type->words, type->section);
            return type;
        }
    }
    return NULL;
}

bool parser_is_about(const parser *p, const char *type)
{
    return strcmp(p->out->type, type) == 0;
}

bool parser_is_global(const parser *p)
{
    return parser_is_about(p, "DATABASE") || parser_is_about(p, "TABLESPACE") ||
           parser_is_about(p, "SUBSCRIPTION");
}

static bool take_relation(parser *p)
{
    bool is_named = take_table(p);

    p->out->object = p->out->table;
    return is_named;
}

static bool take_operator(parser *p)
{
    sql_name *object = &p->out->object;

    object->schema = arena_text(p->memory, p->context->default_schema);
    while (take_name(&object->schema, p)) {
        if (!take_symbol(p, '.'))
            return false;
    }

    const char *start = p->tok.text;
    size_t length = 0;

    for (; p->tok.kind == TOKEN_SYMBOL && p->tok.text == start + length; length++) {
        if (!strchr("+-*/<>=~!@#%^&|`?", *p->tok.text))
            break;
        parser_advance(p);
    }
    if (length == 0 || !token_is_symbol(p->tok, '('))
        return false;
    object->name = arena_slice(p->memory, start, length);
    parser_skip(p);
    return true;
}

static bool take_family(parser *p)
{
    const char *method;

    return take_qualified(&p->out->object, p) && parser_seek(p, "USING") &&
           take_words(p, "USING") && take_name(&method, p);
}

/* CREATE puts other clauses before the table, and CREATE RULE has "ON event TO table". */
static bool take_object_on_table(parser *p)
{
    statement *out = p->out;
    const char *link = out->creates && parser_is_about(p, "RULE") ? "TO" : "ON";
    sql_name domain;

    if (!take_name(&out->object.name, p) || (out->creates && !parser_seek(p, link)) ||
        !take_words(p, link))
        return false;

    token second = parser_peek(p);

    if (parser_is_about(p, "CONSTRAINT") && token_is_name(second) && !token_is_word(second, "IS") &&
        take_words(p, "DOMAIN")) {
        if (!take_qualified(&domain, p))
            return false;
        out->object.schema = domain.schema;
        return true;
    }
    if (!take_qualified(&out->table, p))
        return false;
    out->object.schema = out->table.schema;
    return true;
}

static bool take_table_column(parser *p)
{
    bool is_named = take_column(&p->out->table, &p->out->object.name, p);

    p->out->object.schema = p->out->table.schema;
    return is_named;
}

static bool take_role_object(const char **name, parser *p)
{
    if (!token_is_name(p->tok))
        return false;
    parser_note_role(p);
    return take_name(name, p);
}

static bool take_mapping(parser *p)
{
    const char *user, *server;

    if (!take_words(p, "FOR") || !take_role_object(&user, p) || !take_words(p, "SERVER") ||
        !take_name(&server, p))
        return false;
    p->out->object.name = arena_printf(p->memory, "USER MAPPING %s SERVER %s", user, server);
    return true;
}

static bool take_number(parser *p)
{
    if (p->tok.kind != TOKEN_NUMBER)
        return false;
    p->out->object.name = token_value(p->memory, p->tok, p->context);
    parser_advance(p);
    return true;
}

bool take_object(parser *p, const object_type *type)
{
    switch (type->form) {
    case FORM_PLAIN:
        return take_name(&p->out->object.name, p);
    case FORM_QUALIFIED:
        return take_qualified(&p->out->object, p);
    case FORM_RELATION:
        return take_relation(p);
    case FORM_ROUTINE:
        return take_routine(p);
    case FORM_OPERATOR:
        return take_operator(p);
    case FORM_FAMILY:
        return take_family(p);
    case FORM_ON_TABLE:
        return take_object_on_table(p);
    case FORM_COLUMN:
        return take_table_column(p);
    case FORM_CAST:
        return take_cast(p);
    case FORM_TRANSFORM:
        return take_transform(p);
    case FORM_MAPPING:
        return take_mapping(p);
    case FORM_NUMBER:
        return take_number(p);
    case FORM_ROLE:
        return take_role_object(&p->out->object.name, p);
    }
    return false;
}
