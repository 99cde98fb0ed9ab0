/* One action of ALTER TABLE and its kin, told by the entry in which pg_dump would write it. */
#include "formats/sql/statement_parser.h"

/* The action is about a part of the table, which the next token names. */
static bool take_part(parser *p, const char *type, dump_section section)
{
    parser_describe(p, type, section);
    return take_name(&p->out->object.name, p);
}

static statement_kind kind_if(bool is_known, statement_kind kind)
{
    return is_known ? kind : STATEMENT_OTHER;
}

/* Reads up to the action's end, and notes what bears on when and how the constraint is made. */
static void read_constraint_clauses(parser *p)
{
    statement *out = p->out;

    while (!parser_at_item_end(p)) {
        /* One that isn't enforced isn't valid either, and can't be validated. */
        if (take_words(p, "NOT VALID") || take_words(p, "NOT ENFORCED"))
            out->is_not_valid = true;
        else if (take_words(p, "USING INDEX TABLESPACE"))
            take_tablespace(p);
        else if (take_words(p, "WHERE"))
            out->has_expression = true;
        else
            parser_skip(p);
    }
}

static bool take_foreign_key(parser *p)
{
    if (!token_is_symbol(p->tok, '('))
        return false;
    parser_skip(p);
    return take_words(p, "REFERENCES") && take_qualified(&p->out->referenced, p);
}

/* "UNIQUE USING INDEX name" has no columns, and so is no key: it builds nothing. */
static bool take_key(parser *p)
{
    if (take_words(p, "EXCLUDE")) {
        if (take_words(p, "USING"))
            take_name(&p->out->method, p);
    } else {
        p->out->is_unique = true;
        if (!take_words(p, "PRIMARY KEY"))
            parser_advance(p);
        if (!take_words(p, "NULLS NOT DISTINCT"))
            take_words(p, "NULLS DISTINCT");
    }
    return take_index_columns(p);
}

static bool at_key(const parser *p)
{
    token second = parser_peek(p);

    /* EXCLUDE isn't reserved, so it may be the name of a new column. */
    return token_is_among(p->tok, "PRIMARY UNIQUE") ||
           (token_is_word(p->tok, "EXCLUDE") &&
            (token_is_word(second, "USING") || token_is_symbol(second, '(')));
}

statement_kind classify_add_constraint(parser *p)
{
    const char *name = NULL, *type = "CONSTRAINT";
    statement_kind kind = STATEMENT_ALTER;

    if (take_words(p, "CONSTRAINT") && !take_name(&name, p))
        return STATEMENT_OTHER;
    if (take_words(p, "FOREIGN KEY")) {
        type = "FK CONSTRAINT";
        kind = kind_if(take_foreign_key(p) && p->out->table.name, STATEMENT_FOREIGN_KEY);
    } else if (at_key(p)) {
        kind = kind_if(take_key(p) && p->out->table.name, STATEMENT_KEY);
    } else if (take_words(p, "CHECK")) {
        type = "CHECK CONSTRAINT";
    } else if (!take_words(p, "NOT NULL")) {
        return STATEMENT_OTHER;
    }
    parser_describe(p, type, SECTION_POST_DATA);
    p->out->object.name = name;
    read_constraint_clauses(p);
    return kind;
}

statement_kind classify_drop_constraint(parser *p)
{
    take_words(p, "IF EXISTS");
    return kind_if(take_part(p, "CONSTRAINT", SECTION_POST_DATA), STATEMENT_DROP);
}

/* ... AS IDENTITY [( ... SEQUENCE NAME name ... )] */
static statement_kind add_identity(parser *p)
{
    sql_name *sequence = &p->out->object;

    p->out->type = "SEQUENCE";
    sequence->name = NULL;
    if (!(take_words(p, "ALWAYS") || take_words(p, "BY DEFAULT")) || !take_words(p, "AS IDENTITY"))
        return STATEMENT_OTHER;
    if (!take_symbol(p, '('))
        return STATEMENT_ALTER;
    while (!parser_at_item_end(p)) {
        if (take_words(p, "SEQUENCE NAME"))
            take_qualified(sequence, p);
        else
            parser_skip(p);
    }
    if (!sequence->schema)
        sequence->schema = p->out->table.schema;
    return kind_if(take_symbol(p, ')'), STATEMENT_ALTER);
}

static statement_kind alter_column(parser *p)
{
    const char *column;

    take_words(p, "COLUMN");
    if (!take_name(&column, p))
        return STATEMENT_OTHER;

    bool drops = take_words(p, "DROP DEFAULT");

    if (drops || take_words(p, "SET DEFAULT")) {
        p->out->type = "DEFAULT";
        p->out->object.name = column;
        return drops ? STATEMENT_DROP : STATEMENT_ALTER;
    }
    if (take_words(p, "ADD GENERATED"))
        return add_identity(p);
    if (take_words(p, "DROP IDENTITY")) {
        p->out->type = "SEQUENCE";
        p->out->object.name = NULL;
        return STATEMENT_DROP;
    }
    if (take_words(p, "SET"))
        return kind_if(token_is_symbol(p->tok, '(') || take_words(p, "NOT NULL") ||
                           take_any_word(p, "STATISTICS STORAGE COMPRESSION"),
                       STATEMENT_ALTER);
    return kind_if(take_words(p, "OPTIONS"), STATEMENT_ALTER);
}

/* The entry is the partition's, and the table stays the parent. */
static statement_kind attach_partition(parser *p)
{
    p->out->type = "TABLE ATTACH";
    return kind_if(take_qualified(&p->out->object, p), STATEMENT_ALTER);
}

/* After ENABLE or DISABLE. */
static statement_kind switch_part(parser *p)
{
    take_any_word(p, "ALWAYS REPLICA");
    if (take_words(p, "TRIGGER ALL") || take_words(p, "TRIGGER USER")) {
        parser_describe(p, "TABLE DATA", SECTION_DATA);
        return STATEMENT_ALTER;
    }
    if (take_words(p, "TRIGGER"))
        return kind_if(take_part(p, "TRIGGER", SECTION_POST_DATA), STATEMENT_ALTER);
    if (take_words(p, "RULE"))
        return kind_if(take_part(p, "RULE", SECTION_POST_DATA), STATEMENT_ALTER);
    return STATEMENT_OTHER;
}

statement_kind classify_table_action(parser *p)
{
    if (take_words(p, "ADD"))
        return classify_add_constraint(p);
    if (take_words(p, "DROP CONSTRAINT"))
        return classify_drop_constraint(p);
    if (take_words(p, "ALTER"))
        return alter_column(p);
    if (take_words(p, "ATTACH PARTITION"))
        return attach_partition(p);
    if (take_words(p, "CLUSTER ON") || take_words(p, "REPLICA IDENTITY USING INDEX"))
        return kind_if(take_part(p, "INDEX", SECTION_POST_DATA), STATEMENT_ALTER);
    if (take_words(p, "ENABLE ROW LEVEL SECURITY")) {
        parser_describe(p, "ROW SECURITY", SECTION_POST_DATA);
        return STATEMENT_ALTER;
    }
    if (take_any_word(p, "ENABLE DISABLE"))
        return switch_part(p);
    return kind_if(take_words(p, "REPLICA IDENTITY") || take_words(p, "FORCE ROW LEVEL SECURITY") ||
                       take_words(p, "SET WITH OIDS"),
                   STATEMENT_ALTER);
}
