#include "loader/restore/prerequisites.h"

#include <string.h>

#include "formats/sql/token.h"
#include "loader/pg/quote.h"

static const struct {
    const char *noun, *present;
} kinds[NEED_KINDS] = {
    {"role", "SELECT rolname FROM pg_catalog.pg_roles"},
    {"extension", "SELECT name FROM pg_catalog.pg_available_extensions"
                  " UNION ALL SELECT extname FROM pg_catalog.pg_extension"},
    {"schema", "SELECT nspname FROM pg_catalog.pg_namespace"},
    {"tablespace", "SELECT spcname FROM pg_catalog.pg_tablespace"},
};

static void note_name(prerequisites *all, prerequisite_kind kind, const char *name, bool is_created,
                      const charset *encoding)
{
    buffer converted = {0};

    if (!name || !*name || name_map_get(&all->seen, kinds[kind].noun, name))
        return;
    name_map_put(&all->seen, &all->memory, kinds[kind].noun, name, all);
    if (is_created)
        return;
    charset_append_utf8(&converted, encoding, name, strlen(name));
    text_list_add(&all->names[kind], &all->memory,
                  arena_text(&all->memory, buffer_text(&converted)));
    all->memory.broken |= converted.broken;
    buffer_free(&converted);
}

static void note_extension(prerequisites *all, const step *create, const charset *encoding)
{
    const sql_context context = {.leads = encoding ? encoding->leads : LEADS_NONE};
    tokenizer words = tokenizer_start(create->text, create->length, &context);

    note_name(all, NEED_EXTENSION, create->about.object.name, false, encoding);
    for (token tok = token_next(&words); tok.kind != TOKEN_END; tok = token_next(&words))
        if (token_is_word(tok, "SCHEMA") && !all->is_elsewhere)
            note_name(all, NEED_SCHEMA, token_name(&all->memory, token_next(&words), &context),
                      false, encoding);
}

void prerequisites_note(prerequisites *all, const step *seen, const charset *encoding)
{
    const statement *about = &seen->about;
    bool is_role = strcmp(about->type, "ROLE") == 0;

    if (about->kind == STATEMENT_DROP)
        return;
    for (size_t i = 0; i < about->role_count; i++)
        note_name(all, NEED_ROLE, about->roles[i].name, i == 0 && is_role && about->creates,
                  encoding);
    if (about->creates && strcmp(about->type, "TABLESPACE") == 0)
        note_name(all, NEED_TABLESPACE, about->object.name, true, encoding);
    if (about->creates && strcmp(about->type, "EXTENSION") == 0)
        note_extension(all, seen, encoding);
    if (about->creates && strcmp(about->type, "SCHEMA") == 0)
        note_name(all, NEED_SCHEMA, about->object.name, true, encoding);
    if (about->kind == STATEMENT_SET && strcmp(about->object.name, "default_tablespace") == 0)
        note_name(all, NEED_TABLESPACE, about->value, false, encoding);
    note_name(all, NEED_TABLESPACE, about->tablespace, false, encoding);
}

static int find_missing(PGresult **out, prerequisite_kind kind, const text_list *names,
                        pg_conn *conn, error *err)
{
    buffer sql = {0};

    buffer_puts(&sql, "SELECT wanted FROM pg_catalog.unnest(ARRAY[");
    for (size_t i = 0; i < names->count; i++) {
        buffer_puts(&sql, i ? "," : "");
        quote_literal(&sql, names->items[i]);
    }
    buffer_printf(&sql, "]::pg_catalog.name[]) AS wanted WHERE wanted NOT IN (%s) ORDER BY 1",
                  kinds[kind].present);

    int status =
        buffer_check(&sql, err) ? -1 : pg_query(out, conn, buffer_text(&sql), 0, NULL, err);
    buffer_free(&sql);
    return status;
}

static void list_missing(buffer *list, buffer *hints, prerequisite_kind kind, const PGresult *res)
{
    static const char *const mends[NEED_KINDS] = {
        ("for roles, use --create-roles (in a drill, --globals), --map-role or --no-owner with "
         "--no-privileges"),
        "install the extensions on the server",
        "create the schemas that the dump's extensions go in",
        "for tablespaces, use --no-tablespaces",
    };
    int count = PQntuples(res);

    if (count == 0)
        return;
    buffer_printf(list, "%s%s%s ", list->length ? "; " : "", kinds[kind].noun,
                  count > 1 ? "s" : "");
    for (int row = 0; row < count; row++)
        buffer_printf(list, "%s\"%s\"", row ? ", " : "", PQgetvalue(res, row, 0));
    buffer_printf(hints, "%s%s", hints->length ? "; " : "", mends[kind]);
}

int prerequisites_check(bool *is_missing, error *what, const prerequisites *all, bool creates_roles,
                        pg_conn *conn, error *err)
{
    buffer list = {0};
    buffer hints = {0};
    int status = arena_check(&all->memory, err);

    for (prerequisite_kind kind = creates_roles ? NEED_EXTENSION : NEED_ROLE; kind < NEED_KINDS;
         kind++) {
        PGresult *res;

        if (status || !all->names[kind].count ||
            (status = find_missing(&res, kind, &all->names[kind], conn, err)))
            continue;
        list_missing(&list, &hints, kind, res);
        PQclear(res);
    }
    *is_missing = list.length > 0;
    error_set(what, "the server lacks what the dump needs: %s", buffer_text(&list));
    error_hint(what, "%s", buffer_text(&hints));
    buffer_free(&list);
    buffer_free(&hints);
    return status;
}

void prerequisites_free(prerequisites *all)
{
    arena_free(&all->memory);
}
