/*
 * Finds where an SQL statement ends, as psql does. It looks at each byte once and never ahead, so
 * the text may arrive in pieces of any size.
 *
 * psql takes any word BEGIN in a routine's definition for the start of a body, and any END for its
 * end. Here a body begins only with BEGIN ATOMIC, and a word after a dot or AS is a name.
 */
#ifndef PGHAUL_SQL_STATEMENT_SPLITTER_H
#define PGHAUL_SQL_STATEMENT_SPLITTER_H

#include "formats/sql/statement.h"

typedef enum statement_splitter_event {
    SPLIT_MORE,      /* all of the text has been read */
    SPLIT_END,       /* `at` is just after the statement's semicolon */
    SPLIT_BACKSLASH, /* `at` is on one. Remove it from the text, or call
                        statement_splitter_accept(). */
    SPLIT_COMMENT,   /* `at` is just after the two bytes that open one, before the statement */
} statement_splitter_event;

typedef enum statement_splitter_state {
    IN_PLAIN,
    IN_WORD,
    IN_NUMBER,
    IN_NUMBER_SUFFIX,
    IN_STRING,
    IN_QUOTED_NAME,
    IN_DOLLAR_TAG,
    IN_DOLLAR_QUOTE,
    IN_LINE_COMMENT,
    IN_BLOCK_COMMENT,
    AFTER_DASH,
    AFTER_SLASH,
    AFTER_UNICODE_PREFIX,
    AFTER_ESCAPE,
    AFTER_STRING,
    AFTER_COMMENT_SLASH,
    AFTER_COMMENT_STAR,
} statement_splitter_state;

/* How far the first words match CREATE [OR REPLACE] FUNCTION or PROCEDURE. */
typedef enum statement_splitter_head {
    HEAD_NONE,
    HEAD_CREATE,
    HEAD_ROUTINE,
    HEAD_OTHER,
} statement_splitter_head;

/* A zeroed splitter stands before a statement. Its positions are offsets in the caller's text. */
typedef struct statement_splitter {
    size_t at;
    bool has_begun; /* there is more than space, comments and empty statements */
    size_t start;   /* of the statement, once it has begun */

    statement_splitter_state state;
    statement_splitter_head head;
    size_t mark; /* where the word or the dollar quote began */
    size_t tag_length, tag_matched;
    size_t parentheses, comments, blocks; /* how many of each are open */
    bool has_escapes;                     /* in this string */
    bool is_trailing;                     /* the next byte is the second of a character */
    bool follows_begin, expects_name;
} statement_splitter;

/* Reads on from lex->at. `text` may have moved or grown since the last call. */
statement_splitter_event statement_splitter_run(statement_splitter *lex, const char *text,
                                                size_t length, const sql_context *context);

/* Takes the next `count` bytes into the statement. A semicolon at their end joins two into one. */
void statement_splitter_accept(statement_splitter *lex, const char *text, size_t count);

/* How many bytes at the front of the text are known not to belong to the statement. */
size_t statement_splitter_spare(const statement_splitter *lex);

/* Tells the splitter that its spare bytes have been removed from the text. */
void statement_splitter_drop_spare(statement_splitter *lex);

/* At the end of the input: what is still open, such as "a comment", or NULL. */
const char *statement_splitter_finish(statement_splitter *lex);

#endif
