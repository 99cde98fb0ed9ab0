#include "formats/dump/select/edit.h"

#include <string.h>
#include <strings.h>

#include "formats/sql/token.h"

void step_close_data(step *st)
{
    if (st->kind == STEP_COPY && st->data)
        st->data->close(st->data);
    st->data = NULL;
}

static void *copy_array(arena *memory, const void *items, size_t count, size_t size)
{
    void *copy = items ? arena_alloc(memory, count, size) : NULL;

    return copy ? memcpy(copy, items, count * size) : NULL;
}

static sql_name copy_name(arena *memory, sql_name name)
{
    return (sql_name){arena_text(memory, name.schema), arena_text(memory, name.name)};
}

void step_detach(step *st, arena *memory)
{
    statement *about = &st->about;

    if (st->kind == STEP_SQL)
        st->text = arena_slice(memory, st->text, st->length);
    else
        st->text = arena_text(memory, st->text);
    st->user = arena_text(memory, st->user);
    st->remark = arena_text(memory, st->remark);
    if (st->kind != STEP_SQL)
        return;

    about->type = arena_text(memory, about->type);
    about->object = copy_name(memory, about->object);
    about->table = copy_name(memory, about->table);
    about->referenced = copy_name(memory, about->referenced);
    about->value = arena_text(memory, about->value);
    about->tablespace = arena_text(memory, about->tablespace);
    about->roles = copy_array(memory, about->roles, about->role_count, sizeof *about->roles);
    for (size_t i = 0; about->roles && i < about->role_count; i++)
        about->roles[i].name = arena_text(memory, about->roles[i].name);
}

static token peek(tokenizer from)
{
    return token_next(&from);
}

static const char *end_of(token tok)
{
    return tok.text + tok.length;
}

/* Removes the text from `start` to `end`, with the roles that it names. */
static void cut(step *st, arena *memory, const char *start, const char *end)
{
    size_t at = (size_t)(start - st->text), length = (size_t)(end - start), kept = 0;
    statement *about = &st->about;
    char *text = arena_alloc(memory, st->length - length + 1, 1);
    role_mention *roles = arena_alloc(memory, about->role_count, sizeof *roles);

    if (!text || !roles)
        return;
    memcpy(text, st->text, at);
    memcpy(text + at, end, st->length - at - length);
    st->text = text;
    st->length -= length;

    for (size_t i = 0; i < about->role_count; i++) {
        role_mention role = about->roles[i];

        if (role.at >= at + length)
            role.at -= length;
        else if (role.at >= at)
            continue;
        roles[kept++] = role;
    }
    about->roles = roles;
    about->role_count = kept;
}

/* Passes over the value of a clause such as OWNER [=] name, and returns its end. */
static const char *skip_value(tokenizer *from)
{
    token value = token_next(from);

    return end_of(token_is_symbol(value, '=') ? token_next(from) : value);
}

void step_cut_owner(step *st, arena *memory, const sql_context *context)
{
    tokenizer from = tokenizer_start(st->text, st->length, context);
    bool is_schema = strcmp(st->about.type, "SCHEMA") == 0;
    token before = token_next(&from), tok;

    /* A database or a tablespace may itself be called `owner`. */
    for (int at = 1; (tok = token_next(&from)).kind != TOKEN_END; at++, before = tok) {
        if (is_schema ? !token_is_word(tok, "AUTHORIZATION")
                      : at < 3 || !token_is_word(tok, "OWNER") || token_is_symbol(before, '='))
            continue;

        /* A schema with no name takes its owner's, which therefore stays, as a name alone. */
        if (is_schema && (at == 2 || (at == 5 && token_is_word(before, "EXISTS")))) {
            if (token_is_among(peek(from), "CURRENT_USER CURRENT_ROLE SESSION_USER"))
                return;
            cut(st, memory, end_of(before), end_of(tok));
            st->about.role_count = 0;
        } else {
            cut(st, memory, end_of(before), skip_value(&from));
        }
        return;
    }
}

