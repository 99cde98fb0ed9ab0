/* pg_restore's rules for which entries, and which parts of them, its flags select. */
#include "formats/dump/archive/toc_select.h"

#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>

#include "formats/base/bytes.h"
#include "formats/base/name_map.h"
#include "formats/sql/quote.h"
#include "formats/sql/token.h"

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

static bool is_comment_on(const archive_entry *entry, const char *tag_start)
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
            (entry_is(entry, "POLICY,ROW SECURITY") || is_comment_on(entry, "POLICY"))) ||
           (opts->no_publications &&
            (entry_is(entry, "PUBLICATION,PUBLICATION TABLE,PUBLICATION TABLES IN SCHEMA") ||
             is_comment_on(entry, "PUBLICATION"))) ||
           (opts->no_subscriptions && (entry_is(entry, "SUBSCRIPTION,SUBSCRIPTION TABLE") ||
                                       is_comment_on(entry, "SUBSCRIPTION")));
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

/*
 * --with-dependents. An entry may have a parent: the one relation that it is on, belongs to, or is
 * a partition of. Whatever has a named parent is named too. Dependencies alone can't tell the
 * parent: a rule also depends on the tables that it reads, and a table on one that it merely
 * inherits from.
 */

#define TABLE_TYPES "TABLE,FOREIGN TABLE,VIEW,MATERIALIZED VIEW"
#define RELATION_TYPES TABLE_TYPES ",SEQUENCE"
#define INDEX_TYPES "INDEX,CONSTRAINT"

/* These have their relation's own name. */
#define NAMESAKE_TYPES "TABLE DATA,MATERIALIZED VIEW DATA,SEQUENCE SET,ROW SECURITY"
#define TABLE_PART_TYPES                                                                           \
    INDEX_TYPES ",CHECK CONSTRAINT,FK CONSTRAINT,DEFAULT,TRIGGER,RULE,POLICY,STATISTICS"

typedef struct dependent {
    toc_choice *choice;
    struct dependent *parent, *first_child, *next_sibling;
    struct dependent *next_to_visit;
} dependent;

typedef struct dependents {
    toc_selection *all;
    arena memory;
    dependent *members; /* beside all->choices */
    name_map relations;
} dependents;

static dependent *member_of(const dependents *found, const toc_choice *one)
{
    return one ? &found->members[one - found->all->choices] : NULL;
}

static dependent *find_relation(const dependents *found, sql_name name)
{
    return name.name ? name_map_get(&found->relations, name.schema, name.name) : NULL;
}

static dependent *namesake(const dependents *found, const archive_entry *entry)
{
    return find_relation(found, (sql_name){entry->schema, entry->tag});
}

static dependent *first_table_needed(const dependents *found, const archive_entry *entry)
{
    for (size_t i = 0; i < entry->dependency_count; i++) {
        const toc_choice *needed = toc_select_find(found->all, entry->dependencies[i]);

        if (needed && entry_is(needed->entry, TABLE_TYPES))
            return member_of(found, needed);
    }
    return NULL;
}

static sql_name read_name(dependents *found, tokenizer from)
{
    sql_name name = {from.context->default_schema,
                     token_name(&found->memory, token_next(&from), from.context)};

    if (token_is_symbol(token_next(&from), '.'))
        name = (sql_name){name.name, token_name(&found->memory, token_next(&from), from.context)};
    return name;
}

/* Reads PARTITION OF parent, or ALTER TABLE ONLY parent ATTACH PARTITION. */
static dependent *partition_parent(dependents *found, const archive_entry *entry)
{
    const char *text = entry->create ? entry->create : "";
    sql_context context = toc_select_context(found->all, entry);
    tokenizer from = tokenizer_start(text, strlen(text), &context), altered = from;
    token last = {TOKEN_END, text, 0};

    for (token tok; (tok = token_next(&from)).kind != TOKEN_END; last = tok) {
        if (token_is_word(tok, "only"))
            altered = from;
        else if (token_is_word(last, "partition") && token_is_word(tok, "of"))
            return find_relation(found, read_name(found, from));
        else if (token_is_word(last, "attach") && token_is_word(tok, "partition"))
            return find_relation(found, read_name(found, altered));
    }
    return NULL;
}

static statement classify_first(dependents *found, const archive_entry *entry)
{
    const char *text = entry->create ? entry->create : "";
    sql_context context = toc_select_context(found->all, entry);
    size_t start, end = statement_find(&start, text, strlen(text), &context);
    statement about = {0};

    if (start < end)
        statement_classify(&about, &found->memory, text + start, end - start, &context);
    return about;
}

static void adopt(dependent *child, dependent *parent)
{
    if (!child || !parent || child->parent)
        return;
    child->parent = parent;
    child->next_sibling = parent->first_child;
    parent->first_child = child;
}

