/* --map-role: renames roles in the steps of any dump. */
#include <stdlib.h>
#include <string.h>

#include "formats/base/name_map.h"
#include "formats/dump/sources.h"
#include "formats/dump/step_filter.h"
#include "formats/sql/token.h"

typedef struct role_map {
    step_filter base;
    name_map new_names; /* by old name */
    arena memory;
    arena scratch; /* the step that was last given out */
    buffer text;   /* and its text */
} role_map;

/* NULL for a role that keeps its name. */
static const char *new_name(const role_map *map, const char *old)
{
    const char *name = old ? name_map_get(&map->new_names, NULL, old) : NULL;

    return name && strcmp(name, old) != 0 ? name : NULL;
}

static sql_context context_of(const role_map *map)
{
    const char *encoding = map->base.inner->info.encoding;
    const charset *set = encoding ? charset_find(encoding) : NULL;

    return (sql_context){.leads = set ? set->leads : LEADS_NONE};
}

/* An E string reads the same whatever standard_conforming_strings is. */
static void append_quoted(buffer *out, const char *name, bool is_literal, lead_rule leads)
{
    char quote = is_literal ? '\'' : '"';

    if (is_literal && strchr(name, '\\'))
        buffer_puts(out, " E");
    buffer_putc(out, quote);
    for (const char *c = name; *c; c++) {
        if (is_lead_byte(leads, *c) && c[1])
            buffer_putc(out, *c++);
        else if (*c == quote || (is_literal && *c == '\\'))
            buffer_putc(out, *c);
        buffer_putc(out, *c);
    }
    buffer_putc(out, quote);
}

static bool is_type(const step *st, const char *type)
{
    return strcmp(st->about.type, type) == 0;
}

/* ALTER ROLE name IN DATABASE, which is a part of that database. */
static bool is_database_setting(const role_map *map, const step *st)
{
    sql_context context = context_of(map);
    size_t after = st->about.roles[0].at + st->about.roles[0].length;
    tokenizer from = tokenizer_start(st->text + after, st->length - after, &context);

    return token_is_word(token_next(&from), "IN") && token_is_word(token_next(&from), "DATABASE");
}

/* The new role is someone else's: the dump must not create, alter, describe or drop it. */
static bool defines_mapped_role(const role_map *map, const step *st)
{
    return is_type(st, "ROLE") && st->about.kind != STATEMENT_PRIVILEGE &&
           new_name(map, st->about.object.name) && !is_database_setting(map, st);
}

/* In a list, a mapped role would take the new one down with it. */
static bool drops_several_roles(const step *st)
{
    return is_type(st, "ROLE") && st->about.kind == STATEMENT_DROP && st->about.role_count > 1;
}

/* CREATE SCHEMA AUTHORIZATION names the schema after the role. Returns where a name would stand. */
static const char *missing_schema_name(const step *st, const sql_context *context)
{
    tokenizer from = tokenizer_start(st->text, st->length, context);

    if (!st->about.creates || !is_type(st, "SCHEMA"))
        return NULL;
    token_next(&from);
    token_next(&from);

    token tok = token_next(&from);
    if (token_is_word(tok, "IF") && token_is_word(token_next(&from), "NOT")) {
        token_next(&from);
        tok = token_next(&from);
    }
    return token_is_word(tok, "AUTHORIZATION") ? tok.text : NULL;
}

static void rewrite_text(role_map *map, step *st, role_mention *roles)
{
    sql_context context = context_of(map);
    const char *gap = missing_schema_name(st, &context);
    buffer *out = &map->text;
    size_t done = 0;

    buffer_clear(out);
    if (gap && new_name(map, roles[0].name)) {
        done = (size_t)(gap - st->text);
        buffer_append(out, st->text, done);
        append_quoted(out, roles[0].name, false, context.leads);
        buffer_putc(out, ' ');
    }
    for (role_mention *role = roles; role < roles + st->about.role_count; role++) {
        const char *name = new_name(map, role->name);

        buffer_append(out, st->text + done, role->at - done);
        done = role->at + role->length;
        role->at = out->length;
        if (name) {
            role->name = name;
            append_quoted(out, name, role->is_literal, context.leads);
        } else {
            buffer_append(out, st->text + done - role->length, role->length);
        }
        role->at += !out->broken && out->data[role->at] == ' ';
        role->length = out->length - role->at;
    }
    buffer_append(out, st->text + done, st->length - done);
    st->text = buffer_text(out);
    st->length = out->length;
}

static bool names_mapped_role(const role_map *map, const statement *about)
{
    for (size_t i = 0; i < about->role_count; i++)
        if (new_name(map, about->roles[i].name))
            return true;
    return false;
}

static int rename_in_statement(role_map *map, step *st, error *err)
{
    statement *about = &st->about;

    arena_free(&map->scratch);

    role_mention *roles = arena_alloc(&map->scratch, about->role_count, sizeof *roles);
    if (!roles)
        return error_no_memory(err);
    memcpy(roles, about->roles, about->role_count * sizeof *roles);
    rewrite_text(map, st, roles);
    about->roles = roles;

    if (about->kind == STATEMENT_SET)
        about->value = roles[0].name;
    if (is_type(st, "ROLE") && new_name(map, about->object.name))
        about->object.name = new_name(map, about->object.name);
    return buffer_check(&map->text, err);
}

static int rename_in_step(bool *is_kept, step_filter *base, step *st, error *err)
{
    role_map *map = (role_map *)base;

    *is_kept = true;
    if (st->kind == STEP_CONNECT && new_name(map, st->user))
        st->user = new_name(map, st->user);
    if (st->kind != STEP_SQL || !names_mapped_role(map, &st->about))
        return 0;
    if (drops_several_roles(st)) {
        const char *text = "statement left out: it drops several roles, and one is mapped";

        *st = (step){.kind = STEP_REFUSED, .text = text, .length = strlen(text), .line = st->line};
        return 0;
    }
    *is_kept = !defines_mapped_role(map, st);
    return *is_kept ? rename_in_statement(map, st, err) : 0;
}

static void release(step_filter *base)
{
    role_map *map = (role_map *)base;

    arena_free(&map->memory);
    arena_free(&map->scratch);
    buffer_free(&map->text);
}

static int add_pair(role_map *map, const char *pair, error *err)
{
    const char *equals = strchr(pair, '=');

    if (!equals || equals == pair || !equals[1])
        return error_usage(err, "--map-role needs OLD=NEW, not \"%s\"", pair);

    const char *old = arena_slice(&map->memory, pair, (size_t)(equals - pair));
    if (name_map_get(&map->new_names, NULL, old))
        return error_usage(err, "--map-role names the role \"%s\" twice", old);
    name_map_put(&map->new_names, &map->memory, NULL, old, (void *)(equals + 1));
    return arena_check(&map->memory, err);
}

int role_map_apply(dump **d, const dump_options *opts, error *err)
{
    static const step_filter_kind kind = {sizeof(role_map), rename_in_step, release};

    if (step_filter_wrap(d, &kind, err))
        return -1;
    for (size_t i = 0; i < opts->role_map.count; i++) {
        if (add_pair((role_map *)*d, opts->role_map.items[i], err)) {
            dump_close(*d);
            *d = NULL;
            return -1;
        }
    }
    return 0;
}
