#include "formats/dump/script_select_rules.h"

#include <string.h>

#include "formats/base/bytes.h"
#include "formats/dump/script_select_text.h"

/* Lists of types, with a bar after each. */
#define RELATIONS "TABLE|VIEW|FOREIGN TABLE|MATERIALIZED VIEW|SEQUENCE|COLUMN|"
#define CONTENTS "TABLE DATA|MATERIALIZED VIEW DATA|SEQUENCE SET|"
#define ROUTINES "FUNCTION|PROCEDURE|AGGREGATE|ROUTINE|"
#define CONSTRAINTS "CONSTRAINT|CHECK CONSTRAINT|FK CONSTRAINT|"
#define LARGE_OBJECTS "LARGE OBJECT|BLOB|BLOBS|BLOB METADATA|"
#define PUBLICATIONS "PUBLICATION|PUBLICATION TABLE|PUBLICATION TABLES IN SCHEMA|"
#define DATABASES "DATABASE|DATABASE PROPERTIES|"
#define IN_NO_SCHEMA                                                                               \
    LARGE_OBJECTS DATABASES                                                                        \
        "SCHEMA|EXTENSION|ROLE|ROLE MEMBERSHIP|TABLESPACE|CAST|TRANSFORM|LANGUAGE|"                \
        "PROCEDURAL LANGUAGE|ACCESS METHOD|FOREIGN DATA WRAPPER|SERVER|FOREIGN SERVER|"            \
        "USER MAPPING|EVENT TRIGGER|PUBLICATION|SUBSCRIPTION|SUBSCRIPTION TABLE|DEFAULT ACL|"      \
        "PARAMETER|"

typedef enum part {
    PART_DEFINITION,
    PART_DATA,
    PART_STATISTICS,
} part;

/* The archive entry that a statement would be in, or that it would follow and depend on. */
typedef struct entry {
    const step *step;
    const char *type;
    sql_name name;   /* a routine's has its arguments */
    const char *key; /* among selector.post_data, with the schema; or NULL */
    dump_section section;
    part part;
} entry;

static bool is_among(const char *type, const char *types)
{
    size_t length = strlen(type);

    for (; *types; types = strchr(types, '|') + 1)
        if (strncmp(types, type, length) == 0 && types[length] == '|')
            return true;
    return false;
}

static bool selects_by_type(const dump_options *opts)
{
    return opts->tables.count || opts->indexes.count || opts->functions.count ||
           opts->triggers.count;
}

bool selects_by_name(const dump_options *opts)
{
    return selects_by_type(opts) || opts->schemas.count || opts->excluded_schemas.count;
}

static bool is_attribute(const statement *about)
{
    return about->kind == STATEMENT_OWNER || about->kind == STATEMENT_PRIVILEGE ||
           about->kind == STATEMENT_COMMENT || about->kind == STATEMENT_LABEL ||
           about->kind == STATEMENT_STATISTICS;
}

/* Relations and indexes share a name space, and statistics don't say which they are about. */
static const char *key_of(selector *rules, const entry *e)
{
    const char *table = e->step->about.table.name;

    if (!e->name.name)
        return NULL;
    if (is_among(e->type, CONSTRAINTS))
        return arena_printf(&rules->scratch, "constraint \"%s\" %s", table ? table : "",
                            e->name.name);
    if (is_among(e->type, RELATIONS "INDEX|STATISTICS DATA|"))
        return arena_printf(&rules->scratch, "relation %s", e->name.name);
    return arena_printf(&rules->scratch, "%s %s", is_among(e->type, ROUTINES) ? "routine" : e->type,
                        e->name.name);
}

static bool is_post_data(const selector *rules, const entry *e)
{
    return e->key && name_map_get(&rules->post_data, e->name.schema, e->key);
}

/* pg_dump puts off what depends on a post-data object, such as a view that needs a primary key. */
static void place_in_section(selector *rules, entry *e)
{
    const statement *about = &e->step->about;
    bool is_late = rules->is_past_data && rules->info->is_generated;

    if (about->kind == STATEMENT_DROP || is_among(e->type, DATABASES))
        return;
    if (is_attribute(about) && is_among(e->type, CONSTRAINTS) && !is_post_data(rules, e)) {
        /* It is written within CREATE TABLE or CREATE DOMAIN, and has no entry of its own. */
        e->type = about->table.name ? "TABLE" : "DOMAIN";
        e->name = about->table.name ? about->table : e->name;
        e->section = SECTION_PRE_DATA;
    } else if (is_post_data(rules, e) || (is_late && about->creates) ||
               (is_late && about->kind == STATEMENT_STATISTICS)) {
        e->section = SECTION_POST_DATA;
    }
    if (e->section != SECTION_POST_DATA || is_attribute(about))
        return;
    rules->is_past_data = true;
    if (e->key && (about->creates || is_among(e->type, CONSTRAINTS)))
        name_map_put(&rules->post_data, &rules->memory, e->name.schema, e->key, rules);
}

