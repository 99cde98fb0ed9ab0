#include "formats/dump/archive/restore_order.h"

#include <inttypes.h>
#include <time.h>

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

/* Ends the fragment whose text is in order->sql. NULL if memory ran out. */
static sql_fragment *add_fragment(restore_order *order, fragment_kind kind,
                                  const toc_choice *source)
{
    sql_fragment *fragments =
        arena_extend(&order->memory, order->fragments, order->count, sizeof *fragments);
    const char *text = arena_text(&order->memory, buffer_text(&order->sql));

    order->memory.broken |= order->sql.broken;
    buffer_clear(&order->sql);
    if (!fragments)
        return NULL;
    order->fragments = fragments;
    fragments[order->count] = (sql_fragment){.kind = kind, .source = source, .text = text};
    return &fragments[order->count++];
}

/* The statements that create an entry's object, give it its owner, and drop it */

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

    sql_fragment *added = add_fragment(order, FRAGMENT_PER_OBJECT, source);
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
            add_fragment(order, FRAGMENT_SQL, one);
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
    add_fragment(order, FRAGMENT_SQL, one);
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
    add_fragment(order, FRAGMENT_SQL, one);
    return 0;
}

static int add_definition(restore_order *order, const toc_choice *one, error *err)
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
        add_fragment(order, FRAGMENT_SQL, one);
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

static int add_drop_statement(restore_order *order, const toc_choice *one, error *err)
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
    add_fragment(order, FRAGMENT_SQL, one);
    return 0;
}

/* The order of a restore, and the session's settings that each entry needs */

static void add_settings(restore_order *order)
{
    const toc_selection *all = order->all;

    buffer_puts(&order->sql, "SET statement_timeout = 0;\n"
                             "SET lock_timeout = 0;\n"
                             "SET idle_in_transaction_session_timeout = 0;\n"
                             "SET transaction_timeout = 0;\n");
    buffer_printf(&order->sql,
                  "SET client_encoding = '%s';\nSET standard_conforming_strings = %s;\n",
                  all->encoding->name, all->context.backslash_escapes ? "off" : "on");
    if (all->search_path)
        buffer_puts(&order->sql, all->search_path);
    add_fragment(order, FRAGMENT_SQL, NULL);
    buffer_puts(&order->sql, "SET check_function_bodies = false;\n"
                             "SET xmloption = content;\n"
                             "SET client_min_messages = warning;\n");
    if (all->context.backslash_escapes)
        buffer_puts(&order->sql, "SET escape_string_warning = off;\n");
    buffer_printf(&order->sql, "SET row_security = %s;\n\n",
                  all->opts->enable_row_security ? "on" : "off");
    add_fragment(order, FRAGMENT_SQL, NULL);
    order->session = (restore_order_session){0};
}

static void put_version(buffer *sql, const char *label, const char *version)
{
    if (!version)
        return;
    buffer_printf(sql, "-- Dumped %s version ", label);
    spell_on_one_line(sql, version, "");
    buffer_putc(sql, '\n');
}

static void put_time(restore_order *order, const char *label, int64_t when)
{
    if (!order->all->opts->verbose)
        return;
    buffer_printf(&order->sql, "-- %s on ", label);
    spell_time(&order->sql, when);
    buffer_puts(&order->sql, "\n\n");
}

static void add_opening(restore_order *order)
{
    const archive_header *header = order->all->header;

    buffer_puts(&order->sql, "--\n-- PostgreSQL database dump\n--\n\n");
    put_version(&order->sql, "from database", header->server_version);
    put_version(&order->sql, "by pg_dump", header->dumper_version);
    buffer_putc(&order->sql, '\n');
    put_time(order, "Started", header->created);
    add_settings(order);
}

static void add_closing(restore_order *order)
{
    put_time(order, "Completed", time(NULL));
    buffer_puts(&order->sql, "--\n-- PostgreSQL database dump complete\n--\n\n");
    add_fragment(order, FRAGMENT_END, NULL);
}

/* Whether a setting has to be made. NULL is wanted by an entry that doesn't care. */
static bool changes(const char **current, const char *wanted)
{
    if (!wanted || (*current && strcmp(*current, wanted) == 0))
        return false;
    *current = wanted;
    return true;
}

static void end_setting(restore_order *order)
{
    buffer_puts(&order->sql, ";\n\n");
    add_fragment(order, FRAGMENT_SQL, NULL);
}

