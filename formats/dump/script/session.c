/* The settings that change how a script is read. Each statement is taken to succeed. */
#include <stdio.h>
#include <string.h>
#include <strings.h>

#include "formats/base/bytes.h"
#include "formats/dump/script/private.h"
#include "formats/sql/token.h"

void session_set_schema(script *s, const char *name)
{
    s->context.default_schema = NULL;
    if (name && *name && strlen(name) < sizeof s->default_schema)
        s->context.default_schema = memcpy(s->default_schema, name, strlen(name) + 1);
}

void session_reset(script *s)
{
    s->context = (sql_context){0};
    s->in_transaction = false;
}

bool parse_boolean(bool *out, const char *text)
{
    static const struct {
        const char *word;
        size_t least;
        bool value;
    } words[] = {{"true", 1, true},   {"yes", 1, true}, {"on", 2, true},   {"1", 1, true},
                 {"false", 1, false}, {"no", 1, false}, {"off", 2, false}, {"0", 1, false}};
    size_t length = strlen(text);

    for (size_t i = 0; i < COUNT_OF(words); i++) {
        if (length >= words[i].least && strncasecmp(text, words[i].word, length) == 0) {
            *out = words[i].value;
            return true;
        }
    }
    return false;
}

static void follow_setting(script *s, const char *name, const char *value, token first)
{
    if (strcmp(name, "client_encoding") == 0) {
        const charset *set = value ? charset_find(value) : NULL;

        if (set || !value) {
            s->context.leads = set ? set->leads : LEADS_NONE;
            s->base.info.encoding = set ? set->name : NULL;
        }
    } else if (strcmp(name, "standard_conforming_strings") == 0) {
        bool is_on = true;

        if (!value || parse_boolean(&is_on, value))
            s->context.backslash_escapes = !is_on;
    } else if (strcmp(name, "search_path") == 0) {
        /* An old pg_dump puts first the schema that the next objects are in. */
        bool is_known = s->comments.in_dump && token_is_word(first, "set") && value &&
                        strcmp(value, "$user") != 0;

        session_set_schema(s, is_known ? value : NULL);
    }
}

static bool has_word(tokenizer from, const char *word)
{
    for (token tok = token_next(&from); tok.kind != TOKEN_END; tok = token_next(&from))
        if (token_is_word(tok, word))
            return true;
    return false;
}

static void follow_transaction(script *s, statement_kind kind, tokenizer rest)
{
    if (kind == STATEMENT_ROLLBACK && has_word(rest, "to"))
        return;
    if (kind == STATEMENT_ROLLBACK && s->in_transaction) {
        s->context.backslash_escapes = s->at_begin.backslash_escapes;
        s->context.leads = s->at_begin.leads;
    }
    if (kind != STATEMENT_BEGIN || !s->in_transaction)
        s->at_begin = s->context;
    s->in_transaction =
        kind == STATEMENT_BEGIN || (has_word(rest, "chain") && !has_word(rest, "no"));
}

static void follow_statement(script *s, const step *seen)
{
    const statement *about = &seen->about;
    tokenizer words = tokenizer_start(seen->text, seen->length, &s->context);
    token first = token_next(&words);

    if (about->kind == STATEMENT_SET && about->object.name)
        follow_setting(s, about->object.name, about->value, first);
    else if (about->kind == STATEMENT_BEGIN || about->kind == STATEMENT_COMMIT ||
             about->kind == STATEMENT_ROLLBACK)
        follow_transaction(s, about->kind, words);
    else if (about->kind == STATEMENT_SESSION && token_is_among(first, "reset discard") &&
             token_is_word(token_next(&words), "all"))
        s->context = (sql_context){0};
}

static void note_object(script *s, const statement *about)
{
    const sql_name *name = about->object.name ? &about->object : &about->table;

    if (about->kind != STATEMENT_SET && name->name && about->type && *about->type)
        snprintf(s->object, sizeof s->object, "%s %s%s%s", about->type,
                 name->schema ? name->schema : "", name->schema ? "." : "", name->name);
}

void session_follow(step *out, script *s)
{
    statement_classify(&out->about, &s->memory, out->text, out->length, &s->context);
    note_object(s, &out->about);
    follow_statement(s, out);
}
