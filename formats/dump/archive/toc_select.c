/* pg_restore's rules for which entries, and which parts of them, its flags select. */
#include "formats/dump/archive/toc_select.h"

#include <stdio.h>
#include <stdlib.h>

#include "formats/base/bytes.h"
#include "formats/base/name_map.h"

/* These follow the object that they are about. */
#define STATISTICS_TYPES "STATISTICS DATA,EXTENDED STATISTICS DATA"
#define ATTACHED_TYPES "ACL,COMMENT,SECURITY LABEL"

/* The names that one flag gave. Each maps to its place in `is_found`. */
typedef struct name_set {
    const char *noun, *types;
    const text_list *names;
    name_map map;
    bool *is_found;
} name_set;

typedef struct name_sets {
    name_set schemas, excluded_schemas, objects[4];
    bool has_objects;
} name_sets;

bool entry_is(const archive_entry *entry, const char *types)
{
    size_t length = strlen(entry->type);

    for (;; types++) {
        size_t next = strcspn(types, ",");

        if (next == length && memcmp(types, entry->type, length) == 0)
            return true;
        types += next;
        if (!*types)
            return false;
    }
}

int entry_blame(error *err, const archive_entry *entry)
{
    bool has_schema = entry->schema && *entry->schema;

    snprintf(err->object, sizeof err->object, "%s %s%s%s", entry->type,
             has_schema ? entry->schema : "", has_schema ? "." : "", entry->tag);
    return -1;
}

static int compare_ids(const void *one, const void *other)
{
    int a = (*(toc_choice *const *)one)->entry->id, b = (*(toc_choice *const *)other)->entry->id;

    return (a > b) - (a < b);
}

toc_choice *toc_select_find(const toc_selection *all, int id)
{
    const toc_choice *key = &(toc_choice){.entry = &(archive_entry){.id = id}};
    toc_choice **found = bsearch(&key, all->by_id, all->count, sizeof(toc_choice *), compare_ids);

    return found ? *found : NULL;
}

sql_context toc_select_context(const toc_selection *all, const archive_entry *entry)
{
    sql_context context = all->context;

    if (!all->search_path && entry && entry->schema && *entry->schema)
        context.default_schema = entry->schema;
    return context;
}

static int index_entries(toc_selection *all, error *err)
{
    all->choices = arena_alloc(&all->memory, all->count, sizeof(toc_choice));
    all->order = arena_alloc(&all->memory, all->count, sizeof(toc_choice *));
    all->by_id = arena_alloc(&all->memory, all->count, sizeof(toc_choice *));
    if (arena_check(&all->memory, err))
        return -1;
    for (size_t i = 0; i < all->count; i++) {
        all->choices[i] = (toc_choice){&all->header->entries[i], .is_listed = !all->opts->use_list};
        all->order[i] = all->by_id[i] = &all->choices[i];
    }
    qsort(all->by_id, all->count, sizeof(toc_choice *), compare_ids);
    return 0;
}

/* The value in an entry like SET client_encoding = 'UTF8'. */
static const char *setting_of(toc_selection *all, const archive_entry *entry)
{
    const char *quote = entry->create ? strchr(entry->create, '\'') : NULL;

    return quote ? arena_slice(&all->memory, quote + 1, strcspn(quote + 1, "'")) : "";
}

static int read_setting(toc_selection *all, const archive_entry *entry, error *err)
{
    if (entry_is(entry, "ENCODING")) {
        const char *name = setting_of(all, entry);

        if (!(all->encoding = charset_find(name)))
            return error_set(err, "the archive has the unknown encoding \"%s\"", name);
        all->context.leads = all->encoding->leads;
    } else if (entry_is(entry, "STDSTRINGS")) {
        const char *value = setting_of(all, entry);

        all->context.backslash_escapes = strcmp(value, "off") == 0;
        if (!all->context.backslash_escapes && strcmp(value, "on") != 0)
            return error_set(err, "the archive's standard_conforming_strings isn't on or off");
    } else if (entry_is(entry, "SEARCHPATH")) {
        all->search_path = entry->create;
    }
    return 0;
}

static int read_settings(toc_selection *all, error *err)
{
    all->encoding = charset_find("SQL_ASCII");
    all->context.backslash_escapes = true;
    for (size_t i = 0; i < all->count; i++)
        if (read_setting(all, all->choices[i].entry, err))
            return -1;
    return 0;
}

