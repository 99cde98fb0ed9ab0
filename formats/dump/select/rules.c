#include "formats/dump/select/rules.h"

#include <string.h>

#include "formats/base/bytes.h"
#include "formats/dump/select/edit.h"

static bool selects_by_type(const dump_options *opts)
{
    return opts->tables.count || opts->indexes.count || opts->functions.count ||
           opts->triggers.count;
}

bool selects_by_name(const dump_options *opts)
{
    return selects_by_type(opts) || opts->schemas.count || opts->excluded_schemas.count;
}

static bool selects_by_part(const dump_options *opts)
{
    const unsigned all = SECTION_PRE_DATA | SECTION_DATA | SECTION_POST_DATA;

    return opts->no_schema || opts->no_data || (opts->sections && opts->sections != all);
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

    return (opts->no_owner && about->kind == STATEMENT_OWNER) ||
           (opts->no_privileges && about->kind == STATEMENT_PRIVILEGE &&
            !type_is_among(type, "ROLE|")) ||
           (opts->no_comments && about->kind == STATEMENT_COMMENT) ||
           (opts->no_security_labels && about->kind == STATEMENT_LABEL) ||
           (opts->no_policies && type_is_among(type, "POLICY|ROW SECURITY|")) ||
           (opts->no_publications && type_is_among(type, PUBLICATIONS)) ||
           (opts->no_subscriptions && type_is_among(type, "SUBSCRIPTION|")) ||
           (opts->no_tablespaces && type_is_among(type, "TABLESPACE|")) ||
           (opts->no_tablespaces && step_only_sets(st, "TABLESPACE", rules->context)) ||
           (opts->no_table_access_method && step_only_sets(st, "ACCESS METHOD", rules->context));
}

static bool is_part_wanted(const dump_options *opts, const script_entry *e)
{
    if (opts->sections && !(opts->sections & e->section))
        return false;
    if (e->part == PART_STATISTICS)
        return !opts->no_statistics;
    return e->part == PART_DATA ? !opts->no_data : !opts->no_schema;
}

/* Notes the match, for selector_finish(). */
static bool matches(selector *rules, const char *noun, const text_list *names, const char *name)
{
    if (!name || !text_list_has(names, name))
        return false;
    name_map_put(&rules->matched, &rules->memory, noun, name, rules);
    return true;
}

static bool matches_routine(selector *rules, const script_entry *e)
{
    const text_list *names = &rules->opts->functions;
    const char *name = e->name.name;
    size_t length = strlen(name);

    /* An aggregate of no arguments is name(*), except to GRANT. */
    return matches(rules, "function", names, name) ||
           (length > 2 && name[length - 2] == '(' &&
            matches(rules, "function", names,
                    arena_printf(&rules->scratch, "%.*s*)", (int)length - 1, name)));
}

/* An archive calls a trigger by its table's name and its own. */
static bool matches_trigger(selector *rules, const script_entry *e)
{
    const text_list *names = &rules->opts->triggers;
    const char *table = e->step->about.table.name;

    return table && matches(rules, "trigger", names,
                            arena_printf(&rules->scratch, "%s %s", table, e->name.name));
}

static bool matches_type_and_name(selector *rules, const script_entry *e)
{
    const dump_options *opts = rules->opts;

    if (!e->name.name || rules->scratch.broken)
        return false;
    if (e->part == PART_STATISTICS)
        return matches(rules, "table", &opts->tables, e->name.name) ||
               matches(rules, "index", &opts->indexes, e->name.name);
    if (type_is_among(e->type, RELATIONS DATA_TYPES))
        return matches(rules, "table", &opts->tables, e->name.name);
    if (type_is_among(e->type, "INDEX|"))
        return matches(rules, "index", &opts->indexes, e->name.name);
    if (type_is_among(e->type, ROUTINES))
        return matches_routine(rules, e);
    return type_is_among(e->type, "TRIGGER|") && matches_trigger(rules, e);
}

/* As in an archive, a schema is not in itself: -n doesn't create it, and -N does. */
static bool matches_schemas(selector *rules, const script_entry *e)
{
    const dump_options *opts = rules->opts;
    bool is_schema = type_is_among(e->type, "SCHEMA|");
    const char *name = is_schema ? e->name.name : e->name.schema;
    bool is_included = matches(rules, "schema", &opts->schemas, name);
    bool is_excluded = matches(rules, "schema", &opts->excluded_schemas, name);
    if (is_schema)
        return !opts->schemas.count;
    return (is_included || !opts->schemas.count) && !is_excluded;
}

static dependent_object *find(selector *rules, sql_name name)
{
    return dependents_find(&rules->dependents, &rules->memory, name);
}

static void tie(selector *rules, sql_name dependent, sql_name owner)
{
    dependents_tie(&rules->dependents, &rules->memory, find(rules, dependent), find(rules, owner));
}

/* Learns what the statement ties together, and returns the relation that it stands or falls with.
 */
