/*
 * Classifies the input, whose first byte picks the context. The answer must hold what its kind
 * promises, and must not change when a comment goes before the text.
 */
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include "formats/sql/token.h"

#define COMMENT "/* ' */ "

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void require(bool condition)
{
    if (!condition)
        abort();
}

static bool are_equal(const char *a, const char *b)
{
    return a && b ? strcmp(a, b) == 0 : a == b;
}

static void check_tokens(arena *memory, const char *text, size_t length, const sql_context *context)
{
    tokenizer from = tokenizer_start(text, length, context);
    const char *last_end = text;

    for (token tok; (tok = token_next(&from)).kind != TOKEN_END; last_end = from.at) {
        require(tok.length > 0 && tok.text >= last_end && tok.text + tok.length == from.at);
        require(strlen(token_value(memory, tok, context)) <= tok.length);
        require(strlen(token_name(memory, tok, context)) <= NAME_LIMIT);
    }
    require(from.at == text + length);
}

static void check_promises(const statement *s)
{
    switch (s->kind) {
    case STATEMENT_SET:
        require(s->object.name);
        break;
    case STATEMENT_FOREIGN_KEY:
        require(s->table.name && s->referenced.name);
        break;
    case STATEMENT_INDEX:
    case STATEMENT_KEY:
    case STATEMENT_REFRESH:
    case STATEMENT_COPY:
    case STATEMENT_INSERT:
    case STATEMENT_SETVAL:
    case STATEMENT_STATISTICS:
        require(s->table.name);
        break;
    default:
        break;
    }
    require(s->kind < STATEMENT_CREATE || (s->type[0] && s->section != SECTION_NONE));
}

/* A role is renamed by replacing its place, so the places must be in order and apart. */
static void check_roles(const statement *s, arena *memory, const char *text, size_t length,
                        const sql_context *context)
{
    size_t last_end = 0;

    for (size_t i = 0; i < s->role_count; i++) {
        const role_mention *role = &s->roles[i];

        require(role->at >= last_end && role->at + role->length <= length);
        last_end = role->at + role->length;

        tokenizer from = tokenizer_start(text + role->at, role->length, context);
        token written = token_next(&from);

        require(role->is_literal == (written.kind == TOKEN_STRING));
        require(are_equal(token_name(memory, written, context), role->name));
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (size == 0)
        return 0;

    const sql_context context = {
        .backslash_escapes = data[0] & 1,
        .default_schema = data[0] & 2 ? "s" : NULL,
        .leads = (lead_rule)((data[0] >> 2) % 3),
    };
    const char *text = (const char *)data + 1;
    size_t length = size - 1;
    arena memory = {0};
    buffer commented = {0};
    statement first, second;

    check_tokens(&memory, text, length, &context);
    statement_classify(&first, &memory, text, length, &context);
    check_promises(&first);
    check_roles(&first, &memory, text, length, &context);

    buffer_puts(&commented, COMMENT);
    buffer_append(&commented, text, length);
    statement_classify(&second, &memory, commented.data, commented.length, &context);
    require(first.kind == second.kind && are_equal(first.type, second.type));
    require(are_equal(first.object.name, second.object.name));
    require(first.role_count == second.role_count);

    buffer_free(&commented);
    arena_free(&memory);
    return 0;
}