static entry entry_of(selector *rules, const step *st)
{
    const statement *about = &st->about;
    entry e = {st, about->type, about->object, NULL, about->section, PART_DEFINITION};

    if (about->table.name && (!e.name.name || is_among(e.type, "COLUMN|TABLE DATA|")))
        e.name = about->table;
    if (!e.name.schema)
        e.name.schema = about->table.schema;
    if (e.name.name && is_among(e.type, ROUTINES))
        e.name.name = step_signature(st, &rules->scratch, rules->context);

    if (about->kind == STATEMENT_STATISTICS)
        e.part = PART_STATISTICS;
    else if (st->kind == STEP_COPY || is_among(e.type, LARGE_OBJECTS "TABLE DATA|SEQUENCE SET|"))
        e.part = PART_DATA;
    e.key = key_of(rules, &e);
    place_in_section(rules, &e);
    return e;
}

static bool is_switched_off(const selector *rules, const step *st)
{
    const dump_options *opts = rules->opts;
    const statement *about = &st->about;
    const char *type = about->type;

    if (about->kind == STATEMENT_SET) {
        const char *name = about->object.name ? about->object.name : "";

        return (opts->no_tablespaces && strcmp(name, "default_tablespace") == 0) ||
               (opts->no_table_access_method && strcmp(name, "default_table_access_method") == 0);
    }

    bool alters = about->kind == STATEMENT_ALTER || about->kind == STATEMENT_GLOBAL;
    return (opts->no_owner && about->kind == STATEMENT_OWNER) ||
           (opts->no_privileges && about->kind == STATEMENT_PRIVILEGE &&
            !is_among(type, "ROLE|ROLE MEMBERSHIP|")) ||
           (opts->no_comments && about->kind == STATEMENT_COMMENT) ||
           (opts->no_security_labels && about->kind == STATEMENT_LABEL) ||
           (opts->no_policies && is_among(type, "POLICY|ROW SECURITY|")) ||
           (opts->no_publications && is_among(type, PUBLICATIONS)) ||
           (opts->no_subscriptions && is_among(type, "SUBSCRIPTION|SUBSCRIPTION TABLE|")) ||
           (opts->no_tablespaces && is_among(type, "TABLESPACE|")) ||
           (opts->no_tablespaces && alters &&
            step_has_words(st, "SET TABLESPACE", rules->context)) ||
           (opts->no_table_access_method && alters &&
            step_has_words(st, "SET ACCESS METHOD", rules->context));
}

static bool is_part_wanted(const dump_options *opts, const entry *e)
{
    if (opts->sections && !(opts->sections & e->section))
        return false;
    if (e->part == PART_STATISTICS)
        return !opts->no_statistics;
    return e->part == PART_DATA ? !opts->no_data : !opts->no_schema;
}

/* Notes the match, for selector_finish(). */
static bool matches(selector *rules, const char *flag, const text_list *names, const char *name)
{
    if (!name || !text_list_has(names, name))
        return false;
    name_map_put(&rules->matched, &rules->memory, flag, name, rules);
    return true;
}

static bool matches_routine(selector *rules, const entry *e)
{
    const text_list *names = &rules->opts->functions;
    const char *name = e->name.name;
    size_t length = strlen(name);

    /* An aggregate of no arguments is name(*), except to GRANT. */
    return matches(rules, "function", names, name) ||
           (name[length - 2] == '(' &&
            matches(rules, "function", names,
                    arena_printf(&rules->scratch, "%.*s*)", (int)length - 1, name)));
}

/* An archive calls a trigger by its table's name and its own. */
static bool matches_trigger(selector *rules, const entry *e)
{
    const text_list *names = &rules->opts->triggers;
    const char *table = e->step->about.table.name;

    return table && matches(rules, "trigger", names,
                            arena_printf(&rules->scratch, "%s %s", table, e->name.name));
}

static bool matches_type_and_name(selector *rules, const entry *e)
{
    const dump_options *opts = rules->opts;

    if (!e->name.name || rules->scratch.broken)
        return false;
    if (e->part == PART_STATISTICS)
        return text_list_has(&opts->tables, e->name.name) ||
               text_list_has(&opts->indexes, e->name.name);
    if (is_among(e->type, RELATIONS CONTENTS))
        return matches(rules, "table", &opts->tables, e->name.name);
    if (is_among(e->type, "INDEX|"))
        return matches(rules, "index", &opts->indexes, e->name.name);
    if (is_among(e->type, ROUTINES))
        return matches_routine(rules, e);
    return is_among(e->type, "TRIGGER|") && matches_trigger(rules, e);
}

