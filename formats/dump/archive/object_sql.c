/* The statements that create an entry's object, give it its owner, and drop it. */
#include <inttypes.h>

#include "formats/dump/archive/restore_order.h"
#include "formats/sql/quote.h"
#include "formats/sql/token.h"

#define UNLINK_IF_EXISTS                                                                           \
    "SELECT pg_catalog.lo_unlink(oid) FROM pg_catalog.pg_largeobject_metadata WHERE oid = '"

/* How ALTER ... OWNER TO names an object: by its name, or with the arguments that DROP has. */
#define OWNED_BY_NAME                                                                              \
    "TABLE,VIEW,MATERIALIZED VIEW,FOREIGN TABLE,SEQUENCE,TYPE,DOMAIN,SCHEMA,DATABASE,COLLATION,"   \
    "CONVERSION,STATISTICS,TEXT SEARCH CONFIGURATION,TEXT SEARCH DICTIONARY,PROCEDURAL LANGUAGE,"  \
    "EVENT TRIGGER,FOREIGN DATA WRAPPER,SERVER,PUBLICATION,SUBSCRIPTION"
#define OWNED_AS_DROPPED "FUNCTION,PROCEDURE,AGGREGATE,OPERATOR,OPERATOR CLASS,OPERATOR FAMILY"
#define OWNED_WITH_ANOTHER                                                                         \
    "INDEX,CONSTRAINT,FK CONSTRAINT,CHECK CONSTRAINT,DEFAULT,TRIGGER,RULE,POLICY,ROW SECURITY,"    \
    "CAST,USER MAPPING,DATABASE PROPERTIES"

#define DIGITS "0123456789"

/* In place of SQL, a BLOB METADATA entry holds the OIDs of a group of large objects. */
static int add_per_object(recipe *r, const choice *source, const archive_entry *group,
                          const char *after, error *err)
{
    const char *oids = group->create ? group->create : "";

    for (const char *at = oids; *at; at++) {
        size_t digits = strspn(at, DIGITS);

        at += digits;
        if (digits == 0 || *at != '\n')
            return error_set(err, "the list of large objects is damaged");
    }

    piece *added = recipe_add(r, PIECE_PER_OBJECT, source);
    if (added) {
        added->oids = oids;
        added->after = after;
    }
    return 0;
}

static const archive_entry *group_of(const recipe *r, const archive_entry *privileges)
{
    const choice *group =
        privileges->dependency_count ? contents_find(r->all, privileges->dependencies[0]) : NULL;

    return group && entry_is(group->entry, "BLOB METADATA") ? group->entry : NULL;
}

/* The number after LARGE OBJECT, or a token of another kind. */
static token find_oid(const char *text, size_t length, const sql_context *context)
{
    tokenizer from = tokenizer_start(text, length, context);
    token tok;

    do
        tok = token_next(&from);
    while (tok.kind != TOKEN_END && !token_is_word(tok, "object"));
    return token_next(&from);
}

/* The entry holds the statements for the group's first object, which stand for all of them. */
static int add_group_privileges(recipe *r, const choice *one, error *err)
{
    const archive_entry *group = group_of(r, one->entry);
    const char *text = one->entry->create ? one->entry->create : "";
    size_t length = strlen(text), start, end;

    if (!group)
        return error_set(err, "the archive doesn't say which large objects these are");
    for (; (end = statement_find(&start, text, length, &r->all->context)) > start;
         text += end, length -= end) {
        token oid = find_oid(text + start, end - start, &r->all->context);

        /* A SET SESSION AUTHORIZATION for the grantor, or the RESET after it. */
        if (oid.kind != TOKEN_NUMBER) {
            buffer_append(&r->sql, text + start, end - start);
            buffer_putc(&r->sql, '\n');
            recipe_add(r, PIECE_SQL, one);
            continue;
        }

        const char *after = oid.text + oid.length;
        buffer_append(&r->sql, text + start, (size_t)(oid.text - (text + start)));
        if (add_per_object(r, one, group,
                           arena_slice(&r->memory, after, (size_t)(text + end - after)), err))
            return -1;
    }
    return 0;
}

/* The schema "public" is there already, so its entry holds only a comment. */
static bool is_ready_made_schema(const archive_entry *entry)
{
    return entry_is(entry, "SCHEMA") && begins_with(entry->create, "--");
}

static int add_creation(recipe *r, const choice *one, error *err)
{
    const archive_entry *entry = one->entry;

    if (entry_is(entry, "BLOB METADATA")) {
        buffer_puts(&r->sql, "SELECT pg_catalog.lo_create('");
        return add_per_object(r, one, entry, "');", err);
    }
    if (entry_is(entry, "ACL") && begins_with(entry->tag, "LARGE OBJECTS"))
        return add_group_privileges(r, one, err);
    /* An old archive names the owner in CREATE SCHEMA itself. */
    if (r->all->opts->no_owner && entry_is(entry, "SCHEMA") && !is_ready_made_schema(entry)) {
        buffer_puts(&r->sql, "CREATE SCHEMA ");
        spell_name(&r->sql, entry->tag);
        buffer_puts(&r->sql, ";\n\n\n");
    } else if (entry->create && *entry->create) {
        buffer_puts(&r->sql, entry->create);
        buffer_puts(&r->sql, "\n\n");
    }
    recipe_add(r, PIECE_SQL, one);
    return 0;
}

