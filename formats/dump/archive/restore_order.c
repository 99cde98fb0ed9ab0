/* The order of a restore, and the session's settings that each entry needs. */
#include "formats/dump/archive/restore_order.h"

#include <inttypes.h>
#include <time.h>

#include "formats/sql/quote.h"

piece *recipe_add(recipe *r, piece_kind kind, const choice *source)
{
    piece *pieces = arena_extend(&r->memory, r->pieces, r->count, sizeof *pieces);
    const char *text = arena_text(&r->memory, buffer_text(&r->sql));

    r->memory.broken |= r->sql.broken;
    buffer_clear(&r->sql);
    if (!pieces)
        return NULL;
    r->pieces = pieces;
    pieces[r->count] = (piece){.kind = kind, .source = source, .text = text};
    return &pieces[r->count++];
}

static void add_settings(recipe *r)
{
    const contents *all = r->all;

    buffer_puts(&r->sql, "SET statement_timeout = 0;\n"
                         "SET lock_timeout = 0;\n"
                         "SET idle_in_transaction_session_timeout = 0;\n"
                         "SET transaction_timeout = 0;\n");
    buffer_printf(&r->sql, "SET client_encoding = '%s';\nSET standard_conforming_strings = %s;\n",
                  all->encoding->name, all->context.backslash_escapes ? "off" : "on");
    if (all->search_path)
        buffer_puts(&r->sql, all->search_path);
    recipe_add(r, PIECE_SQL, NULL);
    buffer_puts(&r->sql, "SET check_function_bodies = false;\n"
                         "SET xmloption = content;\n"
                         "SET client_min_messages = warning;\n");
    if (all->context.backslash_escapes)
        buffer_puts(&r->sql, "SET escape_string_warning = off;\n");
    buffer_printf(&r->sql, "SET row_security = %s;\n\n",
                  all->opts->enable_row_security ? "on" : "off");
    recipe_add(r, PIECE_SQL, NULL);
    r->session = (recipe_session){0};
}

static void put_version(buffer *sql, const char *label, const char *version)
{
    if (!version)
        return;
    buffer_printf(sql, "-- Dumped %s version ", label);
    spell_on_one_line(sql, version, "");
    buffer_putc(sql, '\n');
}

static void put_time(recipe *r, const char *label, int64_t when)
{
    if (!r->all->opts->verbose)
        return;
    buffer_printf(&r->sql, "-- %s on ", label);
    spell_time(&r->sql, when);
    buffer_puts(&r->sql, "\n\n");
}

static void add_opening(recipe *r)
{
    const archive_header *header = r->all->header;

    buffer_puts(&r->sql, "--\n-- PostgreSQL database dump\n--\n\n");
    put_version(&r->sql, "from database", header->server_version);
    put_version(&r->sql, "by pg_dump", header->dumper_version);
    buffer_putc(&r->sql, '\n');
    put_time(r, "Started", header->created);
    add_settings(r);
}

static void add_closing(recipe *r)
{
    put_time(r, "Completed", time(NULL));
    buffer_puts(&r->sql, "--\n-- PostgreSQL database dump complete\n--\n\n");
    recipe_add(r, PIECE_END, NULL);
}

/* Whether a setting has to be made. NULL is wanted by an entry that doesn't care. */
static bool changes(const char **current, const char *wanted)
{
    if (!wanted || (*current && strcmp(*current, wanted) == 0))
        return false;
    *current = wanted;
    return true;
}

static void end_setting(recipe *r)
{
    buffer_puts(&r->sql, ";\n\n");
    recipe_add(r, PIECE_SQL, NULL);
}

static void become(recipe *r, const char *user)
{
    if (!changes(&r->session.user, user ? user : ""))
        return;
    buffer_puts(&r->sql, "SET SESSION AUTHORIZATION ");
    if (user && *user)
        spell_literal(&r->sql, user, &r->all->context);
    else
        buffer_puts(&r->sql, "DEFAULT");
    end_setting(r);
}

/* Before 2018, pg_dump left out the schema of a name that was in the entry's own. */
static void enter_schema(recipe *r, const char *schema)
{
    if (r->all->search_path || !schema || !*schema || !changes(&r->session.schema, schema))
        return;
    buffer_puts(&r->sql, "SET search_path = ");
    spell_name(&r->sql, schema);
    if (strcmp(schema, "pg_catalog") != 0)
        buffer_puts(&r->sql, ", pg_catalog");
    end_setting(r);
}

static void prepare_session(recipe *r, const archive_entry *entry)
{
    if (r->all->opts->use_set_session_authorization && !r->all->opts->no_owner)
        become(r, entry->owner);
    enter_schema(r, entry->schema);
}

