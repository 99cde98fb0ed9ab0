/* The names that hold data types, spelled as in the tags of an archive's entries. */
#include <string.h>

#include "formats/base/buffer.h"
#include "formats/base/bytes.h"
#include "formats/sql/statement_parser.h"

/* Reserved words that end a type wherever these names have one. */
#define AFTER_TYPE "AS DEFAULT ORDER"

static const struct {
    const char *alias, *name;
} aliases[] = {
    {"bool", "boolean"},
    {"char", "character"},
    {"decimal", "numeric"},
    {"float4", "real"},
    {"float8", "double precision"},
    {"int", "integer"},
    {"int2", "smallint"},
    {"int4", "integer"},
    {"int8", "bigint"},
    {"time", "time without time zone"},
    {"timestamp", "timestamp without time zone"},
    {"timestamptz", "timestamp with time zone"},
    {"timetz", "time with time zone"},
    {"varbit", "bit varying"},
    {"varchar", "character varying"},
};

static void replace_alias(buffer *tag, size_t start)
{
    for (size_t i = 0; i < COUNT_OF(aliases) && !tag->broken; i++) {
        if (strcmp(buffer_text(tag) + start, aliases[i].alias) == 0) {
            tag->length = start;
            buffer_puts(tag, aliases[i].name);
            return;
        }
    }
}

static bool at_type_end(const parser *p, const char *end_words, bool is_after_dot)
{
    return parser_at_item_end(p) || token_is_symbol(p->tok, '=') ||
           (!is_after_dot && token_is_among(p->tok, end_words));
}

/* Leaves out modifiers and array bounds, which are no part of a type's identity. */
static void append_type(buffer *tag, parser *p, const char *end_words)
{
    size_t start = tag->length;
    bool is_array = false, is_after_name = false, is_after_dot = false;

    for (; !at_type_end(p, end_words, is_after_dot); parser_skip(p)) {
        token tok = p->tok;

        if (token_is_symbol(tok, '[') || (!is_after_dot && token_is_word(tok, "ARRAY"))) {
            is_array = true;
        } else if (!token_is_symbol(tok, '(')) {
            if (is_after_name && token_is_name(tok))
                buffer_putc(tag, ' ');
            if (tok.kind == TOKEN_WORD)
                buffer_puts(tag, token_value(p->memory, tok, p->context));
            else
                buffer_append(tag, tok.text, tok.length);
            is_after_name = token_is_name(tok);
            is_after_dot = token_is_symbol(tok, '.');
        }
    }
    replace_alias(tag, start);
    if (is_array)
        buffer_puts(tag, "[]");
}

static bool name_object(parser *p, buffer *tag, bool is_whole)
{
    if (is_whole)
        p->out->object.name = arena_text(p->memory, buffer_text(tag));
    p->memory->broken |= tag->broken;
    buffer_free(tag);
    return is_whole;
}

/* An argument has a name if two words stand together, and the first doesn't begin a type. */
static bool at_argument_name(const parser *p)
{
    token second = parser_peek(p);

    return token_is_name(p->tok) && token_is_name(second) &&
           !token_is_among(second, AFTER_TYPE " ARRAY PRECISION") &&
           !token_is_among(p->tok, "BIT CHAR CHARACTER INTERVAL NATIONAL NCHAR TIME TIMESTAMP");
}

/* False for an argument that is only for output. */
static bool pass_mode(parser *p)
{
    if (take_words(p, "OUT"))
        return false;
    if (!take_words(p, "IN OUT"))
        take_any_word(p, "IN INOUT VARIADIC");
    return true;
}

static bool pass_mode_and_name(parser *p)
{
    bool is_input = pass_mode(p);

    if (at_argument_name(p))
        parser_advance(p);
    return pass_mode(p) && is_input;
}

static void append_arguments(buffer *tag, parser *p)
{
    const char *separator = "";
    bool is_last;

    take_words(p, "ORDER BY");
    do {
        /* An aggregate repeats a variadic argument after ORDER BY, yet has it only once. */
        is_last = token_is_word(p->tok, "VARIADIC");
        if (pass_mode_and_name(p) && !parser_at_item_end(p)) {
            buffer_puts(tag, separator);
            append_type(tag, p, AFTER_TYPE);
            separator = ", ";
        }
    } while ((!is_last && take_words(p, "ORDER BY")) || parser_next_item(p));
}

bool take_routine(parser *p)
{
    buffer tag = {0};

    if (!take_qualified(&p->out->object, p))
        return false;
    if (!take_symbol(p, '('))
        return true;
    buffer_printf(&tag, "%s(", p->out->object.name);
    append_arguments(&tag, p);
    buffer_putc(&tag, ')');
    return name_object(p, &tag, take_symbol(p, ')'));
}

bool take_cast(parser *p)
{
    buffer tag = {0};

    if (!take_symbol(p, '('))
        return false;
    buffer_puts(&tag, "CAST (");
    append_type(&tag, p, AFTER_TYPE);

    bool has_target = take_words(p, "AS");

    buffer_puts(&tag, " AS ");
    append_type(&tag, p, AFTER_TYPE);
    buffer_putc(&tag, ')');
    return name_object(p, &tag, has_target && take_symbol(p, ')'));
}

bool take_transform(parser *p)
{
    buffer tag = {0};
    const char *language = "";

    if (!take_words(p, "FOR"))
        return false;
    buffer_puts(&tag, "TRANSFORM FOR ");
    append_type(&tag, p, "LANGUAGE");

    bool has_language = take_words(p, "LANGUAGE") && take_name(&language, p);

    buffer_printf(&tag, " LANGUAGE %s", language);
    return name_object(p, &tag, has_language);
}
