#include "loader/restore/plan/table_state.h"

#include <string.h>

#include "loader/pg/quote.h"

static void write_part(buffer *out, const char *name)
{
    bool is_plain = !name[strspn(name, "abcdefghijklmnopqrstuvwxyz_0123456789")] &&
                    (*name < '0' || *name > '9');

    if (is_plain)
        buffer_puts(out, name);
    else
        quote_name(out, name);
}

void target_write_name(buffer *out, sql_name name)
{
    if (name.schema) {
        write_part(out, name.schema);
        buffer_putc(out, '.');
    }
    write_part(out, name.name);
}

static const char *keep(arena *memory, buffer *text)
{
    const char *kept = arena_text(memory, buffer_text(text));

    memory->broken |= text->broken;
    buffer_clear(text);
    return kept;
}

static void name_target(target *t, arena *memory, sql_name name, const charset *encoding)
{
    buffer text = {0};
    buffer converted = {0};

    t->name = (sql_name){arena_text(memory, name.schema), arena_text(memory, name.name)};
    if (name.schema) {
        quote_name(&text, name.schema);
        buffer_putc(&text, '.');
    }
    quote_name(&text, name.name);
    t->quoted = keep(memory, &text);

    target_write_name(&text, name);
    charset_append_utf8(&converted, encoding, text.data, text.length);
    t->loaded.name = keep(memory, &converted);
    buffer_free(&text);
    buffer_free(&converted);
}

target *target_get(target_set *set, sql_name name, const charset *encoding)
{
    target *t = name_map_get(&set->names, name.schema, name.name);

    if (t)
        return t;
    t = arena_alloc(&set->memory, 1, sizeof *t);
    if (!t)
        return NULL;
    name_target(t, &set->memory, name, encoding);
    name_map_put(&set->names, &set->memory, name.schema, name.name, t);
    *(set->last ? &set->last->next : &set->first) = t;
    set->last = t;
    set->first_here = set->first_here ? set->first_here : t;
    return set->memory.broken ? NULL : t;
}

void target_leave_database(target_set *set)
{
    set->first_here = NULL;
    set->names = (name_map){0};
}
