/*
 * hstore: KEY=>VALUE, ... A string is in double quotes, or is a plain ASCII word. The binary form
 * is the number of pairs, and then each string after its length.
 *
 * A repeated key is declined. Which of its values is kept is not defined, and the binary input of
 * some versions can't discard a NULL.
 */
#include "formats/base/bytes.h"
#include "formats/types/encoders.h"
#include "formats/types/scan.h"

/* Keys that aren't in the server's order are each compared with all the others. */
#define MOST_UNSORTED_PAIRS 256

/* The server takes no field of 1 GB, which a shorter text could grow to. */
#define LONGEST_TEXT ((size_t)256 * 1024 * 1024)

#define NULL_LENGTH UINT32_MAX

/* Versions differ over some other spaces. */
static void skip_blanks(span *text)
{
    while (text->at < text->end && *text->at == ' ')
        text->at++;
}

static bool is_word_character(char c)
{
    return c > ' ' && c <= '~' && c != '"' && c != '\\' && c != ',' && c != '=' && c != '>';
}

/* Starts after the opening quote. Returns the end of what it wrote, or NULL. */
static char *copy_quoted(char *out, span *text)
{
    for (const char *at = text->at; at < text->end; at++) {
        if (*at == '"') {
            text->at = at + 1;
            return out;
        }

        /* A backslash within a character is an error, which taking it out would hide. */
        if (*at == '\\' && (++at == text->end || (unsigned char)*at >= 0x80))
            return NULL;
        *out++ = *at;
    }
    return NULL;
}

static char *copy_word(char *out, span *text)
{
    char *end = out;

    while (text->at < text->end && is_word_character(*text->at))
        *end++ = *text->at++;
    return end > out ? end : NULL;
}

/* Passes the blanks around the string too. Returns the end of what it wrote, or NULL. */
static char *write_string(char *out, span *text, bool can_be_null)
{
    skip_blanks(text);

    bool is_quoted = scan_char(text, '"');
    char *start = out + 4, *end = is_quoted ? copy_quoted(start, text) : copy_word(start, text);

    if (!end)
        return NULL;
    skip_blanks(text);
    if (can_be_null && !is_quoted && span_is((span){start, end}, "null")) {
        put_be32(out, NULL_LENGTH);
        return start;
    }
    put_be32(out, (uint32_t)(end - start));
    return end;
}

/* What write_string() wrote there. A NULL is empty. */
static span string_at(const char *at)
{
    uint32_t length;

    memcpy(&length, at, sizeof length);
    length = TO_BIG_ENDIAN(32, length);
    return (span){at + 4, at + 4 + (length == NULL_LENGTH ? 0 : length)};
}

static span next_key(span key)
{
    return string_at(string_at(key.end).end);
}

/* In the server's order, which puts shorter keys first. */
static int compare_keys(span a, span b)
{
    if (span_length(a) != span_length(b))
        return span_length(a) < span_length(b) ? -1 : 1;
    return memcmp(a.at, b.at, span_length(a));
}

static bool are_distinct(span first, uint32_t count)
{
    span keys[MOST_UNSORTED_PAIRS];

    if (count > MOST_UNSORTED_PAIRS)
        return false;
    for (uint32_t i = 0; i < count; i++) {
        keys[i] = i ? next_key(keys[i - 1]) : first;
        for (uint32_t j = 0; j < i; j++)
            if (compare_keys(keys[j], keys[i]) == 0)
                return false;
    }
    return true;
}

bool append_hstore(buffer *out, const char *text, size_t length, const type_context *context)
{
    /* The pair that grows most is `a=>b,`, to ten bytes. One that is cut off may add eight. */
    if (length > LONGEST_TEXT || !buffer_reserve(out, 4 + 2 * length + 8))
        return false;

    span rest = {text, text + length}, previous = {text, text};
    char *start = out->data + out->length, *end = start + 4;
    uint32_t count = 0;
    bool is_sorted = true;

    for (skip_blanks(&rest); rest.at < rest.end; count++) {
        char *pair = end;

        if ((count && !scan_char(&rest, ',')) || !(end = write_string(end, &rest, false)) ||
            !scan_literal(&rest, "=>") || !(end = write_string(end, &rest, true)))
            return false;

        /* Two keys may become one in another encoding. */
        span key = string_at(pair);
        if (!context->is_utf8 && !span_is_ascii(key))
            return false;
        is_sorted = is_sorted && (!count || compare_keys(previous, key) < 0);
        previous = key;
    }
    if (!is_sorted && !are_distinct(string_at(start + 4), count))
        return false;
    put_be32(start, count);
    out->length += (size_t)(end - start);
    return true;
}
