/*
 * The tokens of SQL that is wholly in memory, as the server's lexer finds them. Space and
 * comments are passed over. Only token_value() allocates, and the text need not end with a NUL.
 */
#ifndef PGHAUL_SQL_TOKEN_H
#define PGHAUL_SQL_TOKEN_H

#include "formats/sql/statement.h"

/* The server cuts a longer name to this many bytes. */
#define NAME_LIMIT 63

typedef enum token_kind {
    TOKEN_END,
    TOKEN_WORD,   /* a key word, or a name with no quotes */
    TOKEN_QUOTED, /* "name" or U&"name" */
    TOKEN_STRING, /* of any form, with its continuation lines and its UESCAPE clause */
    TOKEN_NUMBER, /* with no sign */
    TOKEN_SYMBOL, /* any other single byte, so an operator may be several tokens */
    TOKEN_BROKEN, /* a quote or a comment that never closes; it runs to the end of the text */
} token_kind;

typedef struct token {
    token_kind kind;
    const char *text; /* as written, quotes included; the end of the text for TOKEN_END */
    size_t length;
} token;

/* A plain value: copy it to look ahead, and copy it back to return. */
typedef struct tokenizer {
    const char *at, *end;
    const sql_context *context;
} tokenizer;

/* The text and the context must outlive the tokenizer and its tokens. */
tokenizer tokenizer_start(const char *text, size_t length, const sql_context *context);

/* After the last token it gives TOKEN_END, again and again. */
token token_next(tokenizer *from);

/* Whether it is this word, in any case and with no quotes. A space ends `word` too. */
bool token_is_word(token tok, const char *word);

/* The same, for any of the words in a list with spaces between them. */
bool token_is_among(token tok, const char *words);

static inline bool token_is_symbol(token tok, char symbol)
{
    return tok.kind == TOKEN_SYMBOL && tok.text[0] == symbol;
}

static inline bool token_is_name(token tok)
{
    return tok.kind == TOKEN_WORD || tok.kind == TOKEN_QUOTED;
}

/*
 * A name as the catalog would have it, the contents of a string, or the text of any other token.
 * A Unicode escape becomes UTF-8. Never NULL; the caller checks `memory`.
 */
const char *token_value(arena *memory, token tok, const sql_context *context);

/* The same, but cut as the server cuts a name, even if it is written as a string. */
const char *token_name(arena *memory, token tok, const sql_context *context);

#endif
