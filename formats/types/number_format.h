/*
 * Numbers as people write them: 1.234,5 and 1,234.50 and 1 234,5 and 1'234.5. The plain form has a
 * point and no groups. All of these may read ENCODE_OVERREAD bytes after the text.
 */
#ifndef PGHAUL_TYPES_NUMBER_FORMAT_H
#define PGHAUL_TYPES_NUMBER_FORMAT_H

#include "formats/types/scan.h"

/* What a value shows of its decimal mark. */
typedef enum number_pattern {
    NUMBER_OTHER,      /* no number under either mark, or a word such as NaN */
    NUMBER_WHOLE,      /* the same under both: 12 and 1 234 */
    NUMBER_POINT,      /* 1.5 and 1,234,567 */
    NUMBER_COMMA,      /* 1,5 and 1.234.567 */
    NUMBER_LONE_POINT, /* 1.234, which differs under the two */
    NUMBER_LONE_COMMA, /* 1,234, likewise */
    NUMBER_PATTERNS,
} number_pattern;

/* `is_latin` says that the byte A0 is a no-break space, as in ISO 8859 and Windows' code pages. */
number_pattern number_examine(span text, bool is_latin);

/* Whether it is a number under `mark` that has separators between its digits. */
bool number_has_groups(span text, char mark, bool is_latin);

/* Writes the plain form, which is never longer. Returns its end, or NULL if there is none. */
char *number_rewrite(char *out, span text, char mark, bool is_latin);

/* Sets the top bit of each byte that is `c`. */
static ALWAYS_INLINE uint64_t mark_bytes(uint64_t word, char c)
{
    uint64_t rest = word ^ EACH_BYTE((unsigned char)c);

    return ~(((rest & EACH_BYTE(0x7f)) + EACH_BYTE(0x7f)) | rest) & EACH_BYTE(0x80);
}

/* The top bit of each of a word's bytes that lie within a text of `length`, which isn't 0. */
static ALWAYS_INLINE uint64_t mark_within(size_t length)
{
    return EACH_BYTE(0x80) >> (length < 8 ? 64 - 8 * length : 0);
}

/* Whether there is nothing but digits, points and minus signs. */
static ALWAYS_INLINE bool number_looks_plain(const char *text, size_t length)
{
    for (size_t at = 0; at < length; at += 8) {
        uint64_t word = load_word(text + at);
        uint64_t others = mark_non_digits(word ^ EACH_BYTE('0'));

        if (others & ~mark_bytes(word, '.') & ~mark_bytes(word, '-') & mark_within(length - at))
            return false;
    }
    return true;
}

/*
 * The short way with a decimal comma, for the likes of -1234,5 and 12: copies the text with a point
 * for the comma. False where number_rewrite() must decide. Writes up to 7 bytes too many.
 */
static ALWAYS_INLINE bool number_swap_comma(char *out, bool *is_swapped, const char *text,
                                            size_t length)
{
    uint64_t sign = text[0] == '-' ? 0x80 : 0;
    bool has_comma = false;

    for (size_t at = 0; at < length; at += 8, sign = 0) {
        uint64_t word = load_word(text + at);
        uint64_t within = mark_within(length - at);
        uint64_t commas = mark_bytes(word, ',') & within;

        if ((mark_non_digits(word ^ EACH_BYTE('0')) & within) != (commas | sign) ||
            (commas & (commas - 1)) || (commas && has_comma))
            return false;
        has_comma |= commas != 0;
        word += (commas >> 7) * ('.' - ',');
#if __BYTE_ORDER__ == __ORDER_BIG_ENDIAN__
        word = __builtin_bswap64(word);
#endif
        memcpy(out + at, &word, sizeof word);
    }
    *is_swapped = has_comma;
    return length > 0 && text[length - 1] >= '0';
}

#endif
