/* Keeps a dump within a target that was made for it, as a drill's is. */
#include <string.h>

#include "formats/dump/select/edit.h"
#include "formats/dump/sources.h"
#include "formats/dump/step_filter.h"

typedef struct fence {
    relay base;
    const dump_options *opts;
    arena memory;
    const char *database; /* the first that the dump connects to */
    bool has_created;
} fence;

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

static bool is_cleaning(const fence *f, const step *st)
{
    if (st->about.kind == STATEMENT_LARGE_OBJECT)
        return step_mentions(st, "lo_unlink") && !step_mentions(st, "lowrite");
    if (st->about.kind == STATEMENT_GLOBAL)
        return step_begins_with(st, "DROP", &plain_sql) &&
               !(is_about(st, "DATABASE") && is_initial_database(st->about.object.name));

    /* pg_dump empties a view in this way, where that view and a function need each other. */
    return st->about.kind == STATEMENT_DROP ||
           (!f->has_created && step_begins_with(st, "CREATE OR REPLACE VIEW", &plain_sql));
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

static int pass_connect(fence *f, const step *connect, error *err)
{
    if (!f->database)
        f->database = arena_text(&f->memory, connect->text);
    if (arena_check(&f->memory, err))
        return -1;
    if (!connect->text || strcmp(connect->text, f->database) == 0)
        return 0;
    error_set(err, "the dump connects to a second database, \"%s\"", connect->text);
    err->line = connect->line;
    return error_hint(err, "drill it without --dbname, in a throwaway cluster");
}

static int keep_within(bool *is_kept, relay *base, step *st, error *err)
{
    static const char refusal[] = "statement left out: it would change the server, not only the "
                                  "drill's database";
    fence *f = (fence *)base;

    *is_kept = !(st->kind == STEP_CONNECT && f->opts->stays_in_database);
    if (!*is_kept)
        return pass_connect(f, st, err);
    if (st->kind != STEP_SQL)
        return 0;
    if ((f->opts->skips_drops && base->inner->info.is_generated && is_cleaning(f, st)) ||
        (f->opts->stays_in_database && is_about_database(st)))
        *is_kept = false;
    else if (f->opts->spares_server && reaches_server(st))
        *st = (step){
            .kind = STEP_REFUSED, .text = refusal, .length = sizeof refusal - 1, .line = st->line};
    else
        f->has_created |= st->about.creates;
    return 0;
}

static void release(relay *base)
{
    arena_free(&((fence *)base)->memory);
}

int fence_apply(dump **d, const dump_options *opts, error *err)
{
    static const relay_kind kind = {sizeof(fence), keep_within, release};

    if (relay_wrap(d, &kind, err))
        return -1;
    ((fence *)*d)->opts = opts;
    return 0;
}