static name_set make_set(arena *memory, const text_list *names, const char *noun, const char *types)
{
    name_set set = {noun, types, names, .is_found = arena_alloc(memory, names->count, 1)};

    for (size_t i = 0; i < names->count && set.is_found; i++)
        name_map_put(&set.map, memory, NULL, names->items[i], &set.is_found[i]);
    return set;
}

static name_sets make_sets(arena *memory, const dump_options *opts)
{
    return (name_sets){
        make_set(memory, &opts->schemas, "schema", NULL),
        make_set(memory, &opts->excluded_schemas, "schema", NULL),
        {make_set(memory, &opts->tables, "table",
                  "TABLE,TABLE DATA,VIEW,FOREIGN TABLE,MATERIALIZED VIEW,MATERIALIZED VIEW DATA,"
                  "SEQUENCE,SEQUENCE SET"),
         make_set(memory, &opts->indexes, "index", "INDEX"),
         make_set(memory, &opts->functions, "function", "FUNCTION,AGGREGATE,PROCEDURE"),
         make_set(memory, &opts->triggers, "trigger", "TRIGGER")},
        opts->tables.count || opts->indexes.count || opts->functions.count || opts->triggers.count};
}

/* Also notes that the name has been found. */
static bool set_has(const name_set *set, const char *name)
{
    bool *is_found = name ? name_map_get(&set->map, NULL, name) : NULL;

    if (is_found)
        *is_found = true;
    return is_found != NULL;
}

static bool is_in_wanted_schema(const name_sets *sets, const archive_entry *entry)
{
    bool is_included = set_has(&sets->schemas, entry->schema) || sets->schemas.names->count == 0;

    return !set_has(&sets->excluded_schemas, entry->schema) && is_included;
}

/* A name is matched by the whole archive, even by an entry that --section, say, then leaves out. */
static void match_names(toc_choice *one, const name_sets *sets)
{
    const archive_entry *entry = one->entry;

    if (entry_is(entry, "SCHEMA")) {
        set_has(&sets->schemas, entry->tag);
        set_has(&sets->excluded_schemas, entry->tag);
    }
    if (!is_in_wanted_schema(sets, entry))
        return;
    for (size_t i = 0; i < COUNT_OF(sets->objects); i++)
        if (sets->objects[i].names->count && entry_is(entry, sets->objects[i].types))
            one->is_named = set_has(&sets->objects[i], entry->tag);
}

static int check_set(const name_set *set, error *err)
{
    for (size_t i = 0; i < set->names->count; i++) {
        const char *name = set->names->items[i];

        if (*(bool *)name_map_get(&set->map, NULL, name))
            continue;
        error_set(err, "%s \"%s\" not found", set->noun, name);
        if (strcmp(set->noun, "trigger") == 0 && !strchr(name, ' '))
            return error_hint(err, "write the table's name, a space, and the trigger's");
        return error_hint(err, "write it as --list shows it, with no %squotes",
                          set->types ? "schema and no " : "");
    }
    return 0;
}

static int check_sets(const name_sets *sets, error *err)
{
    if (check_set(&sets->schemas, err) || check_set(&sets->excluded_schemas, err))
        return -1;
    for (size_t i = 0; i < COUNT_OF(sets->objects); i++)
        if (check_set(&sets->objects[i], err))
            return -1;
    return 0;
}

static bool is_remark_on(const archive_entry *entry, const char *tag_start)
{
    return entry_is(entry, "COMMENT,SECURITY LABEL") && begins_with(entry->tag, tag_start);
}

static bool is_left_out_by_type(const archive_entry *entry, const dump_options *opts)
{
    return (opts->no_privileges && entry_is(entry, PRIVILEGE_TYPES)) ||
           (opts->no_comments && entry_is(entry, "COMMENT")) ||
           (opts->no_security_labels && entry_is(entry, "SECURITY LABEL")) ||
           (opts->no_statistics && entry_is(entry, STATISTICS_TYPES)) ||
           (opts->no_policies &&
            (entry_is(entry, "POLICY,ROW SECURITY") || is_remark_on(entry, "POLICY"))) ||
           (opts->no_publications &&
            (entry_is(entry, "PUBLICATION,PUBLICATION TABLE,PUBLICATION TABLES IN SCHEMA") ||
             is_remark_on(entry, "PUBLICATION"))) ||
           (opts->no_subscriptions && (entry_is(entry, "SUBSCRIPTION,SUBSCRIPTION TABLE") ||
                                       is_remark_on(entry, "SUBSCRIPTION")));
}

