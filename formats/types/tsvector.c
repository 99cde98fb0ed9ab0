/*
 * tsvector, as the server writes it: 'LEXEME'[:POSITION[WEIGHT],...], with spaces between. The
 * binary form is the number of lexemes, and then each with a NUL, its count of positions, and
 * those.
 *
 * The text input sorts lexemes and positions, merges those that repeat, and clamps positions to its
 * limits. The binary input doesn't, so only a value that needs none of that is accepted.
 */
#include "formats/base/bytes.h"
#include "formats/types/encoders.h"
#include "formats/types/scan.h"

#define LONGEST_LEXEME 2046
#define LAST_POSITION 16383
#define MOST_POSITIONS 256
#define WEIGHT_SHIFT 14

/* The server stores under 1 MiB of lexemes and positions, which take no more than their text. */
#define LONGEST_TEXT 1000000

/* Returns the end of what it wrote, or NULL. */
static char *copy_lexeme(char *out, span *text)
{
    if (!scan_char(text, '\''))
        return NULL;
    for (const char *at = text->at; at < text->end; at++) {
        if (*at == '\'' || *at == '\\') {
            if (at + 1 == text->end || at[1] != *at) {
                text->at = at + 1;
                return *at == '\'' ? out : NULL;
            }
            at++;
        }
        *out++ = *at;
    }
    return NULL;
}

/* The last weight, D, is the default. */
static unsigned scan_weight(span *text)
{
    if (text->at == text->end || *text->at < 'A' || *text->at > 'D')
        return 0;
    return (unsigned)('D' - *text->at++);
}

/* Returns the end of what it wrote, or NULL. */
static char *write_positions(char *out, span *text)
{
    char *end = out + 2;
    uint64_t previous = 0;
    uint16_t count = 0;

    for (; scan_char(text, count ? ',' : ':'); count++, end += 2) {
        uint64_t position = 0;

        if (count == MOST_POSITIONS || scan_digits(text, &position) > UINT64_DIGITS ||
            position <= previous || position > LAST_POSITION)
            return NULL;
        put_be16(end, (uint16_t)(scan_weight(text) << WEIGHT_SHIFT | position));
        previous = position;
    }
    put_be16(out, count);
    return end;
}

ptrdiff_t encode_tsvector(char *out, const char *text, size_t length, const type_context *context)
{
    span rest = {text, text + length};
    const char *previous = "";
    char *end = out + 4;
    uint32_t count = 0;

    /* In another encoding the lexemes may have another order, or be longer. */
    if (length > LONGEST_TEXT || (!context->is_utf8 && !span_is_ascii(rest)))
        return ENCODE_DECLINED;
    for (; rest.at < rest.end; count++) {
        char *lexeme = end;

        if ((count && !scan_char(&rest, ' ')) || !(end = copy_lexeme(lexeme, &rest)) ||
            end - lexeme > LONGEST_LEXEME)
            return ENCODE_DECLINED;
        *end++ = '\0';
        if (strcmp(previous, lexeme) >= 0 || !(end = write_positions(end, &rest)))
            return ENCODE_DECLINED;
        previous = lexeme;
    }
    put_be32(out, count);
    return end - out;
}