/* As in an archive, a schema is not in itself: -n doesn't create it, and -N does. */
static bool matches_schemas(selector *rules, const entry *e)
{
    const dump_options *opts = rules->opts;
    bool is_schema = is_among(e->type, "SCHEMA|");
    const char *name = is_schema ? e->name.name : e->name.schema;

    if (!is_schema && is_among(e->type, IN_NO_SCHEMA) && !is_among(e->type, "DEFAULT ACL|"))
        name = NULL;

    bool is_included = matches(rules, "schema", &opts->schemas, name);
    bool is_excluded = matches(rules, "excluded schema", &opts->excluded_schemas, name);
    if (is_schema)
        return !opts->schemas.count;
    return (is_included || !opts->schemas.count) && !is_excluded;
}

static relative *find(selector *rules, sql_name name)
{
    return family_find(&rules->family, &rules->memory, name);
}

static void tie(selector *rules, sql_name dependent, sql_name owner)
{
    family_tie(&rules->family, &rules->memory, find(rules, dependent), find(rules, owner));
}

/* Learns what the statement ties together, and returns the relation that it stands or falls with.
 */
static relative *learn_family(selector *rules, const entry *e)
{
    const statement *about = &e->step->about;

    if (is_among(e->type, PUBLICATIONS "SUBSCRIPTION TABLE|"))
        return NULL;
    if (is_among(e->type, "STATISTICS|") && e->key) {
        sql_name own = {e->name.schema, e->key};

        tie(rules, own, about->table);
        return find(rules, own);
    }
    if (about->kind == STATEMENT_INDEX || about->kind == STATEMENT_KEY ||
        is_among(e->type, "SEQUENCE|SEQUENCE OWNED BY|"))
        tie(rules, e->name, about->table);
    if (is_among(e->type, "TABLE ATTACH|")) {
        tie(rules, e->name, about->table);
        return find(rules, about->table);
    }
    if (e->part == PART_STATISTICS || is_among(e->type, "INDEX|INDEX ATTACH|"))
        return find(rules, e->name);
    if (about->table.name)
        return find(rules, about->table);
    return is_among(e->type, RELATIONS CONTENTS) ? find(rules, e->name) : NULL;
}

static verdict judge_names(selector *rules, const entry *e)
{
    const dump_options *opts = rules->opts;
    const statement *about = &e->step->about;

    /* As under -C. But dropping the database would destroy all that isn't selected. */
    if (is_among(e->type, DATABASES))
        return (verdict){.is_wanted = !selects_by_name(opts) ||
                                      !step_has_words(e->step, "DROP DATABASE", rules->context)};

    bool is_in_schemas = matches_schemas(rules, e);
    bool is_named = is_in_schemas && (!selects_by_type(opts) || matches_type_and_name(rules, e));
    if (!opts->with_dependents || !opts->tables.count)
        return (verdict){.is_wanted = is_named};

    relative *owner = learn_family(rules, e);
    if (is_named && is_among(e->type, RELATIONS CONTENTS))
        family_join(&rules->family, find(rules, e->name));
    if (is_named || !owner)
        return (verdict){.is_wanted = is_named};
    if (e->name.schema && text_list_has(&opts->excluded_schemas, e->name.schema))
        return (verdict){.is_wanted = false};
    return (verdict){.is_wanted = true, .needs = {owner, find(rules, about->referenced)}};
}

static bool mentions_any(const step *st, const text_list *names)
{
    for (size_t i = 0; i < names->count; i++)
        if (step_mentions(st, names->items[i]))
            return true;
    return false;
}

static verdict refuse(const char *reason)
{
    return (verdict){.is_wanted = true, .refusal = reason};
}

/*
 * It may define things, change rows or both, so under a choice between those neither running it
 * nor passing over it in silence is safe.
 */
static verdict judge_unknown(const selector *rules, const step *st)
{
    const dump_options *opts = rules->opts;

    if (selects_by_type(opts) || opts->schemas.count) {
        if (!mentions_any(st, opts->tables.count ? &opts->tables : &opts->schemas))
            return (verdict){.is_wanted = false};
        return refuse("it has a selected name in it, but what it acts on is not known");
    }
    if (opts->excluded_schemas.count)
        return refuse("the schema that it acts on is not known");
    if (opts->no_schema || opts->no_data ||
        (opts->sections && opts->sections != (SECTION_PRE_DATA | SECTION_DATA | SECTION_POST_DATA)))
        return refuse("whether it is a definition or data is not known");
    return (verdict){.is_wanted = true};
}

