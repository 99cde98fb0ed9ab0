/*
 * Only statements about roles are taken. Those about tablespaces are left out, and any other is
 * refused, so the file can't make the server create anything outside its own directory.
 */
#include "loader/drill/globals.h"

#include <string.h>

#include "formats/base/bytes.h"
#include "formats/dump/select/edit.h"
#include "formats/sql/token.h"
#include "loader/drill/bootstrap_user.h"

typedef struct globals_reader {
    sql_file *file;
    bootstrap_user roles;
    name_map creations; /* from a role's name to the index of its CREATE ROLE */
} globals_reader;

static const sql_context plain_sql;

static bool is_left_out(const step *st)
{
    return strcmp(st->about.type, "TABLESPACE") == 0 || step_begins_with(st, "DROP", &plain_sql) ||
           step_begins_with(st, "ALTER TABLESPACE", &plain_sql) ||
           step_has_words(st, "ON TABLESPACE", &plain_sql) ||
           step_has_words(st, "SET default_tablespace", &plain_sql) ||
           step_has_words(st, "SET temp_tablespaces", &plain_sql);
}

static bool is_about_roles(const step *st)
{
    static const char *const openings[] = {"CREATE ROLE", "ALTER ROLE", "COMMENT ON ROLE",
                                           "GRANT",       "REVOKE",     "SECURITY LABEL"};

    for (size_t i = 0; i < COUNT_OF(openings); i++)
        if (step_begins_with(st, openings[i], &plain_sql))
            return true;
    return st->about.kind == STATEMENT_SET || step_begins_with(st, "RESET", &plain_sql);
}

/*
 * From PostgreSQL 16, only the cluster's first superuser can be a grantor without ADMIN. Where the
 * cluster can't be made with that role, the membership matters more than who granted it.
 */
static const char *without_grantor(const step *st, arena *memory)
{
    tokenizer words = tokenizer_start(st->text, st->length, &plain_sql);
    token last = token_next(&words);

    if (!token_is_word(last, "GRANT"))
        return NULL;
    for (token tok = token_next(&words); tok.kind != TOKEN_END; tok = token_next(&words)) {
        if (token_is_word(last, "GRANTED") && token_is_word(tok, "BY"))
            return arena_slice(memory, st->text, (size_t)(last.text - st->text));
        last = tok;
    }
    return NULL;
}

static void note_creation(globals_reader *reader, const step *st)
{
    arena *memory = &reader->file->memory;
    size_t *index = arena_alloc(memory, 1, sizeof *index);

    if (!index)
        return;
    *index = reader->file->count;
    name_map_put(&reader->creations, memory, NULL, st->about.roles[0].name, index);
}

static int take_step(const step *st, void *context, error *err)
{
    globals_reader *reader = context;
    arena *memory = &reader->file->memory;

    if (st->kind == STEP_SQL && is_left_out(st))
        return 0;
    if (st->kind != STEP_SQL || !is_about_roles(st)) {
        error_set(err, "--globals takes only roles and tablespaces, and this is neither");
        return error_hint(err, "make the file with pg_dumpall --globals-only");
    }
    bootstrap_user_note(&reader->roles, memory, st);
    if (st->about.creates && st->about.role_count)
        note_creation(reader, st);

    sql_file_statement next = {
        .text = st->text, .fallback = without_grantor(st, memory), .line = st->line};
    return sql_file_add(reader->file, next, err);
}

/* initdb has made that role. The ALTER ROLE that follows gives it the source's attributes. */
static void drop_creation(globals_reader *reader, const char *role)
{
    const size_t *index = name_map_get(&reader->creations, NULL, role);
    sql_file *file = reader->file;

    if (!index)
        return;
    file->count--;
    memmove(&file->statements[*index], &file->statements[*index + 1],
            (file->count - *index) * sizeof *file->statements);
}

int globals_read(sql_file *out, source_dump *source, run *r, error *err)
{
    globals_reader reader = {.file = out};

    out->flag = "globals";
    out->path = r->options->drill.globals;
    if (!out->path)
        return 0;
    if (source->info.is_cluster)
        return error_usage(err, "pg_dumpall's output has its own roles, so it takes no --globals");
    if (sql_file_read_with(out, take_step, &reader, r, err))
        return -1;
    if (!reader.creations.count) {
        error_usage(err, "\"%s\" creates no role", out->path);
        return error_hint(err, "make the file with pg_dumpall --globals-only");
    }
    source->superuser = bootstrap_user_name(&reader.roles);
    drop_creation(&reader, source->superuser);
    return arena_check(&out->memory, err);
}