/* A column's privileges also depend on its table's, which doesn't make those their object. */
static bool has_wanted_object(const toc_selection *all, const archive_entry *entry)
{
    for (size_t i = 0; i < entry->dependency_count; i++) {
        const toc_choice *object = toc_select_find(all, entry->dependencies[i]);

        if (object && object->parts && !entry_is(object->entry, "ACL"))
            return true;
    }
    return false;
}

/* Statistics follow their relation's name, even where its definition is left out. */
static bool is_named(const toc_selection *all, const toc_choice *one)
{
    if (!entry_is(one->entry, STATISTICS_TYPES))
        return one->is_named;
    for (size_t i = 0; i < one->entry->dependency_count; i++) {
        const toc_choice *relation = toc_select_find(all, one->entry->dependencies[i]);

        if (relation && relation->is_named)
            return true;
    }
    return false;
}

static bool is_selected_by_name(const toc_selection *all, const toc_choice *one,
                                const name_sets *sets)
{
    const archive_entry *entry = one->entry;

    if (!entry_is(entry, ATTACHED_TYPES))
        return is_in_wanted_schema(sets, entry) && (!sets->has_objects || is_named(all, one));
    if (begins_with(entry->tag, "DATABASE "))
        return all->opts->create;
    if (sets->has_objects || sets->schemas.names->count || sets->excluded_schemas.names->count)
        return has_wanted_object(all, entry);
    return true;
}

static unsigned parts_held(const archive_entry *entry)
{
    bool has_definition = entry->create && *entry->create &&
                          !begins_with(entry->create, "-- load via partition root ");
    unsigned definition = has_definition ? PART_SCHEMA : 0;

    if (entry_is(entry, STATISTICS_TYPES))
        return PART_STATISTICS;
    /* An archive made with --oids restored the OID counter with this, which no server now needs. */
    if (entry_is(entry, "<Init>") && strcmp(entry->tag, "Max OID") == 0)
        return 0;
    if (entry->has_data)
        return definition | PART_DATA;
    if (entry_is(entry, "SEQUENCE SET,BLOB,BLOB METADATA") ||
        (entry_is(entry, ATTACHED_TYPES) && begins_with(entry->tag, "LARGE OBJECT")))
        return PART_DATA;
    return definition;
}

static unsigned parts_wanted(const toc_selection *all, const toc_choice *one, const name_sets *sets)
{
    const dump_options *opts = all->opts;

    if (entry_is(one->entry, "ENCODING,STDSTRINGS,SEARCHPATH"))
        return PART_SETTING;
    if (entry_is(one->entry, DATABASE_TYPES))
        return opts->create ? PART_SCHEMA : 0;
    if (is_left_out_by_type(one->entry, opts) || !one->is_listed ||
        (opts->sections && !(opts->sections & one->section)) ||
        !is_selected_by_name(all, one, sets))
        return 0;
    return parts_held(one->entry) & ~(opts->no_schema ? PART_SCHEMA : 0u) &
           ~(opts->no_data ? PART_DATA : 0u);
}

static void choose_parts(toc_selection *all, const name_sets *sets)
{
    dump_section section = SECTION_PRE_DATA;

    for (size_t i = 0; i < all->count; i++) {
        toc_choice *one = all->order[i];

        if (one->entry->section != SECTION_NONE)
            section = one->entry->section;
        one->section = section;
        one->parts = parts_wanted(all, one, sets);
        all->has_schema |= (one->parts & PART_SCHEMA) != 0;
    }
}

int toc_select(toc_selection *out, const archive_header *header, const dump_options *opts,
               error *err)
{
    *out = (toc_selection){.header = header, .opts = opts, .count = header->entry_count};

    name_sets sets = make_sets(&out->memory, opts);
    if (index_entries(out, err) || read_settings(out, err) ||
        (opts->use_list && toc_read_list(out, opts->use_list, err)))
        return -1;
    for (size_t i = 0; i < out->count; i++)
        match_names(&out->choices[i], &sets);
    if (check_sets(&sets, err) || (opts->with_dependents && toc_name_dependents(out, err)))
        return -1;
    choose_parts(out, &sets);
    return arena_check(&out->memory, err);
}

void toc_select_free(toc_selection *all)
{
    arena_free(&all->memory);
}