static dependent_object *learn_dependents(selector *rules, const script_entry *e)
{
    const statement *about = &e->step->about;

    if (type_is_among(e->type, PUBLICATIONS))
        return NULL;
    if (type_is_among(e->type, "STATISTICS|") && e->key) {
        sql_name own = {e->name.schema, e->key};

        tie(rules, own, about->table);
        return find(rules, own);
    }
    if (about->kind == STATEMENT_INDEX || about->kind == STATEMENT_KEY ||
        type_is_among(e->type, "SEQUENCE|SEQUENCE OWNED BY|"))
        tie(rules, e->name, about->table);
    if (e->parent.name)
        tie(rules, e->name, e->parent);
    if (e->part == PART_STATISTICS || type_is_among(e->type, "INDEX|INDEX ATTACH|"))
        return find(rules, e->name);
    if (about->table.name)
        return find(rules, about->table);
    return type_is_among(e->type, RELATIONS DATA_TYPES) ? find(rules, e->name) : NULL;
}

/* pg_dumpall first makes a template fit to be dropped, with an UPDATE. */
static bool drops_database(const selector *rules, const step *st)
{
    return step_begins_with(st, "DROP", rules->context) ||
           step_begins_with(st, "UPDATE", rules->context);
}

static select_verdict decide_names(selector *rules, const script_entry *e)
{
    const dump_options *opts = rules->opts;
    const statement *about = &e->step->about;

    /* As under -C. But dropping the database would destroy all that isn't selected. */
    if (type_is_among(e->type, DATABASES))
        return (select_verdict){.is_wanted =
                                    !selects_by_name(opts) || !drops_database(rules, e->step)};

    bool is_in_schemas = matches_schemas(rules, e);
    bool is_named = is_in_schemas && (!selects_by_type(opts) || matches_type_and_name(rules, e));
    if (!opts->with_dependents || !opts->tables.count || !is_in_schemas)
        return (select_verdict){.is_wanted = is_named};

    dependent_object *owner = learn_dependents(rules, e);
    if (is_named && type_is_among(e->type, RELATIONS DATA_TYPES))
        dependents_join(&rules->dependents, find(rules, e->name));
    if (is_named || !owner)
        return (select_verdict){.is_wanted = is_named};
    return (select_verdict){.is_wanted = true, .needs = {owner, find(rules, about->referenced)}};
}

static bool mentions_any(const step *st, const text_list *names)
{
    for (size_t i = 0; i < names->count; i++)
        if (step_mentions(st, names->items[i]))
            return true;
    return false;
}

static select_verdict refuse(const char *reason)
{
    return (select_verdict){.is_wanted = true, .refusal = reason};
}

/*
 * It may define things, change rows or both, so under a choice between those neither running it
 * nor passing over it in silence is safe.
 */
static select_verdict decide_unknown(const selector *rules, const step *st)
{
    const dump_options *opts = rules->opts;

    if (selects_by_type(opts) || opts->schemas.count) {
        if (!mentions_any(st, opts->tables.count ? &opts->tables : &opts->schemas))
            return (select_verdict){.is_wanted = false};
        return refuse("it has a selected name in it, but what it acts on is not known");
    }
    if (opts->excluded_schemas.count)
        return refuse("the schema that it acts on is not known");
    if (selects_by_part(opts))
        return refuse("whether it is a definition or data is not known");
    return (select_verdict){.is_wanted = true};
}

static bool lacks_schema(const selector *rules, const script_entry *e)
{
    const dump_options *opts = rules->opts;

    return (opts->schemas.count || opts->excluded_schemas.count) && !e->name.schema &&
           !type_is_among(e->type, MAY_HAVE_NO_SCHEMA);
}

/* As pg_restore does, this takes a dump with no definitions for one that was restored with -a. */
static bool restores_only_data(const selector *rules)
{
    return rules->opts->no_schema || rules->opts->sections == SECTION_DATA ||
           !rules->has_definitions;
}

/*
 * pg_dump may send a partition's rows through its root, and then says which partition they are from
 * only in a comment. True for the first such statement of a root that has a selected partition.
 */
static bool hides_selected_rows(selector *rules, const script_entry *e,
                                const select_verdict *judged)
{
    script_dependents *ancestors = &rules->ancestors;
    bool is_selected = judged->is_wanted && !verdict_is_open(judged);

    if (!selects_by_name(rules->opts) ||
        !type_is_among(e->type, "TABLE|FOREIGN TABLE|TABLE ATTACH|TABLE DATA|"))
        return false;

    dependent_object *table = dependents_find(ancestors, &rules->memory, e->name);
    dependents_tie(ancestors, &rules->memory, dependents_find(ancestors, &rules->memory, e->parent),
                   table);
    if (is_selected && e->step->about.creates)
        dependents_join(ancestors, table);
    if (is_selected || !table || !table->is_member || table->was_left_out ||
        !step_has_rows(e->step, rules->context))
        return false;
    table->was_left_out = true;
    return true;
}