static void find_parent(dependents *found, dependent *child)
{
    const archive_entry *entry = child->choice->entry;

    if (entry_is(entry, "TABLE,FOREIGN TABLE")) {
        adopt(child, partition_parent(found, entry));
    } else if (entry_is(entry, "TABLE ATTACH")) {
        adopt(child, partition_parent(found, entry));
        adopt(namesake(found, entry), child->parent);
    } else if (entry_is(entry, "SEQUENCE")) {
        adopt(child, first_table_needed(found, entry));
    } else if (entry_is(entry, "SEQUENCE OWNED BY")) {
        /* Not the sequence itself: alone, that has no table to be owned by. */
        dependent *sequence = namesake(found, entry);

        adopt(child, sequence ? first_table_needed(found, sequence->choice->entry) : NULL);
    } else if (entry_is(entry, NAMESAKE_TYPES)) {
        adopt(child, namesake(found, entry));
    } else if (entry_is(entry, TABLE_PART_TYPES)) {
        statement about = classify_first(found, entry);

        adopt(child, about.table.name ? find_relation(found, about.table)
                                      : first_table_needed(found, entry));
    }
}

static bool is_schema_selected(const dump_options *opts, const archive_entry *entry)
{
    const char *schema = entry->schema ? entry->schema : "";

    return !text_list_has(&opts->excluded_schemas, schema) &&
           (opts->schemas.count == 0 || text_list_has(&opts->schemas, schema));
}

static void name_children(const dependents *found, dependent *root)
{
    root->next_to_visit = NULL;
    for (dependent *pending = root; pending;) {
        dependent *child = pending->first_child;

        pending->first_child = NULL; /* so that it is visited once, even in a cycle */
        pending = pending->next_to_visit;
        for (; child; child = child->next_sibling) {
            if (!is_schema_selected(found->all->opts, child->choice->entry))
                continue;
            child->choice->is_named = true;
            child->next_to_visit = pending;
            pending = child;
        }
    }
}

/* Whether the entry needs at least one of these types, and all that it needs of them are named. */
static bool needs_only_named(const dependents *found, const archive_entry *entry, const char *types)
{
    bool needs_any = false;

    for (size_t i = 0; i < entry->dependency_count; i++) {
        const toc_choice *needed = toc_select_find(found->all, entry->dependencies[i]);

        if (needed && entry_is(needed->entry, types)) {
            if (!needed->is_named)
                return false;
            needs_any = true;
        }
    }
    return needs_any;
}

static bool is_named_relation(const dependent *relation)
{
    return relation && relation->choice->is_named;
}

/* An entry that joins two relations comes only if both do. */
static void settle_link(dependents *found, toc_choice *one)
{
    const archive_entry *entry = one->entry;

    if (entry_is(entry, "INDEX ATTACH")) {
        one->is_named = needs_only_named(found, entry, INDEX_TYPES);
    } else if (one->is_named && entry_is(entry, "FK CONSTRAINT")) {
        statement about = classify_first(found, entry);

        one->is_named = about.referenced.name
                            ? is_named_relation(find_relation(found, about.referenced))
                            : needs_only_named(found, entry, TABLE_TYPES);
    }
}

/* Sets `is_named`. */
static int name_dependents(toc_selection *all, error *err)
{
    dependents found = {.all = all};

    found.members = arena_alloc(&found.memory, all->count, sizeof *found.members);
    if (!found.members)
        return error_no_memory(err);
    for (size_t i = 0; i < all->count; i++) {
        const archive_entry *entry = all->choices[i].entry;

        found.members[i].choice = &all->choices[i];
        if (entry_is(entry, RELATION_TYPES))
            name_map_put(&found.relations, &found.memory, entry->schema, entry->tag,
                         &found.members[i]);
    }
    for (size_t i = 0; i < all->count; i++)
        find_parent(&found, &found.members[i]);
    for (size_t i = 0; i < all->count; i++)
        if (all->choices[i].is_named)
            name_children(&found, &found.members[i]);
    for (size_t i = 0; i < all->count; i++)
        settle_link(&found, &all->choices[i]);

    int status = arena_check(&found.memory, err);
    arena_free(&found.memory);
    return status;
}

/* pg_restore's listing of an archive: written for --list, and read back for --use-list. */

static void list_fact(buffer *out, const char *label, const char *value)
{
    buffer_printf(out, ";     %s: ", label);
    spell_on_one_line(out, value, "");
    buffer_putc(out, '\n');
}

static void list_header(buffer *out, const archive_header *header)
{
    static const char *const formats[] = {
        [ARCHIVE_CUSTOM] = "CUSTOM", [ARCHIVE_DIRECTORY] = "DIRECTORY", [ARCHIVE_TAR] = "TAR"};

    buffer_puts(out, ";\n; Archive created at ");
    spell_time(out, header->created);
    buffer_putc(out, '\n');
    list_fact(out, "dbname", header->database);
    buffer_printf(out, ";     TOC Entries: %zu\n", header->entry_count);
    list_fact(out, "Compression", header->compression ? header->compression : "none");
    buffer_printf(out, ";     Dump Version: %d.%d-%d\n", header->version / 256,
                  header->version % 256, header->revision);
    list_fact(out, "Format", formats[header->format]);
    buffer_printf(out, ";     Integer: %d bytes\n", header->integer_size);
    buffer_printf(out, ";     Offset: %d bytes\n", header->offset_size);
    if (header->server_version)
        list_fact(out, "Dumped from database version", header->server_version);
    if (header->dumper_version)
        list_fact(out, "Dumped by pg_dump version", header->dumper_version);
    buffer_puts(out, ";\n;\n; Selected TOC Entries:\n;\n");
}

