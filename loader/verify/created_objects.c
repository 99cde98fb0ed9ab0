/* The objects that one statement creates. */
#include <string.h>

#include "loader/verify/private.h"

static bool is_type(const statement *about, const char *type)
{
    return strcmp(about->type, type) == 0;
}

/* `table` is used only by a kind that has one. It leaves the name NULL if there is none. */
static expected_object identify(dump_iterator *iterator, const char *type, sql_name object,
                                sql_name table)
{
    expected_object like = {.kind = object_kind_find(type), .schema = "", .table = ""};

    if (!like.kind || !object.name || (like.kind->place == PLACE_TABLE && !table.name))
        return like;
    like.name = dump_iterator_text(iterator, object.name);
    if (like.kind->place == PLACE_SCHEMA) {
        like.schema = dump_iterator_name(iterator, object).schema;
    } else if (like.kind->place == PLACE_TABLE) {
        table = dump_iterator_name(iterator, table);
        like.schema = table.schema;
        like.table = table.name;
    }
    return like;
}

static expected_object *add(dump_iterator *iterator, const char *type, sql_name object,
                            sql_name table)
{
    expected_object like = identify(iterator, type, object, table);

    iterator->db->unnamed += !like.name;
    return like.name ? expected_add_object(&iterator->v->expected, iterator->db, &like) : NULL;
}

static expected_object *find(dump_iterator *iterator, const char *type, sql_name object,
                             sql_name table)
{
    expected_object like = identify(iterator, type, object, table);

    return like.name ? expected_find_object(&iterator->v->expected, iterator->db, &like) : NULL;
}

bool created_object_is_dropped(dump_iterator *iterator)
{
    const statement *about = &iterator->step.about;
    const object_kind *kind = object_kind_find(about->type);

    if (!kind || kind->stem_end || kind->place == PLACE_TABLE || is_type(about, "SCHEMA") ||
        !about->object.name)
        return iterator->db->first_object != NULL;
    return find(iterator, about->type, about->object, about->table) != NULL;
}

static const char *name_of(dump_iterator *iterator, token tok)
{
    return token_name(&iterator->memory, tok, &iterator->context);
}

/* pg_dump writes a valid CHECK inside its table or domain, and always with its name. */
static void add_inner_checks(dump_iterator *iterator, const char *type)
{
    tokenizer tokens = dump_iterator_tokens(iterator);
    token earlier = {0}, last = {0};

    for (token tok = token_next(&tokens); tok.kind != TOKEN_END; tok = token_next(&tokens)) {
        if (token_is_word(tok, "CHECK") && token_is_word(earlier, "CONSTRAINT"))
            add(iterator, type, (sql_name){.name = name_of(iterator, last)},
                iterator->step.about.object);
        earlier = last;
        last = tok;
    }
}

static void add_detail(dump_iterator *iterator, const char *type, const char *name,
                       const expected_object *whole)
{
    expected_object *o = add(iterator, type, (sql_name){.name = name}, iterator->step.about.table);

    if (o)
        o->whole = whole;
}

/* Whether a column's definition gives it a default or a generated value, from `tok` on. */
static bool begins_default(token last, token tok, tokenizer rest)
{
    if (token_is_word(tok, "AS") && token_is_word(last, "ALWAYS"))
        return token_is_symbol(token_next(&rest), '(');
    return token_is_word(tok, "DEFAULT") && !token_is_word(last, "BY") &&
           !token_is_word(token_next(&rest), "NULL");
}

/* pg_dump's list of columns follows a name with a schema, or else the table's bare name. */
static void add_columns(dump_iterator *iterator, const expected_object *table)
{
    tokenizer tokens = dump_iterator_tokens(iterator);
    token earlier = {0}, last = {0}, tok = token_next(&tokens);
    const char *column = NULL;

    for (; tok.kind != TOKEN_END && !token_is_symbol(tok, '('); tok = token_next(&tokens)) {
        earlier = last;
        last = tok;
    }
    if (!token_is_symbol(earlier, '.') && !token_is_word(earlier, "TABLE"))
        return;
    for (size_t depth = 1; depth && tok.kind != TOKEN_END;) {
        last = tok;
        tok = token_next(&tokens);
        if (depth == 1 && (token_is_symbol(last, '(') || token_is_symbol(last, ','))) {
            bool is_column = token_is_name(tok) && !token_is_among(tok, "CONSTRAINT NOT");

            column = is_column ? name_of(iterator, tok) : NULL;
            if (column && !strstr(column, ".pg.dropped."))
                add_detail(iterator, "COLUMN", column, table);
        } else if (depth == 1 && column && begins_default(last, tok, tokens)) {
            add_detail(iterator, "DEFAULT", column, table);
        }
        depth += token_is_symbol(tok, '(') || token_is_symbol(tok, '[');
        depth -= token_is_symbol(tok, ')') || token_is_symbol(tok, ']');
    }
}

static expected_table *get_table(dump_iterator *iterator)
{
    return expected_get_table(&iterator->v->expected, iterator->db,
                              dump_iterator_name(iterator, iterator->step.about.table));
}

static void add_table(dump_iterator *iterator)
{
    const statement *about = &iterator->step.about;
    expected_table *t = get_table(iterator);

    if (!t)
        return;
    t->is_created = true;
    t->is_view = is_type(about, "MATERIALIZED VIEW");
    if (about->kind == STATEMENT_OTHER && t->is_view)
        t->is_refreshed = true;
    else if (about->kind == STATEMENT_OTHER)
        t->uncountable = "a query fills it";
}