static bool cut_a_tablespace(step *st, arena *memory, const sql_context *context)
{
    tokenizer from = tokenizer_start(st->text, st->length, context);
    token before[3] = {token_next(&from)}, tok;
    int depth = 0;

    for (; (tok = token_next(&from)).kind != TOKEN_END; before[0] = tok) {
        bool is_of_key = token_is_word(before[0], "INDEX") && token_is_word(before[1], "USING");

        /* The word isn't reserved, so a column or an object may have it for a name. */
        if (token_is_word(tok, "TABLESPACE") && (depth == 0 || is_of_key) &&
            !token_is_word(before[0], "SET")) {
            tokenizer ahead = from;
            token value = token_next(&ahead);

            if (token_is_symbol(value, '='))
                value = token_next(&ahead);
            if (is_of_key ||
                strcmp(token_name(memory, value, context), st->about.tablespace) == 0) {
                cut(st, memory, end_of(before[is_of_key ? 2 : 0]), end_of(value));
                return is_of_key && !memory->broken;
            }
        }
        depth += token_is_symbol(tok, '(') - token_is_symbol(tok, ')');
        before[2] = before[1];
        before[1] = before[0];
    }
    return false;
}

void step_cut_tablespaces(step *st, arena *memory, const sql_context *context)
{
    /* The table's own clause comes after those of its keys, and ends the search. */
    while (cut_a_tablespace(st, memory, context))
        continue;
    if (!step_has_words(st, "SET TABLESPACE", context))
        st->about.tablespace = NULL;
}

static bool begins_with_words(tokenizer from, const char *words)
{
    while (*words) {
        size_t length = strcspn(words, " ");
        token tok = token_next(&from);

        if (tok.kind != TOKEN_WORD || tok.length != length ||
            strncasecmp(tok.text, words, length) != 0)
            return false;
        words += length + (words[length] == ' ');
    }
    return true;
}

bool step_begins_with(const step *st, const char *words, const sql_context *context)
{
    return begins_with_words(tokenizer_start(st->text, st->length, context), words);
}

bool step_has_rows(const step *st, const sql_context *context)
{
    if (st->kind != STEP_SQL)
        return st->kind == STEP_COPY;
    return st->about.table.name && step_begins_with(st, "INSERT", context);
}

bool step_has_words(const step *st, const char *words, const sql_context *context)
{
    tokenizer from = tokenizer_start(st->text, st->length, context);

    while (!begins_with_words(from, words))
        if (token_next(&from).kind == TOKEN_END)
            return false;
    return true;
}

bool step_only_sets(const step *st, const char *words, const sql_context *context)
{
    tokenizer from = tokenizer_start(st->text, st->length, context);
    bool sets = false;

    if (!token_is_word(token_next(&from), "ALTER"))
        return false;
    for (token tok; (tok = token_next(&from)).kind != TOKEN_END;) {
        if (token_is_symbol(tok, ','))
            return false;
        sets |= token_is_word(tok, "SET") && begins_with_words(from, words);
    }
    return sets;
}

static bool is_name_byte(char c)
{
    return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c >= '0' && c <= '9') || c == '_';
}

bool step_mentions(const step *st, const char *name)
{
    size_t length = strlen(name);

    for (size_t at = 0; at + length <= st->length; at++)
        if ((at == 0 || !is_name_byte(st->text[at - 1])) &&
            strncasecmp(st->text + at, name, length) == 0 && !is_name_byte(st->text[at + length]))
            return true;
    return false;
}

sql_name step_partition_of(const step *st, arena *memory, const sql_context *context)
{
    tokenizer from = tokenizer_start(st->text, st->length, context);
    sql_name parent = {0};

    while (!begins_with_words(from, "PARTITION OF")) {
        token tok = token_next(&from);

        if (tok.kind == TOKEN_END || token_is_symbol(tok, '(') || token_is_word(tok, "AS"))
            return parent;
    }
    token_next(&from);
    token_next(&from);
    parent.name = context->default_schema;
    do
        parent = (sql_name){parent.name, token_name(memory, token_next(&from), context)};
    while (token_is_symbol(token_next(&from), '.'));
    return parent;
}

const char *step_table_text(const step *st, arena *memory, const sql_context *context)
{
    tokenizer from = tokenizer_start(st->text, st->length, context);
    token first;

    token_next(&from);
    first = token_next(&from);
    if (token_is_among(first, "INTO BINARY"))
        first = token_next(&from);

    token last = first;
    while (token_is_symbol(peek(from), '.')) {
        token_next(&from);
        last = token_next(&from);
    }
    return arena_slice(memory, first.text, (size_t)(end_of(last) - first.text));
}
