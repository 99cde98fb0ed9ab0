/*
 * --with-dependents. An entry may have a host: the one relation that it is on, belongs to, or is a
 * partition of. Whatever has a named host is named too. Dependencies alone can't tell the host: a
 * rule also depends on the tables that it reads, and an heir on its parent as a partition does.
 */
#include "formats/base/name_map.h"
#include "formats/dump/archive/toc_select.h"
#include "formats/sql/token.h"

#define TABLE_TYPES "TABLE,FOREIGN TABLE,VIEW,MATERIALIZED VIEW"
#define RELATION_TYPES TABLE_TYPES ",SEQUENCE"
#define INDEX_TYPES "INDEX,CONSTRAINT"

/* These have their relation's own name. */
#define NAMESAKE_TYPES "TABLE DATA,MATERIALIZED VIEW DATA,SEQUENCE SET,ROW SECURITY"
#define FITTING_TYPES                                                                              \
    INDEX_TYPES ",CHECK CONSTRAINT,FK CONSTRAINT,DEFAULT,TRIGGER,RULE,POLICY,STATISTICS"

typedef struct dependent {
    toc_choice *choice;
    struct dependent *host, *first_guest, *next_guest;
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

static void adopt(dependent *guest, dependent *host)
{
    if (!guest || !host || guest->host)
        return;
    guest->host = host;
    guest->next_guest = host->first_guest;
    host->first_guest = guest;
}

static void find_host(dependents *found, dependent *guest)
{
    const archive_entry *entry = guest->choice->entry;

    if (entry_is(entry, "TABLE,FOREIGN TABLE")) {
        adopt(guest, partition_parent(found, entry));
    } else if (entry_is(entry, "TABLE ATTACH")) {
        adopt(guest, partition_parent(found, entry));
        adopt(namesake(found, entry), guest->host);
    } else if (entry_is(entry, "SEQUENCE")) {
        adopt(guest, first_table_needed(found, entry));
    } else if (entry_is(entry, "SEQUENCE OWNED BY")) {
        /* Not the sequence itself: alone, that has no table to be owned by. */
        dependent *sequence = namesake(found, entry);

        adopt(guest, sequence ? first_table_needed(found, sequence->choice->entry) : NULL);
    } else if (entry_is(entry, NAMESAKE_TYPES)) {
        adopt(guest, namesake(found, entry));
    } else if (entry_is(entry, FITTING_TYPES)) {
        statement about = classify_first(found, entry);

        adopt(guest, about.table.name ? find_relation(found, about.table)
                                      : first_table_needed(found, entry));
    }
}

static bool is_in_wanted_schema(const dump_options *opts, const archive_entry *entry)
{
    const char *schema = entry->schema ? entry->schema : "";

    return !text_list_has(&opts->excluded_schemas, schema) &&
           (opts->schemas.count == 0 || text_list_has(&opts->schemas, schema));
}

static void name_guests(const dependents *found, dependent *root)
{
    root->next_to_visit = NULL;
    for (dependent *pending = root; pending;) {
        dependent *guest = pending->first_guest;

        pending->first_guest = NULL; /* so that it is visited once, even in a cycle */
        pending = pending->next_to_visit;
        for (; guest; guest = guest->next_guest) {
            if (!is_in_wanted_schema(found->all->opts, guest->choice->entry))
                continue;
            guest->choice->is_named = true;
            guest->next_to_visit = pending;
            pending = guest;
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

static bool is_named(const dependent *relation)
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

        one->is_named = about.referenced.name ? is_named(find_relation(found, about.referenced))
                                              : needs_only_named(found, entry, TABLE_TYPES);
    }
}

int toc_name_dependents(toc_selection *all, error *err)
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
        find_host(&found, &found.members[i]);
    for (size_t i = 0; i < all->count; i++)
        if (all->choices[i].is_named)
            name_guests(&found, &found.members[i]);
    for (size_t i = 0; i < all->count; i++)
        settle_link(&found, &all->choices[i]);

    int status = arena_check(&found.memory, err);
    arena_free(&found.memory);
    return status;
}
