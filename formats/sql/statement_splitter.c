#include "formats/sql/statement_splitter.h"

#include <string.h>

#include "formats/base/bytes.h"

/* Stands for a character's second byte, which may look like any punctuation. */
#define TRAIL_BYTE 0xff

static bool is_space(unsigned char c)
{
    return c == ' ' || (c >= '\t' && c <= '\r');
}

static bool is_letter(unsigned char c)
{
    return ((c | 0x20) >= 'a' && (c | 0x20) <= 'z') || c == '_' || c >= 0x80;
}

static bool continues_word(unsigned char c)
{
    return is_letter(c) || is_digit((char)c) || c == '$';
}

/* Whether the word that has just ended is `word`, which is in lower case. */
static bool word_is(const statement_splitter *lex, const char *text, const char *word)
{
    size_t length = strlen(word);

    if (lex->at - lex->mark != length)
        return false;
    for (size_t i = 0; i < length; i++)
        if ((text[lex->mark + i] | 0x20) != word[i])
            return false;
    return true;
}

static void begin_at(statement_splitter *lex, size_t at)
{
    if (!lex->has_begun)
        lex->start = at;
    lex->has_begun = true;
}

static void note_head_word(statement_splitter *lex, const char *text)
{
    if (lex->head == HEAD_NONE)
        lex->head = word_is(lex, text, "create") ? HEAD_CREATE : HEAD_OTHER;
    else if (word_is(lex, text, "function") || word_is(lex, text, "procedure"))
        lex->head = HEAD_ROUTINE;
    else if (!word_is(lex, text, "or") && !word_is(lex, text, "replace"))
        lex->head = HEAD_OTHER;
}

static void note_routine_word(statement_splitter *lex, const char *text)
{
    bool is_key_word = !lex->expects_name;

    if (lex->blocks == 0)
        lex->blocks = lex->follows_begin && word_is(lex, text, "atomic");
    else if (is_key_word && word_is(lex, text, "case"))
        lex->blocks++;
    else if (is_key_word && word_is(lex, text, "end"))
        lex->blocks--;
    lex->follows_begin = is_key_word && word_is(lex, text, "begin");
    lex->expects_name = is_key_word && word_is(lex, text, "as");
}

static void open_string(statement_splitter *lex, bool has_escapes)
{
    lex->state = IN_STRING;
    lex->has_escapes = has_escapes;
}

static void take_plain(statement_splitter *lex, unsigned char c, const sql_context *context)
{
    lex->state = IN_PLAIN;
    if (is_space(c) || (c == ';' && !lex->has_begun))
        return;
    if (c == '-' || c == '/') {
        lex->state = c == '-' ? AFTER_DASH : AFTER_SLASH;
        return;
    }
    begin_at(lex, lex->at);
    lex->mark = lex->at;
    if (is_letter(c)) {
        lex->state = IN_WORD;
        return;
    }
    lex->follows_begin = false;
    lex->expects_name = c == '.';
    if (is_digit((char)c))
        lex->state = IN_NUMBER;
    else if (c == '\'')
        open_string(lex, context->backslash_escapes);
    else if (c == '"')
        lex->state = IN_QUOTED_NAME;
    else if (c == '$')
        lex->state = IN_DOLLAR_TAG;
    else if (c == '(')
        lex->parentheses++;
    else if (c == ')' && lex->parentheses)
        lex->parentheses--;
}

/*
 * Each of the functions that follow is given the byte at lex->at. It returns false if what was
 * being read has ended before that byte.
 */

static bool take_word(statement_splitter *lex, const char *text, unsigned char c)
{
    if (continues_word(c))
        return true;
    if (lex->head == HEAD_NONE || lex->head == HEAD_CREATE)
        note_head_word(lex, text);
    else if (lex->head == HEAD_ROUTINE && lex->parentheses == 0)
        note_routine_word(lex, text);

    if (c == '\'' && word_is(lex, text, "e"))
        open_string(lex, true);
    else if (c == '\'' && (word_is(lex, text, "b") || word_is(lex, text, "x")))
        open_string(lex, false);
    else if (c == '&' && word_is(lex, text, "u"))
        lex->state = AFTER_UNICODE_PREFIX;
    return lex->state != IN_WORD;
}

static bool take_number(statement_splitter *lex, unsigned char c)
{
    if (is_letter(c))
        lex->state = IN_NUMBER_SUFFIX;
    return is_letter(c) || is_digit((char)c) || c == '.';
}

static bool take_dollar_tag(statement_splitter *lex, const char *text, unsigned char c)
{
    bool is_empty = lex->at == lex->mark + 1;

    if (c == '$') {
        lex->state = IN_DOLLAR_QUOTE;
        lex->tag_length = lex->at + 1 - lex->mark;
        lex->tag_matched = 0;
        return true;
    }
    if (is_letter(c) || (is_digit((char)c) && !is_empty))
        return true;
    if (is_empty)
        return false;
    lex->mark++;
    lex->state = IN_WORD;
    return take_word(lex, text, c);
}

/* A tag has dollar signs only at its ends, so a failed match never has to look back. */
static bool take_dollar_quote(statement_splitter *lex, const char *text, unsigned char c)
{
    if (lex->tag_matched && text[lex->at] == text[lex->mark + lex->tag_matched])
        lex->tag_matched++;
    else
        lex->tag_matched = c == '$';
    if (lex->tag_matched == lex->tag_length)
        lex->state = IN_PLAIN;
    return true;
}

