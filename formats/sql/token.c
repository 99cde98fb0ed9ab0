#include "formats/sql/token.h"

#include <stdint.h>
#include <string.h>

#include "formats/base/bytes.h"

enum {
    REPLACEMENT_CHARACTER = 0xfffd,
    LAST_CHARACTER = 0x10ffff
};

/* How one quoted token is written. */
typedef struct quoting {
    size_t prefix; /* the bytes before the quote */
    char quote;    /* 0 if the token has none */
    bool has_backslashes;
    bool is_unicode;
} quoting;

/* None of these may depend on the locale. */

static char lower(char c)
{
    return c >= 'A' && c <= 'Z' ? (char)(c + ('a' - 'A')) : c;
}

static bool is_space(char c)
{
    return c == ' ' || (c >= '\t' && c <= '\r');
}

static bool is_letter(char c)
{
    return (lower(c) >= 'a' && lower(c) <= 'z') || c == '_' || (unsigned char)c >= 0x80;
}

/* Finding tokens */

/* The byte that many places ahead, or 0 past the end. */
static char peek(const tokenizer *t, size_t ahead)
{
    return ahead < (size_t)(t->end - t->at) ? t->at[ahead] : '\0';
}

static bool is_at_pair(const tokenizer *t, const char *pair)
{
    return peek(t, 0) == pair[0] && peek(t, 1) == pair[1];
}

static size_t character_size(const tokenizer *t)
{
    return is_lead_byte(t->context->leads, *t->at) && t->end - t->at > 1 ? 2 : 1;
}

/* Passes space and line comments, and tells whether they hold a line's end. */
static bool pass_space(tokenizer *t)
{
    bool has_newline = false, in_comment = false;

    for (; t->at < t->end; t->at++) {
        if (*t->at == '\n' || *t->at == '\r') {
            has_newline = true;
            in_comment = false;
        } else if (is_at_pair(t, "--")) {
            in_comment = true;
        } else if (!in_comment && !is_space(*t->at)) {
            break;
        }
    }
    return has_newline;
}

/* Stops at the start of a comment that never closes, and is false there. */
static bool pass_space_and_comments(tokenizer *t)
{
    for (pass_space(t); is_at_pair(t, "/*"); pass_space(t)) {
        tokenizer inside = *t;
        size_t depth = 0;

        do {
            if (inside.at == inside.end)
                return false;

            bool opens = is_at_pair(&inside, "/*"), closes = is_at_pair(&inside, "*/");

            depth = depth + opens - closes;
            inside.at += opens || closes ? 2 : 1;
        } while (depth > 0);
        *t = inside;
    }
    return true;
}

static void pass_word(tokenizer *t, bool with_dollars)
{
    while (t->at < t->end &&
           (is_letter(*t->at) || is_digit(*t->at) || (with_dollars && *t->at == '$')))
        t->at += character_size(t);
}

static void pass_digits(tokenizer *t)
{
    while (is_digit(peek(t, 0)) || (peek(t, 0) == '_' && is_digit(peek(t, 1))))
        t->at++;
}

static void pass_number(tokenizer *t)
{
    pass_digits(t);
    if (peek(t, 0) == '.') {
        t->at++;
        pass_digits(t);
    }

    size_t digit = peek(t, 1) == '+' || peek(t, 1) == '-' ? 2 : 1;

    if (lower(peek(t, 0)) == 'e' && is_digit(peek(t, digit))) {
        t->at += digit;
        pass_digits(t);
    }
}

static quoting quoting_at(const tokenizer *t)
{
    char first = lower(peek(t, 0)), second = peek(t, 1);

    if (first == '"' || first == '\'')
        return (quoting){.quote = first,
                         .has_backslashes = first == '\'' && t->context->backslash_escapes};
    if (second == '\'' && (first == 'e' || first == 'b' || first == 'x'))
        return (quoting){.prefix = 1, .quote = '\'', .has_backslashes = first == 'e'};
    if (first == 'u' && second == '&' && (peek(t, 2) == '"' || peek(t, 2) == '\''))
        return (quoting){.prefix = 2, .quote = peek(t, 2), .is_unicode = true};
    return (quoting){0};
}

/* Moves to the next quote that no backslash hides. No character's second byte is a quote. */
static bool find_quote(tokenizer *t, quoting form)
{
    if (!form.has_backslashes) {
        const char *quote = memchr(t->at, form.quote, (size_t)(t->end - t->at));

        t->at = quote ? quote : t->end;
    }
    for (; t->at < t->end && *t->at != form.quote; t->at += character_size(t)) {
        if (*t->at == '\\' && t->end - t->at > 1)
            t->at++;
    }
    return t->at < t->end;
}

/* After a closing quote, moves into a string that continues this one on a later line. */
static bool enter_continuation(tokenizer *t, quoting form)
{
    tokenizer ahead = *t;

    if (form.quote != '\'' || !pass_space(&ahead) || peek(&ahead, 0) != '\'')
        return false;
    t->at = ahead.at + 1;
    return true;
}