static void choose_storage(recipe *r, const archive_entry *entry)
{
    const dump_options *opts = r->all->opts;

    if (!opts->no_tablespaces && changes(&r->session.tablespace, entry->tablespace)) {
        buffer_puts(&r->sql, "SET default_tablespace = ");
        if (*entry->tablespace)
            spell_name(&r->sql, entry->tablespace);
        else
            buffer_puts(&r->sql, "''");
        end_setting(r);
    }
    /* A partitioned table ignores the setting, and is altered instead. */
    if (!opts->no_table_access_method && entry->relkind != 'p' &&
        changes(&r->session.access_method, entry->access_method)) {
        buffer_puts(&r->sql, "SET default_table_access_method = ");
        spell_name(&r->sql, entry->access_method);
        end_setting(r);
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

static void add_heading(recipe *r, const archive_entry *entry, const char *label)
{
    const dump_options *opts = r->all->opts;

    buffer_puts(&r->sql, "--\n");
    if (opts->verbose)
        put_origin(&r->sql, entry);
    put_field(&r->sql, label, entry->tag);
    put_field(&r->sql, "; Type: ", entry->type);
    put_field(&r->sql, "; Schema: ", entry->schema);
    put_field(&r->sql, "; Owner: ", opts->no_owner ? NULL : entry->owner);
    if (entry->tablespace && *entry->tablespace && !opts->no_tablespaces)
        put_field(&r->sql, "; Tablespace: ", entry->tablespace);
    buffer_puts(&r->sql, "\n--\n\n");
    recipe_add(r, PIECE_SQL, NULL);
}

static int add_entry(recipe *r, const choice *one, const char *label, error *err)
{
    prepare_session(r, one->entry);
    choose_storage(r, one->entry);
    if (r->all->opts->for_script)
        add_heading(r, one->entry, label);
    /* A privilege that isn't from the owner is granted under a SET SESSION AUTHORIZATION. */
    if (entry_is(one->entry, PRIVILEGE_TYPES))
        r->session.user = NULL;
    return recipe_add_definition(r, one, err);
}

/* Only a superuser may disable the triggers that check foreign keys. */
static void switch_triggers(recipe *r, const choice *one, const char *verb)
{
    const dump_options *opts = r->all->opts;

    if (!opts->disable_triggers || (r->all->has_schema && !opts->no_schema))
        return;
    become(r, opts->superuser);
    buffer_puts(&r->sql, "ALTER TABLE ");
    spell_qualified(&r->sql, one->entry->schema, one->entry->tag);
    buffer_printf(&r->sql, " %s TRIGGER ALL;\n\n", verb);
    recipe_add(r, PIECE_SQL, one);
}

static void add_data(recipe *r, const choice *one)
{
    const archive_entry *entry = one->entry;

    if (entry_is(entry, "BLOBS,BLOB COMMENTS")) {
        enter_schema(r, "pg_catalog");
        recipe_add(r, entry_is(entry, "BLOBS") ? PIECE_LARGE_OBJECTS : PIECE_INSERTS, one);
        return;
    }
    switch_triggers(r, one, "DISABLE");
    prepare_session(r, entry);
    buffer_puts(&r->sql, entry->copy ? entry->copy : "");
    recipe_add(r, r->sql.length ? PIECE_COPY : PIECE_INSERTS, one);
    switch_triggers(r, one, "ENABLE");
}

static int add_parts(recipe *r, const choice *one, error *err)
{
    const archive_entry *entry = one->entry;
    bool has_data = (one->parts & PART_DATA) && entry->has_data;

    if (one->parts & PART_STATISTICS)
        return add_entry(r, one, "-- Statistics for Name: ", err);
    if (((one->parts & PART_SCHEMA) || !has_data) && add_entry(r, one, "-- Name: ", err))
        return -1;
    /* A database's properties take effect in a new session. */
    if (entry_is(entry, DATABASE_TYPES)) {
        buffer_puts(&r->sql, entry->tag);
        recipe_add(r, PIECE_CONNECT, one);
        add_settings(r);
    }
    if (has_data) {
        if (add_entry(r, one, "-- Data for Name: ", err))
            return -1;
        add_data(r, one);
    }
    return 0;
}

/* With --create the session is still in another database, whose objects must be left alone. */
static int add_drop(recipe *r, const choice *one, error *err)
{
    if (!(one->parts & (PART_SCHEMA | PART_DATA)) || !one->entry->drop ||
        (r->all->opts->create && !entry_is(one->entry, DATABASE_TYPES)))
        return 0;
    prepare_session(r, one->entry);
    return recipe_add_drop(r, one, err);
}

static recipe_stage stage_of(const archive_entry *entry)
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

static void end_stage(recipe *r)
{
    /* The schema on the search path may have been dropped. */
    if (r->stage == STAGE_DROPS)
        r->session.schema = NULL;
    r->stage++;
    r->visited = 0;
}

/* May add no piece. */
static int advance(recipe *r, error *err)
{
    const contents *all = r->all;

    if (r->stage == STAGE_OPENING) {
        add_opening(r);
        r->stage = all->opts->clean ? STAGE_DROPS : STAGE_MAIN;
    } else if (r->stage == STAGE_CLOSING) {
        add_closing(r);
    } else if (r->visited == all->count) {
        end_stage(r);
    } else if (r->stage == STAGE_DROPS) {
        const choice *one = all->order[all->count - ++r->visited];

        return add_drop(r, one, err) ? entry_blame(err, one->entry) : 0;
    } else {
        const choice *one = all->order[r->visited++];

        if ((one->parts & ~(unsigned)PART_SETTING) && stage_of(one->entry) == r->stage)
            return add_parts(r, one, err) ? entry_blame(err, one->entry) : 0;
    }
    return 0;
}

int recipe_next(piece *out, recipe *r, error *err)
{
    while (r->given == r->count) {
        arena_free(&r->memory);
        r->pieces = NULL;
        r->given = r->count = 0;
        if (advance(r, err) || arena_check(&r->memory, err))
            return -1;
    }
    *out = r->pieces[r->given++];
    return 0;
}

void recipe_free(recipe *r)
{
    arena_free(&r->memory);
    buffer_free(&r->sql);
}
