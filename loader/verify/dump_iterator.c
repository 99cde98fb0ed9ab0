#include "loader/verify/dump_iterator.h"

#include <string.h>

#define READING_SETTING_COUNT 3

static const char *const setting_names[WALK_SETTING_COUNT] = {
    "client_encoding", "standard_conforming_strings",
    "backslash_quote", "search_path",
    "datestyle",       "intervalstyle",
    "timezone",        "xmloption",
    "array_nulls",
};

int walk_blame(const walk *w, error *err)
{
    if (err->kind == ERROR_FAILED && !err->file[0])
        error_at(err, w->v->request->file, err->line);
    return -1;
}

static void enter_database(walk *w, const char *name)
{
    w->db = expected_get_database(&w->v->expected, name);
    w->encoding = NULL;
    w->context = (sql_context){0};
    buffer_clear(&w->schema);
    for (size_t i = 0; i < WALK_SETTING_COUNT; i++)
        buffer_clear(&w->settings[i]);
}

int walk_open(walk *w, verifier *v, error *err)
{
    *w = (walk){.v = v};
    enter_database(w, NULL);
    if (dump_open(&w->dump, v->request->path, v->request->parts, v->run->stop_fds[0], err))
        return walk_blame(w, err);
    return arena_check(&v->expected.memory, err);
}

static bool is_off(const char *value)
{
    token word = {TOKEN_WORD, value, value ? strlen(value) : 0};

    return value && token_is_among(word, "off false no 0");
}

static int note_setting(walk *w, error *err)
{
    const char *name = w->step.about.object.name, *value = w->step.about.value;

    if (strcmp(name, "client_encoding") == 0) {
        w->encoding = value ? charset_find(value) : NULL;
        w->context.leads = w->encoding ? w->encoding->leads : LEADS_NONE;
    } else if (strcmp(name, "standard_conforming_strings") == 0) {
        w->context.backslash_escapes = is_off(value);
    } else if (strcmp(name, "search_path") == 0) {
        buffer_clear(&w->schema);
        if (value && strcmp(value, "$user") != 0)
            buffer_puts(&w->schema, walk_text(w, value));
    }
    for (size_t i = 0; i < WALK_SETTING_COUNT; i++) {
        if (strcmp(name, setting_names[i]) == 0) {
            buffer_clear(&w->settings[i]);
            buffer_printf(&w->settings[i], "%s\n;", w->step.text);
            w->memory.broken |= w->settings[i].broken;
        }
    }
    return buffer_check(&w->schema, err);
}

int walk_next(walk *w, error *err)
{
    if (arena_check(&w->memory, err))
        return -1;
    arena_free(&w->memory);
    if (verifier_is_stopping(w->v))
        return error_stopped(err);
    if (dump_next(&w->step, w->dump, err))
        return walk_blame(w, err);
    if (w->step.kind == STEP_CONNECT) {
        enter_database(w, w->step.text ? w->step.text : w->db->name);
        return w->db ? 0 : error_no_memory(err);
    }
    return w->step.kind == STEP_SQL && w->step.about.kind == STATEMENT_SET ? note_setting(w, err)
                                                                           : 0;
}

void walk_close(walk *w)
{
    dump_close(w->dump);
    arena_free(&w->memory);
    buffer_free(&w->schema);
    for (size_t i = 0; i < WALK_SETTING_COUNT; i++)
        buffer_free(&w->settings[i]);
}

const char *walk_text(walk *w, const char *text)
{
    const char *at = text;
    buffer converted = {0};

    while (*at && (unsigned char)*at < 0x80)
        at++;
    if (!*at || !w->encoding || strcmp(w->encoding->name, "UTF8") == 0)
        return text;
    charset_append_utf8(&converted, w->encoding, text, strlen(text));
    text = arena_text(&w->memory, buffer_text(&converted));
    w->memory.broken |= converted.broken;
    buffer_free(&converted);
    return text;
}

sql_name walk_name(walk *w, sql_name name)
{
    const char *likeliest = w->schema.length ? buffer_text(&w->schema) : "public";

    return (sql_name){name.schema ? walk_text(w, name.schema) : likeliest, walk_text(w, name.name)};
}

void walk_settings(buffer *first, buffer *rest, const walk *w)
{
    for (size_t i = 0; i < WALK_SETTING_COUNT; i++)
        if (w->settings[i].length)
            buffer_append(i < READING_SETTING_COUNT ? first : rest, w->settings[i].data,
                          w->settings[i].length);
}

tokenizer walk_tokens(const walk *w)
{
    return tokenizer_start(w->step.text, w->step.length, &w->context);
}
