/* Keeps a dump within a target that was made for it, as a drill's is. */
#include <string.h>

#include "formats/dump/select/edit.h"
#include "formats/dump/sources.h"
#include "formats/dump/step_filter.h"

typedef struct drill_filter {
    step_filter base;
    const dump_options *opts;
    arena memory;
    const char *database; /* the first that the dump connects to */
    bool has_created;
} drill_filter;

static const sql_context plain_sql;

static bool is_about(const step *st, const char *type)
{
    return strcmp(st->about.type, type) == 0;
}

/* A new cluster has these two, and pg_dumpall --clean goes on to create them. */
static bool is_initial_database(const char *name)
{
    return name && (strcmp(name, "postgres") == 0 || strcmp(name, "template1") == 0);
}

static bool is_cleaning(const drill_filter *filter, const step *st)
{
    if (st->about.kind == STATEMENT_LARGE_OBJECT)
        return step_mentions(st, "lo_unlink") && !step_mentions(st, "lowrite");
    if (st->about.kind == STATEMENT_GLOBAL)
        return step_begins_with(st, "DROP", &plain_sql) &&
               !(is_about(st, "DATABASE") && is_initial_database(st->about.object.name));

    /* pg_dump empties a view in this way, where that view and a function need each other. */
    return st->about.kind == STATEMENT_DROP ||
           (!filter->has_created && step_begins_with(st, "CREATE OR REPLACE VIEW", &plain_sql));
}

static bool is_about_database(const step *st)
{
    return is_about(st, "DATABASE") || is_about(st, "DATABASE PROPERTIES") ||
           (is_about(st, "ROLE") && step_has_words(st, "IN DATABASE", &plain_sql));
}

static bool reaches_server(const step *st)
{
    static const char *const openings[] = {
        "ALTER SYSTEM",     "CREATE DATABASE", "ALTER DATABASE", "DROP DATABASE",
        "CREATE ROLE",      "ALTER ROLE",      "DROP ROLE",      "CREATE TABLESPACE",
        "ALTER TABLESPACE", "DROP TABLESPACE", "REASSIGN OWNED", "DROP OWNED",
    };

    for (size_t i = 0; i < sizeof openings / sizeof *openings; i++)
        if (step_begins_with(st, openings[i], &plain_sql))
            return true;
    return st->about.kind == STATEMENT_GLOBAL || is_about(st, "ROLE") ||
           is_about(st, "TABLESPACE") || is_about(st, "PARAMETER");
}

static int pass_connect(drill_filter *filter, const step *connect, error *err)
{
    if (!filter->database)
        filter->database = arena_text(&filter->memory, connect->text);
    if (arena_check(&filter->memory, err))
        return -1;
    if (!connect->text || strcmp(connect->text, filter->database) == 0)
        return 0;
    error_set(err, "the dump connects to a second database, \"%s\"", connect->text);
    err->line = connect->line;
    return error_hint(err, "drill it without --dbname, in a throwaway cluster");
}

static int keep_within(bool *is_kept, step_filter *base, step *st, error *err)
{
    static const char refusal[] = "statement left out: it would change the server, not only the "
                                  "drill's database";
    drill_filter *filter = (drill_filter *)base;

    *is_kept = !(st->kind == STEP_CONNECT && filter->opts->stays_in_database);
    if (!*is_kept)
        return pass_connect(filter, st, err);
    if (st->kind != STEP_SQL)
        return 0;
    if ((filter->opts->skips_drops && base->inner->info.is_generated && is_cleaning(filter, st)) ||
        (filter->opts->stays_in_database && is_about_database(st)))
        *is_kept = false;
    else if (filter->opts->spares_server && reaches_server(st))
        *st = (step){
            .kind = STEP_REFUSED, .text = refusal, .length = sizeof refusal - 1, .line = st->line};
    else
        filter->has_created |= st->about.creates;
    return 0;
}

static void release(step_filter *base)
{
    arena_free(&((drill_filter *)base)->memory);
}

int drill_filter_apply(dump **d, const dump_options *opts, error *err)
{
    static const step_filter_kind kind = {sizeof(drill_filter), keep_within, release};

    if (step_filter_wrap(d, &kind, err))
        return -1;
    ((drill_filter *)*d)->opts = opts;
    return 0;
}