static bool take_comment_opening(statement_splitter *lex, unsigned char c)
{
    if (lex->state == AFTER_DASH && c == '-') {
        lex->state = IN_LINE_COMMENT;
        return true;
    }
    if (lex->state == AFTER_SLASH && c == '*') {
        lex->state = IN_BLOCK_COMMENT;
        lex->comments = 1;
        return true;
    }
    begin_at(lex, lex->at - 1);
    return false;
}

static bool take_block_comment(statement_splitter *lex, unsigned char c)
{
    statement_splitter_state before = lex->state;

    lex->state = IN_BLOCK_COMMENT;
    if (before == AFTER_COMMENT_SLASH && c == '*')
        lex->comments++;
    else if (before == AFTER_COMMENT_STAR && c == '/')
        lex->comments--;
    else if (c == '/' || c == '*')
        lex->state = c == '/' ? AFTER_COMMENT_SLASH : AFTER_COMMENT_STAR;
    if (lex->comments == 0)
        lex->state = IN_PLAIN;
    return true;
}

static bool take_inside(statement_splitter *lex, const char *text, unsigned char c)
{
    switch (lex->state) {
    case IN_PLAIN:
        return false;
    case IN_WORD:
        return take_word(lex, text, c);
    case IN_NUMBER:
        return take_number(lex, c);
    case IN_NUMBER_SUFFIX:
        return continues_word(c);
    case IN_STRING:
        if (c == '\'' || (c == '\\' && lex->has_escapes))
            lex->state = c == '\'' ? AFTER_STRING : AFTER_ESCAPE;
        return true;
    case AFTER_ESCAPE:
        lex->state = IN_STRING;
        return true;
    case AFTER_STRING:
    case AFTER_UNICODE_PREFIX:
        open_string(lex, lex->state == AFTER_STRING && lex->has_escapes);
        return c == '\'';
    case IN_QUOTED_NAME:
        if (c == '"')
            lex->state = IN_PLAIN;
        return true;
    case IN_DOLLAR_TAG:
        return take_dollar_tag(lex, text, c);
    case IN_DOLLAR_QUOTE:
        return take_dollar_quote(lex, text, c);
    case AFTER_DASH:
    case AFTER_SLASH:
        return take_comment_opening(lex, c);
    case IN_LINE_COMMENT:
        return c != '\n' && c != '\r';
    case IN_BLOCK_COMMENT:
    case AFTER_COMMENT_SLASH:
    case AFTER_COMMENT_STAR:
        return take_block_comment(lex, c);
    }
    return false;
}

/* psql reads a line at a time, so no character takes a newline for its second byte. */
static unsigned char next_byte(statement_splitter *lex, const char *text, lead_rule leads)
{
    char c = text[lex->at];
    bool is_trail = lex->is_trailing && c != '\n';

    lex->is_trailing = !is_trail && is_lead_byte(leads, c);
    return is_trail ? TRAIL_BYTE : (unsigned char)c;
}

static bool may_open_comment(const statement_splitter *lex)
{
    return !lex->has_begun && (lex->state == AFTER_DASH || lex->state == AFTER_SLASH);
}

statement_splitter_event statement_splitter_run(statement_splitter *lex, const char *text,
                                                size_t length, const sql_context *context)
{
    while (lex->at < length) {
        unsigned char c = next_byte(lex, text, context->leads);
        bool opens_comment = may_open_comment(lex);

        if (take_inside(lex, text, c)) {
            lex->at++;
            if (opens_comment)
                return SPLIT_COMMENT;
            continue;
        }
        if (c == '\\') {
            lex->state = IN_PLAIN;
            return SPLIT_BACKSLASH;
        }
        take_plain(lex, c, context);
        lex->at++;
        if (c == ';' && lex->has_begun && lex->parentheses == 0 && lex->blocks == 0)
            return SPLIT_END;
    }
    return SPLIT_MORE;
}

void statement_splitter_accept(statement_splitter *lex, const char *text, size_t count)
{
    begin_at(lex, lex->at);
    lex->at += count;
    if (text[lex->at - 1] == ';' && lex->parentheses == 0 && lex->blocks == 0)
        lex->head = HEAD_NONE;
}

size_t statement_splitter_spare(const statement_splitter *lex)
{
    return lex->has_begun ? lex->start : lex->at - may_open_comment(lex);
}

void statement_splitter_drop_spare(statement_splitter *lex)
{
    size_t spare = statement_splitter_spare(lex);

    lex->at -= spare;
    lex->start = 0;
    lex->mark = lex->mark > spare ? lex->mark - spare : 0;
}

const char *statement_splitter_finish(statement_splitter *lex)
{
    if (may_open_comment(lex))
        begin_at(lex, lex->at - 1);
    switch (lex->state) {
    case IN_STRING:
    case AFTER_ESCAPE:
        return "a quoted string";
    case IN_QUOTED_NAME:
        return "a quoted name";
    case IN_DOLLAR_QUOTE:
        return "a dollar-quoted string";
    case IN_BLOCK_COMMENT:
    case AFTER_COMMENT_SLASH:
    case AFTER_COMMENT_STAR:
        return "a comment";
    default:
        return NULL;
    }
}

size_t statement_find(size_t *start, const char *text, size_t length, const sql_context *context)
{
    statement_splitter lex = {0};
    statement_splitter_event event;

    do {
        event = statement_splitter_run(&lex, text, length, context);
        if (event == SPLIT_BACKSLASH)
            statement_splitter_accept(&lex, text, 1);
    } while (event != SPLIT_END && event != SPLIT_MORE);
    statement_splitter_finish(&lex);
    *start = lex.has_begun ? lex.start : length;
    return lex.at;
}