static int put_owned_object(buffer *sql, const archive_entry *entry, error *err)
{
    if (entry_is(entry, OWNED_BY_NAME)) {
        buffer_printf(sql, "%s ", entry->type);
        spell_qualified(sql, entry->schema, entry->tag);
    } else if (entry_is(entry, "BLOB") && !entry->tag[strspn(entry->tag, DIGITS)]) {
        buffer_printf(sql, "LARGE OBJECT %s", entry->tag);
    } else if (entry_is(entry, OWNED_AS_DROPPED) && begins_with(entry->drop, "DROP ")) {
        const char *object = entry->drop + strlen("DROP ");
        size_t length = strlen(object);

        while (length && strchr(";\n", object[length - 1]))
            length--;
        buffer_append(sql, object, length);
    } else {
        error_set(err, "there is no known way to set the owner of such an object");
        return error_hint(err, "use --no-owner or --use-set-session-authorization");
    }
    return 0;
}

/* What can't be dropped by itself has no owner of its own. */
static bool needs_owner(const archive_entry *entry, const dump_options *opts)
{
    return !opts->no_owner && entry->owner && *entry->owner && entry->drop && *entry->drop &&
           (!opts->use_set_session_authorization || is_ready_made_schema(entry)) &&
           !entry_is(entry, OWNED_WITH_ANOTHER);
}

static void put_owner(buffer *sql, const archive_entry *entry)
{
    buffer_puts(sql, " OWNER TO ");
    spell_name(sql, entry->owner);
    buffer_putc(sql, ';');
}

static int add_owner(recipe *r, const choice *one, error *err)
{
    if (entry_is(one->entry, "BLOB METADATA")) {
        put_owner(&r->sql, one->entry);

        const char *after = arena_text(&r->memory, buffer_text(&r->sql));
        r->sql.length = 0;
        buffer_puts(&r->sql, "ALTER LARGE OBJECT ");
        return add_per_object(r, one, one->entry, after, err);
    }
    buffer_puts(&r->sql, "ALTER ");
    if (put_owned_object(&r->sql, one->entry, err))
        return -1;
    put_owner(&r->sql, one->entry);
    buffer_puts(&r->sql, "\n\n");
    recipe_add(r, PIECE_SQL, one);
    return 0;
}

int recipe_add_definition(recipe *r, const choice *one, error *err)
{
    const archive_entry *entry = one->entry;

    if (add_creation(r, one, err) || (needs_owner(entry, r->all->opts) && add_owner(r, one, err)))
        return -1;
    if (entry->relkind == 'p' && entry->access_method && !r->all->opts->no_table_access_method) {
        buffer_puts(&r->sql, "ALTER TABLE ");
        spell_qualified(&r->sql, entry->schema, entry->tag);
        buffer_puts(&r->sql, " SET ACCESS METHOD ");
        spell_name(&r->sql, entry->access_method);
        buffer_puts(&r->sql, ";\n\n");
        recipe_add(r, PIECE_SQL, one);
    }
    return 0;
}

/* Where IF EXISTS goes after `DROP type`, or NULL. A quoted name may hold the same words. */
static const char *end_of_drop_words(const char *text, const char *type, const sql_context *context)
{
    tokenizer from = tokenizer_start(text, strlen(text), context);

    for (token tok; (tok = token_next(&from)).kind != TOKEN_END;) {
        const char *rest = tok.text + tok.length;

        if (token_is_word(tok, "drop") && *rest == ' ' && begins_with(rest + 1, type))
            return rest + 1 + strlen(type);
    }
    return NULL;
}

/* Some drops need no IF EXISTS and take none: DROP DEFAULT, and a view replaced by an empty one. */
static void put_drop_if_exists(buffer *sql, const archive_entry *entry, const sql_context *context)
{
    bool is_constraint = entry_is(entry, "CHECK CONSTRAINT,FK CONSTRAINT");
    const char *text = entry->drop, *place = NULL;

    if (begins_with(text, "ALTER TABLE")) {
        buffer_puts(sql, "ALTER TABLE IF EXISTS");
        text += strlen("ALTER TABLE");
    }
    if (!entry_is(entry, "DEFAULT,DATABASE PROPERTIES"))
        place = end_of_drop_words(text, is_constraint ? "CONSTRAINT" : entry->type, context);
    if (place) {
        buffer_append(sql, text, (size_t)(place - text));
        buffer_puts(sql, " IF EXISTS");
    }
    buffer_puts(sql, place ? place : text);
}

int recipe_add_drop(recipe *r, const choice *one, error *err)
{
    const archive_entry *entry = one->entry;
    bool if_exists = r->all->opts->if_exists;

    if (entry_is(entry, "BLOB METADATA")) {
        buffer_puts(&r->sql, if_exists ? UNLINK_IF_EXISTS : "SELECT pg_catalog.lo_unlink('");
        return add_per_object(r, one, entry, if_exists ? "';" : "');", err);
    }
    if (!if_exists || !*entry->drop)
        buffer_puts(&r->sql, entry->drop);
    else if (entry_is(entry, "BLOB"))
        buffer_printf(&r->sql, UNLINK_IF_EXISTS "%" PRIu32 "';\n", entry->oid);
    else
        put_drop_if_exists(&r->sql, entry, &r->all->context);
    recipe_add(r, PIECE_SQL, one);
    return 0;
}
