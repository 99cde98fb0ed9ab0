#include "loader/load/input/names.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <utf8proc.h>

#include "formats/base/bytes.h"
#include "formats/base/edit_distance.h"
#include "formats/stream/utf8.h"

#define NO_BREAK_SPACE "\xc2\xa0"

static size_t space_at(const char *text, size_t length)
{
    if (length && (*text == ' ' || *text == '\t' || *text == '\r' || *text == '\n'))
        return 1;
    return length >= 2 && memcmp(text, NO_BREAK_SPACE, 2) == 0 ? 2 : 0;
}

void name_trim(buffer *name)
{
    size_t start = 0;
    size_t end = name->length;

    if (end == 0)
        return;
    for (size_t step; (step = space_at(name->data + start, end - start));)
        start += step;
    while (end > start) {
        if (space_at(name->data + end - 1, 1))
            end--;
        else if (end - start >= 2 && space_at(name->data + end - 2, 2) == 2)
            end -= 2;
        else
            break;
    }
    if (start && end - start > 2 && name->data[start] == '"' && name->data[end - 1] == '"') {
        start++;
        end--;
    }
    memmove(name->data, name->data + start, end - start);
    name->length = end - start;
}

#define DOTLESS_I 0x131

/* Reads one character. A byte that begins none is taken as a character of its own. */
static int32_t next_character(const char **at)
{
    int32_t code;
    size_t length = utf8_decode(&code, *at);

    *at += length ? length : 1;
    return code;
}

static void put_character(buffer *out, int32_t code)
{
    utf8proc_uint8_t bytes[4];

    buffer_append(out, bytes, (size_t)utf8proc_encode_char(code, bytes));
}

/* The marks of other scripts, such as Devanagari's, are vowels, and so are letters here. */
static bool is_letter_or_digit(int32_t code)
{
    utf8proc_category_t category = utf8proc_category(code);

    return category >= UTF8PROC_CATEGORY_LU && category <= UTF8PROC_CATEGORY_NO;
}

static bool is_accent(int32_t code)
{
    return code >= 0x300 && code <= 0x36f;
}

static bool is_ascii_digit(int32_t code)
{
    return code >= '0' && code <= '9';
}

/* What stands between two digits is kept, so that q1.1 is not q11. */
static void put_letters(buffer *out, const char *folded)
{
    bool follows_gap = false;
    int32_t last = 0;

    while (*folded) {
        int32_t code = next_character(&folded);

        if (is_accent(code))
            continue;
        if (is_letter_or_digit(code)) {
            if (follows_gap && is_ascii_digit(last) && is_ascii_digit(code))
                buffer_putc(out, '_');
            put_character(out, last = code == DOTLESS_I ? 'i' : code);
        }
        follows_gap = !is_letter_or_digit(code);
    }
}

const char *name_key(buffer *out, const char *name, likeness how)
{
    utf8proc_uint8_t *folded = NULL;

    buffer_clear(out);
    if (how != LIKE_EXACTLY)
        utf8proc_map((const utf8proc_uint8_t *)name, 0, &folded,
                     UTF8PROC_NULLTERM | UTF8PROC_DECOMPOSE | UTF8PROC_COMPAT | UTF8PROC_CASEFOLD |
                         UTF8PROC_IGNORE);
    if (folded && how == LIKE_BUT_SPELLING)
        put_letters(out, (const char *)folded);

    /* A name of nothing but punctuation is like no other. */
    if (out->length == 0)
        for (const char *at = folded ? (const char *)folded : name; *at; at++)
            buffer_putc(out, (char)(how != LIKE_EXACTLY && strchr(" \n", *at) ? '_' : *at));
    free(folded);
    return buffer_text(out);
}

likeness names_compare(const char *a, const char *b)
{
    buffer one = {0}, other = {0};
    likeness how = LIKE_EXACTLY;

    while (how < LIKE_NOT && (strcmp(name_key(&one, a, how), name_key(&other, b, how)) != 0 ||
                              one.broken || other.broken))
        how++;
    buffer_free(&one);
    buffer_free(&other);
    return how;
}

const char *names_find_alike(const text_list *names, const char *name)
{
    for (size_t i = 0; i < names->count; i++)
        if (names_compare(names->items[i], name) != LIKE_NOT)
            return names->items[i];
    return NULL;
}

bool name_is_system_column(const char *name)
{
    static const char *const names[] = {"tableoid", "xmin", "cmin", "xmax", "cmax", "ctid"};

    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (strcmp(name, names[i]) == 0)
            return true;
    return false;
}

const char *name_make(buffer *out, const char *name, size_t index, size_t turn)
{
    char suffix[24] = "";

    buffer_clear(out);
    for (const char *c = name; *c; c++)
        buffer_putc(out, (char)(*c == ' ' || *c == '\n'  ? '_'
                                : *c >= 'A' && *c <= 'Z' ? *c | 0x20
                                                         : *c));
    if (!*name)
        buffer_printf(out, "column%zu", index + 1);
    if (turn > 1)
        snprintf(suffix, sizeof suffix, "_%zu", turn);
    else if (name_is_system_column(buffer_text(out)))
        buffer_putc(out, '_');
    if (out->length + strlen(suffix) > LONGEST_NAME)
        for (out->length = LONGEST_NAME - strlen(suffix);
             out->length && (out->data[out->length] & 0xc0) == 0x80;)
            out->length--;
    buffer_puts(out, suffix);
    return buffer_text(out);
}

static edit_word fold(const char *name)
{
    buffer key = {0};
    edit_word word = {0};

    for (const char *at = name_key(&key, name, LIKE_BUT_CASE);
         *at && word.length < EDIT_WORD_LIMIT;)
        word.characters[word.length++] = next_character(&at);
    buffer_free(&key);
    return word;
}

size_t names_distance(const char *a, const char *b)
{
    return edit_distance(fold(a), fold(b));
}
