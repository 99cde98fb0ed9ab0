/* The objects that one statement creates. */
#include <string.h>

#include "loader/verify/private.h"

static bool is_type(const statement *about, const char *type)
{
    return strcmp(about->type, type) == 0;
}

/* `table` is used only by a kind that has one. It leaves the name NULL if there is none. */
static expected_object identify(walk *w, const char *type, sql_name object, sql_name table)
{
    expected_object like = {.kind = object_kind_find(type), .schema = "", .table = ""};

    if (!like.kind || !object.name || (like.kind->place == PLACE_TABLE && !table.name))
        return like;
    like.name = walk_text(w, object.name);
    if (like.kind->place == PLACE_SCHEMA) {
        like.schema = walk_name(w, object).schema;
    } else if (like.kind->place == PLACE_TABLE) {
        table = walk_name(w, table);
        like.schema = table.schema;
        like.table = table.name;
    }
    return like;
}

static expected_object *add(walk *w, const char *type, sql_name object, sql_name table)
{
    expected_object like = identify(w, type, object, table);

    w->db->unnamed += !like.name;
    return like.name ? expected_add_object(&w->v->expected, w->db, &like) : NULL;
}

static expected_object *find(walk *w, const char *type, sql_name object, sql_name table)
{
    expected_object like = identify(w, type, object, table);

    return like.name ? expected_find_object(&w->v->expected, w->db, &like) : NULL;
}

bool declare_is_undone(walk *w)
{
    const statement *about = &w->step.about;
    const object_kind *kind = object_kind_find(about->type);

    if (!kind || kind->stem_end || kind->place == PLACE_TABLE || is_type(about, "SCHEMA") ||
        !about->object.name)
        return w->db->first_object != NULL;
    return find(w, about->type, about->object, about->table) != NULL;
}

static const char *name_of(walk *w, token tok)
{
    return token_name(&w->memory, tok, &w->context);
}

/* pg_dump writes a valid CHECK inside its table or domain, and always with its name. */
static void add_inner_checks(walk *w, const char *type)
{
    tokenizer tokens = walk_tokens(w);
    token earlier = {0}, last = {0};

    for (token tok = token_next(&tokens); tok.kind != TOKEN_END; tok = token_next(&tokens)) {
        if (token_is_word(tok, "CHECK") && token_is_word(earlier, "CONSTRAINT"))
            add(w, type, (sql_name){.name = name_of(w, last)}, w->step.about.object);
        earlier = last;
        last = tok;
    }
}

static expected_table *get_table(walk *w)
{
    return expected_get_table(&w->v->expected, w->db, walk_name(w, w->step.about.table));
}

static void add_table(walk *w)
{
    const statement *about = &w->step.about;
    expected_table *t = get_table(w);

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
static void add_return_rule(walk *w)
{
    const statement *about = &w->step.about;
    expected_object *table = find(w, "TABLE", about->table, about->table);
    expected_table *t = table ? get_table(w) : NULL;

    if (t) {
        table->is_withdrawn = true;
        t->is_created = false;
    }
    add(w, "VIEW", about->table, about->table);
}

static void add_created(walk *w)
{
    const statement *about = &w->step.about;
    bool is_generated = w->dump->info.is_generated;

    if (about->kind == STATEMENT_OTHER && is_type(about, "RULE") && about->table.name) {
        add_return_rule(w);
        return;
    }
    /* An archive gives such a statement its entry's tag, which need not be a name. */
    if (about->kind == STATEMENT_OTHER && w->dump->preview) {
        w->db->unnamed++;
        return;
    }

    expected_object *o = add(w, about->type, about->object, about->table);
    if (!o)
        return;
    o->is_only = about->is_only;
    if (is_type(about, "TABLE") || is_type(about, "MATERIALIZED VIEW"))
        add_table(w);
    if (is_generated && (is_type(about, "TABLE") || is_type(about, "FOREIGN TABLE")))
        add_inner_checks(w, "CONSTRAINT");
    else if (is_generated && is_type(about, "DOMAIN"))
        add_inner_checks(w, "DOMAIN CONSTRAINT");
}

static void add_key_index(walk *w, expected_object *key, sql_name name)
{
    expected_object *index = add(w, "INDEX", name, name);

    key->is_key = true;
    if (index) {
        index->is_implied = true;
        index->is_only = w->step.about.is_only;
    }
}

/* The statement's description lacks a domain's name, so this reads `owner ADD CONSTRAINT name`. */
static void add_constraint(walk *w)
{
    const statement *about = &w->step.about;
    tokenizer tokens = walk_tokens(w);
    token earlier = {0}, last = {0}, tok = token_next(&tokens);

    while (tok.kind != TOKEN_END &&
           !(token_is_word(last, "ADD") && token_is_word(tok, "CONSTRAINT"))) {
        earlier = last;
        last = tok;
        tok = token_next(&tokens);
    }
    if (tok.kind == TOKEN_END) {
        w->db->unnamed++;
        return;
    }

    sql_name name = {about->object.schema, name_of(w, token_next(&tokens))};
    expected_object *o = about->table.name ? add(w, "CONSTRAINT", name, about->table)
                                           : add(w, "DOMAIN CONSTRAINT", name,
                                                 (sql_name){name.schema, name_of(w, earlier)});
    if (o)
        o->is_not_valid = about->is_not_valid;
    if (o && about->kind == STATEMENT_KEY)
        add_key_index(w, o, name);
}

static void attach_index(walk *w)
{
    const statement *about = &w->step.about;
    expected_object *child = find(w, "INDEX", about->object, about->object);
    expected_object *parent = find(w, "INDEX", about->referenced, about->referenced);

    add(w, about->type, about->object, about->table);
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
static bool sets_null_default(const walk *w)
{
    tokenizer tokens = walk_tokens(w);

    for (token tok = token_next(&tokens); tok.kind != TOKEN_END; tok = token_next(&tokens))
        if (token_is_word(tok, "DEFAULT"))
            return token_is_word(token_next(&tokens), "NULL");
    return false;
}

static void add_altered(walk *w)
{
    const statement *about = &w->step.about;

    if (is_type(about, "CONSTRAINT") || is_type(about, "CHECK CONSTRAINT"))
        add_constraint(w);
    else if (is_type(about, "INDEX ATTACH"))
        attach_index(w);
    else if (is_type(about, "SEQUENCE") || is_type(about, "TABLE ATTACH") ||
             is_type(about, "ROW SECURITY") || is_type(about, "PUBLICATION TABLE") ||
             is_type(about, "PUBLICATION TABLES IN SCHEMA") ||
             (is_type(about, "DEFAULT") && !sets_null_default(w)))
        add(w, about->type, about->object, about->table);
}

void declare_objects(walk *w)
{
    const statement *about = &w->step.about;

    if (about->kind == STATEMENT_KEY || about->kind == STATEMENT_FOREIGN_KEY)
        add_constraint(w);
    else if (about->kind == STATEMENT_ALTER)
        add_altered(w);
    else if (about->creates && about->kind != STATEMENT_SESSION)
        add_created(w);
}
