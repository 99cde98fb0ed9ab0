#include "loader/restore/exec/set_state.h"

#include <string.h>

#include "formats/base/bytes.h"
#include "loader/pg/quote.h"

static const char nothing[] = "";

const set_state set_state_initial = {.reading = nothing, .identity = nothing};

static bool changes_reading(const char *name)
{
    return strcmp(name, "client_encoding") == 0 ||
           strcmp(name, "standard_conforming_strings") == 0 || strcmp(name, "backslash_quote") == 0;
}

static bool changes_identity(const char *name)
{
    return strcmp(name, "session_authorization") == 0 || strcmp(name, "role") == 0;
}

/* A statement may lack its semicolon, and may end in a comment. */
static void append_setting(buffer *sql, const setting *made)
{
    buffer_puts(sql, made->sql);
    buffer_puts(sql, "\n;");
}

static const setting *intern_setting(set_states *table, const setting *made)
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

static const char *intern_some(set_states *table, const set_state *st,
                               bool (*is_wanted)(const char *))
{
    buffer sql = {0};
    const char *known = nothing;

    for (size_t i = 0; i < st->count; i++)
        if (is_wanted(st->settings[i]->name))
            append_setting(&sql, st->settings[i]);
    if (sql.length && !(known = name_map_get(&table->known, "some", buffer_text(&sql)))) {
        known = arena_text(&table->memory, buffer_text(&sql));
        name_map_put(&table->known, &table->memory, "some", known, (void *)known);
    }
    table->memory.broken |= sql.broken;
    buffer_free(&sql);
    return known;
}

static const setting *own_role(set_states *table)
{
    buffer sql = {0};

    buffer_puts(&sql, table->role ? "SET ROLE " : "RESET ROLE");
    if (table->role)
        quote_name(&sql, table->role);
    table->memory.broken |= sql.broken;

    const setting *made = intern_setting(table, &(setting){"role", buffer_text(&sql), table->role});
    buffer_free(&sql);
    return made;
}

static const set_state *undo_identity(set_states *table, const set_state *st)
{
    static const setting as_user = {"session_authorization", "RESET SESSION AUTHORIZATION", NULL};
    set_state *undo = arena_alloc(&table->memory, 1, sizeof *undo);

    if (!undo || !(undo->settings = arena_alloc(&table->memory, 2, sizeof(setting *))))
        return NULL;
    if (set_state_has(st, as_user.name))
        undo->settings[undo->count++] = intern_setting(table, &as_user);
    undo->settings[undo->count++] = own_role(table);
    if (!table->memory.broken)
        undo->identity = intern_some(table, undo, changes_identity);
    return undo;
}

static set_state *build_state(set_states *table, const set_state *from, const setting *made)
{
    set_state *st = arena_alloc(&table->memory, 1, sizeof *st);
    const setting **settings = arena_alloc(&table->memory, from->count + 1, sizeof(setting *));

    if (!st || !settings)
        return NULL;
    *st = (set_state){.settings = settings, .charset = from->charset};
    for (size_t i = 0; i < from->count; i++)
        if (strcmp(from->settings[i]->name, made->name) != 0)
            settings[st->count++] = from->settings[i];
    settings[st->count++] = made;
    if (strcmp(made->name, "client_encoding") == 0)
        st->charset = made->value ? charset_find(made->value) : NULL;
    st->reading = intern_some(table, st, changes_reading);
    st->identity = intern_some(table, st, changes_identity);
    if (*st->identity)
        st->as_user = undo_identity(table, st);
    return st;
}

const set_state *set_state_with(set_states *table, const set_state *from, const setting *made)
{
    buffer key = {0};
    set_state *st = NULL;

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

static const set_state *with_own_path(set_states *table, const set_state *own)
{
    buffer sql = {0};

    if (table->search_path) {
        buffer_puts(&sql, "SELECT pg_catalog.set_config('search_path', ");
        quote_literal(&sql, table->search_path);
        buffer_puts(&sql, ", false)");
    } else {
        buffer_puts(&sql, "RESET search_path");
    }
    table->memory.broken |= sql.broken;
    own = set_state_with(table, own,
                         &(setting){"search_path", buffer_text(&sql), table->search_path});
    buffer_free(&sql);
    return own;
}

/* A connection keeps whatever the last statement on it needed, so each of these is put back. */
const set_state *set_state_own(set_states *table, const set_state *from)
{
    /* Spelled as pg_dump does, so that its dumps need no switch. --set keeps these from a state. */
    static const setting usual[] = {
        {"statement_timeout", "SET statement_timeout = 0;", "0"},
        {"lock_timeout", "SET lock_timeout = 0;", "0"},
        {"transaction_timeout", "SET transaction_timeout = 0;", "0"},
        {"default_statistics_target", "RESET default_statistics_target", NULL},
        {"default_transaction_read_only", "SET default_transaction_read_only = off", "off"},
    };
    const set_state *own = &set_state_initial;

    for (size_t i = 0; i < from->count; i++)
        if (changes_reading(from->settings[i]->name))
            own = set_state_with(table, own, from->settings[i]);
    for (size_t i = 0; i < COUNT_OF(usual); i++)
        if (set_state_has(from, usual[i].name))
            own = set_state_with(table, own, &usual[i]);
    if (set_state_has(from, "search_path"))
        own = with_own_path(table, own);
    for (size_t i = 0; from->as_user && i < from->as_user->count; i++)
        own = set_state_with(table, own, from->as_user->settings[i]);
    return own;
}

const setting *set_state_find(const set_state *st, const char *name)
{
    for (size_t i = 0; i < st->count; i++)
        if (strcmp(st->settings[i]->name, name) == 0)
            return st->settings[i];
    return NULL;
}

static bool holds(const set_state *st, const setting *made)
{
    for (size_t i = 0; i < st->count; i++)
        if (st->settings[i] == made)
            return true;
    return false;
}

/* A setting that was made before a change of user may be one that only the first user may make. */
static bool needs_own_rights(const set_state *from, const set_state *to)
{
    bool has_new = false;

    for (size_t i = 0; from->as_user && i < to->count; i++) {
        if (has_new && changes_identity(to->settings[i]->name))
            return true;
        has_new |= !holds(from, to->settings[i]);
    }
    return false;
}

size_t set_state_switch(buffer *sql, const set_state *from, const set_state *to)
{
    if (from == to)
        return 0;

    bool resets = needs_own_rights(from, to);
    size_t count = resets ? from->as_user->count : 0;
    for (size_t i = 0; i < count; i++)
        append_setting(sql, from->as_user->settings[i]);
    for (size_t i = 0; i < to->count; i++) {
        const setting *made = to->settings[i];

        if (changes_identity(made->name) ? resets || from->identity != to->identity
                                         : !holds(from, made)) {
            append_setting(sql, made);
            count++;
        }
    }
    return count;
}
