#include "formats/dump/select/entry.h"

#include <string.h>

#include "formats/dump/select/edit.h"

bool type_is_among(const char *type, const char *types)
{
    size_t length = strlen(type);

    for (; *types; types = strchr(types, '|') + 1)
        if (strncmp(types, type, length) == 0 && types[length] == '|')
            return true;
    return false;
}

static bool is_attribute(const statement *about)
{
    return about->kind == STATEMENT_OWNER || about->kind == STATEMENT_PRIVILEGE ||
           about->kind == STATEMENT_COMMENT || about->kind == STATEMENT_LABEL ||
           about->kind == STATEMENT_STATISTICS;
}

/* Relations and indexes share a name space, and statistics don't say which they are about. */
static const char *key_of(entry_finder *finder, const script_entry *e)
{
    const char *table = e->step->about.table.name;

    if (!e->name.name || e->part == PART_DATA)
        return NULL;
    if (type_is_among(e->type, CONSTRAINTS))
        return arena_printf(finder->scratch, "constraint \"%s\" %s", table ? table : "",
                            e->name.name);
    if (type_is_among(e->type, RELATIONS "INDEX|STATISTICS DATA|"))
        return arena_printf(finder->scratch, "relation %s", e->name.name);
    return arena_printf(finder->scratch, "%s %s",
                        type_is_among(e->type, ROUTINES) ? "routine" : e->type, e->name.name);
}

static bool is_post_data(const entry_finder *finder, const script_entry *e)
{
    return e->key && name_map_get(&finder->post_data, e->name.schema, e->key);
}

/* pg_dump puts off what depends on a post-data object, such as a view that needs a primary key. */
static void place_in_section(entry_finder *finder, script_entry *e)
{
    const statement *about = &e->step->about;
    bool is_late = finder->is_past_data && finder->info->is_generated;

    if (about->kind == STATEMENT_DROP || type_is_among(e->type, DATABASES))
        return;
    if (is_attribute(about) && type_is_among(e->type, CONSTRAINTS) && !is_post_data(finder, e)) {
        /* It is written within CREATE TABLE or CREATE DOMAIN, and has no entry of its own. */
        e->type = about->table.name ? "TABLE" : "DOMAIN";
        e->name = about->table.name ? about->table : e->name;
        e->section = SECTION_PRE_DATA;
    } else if (is_post_data(finder, e) || (is_late && about->creates) ||
               (is_late && about->kind == STATEMENT_STATISTICS)) {
        e->section = SECTION_POST_DATA;
    }
    if (e->section != SECTION_POST_DATA || is_attribute(about))
        return;

    /* Among the drops of pg_dump --clean stands the one for a view's rule, which is a CREATE. */
    finder->is_past_data |= about->kind != STATEMENT_OTHER;
    if (e->key && (about->creates || type_is_among(e->type, CONSTRAINTS)))
        name_map_put(&finder->post_data, finder->memory, e->name.schema, e->key, finder);
}

/* Before 14, attaching a partition was part of its table's entry. */
static bool attaches_within_table(const dump_info *info)
{
    return info->is_generated && info->writer_version > 0 && info->writer_version < 14;
}

/* Where the statement alone doesn't tell its entry's type. */
static void correct_type(entry_finder *finder, script_entry *e)
{
    const step *st = e->step;

    if (type_is_among(e->type, "ROLE|") && step_has_words(st, "IN DATABASE", finder->context)) {
        e->type = "DATABASE PROPERTIES";
    } else if (type_is_among(e->type, "RULE|") && !finder->info->is_generated &&
               step_begins_with(st, "CREATE OR REPLACE VIEW", finder->context)) {
        *e = (script_entry){st, "VIEW", st->about.table, .section = SECTION_PRE_DATA};
    } else if (type_is_among(e->type, "TABLE ATTACH|") && attaches_within_table(finder->info)) {
        e->type = "TABLE";
    } else if (type_is_among(e->type, "INDEX|") && st->about.kind == STATEMENT_ALTER) {
        /* CLUSTER ON, say, may name the index of a key. */
        script_entry key = *e;

        key.type = "CONSTRAINT";
        key.key = key_of(finder, &key);
        if (is_post_data(finder, &key))
            *e = key;
    }
}

script_entry entry_of(entry_finder *finder, const step *st)
{
    const statement *about = &st->about;
    script_entry e = {st, about->type, about->object, .section = about->section};

    if (about->table.name && (!e.name.name || type_is_among(e.type, "COLUMN|")))
        e.name = about->table;
    if (about->kind == STATEMENT_STATISTICS)
        e.part = PART_STATISTICS;
    else if (type_is_among(e.type, LARGE_OBJECTS "TABLE DATA|SEQUENCE SET|"))
        e.part = PART_DATA;
    if (type_is_among(e.type, "TABLE ATTACH|"))
        e.parent = about->table;
    else if (about->creates && type_is_among(e.type, "TABLE|FOREIGN TABLE|"))
        e.parent = step_partition_of(st, finder->scratch, finder->context);
    correct_type(finder, &e);
    e.key = key_of(finder, &e);
    place_in_section(finder, &e);
    return e;
}