static bool lacks_schema(const selector *rules, const entry *e)
{
    const dump_options *opts = rules->opts;

    return (opts->schemas.count || opts->excluded_schemas.count) && !e->name.schema &&
           !is_among(e->type, IN_NO_SCHEMA);
}

/* As pg_restore does, this takes a dump with no definitions for one that was restored with -a. */
static bool restores_only_data(const selector *rules)
{
    return rules->opts->no_schema || rules->opts->sections == SECTION_DATA ||
           !rules->has_definitions;
}

static verdict judge_entry(selector *rules, const step *st)
{
    entry e = entry_of(rules, st);
    bool is_wanted = is_part_wanted(rules->opts, &e) && !is_switched_off(rules, st);

    if (lacks_schema(rules, &e)) {
        bool is_named = !selects_by_type(rules->opts) || matches_type_and_name(rules, &e);

        return is_wanted && is_named ? refuse("it doesn't name its object's schema") : (verdict){0};
    }

    verdict judged = judge_names(rules, &e);
    rules->has_definitions |= e.part == PART_DEFINITION && !is_among(e.type, DATABASES);
    if (!is_wanted)
        return (verdict){.is_wanted = false};
    judged.disables_triggers = rules->opts->disable_triggers && restores_only_data(rules) &&
                               (st->kind == STEP_COPY || st->about.kind == STATEMENT_INSERT);
    return judged;
}

static verdict judge_statement(selector *rules, const step *st)
{
    switch (st->about.kind) {
    case STATEMENT_SET:
    case STATEMENT_SESSION:
    case STATEMENT_BEGIN:
    case STATEMENT_COMMIT:
    case STATEMENT_ROLLBACK:
        return (verdict){.is_wanted = !is_switched_off(rules, st)};
    default:
        if (st->about.type[0] && st->about.section)
            return judge_entry(rules, st);
        return is_switched_off(rules, st) ? (verdict){0} : judge_unknown(rules, st);
    }
}

int selector_judge(verdict *out, selector *rules, const step *st, error *err)
{
    *out = (verdict){.is_wanted = true};
    if (st->kind == STEP_CONNECT && st->text) {
        rules->family = (family){0};
        rules->post_data = (name_map){0};
        rules->is_past_data = rules->has_definitions = false;
    }
    if (st->kind != STEP_SQL && st->kind != STEP_COPY)
        return 0;

    arena_free(&rules->scratch);
    *out = judge_statement(rules, st);
    if (rules->family.late) {
        const char *name = rules->family.late->name;

        error_set(err, "\"%s\" is tied to a selected table only after it was left out", name);
        error_hint(err, "select it too, with --table (-t)");
        return error_at(err, "", st->line);
    }
    return arena_check(&rules->scratch, err) || arena_check(&rules->memory, err) ? -1 : 0;
}

void selector_start(selector *out, const dump_options *opts, const dump_info *info,
                    const sql_context *context)
{
    *out = (selector){.opts = opts, .info = info, .context = context};
}

/*
 * No name is known to be absent before the end: pg_dump may put off a view or a function until
 * after the data, and an extension's table has data and no definition.
 */
int selector_finish(selector *rules, error *err)
{
    const dump_options *opts = rules->opts;
    const struct {
        const char *flag;
        const text_list *names;
    } lists[] = {
        {"schema", &opts->schemas},     {"excluded schema", &opts->excluded_schemas},
        {"table", &opts->tables},       {"index", &opts->indexes},
        {"function", &opts->functions}, {"trigger", &opts->triggers},
    };

    for (size_t i = 0; i < COUNT_OF(lists); i++) {
        for (size_t j = 0; j < lists[i].names->count; j++) {
            const char *name = lists[i].names->items[j];

            if (!name_map_get(&rules->matched, lists[i].flag, name))
                return error_set(err, "%s \"%s\" is not in the dump", lists[i].flag, name);
        }
    }
    return 0;
}

void selector_free(selector *rules)
{
    arena_free(&rules->memory);
    arena_free(&rules->scratch);
}

bool verdict_is_open(const verdict *judged)
{
    for (size_t i = 0; i < COUNT_OF(judged->needs); i++)
        if (judged->needs[i] && !judged->needs[i]->is_member)
            return true;
    return false;
}

bool verdict_settle(const verdict *judged)
{
    if (!verdict_is_open(judged))
        return judged->is_wanted;
    for (size_t i = 0; i < COUNT_OF(judged->needs); i++)
        if (judged->needs[i] && !judged->needs[i]->is_member)
            judged->needs[i]->was_left_out = true;
    return false;
}
