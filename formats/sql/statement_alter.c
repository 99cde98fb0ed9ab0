/* ALTER. Only the actions that pg_dump writes are recognised, so a new one is a barrier. */
#include "formats/sql/statement_parser.h"

/* The role is already noted, by read_actions(). */
static statement_kind alter_owner(parser *p)
{
    const char *owner;

    return take_name(&owner, p) ? parser_finish(p, STATEMENT_OWNER) : STATEMENT_OTHER;
}

static statement_kind alter_if(bool is_known)
{
    return is_known ? STATEMENT_ALTER : STATEMENT_OTHER;
}

static statement_kind alter_relation(parser *p)
{
    statement whole = *p->out;
    statement_kind kind = classify_table_action(p);

    if (!parser_next_item(p))
        return kind;

    /* Several actions are about the relation itself. */
    *p->out = whole;
    return STATEMENT_OTHER;
}

/* An owner or a tablespace can stand in any of a relation's actions. */
static void read_actions(parser *p)
{
    do {
        if (take_words(p, "OWNER TO"))
            take_role(p);
        else if (take_words(p, "SET TABLESPACE"))
            take_tablespace(p);
    } while (parser_next_item(p));
}

/* ALL IN TABLESPACE name [OWNED BY roles] SET TABLESPACE name */
static statement_kind move_all(parser *p)
{
    const char *source;

    if (take_name(&source, p) && take_words(p, "OWNED BY"))
        take_roles(p);
    read_actions(p);
    return STATEMENT_OTHER;
}

static statement_kind alter_sequence(parser *p)
{
    const char *column;

    if (!take_words(p, "OWNED BY"))
        return alter_if(take_words(p, "SET") && take_any_word(p, "LOGGED UNLOGGED"));
    if (!take_column(&p->out->table, &column, p))
        return STATEMENT_OTHER;
    p->out->type = "SEQUENCE OWNED BY";
    return parser_finish(p, STATEMENT_ALTER);
}

static statement_kind alter_index(parser *p)
{
    statement *out = p->out;

    if (take_words(p, "ATTACH PARTITION")) {
        out->type = "INDEX ATTACH";
        out->referenced = out->object;
        return take_qualified(&out->object, p) ? parser_finish(p, STATEMENT_ALTER)
                                               : STATEMENT_OTHER;
    }
    if (!take_words(p, "ALTER"))
        return STATEMENT_OTHER;
    take_words(p, "COLUMN");
    parser_skip(p);
    return alter_if(take_words(p, "SET STATISTICS") && !parser_next_item(p));
}

static statement_kind alter_domain(parser *p)
{
    if (take_words(p, "ADD"))
        return classify_add_constraint(p);
    return take_words(p, "DROP CONSTRAINT") ? classify_drop_constraint(p) : STATEMENT_OTHER;
}

static statement_kind alter_publication(parser *p)
{
    statement *out = p->out;

    if (take_words(p, "ADD TABLES IN SCHEMA") && take_name(&out->object.schema, p)) {
        out->type = "PUBLICATION TABLES IN SCHEMA";
        return parser_finish(p, STATEMENT_ALTER);
    }
    if (take_words(p, "ADD TABLE") && take_table(p)) {
        out->type = "PUBLICATION TABLE";
        out->object.schema = out->table.schema;
        return alter_if(!parser_next_item(p));
    }
    return STATEMENT_OTHER;
}

static statement_kind alter_database(parser *p)
{
    p->out->type = "DATABASE PROPERTIES";
    read_stored_setting(p);
    return STATEMENT_GLOBAL;
}

static statement_kind alter_role(parser *p)
{
    const char *database;

    if (take_words(p, "RENAME TO") || take_words(p, "ADD USER") || take_words(p, "DROP USER")) {
        take_roles(p);
        return STATEMENT_OTHER;
    }
    if (take_words(p, "IN DATABASE"))
        take_name(&database, p);
    if (token_is_word(p->tok, "SET"))
        read_stored_setting(p);
    else if (!token_is_word(p->tok, "RESET"))
        read_role_options(p);
    return STATEMENT_ALTER;
}

static statement_kind alter_object(parser *p, const object_type *type)
{
    if (parser_is_about(p, "DATABASE"))
        return alter_database(p);
    if (parser_is_global(p))
        return STATEMENT_GLOBAL;
    if (take_words(p, "DEPENDS ON EXTENSION"))
        return STATEMENT_ALTER;
    if (parser_is_about(p, "SEQUENCE"))
        return alter_sequence(p);
    if (type->form == FORM_RELATION)
        return alter_relation(p);
    if (type->form == FORM_ROLE)
        return alter_role(p);
    if (parser_is_about(p, "INDEX"))
        return alter_index(p);
    if (parser_is_about(p, "DOMAIN"))
        return alter_domain(p);
    if (parser_is_about(p, "PUBLICATION"))
        return alter_publication(p);
    if (parser_is_about(p, "EVENT TRIGGER"))
        return alter_if(take_any_word(p, "ENABLE DISABLE"));
    if (parser_is_about(p, "POLICY") && !token_is_word(p->tok, "RENAME"))
        read_policy_roles(p);
    return alter_if(type->alteration && take_words(p, type->alteration));
}

statement_kind classify_alter(parser *p)
{
    if (take_words(p, "DEFAULT PRIVILEGES"))
        return classify_default_privileges(p);

    const object_type *type = take_object_type(p);

    if (!type)
        return STATEMENT_OTHER;
    if (take_words(p, "ALL IN TABLESPACE"))
        return move_all(p);
    take_words(p, "IF EXISTS");
    if (!take_object(p, type))
        return STATEMENT_OTHER;

    parser actions = *p;

    if (!parser_is_about(p, "ROLE") && !parser_is_about(p, "POLICY"))
        read_actions(&actions);
    return take_words(p, "OWNER TO") ? alter_owner(p) : alter_object(p, type);
}