static void list_entry(buffer *out, const archive_entry *entry, bool verbose)
{
    const char *fields[] = {entry->type, entry->schema ? entry->schema : "-", entry->tag,
                            entry->owner};

    buffer_printf(out, "%d; %" PRIu32 " %" PRIu32, entry->id, entry->catalog, entry->oid);
    for (size_t i = 0; i < sizeof fields / sizeof *fields; i++) {
        buffer_putc(out, ' ');
        spell_on_one_line(out, fields[i], "");
    }
    if (verbose && entry->dependency_count) {
        buffer_puts(out, "\n;\tdepends on:");
        for (size_t i = 0; i < entry->dependency_count; i++)
            buffer_printf(out, " %d", entry->dependencies[i]);
    }
    buffer_putc(out, '\n');
}

void toc_list(buffer *out, const toc_selection *all)
{
    list_header(out, all->header);
    for (size_t i = 0; i < all->count; i++)
        if (all->opts->verbose || (all->order[i]->parts & ~(unsigned)PART_SETTING))
            list_entry(out, all->order[i]->entry, all->opts->verbose);
}

/* Leaves the start of the next line in `line`, which is all that matters of it. */
static int read_line(char *line, size_t size, bool *ended, stream *in, error *err)
{
    size_t kept = 0;

    for (;;) {
        const char *data, *newline;
        size_t length;

        if (stream_peek(&data, &length, in, 1, err))
            return -1;
        newline = length ? memchr(data, '\n', length) : NULL;
        for (size_t i = 0; i < length && data + i != newline && kept + 1 < size; i++)
            if (kept || !strchr(" \t\r", data[i]) || !data[i])
                line[kept++] = (char)(data[i] ? data[i] : '?');
        line[kept] = '\0';
        *ended = length == 0;
        if (*ended)
            return 0;
        stream_skip(in, newline ? (size_t)(newline - data) + 1 : length);
        if (newline)
            return 0;
    }
}

/* Of a line, only the number counts. An entry that is listed twice keeps its first place. */
static int take_line(toc_selection *all, size_t *listed, const char *line, error *err)
{
    char *end;
    long long id = strtoll(line, &end, 10);

    if (!*line || *line == ';')
        return 0;
    if (end == line) {
        error_set(err, "the line doesn't begin with an entry's number");
        return error_hint(err, "a comment begins with a semicolon");
    }

    toc_choice *one = id > 0 && id <= INT_MAX ? toc_select_find(all, (int)id) : NULL;
    if (!one)
        return error_set(err, "the archive has no entry %.*s", (int)(end - line), line);
    if (!one->is_listed)
        all->order[(*listed)++] = one;
    one->is_listed = true;
    return 0;
}

/* Unlisted entries go first: the database's own may still be wanted, and must precede the rest. */
static void put_unlisted_first(toc_selection *all, size_t listed)
{
    size_t placed = 0;

    memmove(all->order + (all->count - listed), all->order, listed * sizeof(toc_choice *));
    for (size_t i = 0; i < all->count; i++)
        if (!all->choices[i].is_listed)
            all->order[placed++] = &all->choices[i];
}

/* Sets `order` and `is_listed`. */
static int read_list(toc_selection *all, const char *path, error *err)
{
    size_t listed = 0;
    bool ended = false;
    stream *in;
    int status = stream_open_file(&in, path, -1, err);

    for (uint64_t number = 1; status == 0 && !ended; number++) {
        char line[64];

        if (read_line(line, sizeof line, &ended, in, err) || take_line(all, &listed, line, err))
            status = error_at(err, path, number);
    }
    stream_close(in);
    if (status == 0)
        put_unlisted_first(all, listed);
    return status;
}

int toc_select(toc_selection *out, const archive_header *header, const dump_options *opts,
               error *err)
{
    *out = (toc_selection){.header = header, .opts = opts, .count = header->entry_count};

    name_sets sets = make_sets(&out->memory, opts);
    if (index_entries(out, err) || read_settings(out, err) ||
        (opts->use_list && read_list(out, opts->use_list, err)))
        return -1;
    for (size_t i = 0; i < out->count; i++)
        match_names(&out->choices[i], &sets);
    if (check_sets(&sets, err) || (opts->with_dependents && name_dependents(out, err)))
        return -1;
    choose_parts(out, &sets);
    return arena_check(&out->memory, err);
}

void toc_select_free(toc_selection *all)
{
    arena_free(&all->memory);
}