/* Passes a UESCAPE clause, if there is one, and returns the escape character. */
static char pass_uescape(tokenizer *t)
{
    tokenizer ahead = *t;

    pass_space_and_comments(&ahead);

    const char *word = ahead.at;

    pass_word(&ahead, true);
    if (!token_is_word((token){TOKEN_WORD, word, (size_t)(ahead.at - word)}, "UESCAPE"))
        return '\\';
    pass_space_and_comments(&ahead);
    if (peek(&ahead, 0) != '\'' || peek(&ahead, 2) != '\'')
        return '\\';
    t->at = ahead.at + 3;
    return ahead.at[1];
}

static token_kind pass_quoted(tokenizer *t, quoting form)
{
    t->at += form.prefix + 1;
    for (;;) {
        if (!find_quote(t, form))
            return TOKEN_BROKEN;
        t->at++;
        if (peek(t, 0) == form.quote)
            t->at++;
        else if (!enter_continuation(t, form))
            break;
    }
    if (form.is_unicode)
        pass_uescape(t);
    return form.quote == '"' ? TOKEN_QUOTED : TOKEN_STRING;
}

/* The length of the $tag$ that starts here, or 0. */
static size_t tag_length(const tokenizer *t)
{
    tokenizer ahead = *t;

    if (peek(t, 0) != '$' || is_digit(peek(t, 1)))
        return 0;
    ahead.at++;
    pass_word(&ahead, false);
    return peek(&ahead, 0) == '$' ? (size_t)(ahead.at + 1 - t->at) : 0;
}

static token_kind pass_dollar_quoted(tokenizer *t, size_t length)
{
    const char *tag = t->at;

    for (t->at += length; (t->at = memchr(t->at, '$', (size_t)(t->end - t->at))); t->at++) {
        if ((size_t)(t->end - t->at) >= length && memcmp(t->at, tag, length) == 0) {
            t->at += length;
            return TOKEN_STRING;
        }
    }
    return TOKEN_BROKEN;
}

static token_kind pass_token(tokenizer *t)
{
    quoting form = quoting_at(t);
    size_t tag = tag_length(t);

    if (t->at == t->end)
        return TOKEN_END;
    if (form.quote)
        return pass_quoted(t, form);
    if (tag)
        return pass_dollar_quoted(t, tag);
    if (is_letter(*t->at)) {
        pass_word(t, true);
        return TOKEN_WORD;
    }
    if (is_digit(*t->at) || (*t->at == '.' && is_digit(peek(t, 1)))) {
        pass_number(t);
        return TOKEN_NUMBER;
    }
    t->at++;
    return TOKEN_SYMBOL;
}

tokenizer tokenizer_start(const char *text, size_t length, const sql_context *context)
{
    if (!text)
        text = "";
    return (tokenizer){.at = text, .end = text + length, .context = context};
}

token token_next(tokenizer *from)
{
    bool is_whole = pass_space_and_comments(from);
    const char *start = from->at;
    token_kind kind = is_whole ? pass_token(from) : TOKEN_BROKEN;

    if (kind == TOKEN_BROKEN)
        from->at = from->end;
    return (token){kind, start, (size_t)(from->at - start)};
}

/* Comparing words */

/* `word` ends at a space or a NUL. */
static bool spells(token tok, const char *word)
{
    for (size_t i = 0; i < tok.length; i++) {
        if (lower(tok.text[i]) != lower(word[i]))
            return false;
        /* Only a damaged character can end with a NUL. */
        if (word[i] == '\0')
            return false;
    }
    return word[tok.length] == '\0' || word[tok.length] == ' ';
}

bool token_is_word(token tok, const char *word)
{
    return tok.kind == TOKEN_WORD && spells(tok, word);
}

bool token_is_among(token tok, const char *words)
{
    if (tok.kind != TOKEN_WORD)
        return false;
    while (!spells(tok, words)) {
        if (!(words = strchr(words, ' ')))
            return false;
        words++;
    }
    return true;
}

/* Values. Each function returns the end of what it wrote, which is no longer than what it read. */

static char *copy_character(char *out, tokenizer *t)
{
    for (size_t left = character_size(t); left > 0; left--)
        *out++ = *t->at++;
    return out;
}

static char *put_utf8(char *out, uint32_t code)
{
    static const unsigned char marks[] = {0, 0xc0, 0xe0, 0xf0};
    int tail = (code >= 0x80) + (code >= 0x800) + (code >= 0x10000);

    *out++ = (char)(marks[tail] | code >> (6 * tail));
    while (tail-- > 0)
        *out++ = (char)(0x80 | (code >> (6 * tail) & 0x3f));
    return out;
}

static uint32_t read_digits(tokenizer *t, uint32_t base, size_t most)
{
    static const char digits[] = "0123456789abcdef";
    const char *digit;
    uint32_t value = 0;

    for (; most > 0 && (digit = memchr(digits, lower(peek(t, 0)), base)); most--, t->at++)
        value = value * base + (uint32_t)(digit - digits);
    return value;
}

