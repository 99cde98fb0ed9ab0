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

void write_table_name(buffer *out, sql_name name)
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

static void name_target(table_state *target, arena *memory, sql_name name, const charset *encoding)
{
    buffer text = {0};
    buffer converted = {0};

    target->name = (sql_name){arena_text(memory, name.schema), arena_text(memory, name.name)};
    if (name.schema) {
        quote_name(&text, name.schema);
        buffer_putc(&text, '.');
    }
    quote_name(&text, name.name);
    target->quoted = keep(memory, &text);

    write_table_name(&text, name);
    charset_append_utf8(&converted, encoding, text.data, text.length);
    target->loaded.name = keep(memory, &converted);
    buffer_free(&text);
    buffer_free(&converted);
}

table_state *table_state_get(table_states *set, sql_name name, const charset *encoding)
{
    table_state *target = name_map_get(&set->names, name.schema, name.name);

    if (target)
        return target;
    target = arena_alloc(&set->memory, 1, sizeof *target);
    if (!target)
        return NULL;
    name_target(target, &set->memory, name, encoding);
    name_map_put(&set->names, &set->memory, name.schema, name.name, target);
    *(set->last ? &set->last->next : &set->first) = target;
    set->last = target;
    set->first_here = set->first_here ? set->first_here : target;
    return set->memory.broken ? NULL : target;
}

void table_states_leave_database(table_states *set)
{
    set->first_here = NULL;
    set->names = (name_map){0};
}