/* It gives a view its query. An old pg_dump has first created the view as a table. */
static void add_return_rule(dump_iterator *iterator)
{
    const statement *about = &iterator->step.about;
    expected_object *table = find(iterator, "TABLE", about->table, about->table);
    expected_table *t = table ? get_table(iterator) : NULL;

    if (t) {
        table->is_withdrawn = true;
        t->is_created = false;
    }
    add(iterator, "VIEW", about->table, about->table);
}

static void add_created(dump_iterator *iterator)
{
    const statement *about = &iterator->step.about;
    bool is_generated = iterator->dump->info.is_generated;

    if (about->kind == STATEMENT_OTHER && is_type(about, "RULE") && about->table.name) {
        add_return_rule(iterator);
        return;
    }
    /* An archive gives such a statement its entry's tag, which need not be a name. */
    if (about->kind == STATEMENT_OTHER && iterator->dump->preview) {
        iterator->db->unnamed++;
        return;
    }

    expected_object *o = add(iterator, about->type, about->object, about->table);
    if (!o)
        return;
    o->is_only = about->is_only;
    if (is_type(about, "TABLE") || is_type(about, "MATERIALIZED VIEW"))
        add_table(iterator);
    if (!is_generated)
        return;
    if (is_type(about, "TABLE") || is_type(about, "FOREIGN TABLE")) {
        add_columns(iterator, o);
        add_inner_checks(iterator, "CONSTRAINT");
    } else if (is_type(about, "DOMAIN")) {
        add_inner_checks(iterator, "DOMAIN CONSTRAINT");
    } else if (is_type(about, "INDEX")) {
        add_detail(iterator, "INDEX ON TABLE", about->object.name, o);
    }
}

static void add_key_index(dump_iterator *iterator, expected_object *key, sql_name name)
{
    expected_object *index = add(iterator, "INDEX", name, name);

    key->is_key = true;
    if (index) {
        index->is_implied = true;
        index->is_only = iterator->step.about.is_only;
    }
}

/* The statement's description lacks a domain's name, so this reads `owner ADD CONSTRAINT name`. */
static void add_constraint(dump_iterator *iterator)
{
    const statement *about = &iterator->step.about;
    tokenizer tokens = dump_iterator_tokens(iterator);
    token earlier = {0}, last = {0}, tok = token_next(&tokens);

    while (tok.kind != TOKEN_END &&
           !(token_is_word(last, "ADD") && token_is_word(tok, "CONSTRAINT"))) {
        earlier = last;
        last = tok;
        tok = token_next(&tokens);
    }
    if (tok.kind == TOKEN_END) {
        iterator->db->unnamed++;
        return;
    }

    sql_name name = {about->object.schema, name_of(iterator, token_next(&tokens))};
    expected_object *o = about->table.name
                             ? add(iterator, "CONSTRAINT", name, about->table)
                             : add(iterator, "DOMAIN CONSTRAINT", name,
                                   (sql_name){name.schema, name_of(iterator, earlier)});
    if (o)
        o->is_not_valid = about->is_not_valid;
    if (o && about->kind == STATEMENT_KEY)
        add_key_index(iterator, o, name);
}

static void attach_index(dump_iterator *iterator)
{
    const statement *about = &iterator->step.about;
    expected_object *child = find(iterator, "INDEX", about->object, about->object);
    expected_object *parent = find(iterator, "INDEX", about->referenced, about->referenced);

    add(iterator, about->type, about->object, about->table);
    if (!child || !parent || child->parent)
        return;
    for (const expected_object *above = parent; above; above = above->parent)
        if (above == child)
            return;
    child->parent = parent;
    child->sibling = parent->first_child;
    parent->first_child = child;
}

/* The server stores no default for a plain NULL, with or without a cast. */
static bool sets_null_default(const dump_iterator *iterator)
{
    tokenizer tokens = dump_iterator_tokens(iterator);

    for (token tok = token_next(&tokens); tok.kind != TOKEN_END; tok = token_next(&tokens))
        if (token_is_word(tok, "DEFAULT"))
            return token_is_word(token_next(&tokens), "NULL");
    return false;
}

static void add_altered(dump_iterator *iterator)
{
    const statement *about = &iterator->step.about;

    if (is_type(about, "CONSTRAINT") || is_type(about, "CHECK CONSTRAINT"))
        add_constraint(iterator);
    else if (is_type(about, "INDEX ATTACH"))
        attach_index(iterator);
    else if (is_type(about, "SEQUENCE") || is_type(about, "TABLE ATTACH") ||
             is_type(about, "ROW SECURITY") || is_type(about, "PUBLICATION TABLE") ||
             is_type(about, "PUBLICATION TABLES IN SCHEMA") ||
             (is_type(about, "DEFAULT") && !sets_null_default(iterator)))
        add(iterator, about->type, about->object, about->table);
}

void created_objects_add(dump_iterator *iterator)
{
    const statement *about = &iterator->step.about;

    if (about->kind == STATEMENT_KEY || about->kind == STATEMENT_FOREIGN_KEY)
        add_constraint(iterator);
    else if (about->kind == STATEMENT_ALTER)
        add_altered(iterator);
    else if (about->creates && about->kind != STATEMENT_SESSION)
        add_created(iterator);
}