static void become(restore_order *order, const char *user)
{
    if (!changes(&order->session.user, user ? user : ""))
        return;
    buffer_puts(&order->sql, "SET SESSION AUTHORIZATION ");
    if (user && *user)
        spell_literal(&order->sql, user, &order->all->context);
    else
        buffer_puts(&order->sql, "DEFAULT");
    end_setting(order);
}

/* Before 2018, pg_dump left out the schema of a name that was in the entry's own. */
static void enter_schema(restore_order *order, const char *schema)
{
    if (order->all->search_path || !schema || !*schema || !changes(&order->session.schema, schema))
        return;
    buffer_puts(&order->sql, "SET search_path = ");
    spell_name(&order->sql, schema);
    if (strcmp(schema, "pg_catalog") != 0)
        buffer_puts(&order->sql, ", pg_catalog");
    end_setting(order);
}

static void prepare_session(restore_order *order, const archive_entry *entry)
{
    if (order->all->opts->use_set_session_authorization && !order->all->opts->no_owner)
        become(order, entry->owner);
    enter_schema(order, entry->schema);
}

static void choose_storage(restore_order *order, const archive_entry *entry)
{
    const dump_options *opts = order->all->opts;

    if (!opts->no_tablespaces && changes(&order->session.tablespace, entry->tablespace)) {
        buffer_puts(&order->sql, "SET default_tablespace = ");
        if (*entry->tablespace)
            spell_name(&order->sql, entry->tablespace);
        else
            buffer_puts(&order->sql, "''");
        end_setting(order);
    }
    /* A partitioned table ignores the setting, and is altered instead. */
    if (!opts->no_table_access_method && entry->relkind != 'p' &&
        changes(&order->session.access_method, entry->access_method)) {
        buffer_puts(&order->sql, "SET default_table_access_method = ");
        spell_name(&order->sql, entry->access_method);
        end_setting(order);
    }
}

static void put_origin(buffer *sql, const archive_entry *entry)
{
    buffer_printf(sql, "-- TOC entry %d (class %" PRIu32 " OID %" PRIu32 ")\n", entry->id,
                  entry->catalog, entry->oid);
    if (entry->dependency_count == 0)
        return;
    buffer_puts(sql, "-- Dependencies:");
    for (size_t i = 0; i < entry->dependency_count; i++)
        buffer_printf(sql, " %d", entry->dependencies[i]);
    buffer_putc(sql, '\n');
}

static void put_field(buffer *sql, const char *label, const char *value)
{
    buffer_puts(sql, label);
    spell_on_one_line(sql, value, "-");
}

static void add_heading(restore_order *order, const archive_entry *entry, const char *label)
{
    const dump_options *opts = order->all->opts;

    buffer_puts(&order->sql, "--\n");
    if (opts->verbose)
        put_origin(&order->sql, entry);
    put_field(&order->sql, label, entry->tag);
    put_field(&order->sql, "; Type: ", entry->type);
    put_field(&order->sql, "; Schema: ", entry->schema);
    put_field(&order->sql, "; Owner: ", opts->no_owner ? NULL : entry->owner);
    if (entry->tablespace && *entry->tablespace && !opts->no_tablespaces)
        put_field(&order->sql, "; Tablespace: ", entry->tablespace);
    buffer_puts(&order->sql, "\n--\n\n");
    add_fragment(order, FRAGMENT_SQL, NULL);
}

static int add_entry(restore_order *order, const toc_choice *one, const char *label, error *err)
{
    prepare_session(order, one->entry);
    choose_storage(order, one->entry);
    if (order->all->opts->for_script)
        add_heading(order, one->entry, label);
    /* A privilege that isn't from the owner is granted under a SET SESSION AUTHORIZATION. */
    if (entry_is(one->entry, PRIVILEGE_TYPES))
        order->session.user = NULL;
    return add_definition(order, one, err);
}

/* Only a superuser may disable the triggers that check foreign keys. */
static void switch_triggers(restore_order *order, const toc_choice *one, const char *verb)
{
    const dump_options *opts = order->all->opts;

    if (!opts->disable_triggers || (order->all->has_schema && !opts->no_schema))
        return;
    become(order, opts->superuser);
    buffer_puts(&order->sql, "ALTER TABLE ");
    spell_qualified(&order->sql, one->entry->schema, one->entry->tag);
    buffer_printf(&order->sql, " %s TRIGGER ALL;\n\n", verb);
    add_fragment(order, FRAGMENT_SQL, one);
}

