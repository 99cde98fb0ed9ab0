#include "loader/restore/state.h"

#include <string.h>

#include "loader/pg/quote.h"

static const char no_reading[] = "";

const state state_initial = {.reading = no_reading};

static bool changes_reading(const char *name)
{
    return strcmp(name, "client_encoding") == 0 ||
           strcmp(name, "standard_conforming_strings") == 0 || strcmp(name, "backslash_quote") == 0;
}

/* A statement may lack its semicolon, and may end in a comment. */
static void append_setting(buffer *sql, const setting *made)
{
    buffer_puts(sql, made->sql);
    buffer_puts(sql, "\n;");
}

static const setting *intern_setting(state_table *table, const setting *made)
{
    arena *memory = &table->memory;
    setting *known = name_map_get(&table->known, "setting", made->sql);

    if (!known && (known = arena_alloc(memory, 1, sizeof *known))) {
        *known = (setting){arena_text(memory, made->name), arena_text(memory, made->sql),
                           arena_text(memory, made->value)};
        name_map_put(&table->known, memory, "setting", made->sql, known);
    }
    return known;
}

static const char *intern_reading(state_table *table, const state *st)
{
    buffer sql = {0};
    const char *known = no_reading;

    for (size_t i = 0; i < st->count; i++)
        if (changes_reading(st->settings[i]->name))
            append_setting(&sql, st->settings[i]);
    if (sql.length && !(known = name_map_get(&table->known, "reading", buffer_text(&sql)))) {
        known = arena_text(&table->memory, buffer_text(&sql));
        name_map_put(&table->known, &table->memory, "reading", known, (void *)known);
    }
    table->memory.broken |= sql.broken;
    buffer_free(&sql);
    return known;
}

static state *build_state(state_table *table, const state *from, const setting *made)
{
    state *st = arena_alloc(&table->memory, 1, sizeof *st);
    const setting **settings = arena_alloc(&table->memory, from->count + 1, sizeof(setting *));

    if (!st || !settings)
        return NULL;
    *st = (state){.settings = settings, .charset = from->charset};
    for (size_t i = 0; i < from->count; i++)
        if (strcmp(from->settings[i]->name, made->name) != 0)
            settings[st->count++] = from->settings[i];
    settings[st->count++] = made;
    if (strcmp(made->name, "client_encoding") == 0)
        st->charset = made->value ? charset_find(made->value) : NULL;
    st->reading = intern_reading(table, st);
    return st;
}

const state *state_with(state_table *table, const state *from, const setting *made)
{
    buffer key = {0};
    state *st = NULL;

    made = intern_setting(table, made);
    if (!made)
        return from;
    for (size_t i = 0; i < from->count; i++)
        if (strcmp(from->settings[i]->name, made->name) != 0)
            buffer_printf(&key, "%p", (const void *)from->settings[i]);
    buffer_printf(&key, "%p", (const void *)made);
    if (!key.broken && !(st = name_map_get(&table->known, "state", buffer_text(&key))) &&
        (st = build_state(table, from, made)))
        name_map_put(&table->known, &table->memory, "state", buffer_text(&key), st);
    table->memory.broken |= key.broken;
    buffer_free(&key);
    return table->memory.broken ? from : st;
}

static const state *with_role(state_table *table, const state *from, const char *role)
{
    buffer sql = {0};

    buffer_puts(&sql, role ? "SET ROLE " : "RESET ROLE");
    if (role)
        quote_name(&sql, role);
    table->memory.broken |= sql.broken;
    from = state_with(table, from, &(setting){"role", buffer_text(&sql), role});
    buffer_free(&sql);
    return from;
}

const state *state_own(state_table *table, const state *from, const char *role)
{
    static const setting as_user = {"session_authorization", "RESET SESSION AUTHORIZATION", NULL};
    static const setting writable = {"default_transaction_read_only",
                                     "SET default_transaction_read_only = off", "off"};
    const state *own = &state_initial;

    for (size_t i = 0; i < from->count; i++)
        if (changes_reading(from->settings[i]->name))
            own = state_with(table, own, from->settings[i]);
    if (state_has(from, writable.name))
        own = state_with(table, own, &writable);
    if (state_has(from, as_user.name))
        own = state_with(table, own, &as_user);
    if (state_has(from, as_user.name) || state_has(from, "role"))
        own = with_role(table, own, role);
    return own;
}

bool state_has(const state *st, const char *name)
{
    for (size_t i = 0; i < st->count; i++)
        if (strcmp(st->settings[i]->name, name) == 0)
            return true;
    return false;
}

size_t state_switch(buffer *sql, const state *from, const state *to)
{
    size_t same = 0;

    while (same < from->count && same < to->count && from->settings[same] == to->settings[same])
        same++;
    for (size_t i = same; i < to->count; i++)
        append_setting(sql, to->settings[i]);
    return to->count - same;
}
