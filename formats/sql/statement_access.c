/* Privileges, and the other clauses that list roles. */
#include "formats/base/bytes.h"
#include "formats/sql/statement_parser.h"

/* The objects that a privilege can be about all together, and pg_dump's type for one of them. */
static const struct {
    const char *words, *type;
} plurals[] = {
    {"TABLES", "TABLE"},         {"SEQUENCES", "SEQUENCE"}, {"FUNCTIONS", "FUNCTION"},
    {"PROCEDURES", "PROCEDURE"}, {"ROUTINES", "FUNCTION"},  {"TYPES", "TYPE"},
    {"SCHEMAS", "SCHEMA"},       {"LARGE OBJECTS", "BLOB"},
};

/* Returns its place in `plurals`, or -1. */
static int take_plural(parser *p)
{
    for (int i = 0; i < (int)COUNT_OF(plurals); i++) {
        if (take_words(p, plurals[i].words))
            return i;
    }
    return -1;
}

/* From TO or FROM, to the end. */
static statement_kind read_grantees(parser *p)
{
    if (!parser_seek(p, "TO FROM"))
        return STATEMENT_OTHER;
    parser_advance(p);
    if (!take_roles(p))
        return STATEMENT_OTHER;
    if (parser_seek(p, "GRANTED") && !(take_words(p, "GRANTED BY") && take_role(p)))
        return STATEMENT_OTHER;
    return STATEMENT_PRIVILEGE;
}

static statement_kind grant_membership(parser *p)
{
    parser ahead = *p;

    parser_describe(p, "ROLE", SECTION_PRE_DATA);
    parser_advance(&ahead);
    if (take_words(&ahead, "OPTION FOR"))
        *p = ahead;
    if (!take_roles(p))
        return STATEMENT_OTHER;
    if (p->out->role_count > 0)
        p->out->object.name = p->out->roles[0].name;
    return read_grantees(p);
}

/* The first of the objects. A table's type may be left out, and its name may be a type's word. */
static bool take_target(parser *p)
{
    statement *out = p->out;

    if (take_words(p, "ALL")) {
        int plural = take_plural(p);

        if (plural < 0)
            return false;
        parser_describe(p, plurals[plural].type, SECTION_PRE_DATA);
        return take_words(p, "IN SCHEMA") && take_name(&out->object.schema, p);
    }

    parser ahead = *p;
    const object_type *type = take_object_type(&ahead);

    if (type && !token_is_among(ahead.tok, "TO FROM") && !token_is_symbol(ahead.tok, ',')) {
        *p = ahead;
        return take_object(p, type);
    }
    parser_describe(p, "TABLE", SECTION_PRE_DATA);
    if (!take_qualified(&out->table, p))
        return false;
    out->object = out->table;
    return true;
}

statement_kind classify_privilege(parser *p)
{
    parser ahead = *p;

    if (!parser_seek(&ahead, "ON TO FROM"))
        return STATEMENT_OTHER;
    if (!take_words(&ahead, "ON"))
        return grant_membership(p);
    *p = ahead;
    return take_target(p) ? read_grantees(p) : STATEMENT_OTHER;
}

static bool take_schemas(parser *p)
{
    const char *later;

    if (!take_name(&p->out->object.schema, p))
        return false;
    while (take_symbol(p, ',')) {
        if (!take_name(&later, p))
            return false;
    }
    return true;
}

statement_kind classify_default_privileges(parser *p)
{
    parser_describe(p, "DEFAULT ACL", SECTION_POST_DATA);
    while (!take_any_word(p, "GRANT REVOKE")) {
        bool is_for_roles = take_words(p, "FOR ROLE") || take_words(p, "FOR USER");

        if (is_for_roles ? !take_roles(p) : !(take_words(p, "IN SCHEMA") && take_schemas(p)))
            return STATEMENT_OTHER;
    }

    int plural = parser_seek(p, "ON") && take_words(p, "ON") ? take_plural(p) : -1;

    if (plural >= 0)
        p->out->object.name =
            arena_printf(p->memory, "DEFAULT PRIVILEGES FOR %s", plurals[plural].words);
    return read_grantees(p);
}

void read_role_options(parser *p)
{
    while (parser_seek(p, "ROLE GROUP ADMIN USER")) {
        parser_advance(p);
        take_roles(p);
    }
}

void read_policy_roles(parser *p)
{
    if (parser_seek(p, "TO") && take_words(p, "TO"))
        take_roles(p);
}

void read_stored_setting(parser *p)
{
    if (take_words(p, "SET ROLE") || take_words(p, "SET SESSION_AUTHORIZATION") ||
        take_words(p, "SET SESSION AUTHORIZATION")) {
        if (!take_words(p, "TO"))
            take_symbol(p, '=');
        if (!token_is_word(p->tok, "FROM"))
            parser_note_role(p);
    }
}