static void add_data(restore_order *order, const toc_choice *one)
{
    const archive_entry *entry = one->entry;

    if (entry_is(entry, "BLOBS,BLOB COMMENTS")) {
        enter_schema(order, "pg_catalog");
        add_fragment(order, entry_is(entry, "BLOBS") ? FRAGMENT_LARGE_OBJECTS : FRAGMENT_INSERTS,
                     one);
        return;
    }
    switch_triggers(order, one, "DISABLE");
    prepare_session(order, entry);
    buffer_puts(&order->sql, entry->copy ? entry->copy : "");
    add_fragment(order, order->sql.length ? FRAGMENT_COPY : FRAGMENT_INSERTS, one);
    switch_triggers(order, one, "ENABLE");
}

static int add_parts(restore_order *order, const toc_choice *one, error *err)
{
    const archive_entry *entry = one->entry;
    bool has_data = (one->parts & PART_DATA) && entry->has_data;

    if (one->parts & PART_STATISTICS)
        return add_entry(order, one, "-- Statistics for Name: ", err);
    if (((one->parts & PART_SCHEMA) || !has_data) && add_entry(order, one, "-- Name: ", err))
        return -1;
    /* A database's properties take effect in a new session. */
    if (entry_is(entry, DATABASE_TYPES)) {
        buffer_puts(&order->sql, entry->tag);
        add_fragment(order, FRAGMENT_CONNECT, one);
        add_settings(order);
    }
    if (has_data) {
        if (add_entry(order, one, "-- Data for Name: ", err))
            return -1;
        add_data(order, one);
    }
    return 0;
}

/* With --create the session is still in another database, whose objects must be left alone. */
static int add_drop(restore_order *order, const toc_choice *one, error *err)
{
    if (!(one->parts & (PART_SCHEMA | PART_DATA)) || !one->entry->drop ||
        (order->all->opts->create && !entry_is(one->entry, DATABASE_TYPES)))
        return 0;
    prepare_session(order, one->entry);
    return add_drop_statement(order, one, err);
}

static restore_order_stage stage_of(const archive_entry *entry)
{
    if (entry_is(entry, PRIVILEGE_TYPES))
        return STAGE_PRIVILEGES;
    /* A refresh would undo its materialized view's statistics, and its indexes'. */
    if (entry_is(entry, "EVENT TRIGGER,MATERIALIZED VIEW DATA") ||
        (entry_is(entry, "STATISTICS DATA") && entry->section == SECTION_POST_DATA) ||
        (entry_is(entry, "COMMENT,SECURITY LABEL") && begins_with(entry->tag, "EVENT TRIGGER ")))
        return STAGE_LAST;
    return STAGE_MAIN;
}

static void end_stage(restore_order *order)
{
    /* The schema on the search path may have been dropped. */
    if (order->stage == STAGE_DROPS)
        order->session.schema = NULL;
    order->stage++;
    order->visited = 0;
}

/* May add no fragment. */
static int advance(restore_order *order, error *err)
{
    const toc_selection *all = order->all;

    if (order->stage == STAGE_OPENING) {
        add_opening(order);
        order->stage = all->opts->clean ? STAGE_DROPS : STAGE_MAIN;
    } else if (order->stage == STAGE_CLOSING) {
        add_closing(order);
    } else if (order->visited == all->count) {
        end_stage(order);
    } else if (order->stage == STAGE_DROPS) {
        const toc_choice *one = all->order[all->count - ++order->visited];

        return add_drop(order, one, err) ? entry_blame(err, one->entry) : 0;
    } else {
        const toc_choice *one = all->order[order->visited++];

        if ((one->parts & ~(unsigned)PART_SETTING) && stage_of(one->entry) == order->stage)
            return add_parts(order, one, err) ? entry_blame(err, one->entry) : 0;
    }
    return 0;
}

int restore_order_next(sql_fragment *out, restore_order *order, error *err)
{
    while (order->given == order->count) {
        arena_free(&order->memory);
        order->fragments = NULL;
        order->given = order->count = 0;
        if (advance(order, err) || arena_check(&order->memory, err))
            return -1;
    }
    *out = order->fragments[order->given++];
    return 0;
}

void restore_order_free(restore_order *order)
{
    arena_free(&order->memory);
    buffer_free(&order->sql);
}
