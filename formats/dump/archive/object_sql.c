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
static int add_per_object(restore_order *order, const toc_choice *source,
                          const archive_entry *group, const char *after, error *err)
{
    const char *oids = group->create ? group->create : "";

    for (const char *at = oids; *at; at++) {
        size_t digits = strspn(at, DIGITS);

        at += digits;
        if (digits == 0 || *at != '\n')
            return error_set(err, "the list of large objects is damaged");
    }

    sql_fragment *added = restore_order_add(order, FRAGMENT_PER_OBJECT, source);
    if (added) {
        added->oids = oids;
        added->after = after;
    }
    return 0;
}

static const archive_entry *group_of(const restore_order *order, const archive_entry *privileges)
{
    const toc_choice *group = privileges->dependency_count
                                  ? toc_select_find(order->all, privileges->dependencies[0])
                                  : NULL;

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
static int add_group_privileges(restore_order *order, const toc_choice *one, error *err)
{
    const archive_entry *group = group_of(order, one->entry);
    const char *text = one->entry->create ? one->entry->create : "";
    size_t length = strlen(text), start, end;

    if (!group)
        return error_set(err, "the archive doesn't say which large objects these are");
    for (; (end = statement_find(&start, text, length, &order->all->context)) > start;
         text += end, length -= end) {
        token oid = find_oid(text + start, end - start, &order->all->context);

        /* A SET SESSION AUTHORIZATION for the grantor, or the RESET after it. */
        if (oid.kind != TOKEN_NUMBER) {
            buffer_append(&order->sql, text + start, end - start);
            buffer_putc(&order->sql, '\n');
            restore_order_add(order, FRAGMENT_SQL, one);
            continue;
        }

        const char *after = oid.text + oid.length;
        buffer_append(&order->sql, text + start, (size_t)(oid.text - (text + start)));
        if (add_per_object(order, one, group,
                           arena_slice(&order->memory, after, (size_t)(text + end - after)), err))
            return -1;
    }
    return 0;
}

/* The schema "public" is there already, so its entry holds only a comment. */
static bool is_ready_made_schema(const archive_entry *entry)
{
    return entry_is(entry, "SCHEMA") && begins_with(entry->create, "--");
}

static int add_creation(restore_order *order, const toc_choice *one, error *err)
{
    const archive_entry *entry = one->entry;

    if (entry_is(entry, "BLOB METADATA")) {
        buffer_puts(&order->sql, "SELECT pg_catalog.lo_create('");
        return add_per_object(order, one, entry, "');", err);
    }
    if (entry_is(entry, "ACL") && begins_with(entry->tag, "LARGE OBJECTS"))
        return add_group_privileges(order, one, err);
    /* An old archive names the owner in CREATE SCHEMA itself. */
    if (order->all->opts->no_owner && entry_is(entry, "SCHEMA") && !is_ready_made_schema(entry)) {
        buffer_puts(&order->sql, "CREATE SCHEMA ");
        spell_name(&order->sql, entry->tag);
        buffer_puts(&order->sql, ";\n\n\n");
    } else if (entry->create && *entry->create) {
        buffer_puts(&order->sql, entry->create);
        buffer_puts(&order->sql, "\n\n");
    }
    restore_order_add(order, FRAGMENT_SQL, one);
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

static int add_owner(restore_order *order, const toc_choice *one, error *err)
{
    if (entry_is(one->entry, "BLOB METADATA")) {
        put_owner(&order->sql, one->entry);

        const char *after = arena_text(&order->memory, buffer_text(&order->sql));
        order->sql.length = 0;
        buffer_puts(&order->sql, "ALTER LARGE OBJECT ");
        return add_per_object(order, one, one->entry, after, err);
    }
    buffer_puts(&order->sql, "ALTER ");
    if (put_owned_object(&order->sql, one->entry, err))
        return -1;
    put_owner(&order->sql, one->entry);
    buffer_puts(&order->sql, "\n\n");
    restore_order_add(order, FRAGMENT_SQL, one);
    return 0;
}

int restore_order_add_definition(restore_order *order, const toc_choice *one, error *err)
{
    const archive_entry *entry = one->entry;

    if (add_creation(order, one, err) ||
        (needs_owner(entry, order->all->opts) && add_owner(order, one, err)))
        return -1;
    if (entry->relkind == 'p' && entry->access_method &&
        !order->all->opts->no_table_access_method) {
        buffer_puts(&order->sql, "ALTER TABLE ");
        spell_qualified(&order->sql, entry->schema, entry->tag);
        buffer_puts(&order->sql, " SET ACCESS METHOD ");
        spell_name(&order->sql, entry->access_method);
        buffer_puts(&order->sql, ";\n\n");
        restore_order_add(order, FRAGMENT_SQL, one);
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

int restore_order_add_drop(restore_order *order, const toc_choice *one, error *err)
{
    const archive_entry *entry = one->entry;
    bool if_exists = order->all->opts->if_exists;

    if (entry_is(entry, "BLOB METADATA")) {
        buffer_puts(&order->sql, if_exists ? UNLINK_IF_EXISTS : "SELECT pg_catalog.lo_unlink('");
        return add_per_object(order, one, entry, if_exists ? "';" : "');", err);
    }
    if (!if_exists || !*entry->drop)
        buffer_puts(&order->sql, entry->drop);
    else if (entry_is(entry, "BLOB"))
        buffer_printf(&order->sql, UNLINK_IF_EXISTS "%" PRIu32 "';\n", entry->oid);
    else
        put_drop_if_exists(&order->sql, entry, &order->all->context);
    restore_order_add(order, FRAGMENT_SQL, one);
    return 0;
}