/* Reads what follows an escape character: XXXX, +XXXXXX, uXXXX or UXXXXXXXX. */
static uint32_t read_code(tokenizer *t)
{
    char mark = peek(t, 0);

    if (mark == '+' || lower(mark) == 'u')
        t->at++;
    return read_digits(t, 16, mark == '+' ? 6 : mark == 'U' ? 8 : 4);
}

static char *copy_code(char *out, tokenizer *t, char escape)
{
    uint32_t code = read_code(t);

    if (code >= 0xd800 && code < 0xdc00 && t->at < t->end && *t->at == escape) {
        t->at++;
        code = 0x10000 + ((code & 0x3ff) << 10) + (read_code(t) & 0x3ff);
    }
    return put_utf8(out, code > LAST_CHARACTER ? REPLACEMENT_CHARACTER : code);
}

/* After a backslash. */
static char *copy_escape(char *out, tokenizer *t)
{
    static const char letters[] = "bfnrtv", controls[] = "\b\f\n\r\t\v";
    const char *letter = memchr(letters, *t->at, sizeof letters - 1);
    char second = lower(peek(t, 1));

    if (letter) {
        t->at++;
        *out = controls[letter - letters];
    } else if (*t->at >= '0' && *t->at <= '7') {
        *out = (char)read_digits(t, 8, 3);
    } else if (*t->at == 'x' && (is_digit(second) || (second >= 'a' && second <= 'f'))) {
        t->at++;
        *out = (char)read_digits(t, 16, 2);
    } else {
        return lower(*t->at) == 'u' ? copy_code(out, t, '\\') : copy_character(out, t);
    }
    return out + 1;
}

/* Stops after the closing quote. */
static char *copy_quoted(char *out, tokenizer *t, quoting form)
{
    for (t->at += form.prefix + 1; t->at < t->end;) {
        if (*t->at == form.quote) {
            t->at++;
            if (peek(t, 0) == form.quote)
                *out++ = *t->at++;
            else if (!enter_continuation(t, form))
                break;
        } else if (form.has_backslashes && *t->at == '\\' && t->end - t->at > 1) {
            t->at++;
            out = copy_escape(out, t);
        } else {
            out = copy_character(out, t);
        }
    }
    return out;
}

/* `out` may be where the tokenizer stands. */
static char *copy_unicode(char *out, tokenizer *t, char escape)
{
    while (t->at < t->end) {
        if (*t->at != escape) {
            out = copy_character(out, t);
        } else if (++t->at < t->end && *t->at == escape) {
            *out++ = *t->at++;
        } else {
            out = copy_code(out, t, escape);
        }
    }
    return out;
}

static char *copy_folded(char *out, tokenizer *t)
{
    while (t->at < t->end) {
        char *first = out;

        out = copy_character(out, t);
        *first = lower(*first);
    }
    return out;
}

static char *copy_value(char *out, token tok, const sql_context *context)
{
    tokenizer t = tokenizer_start(tok.text, tok.length, context);
    quoting form = quoting_at(&t);

    if (tok.kind == TOKEN_WORD)
        return copy_folded(out, &t);
    if (tok.kind == TOKEN_BROKEN || !form.quote) {
        size_t tag = tok.kind == TOKEN_STRING ? tag_length(&t) : 0;

        memcpy(out, tok.text + tag, tok.length - 2 * tag);
        return out + tok.length - 2 * tag;
    }

    char *end = copy_quoted(out, &t, form);
    tokenizer contents = tokenizer_start(out, (size_t)(end - out), context);

    return form.is_unicode ? copy_unicode(out, &contents, pass_uescape(&t)) : end;
}

/* Only the lead rule is known of the encoding, so what looks like UTF-8 is taken for it. */
static size_t name_length(const char *name, size_t length, lead_rule leads)
{
    size_t kept = 0;

    if (length <= NAME_LIMIT)
        return length;
    if (leads != LEADS_NONE) {
        while (kept < NAME_LIMIT)
            kept += is_lead_byte(leads, name[kept]) ? 2 : 1;
        return kept > NAME_LIMIT ? kept - 2 : kept;
    }
    for (kept = NAME_LIMIT; kept > NAME_LIMIT - 3 && (name[kept] & 0xc0) == 0x80;)
        kept--;
    return (name[kept] & 0xc0) == 0xc0 ? kept : NAME_LIMIT;
}

static const char *value_of(arena *memory, token tok, const sql_context *context, bool is_name)
{
    char *value = arena_alloc(memory, tok.length + 1, 1);

    if (!value)
        return "";

    size_t length = (size_t)(copy_value(value, tok, context) - value);

    value[is_name ? name_length(value, length, context->leads) : length] = '\0';
    return value;
}

const char *token_value(arena *memory, token tok, const sql_context *context)
{
    return value_of(memory, tok, context, token_is_name(tok));
}

const char *token_name(arena *memory, token tok, const sql_context *context)
{
    return value_of(memory, tok, context, true);
}