static select_verdict decide_entry(selector *rules, const step *st)
{
    script_entry e = entry_of(&rules->entries, st);
    bool is_wanted = is_part_wanted(rules->opts, &e) && !is_switched_off(rules, st);

    if (lacks_schema(rules, &e)) {
        bool is_named = !selects_by_type(rules->opts) || matches_type_and_name(rules, &e);

        return is_wanted && is_named ? refuse("it doesn't name its object's schema")
                                     : (select_verdict){0};
    }

    select_verdict judged = decide_names(rules, &e);
    if (hides_selected_rows(rules, &e, &judged) && is_wanted)
        return refuse("it fills a table that isn't selected, but whose partition is");
    rules->has_definitions |= e.part == PART_DEFINITION && !type_is_among(e.type, DATABASES);
    if (!is_wanted)
        return (select_verdict){.is_wanted = false};
    judged.disables_triggers = rules->opts->disable_triggers && restores_only_data(rules) &&
                               step_has_rows(st, rules->context);
    return judged;
}

/* Some statements have a type, and yet do more than an entry of that type would. */
static bool is_attributed(const selector *rules, const step *st)
{
    const statement *about = &st->about;

    if (about->kind != STATEMENT_OTHER)
        return true;
    if (!about->object.name && !about->table.name)
        return false;
    if (step_begins_with(st, "DROP", rules->context) ||
        step_begins_with(st, "CREATE SCHEMA", rules->context))
        return !selects_by_name(rules->opts);

    /* CREATE TABLE AS is both a definition and data. */
    return !(about->creates && type_is_among(about->type, "TABLE|") &&
             selects_by_part(rules->opts));
}

static select_verdict decide_statement(selector *rules, const step *st)
{
    switch (st->about.kind) {
    case STATEMENT_SET:
    case STATEMENT_SESSION:
    case STATEMENT_BEGIN:
    case STATEMENT_COMMIT:
    case STATEMENT_ROLLBACK:
        return (select_verdict){.is_wanted = !is_switched_off(rules, st)};
    default:
        if (is_attributed(rules, st))
            return decide_entry(rules, st);
        return is_switched_off(rules, st) ? (select_verdict){0} : decide_unknown(rules, st);
    }
}

static void enter_database(selector *rules)
{
    rules->dependents = rules->ancestors = (script_dependents){0};
    rules->entries =
        (entry_finder){rules->info, rules->context, &rules->memory, .scratch = &rules->scratch};
    rules->has_definitions = false;
}

int selector_decide(select_verdict *out, selector *rules, const step *st, error *err)
{
    *out = (select_verdict){.is_wanted = true};
    if (st->kind == STEP_CONNECT && st->text)
        enter_database(rules);
    if (st->kind != STEP_SQL && st->kind != STEP_COPY)
        return 0;

    arena_free(&rules->scratch);
    *out = decide_statement(rules, st);
    if (rules->dependents.late) {
        const char *name = rules->dependents.late->name;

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
    enter_database(out);
}

static int check_found(selector *rules, const char *noun, const text_list *names, error *err)
{
    for (size_t i = 0; i < names->count; i++) {
        const char *name = names->items[i];

        if (name_map_get(&rules->matched, noun, name))
            continue;
        error_set(err, "%s \"%s\" not found", noun, name);
        if (names == &rules->opts->triggers)
            return error_hint(err, "write the table's name, a space, and the trigger's");
        if (names == &rules->opts->functions)
            return error_hint(err, "write it with its argument types, as in f(integer, text)");
        return error_hint(err, "write the name alone, in its own case, with no quotes");
    }
    return 0;
}

/*
 * No name is known to be absent before the end: pg_dump may put off a view or a function until
 * after the data, and an extension's table has data and no definition.
 */
int selector_finish(selector *rules, error *err)
{
    const dump_options *opts = rules->opts;

    if (check_found(rules, "schema", &opts->schemas, err) ||
        check_found(rules, "schema", &opts->excluded_schemas, err) ||
        check_found(rules, "table", &opts->tables, err) ||
        check_found(rules, "index", &opts->indexes, err) ||
        check_found(rules, "function", &opts->functions, err))
        return -1;
    return check_found(rules, "trigger", &opts->triggers, err);
}

void selector_free(selector *rules)
{
    arena_free(&rules->memory);
    arena_free(&rules->scratch);
}

bool verdict_is_open(const select_verdict *judged)
{
    for (size_t i = 0; i < COUNT_OF(judged->needs); i++)
        if (judged->needs[i] && !judged->needs[i]->is_member)
            return true;
    return false;
}

bool verdict_settle(const select_verdict *judged)
{
    if (!verdict_is_open(judged))
        return judged->is_wanted;
    for (size_t i = 0; i < COUNT_OF(judged->needs); i++)
        if (judged->needs[i] && !judged->needs[i]->is_member)
            judged->needs[i]->was_left_out = true;
    return false;
}
