#include "loader/verify/dump_iterator.h"

#include <string.h>

#include "loader/run/run_input.h"

#define READING_SETTING_COUNT 3

static const char *const setting_names[ITERATOR_SETTING_COUNT] = {
    "client_encoding", "standard_conforming_strings",
    "backslash_quote", "search_path",
    "datestyle",       "intervalstyle",
    "timezone",        "xmloption",
    "array_nulls",
};

int dump_iterator_blame(const dump_iterator *iterator, error *err)
{
    if (err->kind == ERROR_FAILED && !err->file[0])
        error_at(err, iterator->v->request->file, err->line);
    return -1;
}

static void enter_database(dump_iterator *iterator, const char *name)
{
    iterator->db = expected_get_database(&iterator->v->expected, name);
    iterator->encoding = NULL;
    iterator->context = (sql_context){0};
    buffer_clear(&iterator->schema);
    for (size_t i = 0; i < ITERATOR_SETTING_COUNT; i++)
        buffer_clear(&iterator->settings[i]);
}

int dump_iterator_open(dump_iterator *iterator, verifier *v, error *err)
{
    *iterator = (dump_iterator){.v = v};
    enter_database(iterator, NULL);
    if (run_open_dump(&iterator->dump, v->run, v->request->path, v->request->parts, err))
        return dump_iterator_blame(iterator, err);
    return arena_check(&v->expected.memory, err);
}

static bool is_off(const char *value)
{
    token word = {TOKEN_WORD, value, value ? strlen(value) : 0};

    return value && token_is_among(word, "off false no 0");
}

static int note_setting(dump_iterator *iterator, error *err)
{
    const char *name = iterator->step.about.object.name, *value = iterator->step.about.value;

    if (strcmp(name, "client_encoding") == 0) {
        iterator->encoding = value ? charset_find(value) : NULL;
        iterator->context.leads = iterator->encoding ? iterator->encoding->leads : LEADS_NONE;
    } else if (strcmp(name, "standard_conforming_strings") == 0) {
        iterator->context.backslash_escapes = is_off(value);
    } else if (strcmp(name, "search_path") == 0) {
        buffer_clear(&iterator->schema);
        if (value && strcmp(value, "$user") != 0)
            buffer_puts(&iterator->schema, dump_iterator_text(iterator, value));
    }
    for (size_t i = 0; i < ITERATOR_SETTING_COUNT; i++) {
        if (strcmp(name, setting_names[i]) == 0) {
            buffer_clear(&iterator->settings[i]);
            buffer_printf(&iterator->settings[i], "%s\n;", iterator->step.text);
            iterator->memory.broken |= iterator->settings[i].broken;
        }
    }
    return buffer_check(&iterator->schema, err);
}

int dump_iterator_next(dump_iterator *iterator, error *err)
{
    if (arena_check(&iterator->memory, err))
        return -1;
    arena_free(&iterator->memory);
    if (verifier_is_stopping(iterator->v))
        return error_stopped(err);
    if (dump_next(&iterator->step, iterator->dump, err))
        return dump_iterator_blame(iterator, err);
    if (iterator->step.kind == STEP_CONNECT) {
        enter_database(iterator, iterator->step.text ? iterator->step.text : iterator->db->name);
        return iterator->db ? 0 : error_no_memory(err);
    }
    return iterator->step.kind == STEP_SQL && iterator->step.about.kind == STATEMENT_SET
               ? note_setting(iterator, err)
               : 0;
}

void dump_iterator_close(dump_iterator *iterator)
{
    dump_close(iterator->dump);
    arena_free(&iterator->memory);
    buffer_free(&iterator->schema);
    for (size_t i = 0; i < ITERATOR_SETTING_COUNT; i++)
        buffer_free(&iterator->settings[i]);
}

const char *dump_iterator_text(dump_iterator *iterator, const char *text)
{
    const char *at = text;
    buffer converted = {0};

    while (*at && (unsigned char)*at < 0x80)
        at++;
    if (!*at || !iterator->encoding || strcmp(iterator->encoding->name, "UTF8") == 0)
        return text;
    charset_append_utf8(&converted, iterator->encoding, text, strlen(text));
    text = arena_text(&iterator->memory, buffer_text(&converted));
    iterator->memory.broken |= converted.broken;
    buffer_free(&converted);
    return text;
}

sql_name dump_iterator_name(dump_iterator *iterator, sql_name name)
{
    const char *likeliest = iterator->schema.length ? buffer_text(&iterator->schema) : "public";

    return (sql_name){name.schema ? dump_iterator_text(iterator, name.schema) : likeliest,
                      dump_iterator_text(iterator, name.name)};
}

void dump_iterator_settings(buffer *first, buffer *rest, const dump_iterator *iterator)
{
    for (size_t i = 0; i < ITERATOR_SETTING_COUNT; i++)
        if (iterator->settings[i].length)
            buffer_append(i < READING_SETTING_COUNT ? first : rest, iterator->settings[i].data,
                          iterator->settings[i].length);
}

tokenizer dump_iterator_tokens(const dump_iterator *iterator)
{
    return tokenizer_start(iterator->step.text, iterator->step.length, &iterator->context);
}
