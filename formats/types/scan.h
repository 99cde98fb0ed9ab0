/*
 * Reads ASCII spaces, words and digits, whatever the locale. Digits go eight at a time, in the
 * bytes of one integer; loading it may pass the end of the text, as ENCODE_OVERREAD allows.
 */
#ifndef PGHAUL_TYPES_SCAN_H
#define PGHAUL_TYPES_SCAN_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

/* For code that runs once per field, where a call would force its state out of registers. */
#define ALWAYS_INLINE inline __attribute__((always_inline))
#define NEVER_INLINE __attribute__((noinline))

#define EACH_BYTE(value) (UINT64_C(0x0101010101010101) * (value))

/* Any number of this many digits fits a uint64_t. */
#define UINT64_DIGITS 19

/* The part of a text that is still to be read. */
typedef struct span {
    const char *at;
    const char *end;
} span;

static inline size_t span_length(span text)
{
    return (size_t)(text.end - text.at);
}

/* What isspace() accepts in every locale. */
static inline bool is_space(char c)
{
    return (unsigned char)c <= ' ' && (c == ' ' || (c >= '\t' && c <= '\r'));
}

static ALWAYS_INLINE span span_trimmed(const char *text, size_t length)
{
    span rest = {text, text + length};

    while (rest.at < rest.end && __builtin_expect(is_space(rest.at[0]), 0))
        rest.at++;
    while (rest.at < rest.end && __builtin_expect(is_space(rest.end[-1]), 0))
        rest.end--;
    return rest;
}

static ALWAYS_INLINE void skip_spaces(span *text)
{
    while (text->at < text->end && is_space(*text->at))
        text->at++;
}

static inline bool span_is_ascii(span text)
{
    for (; text.at < text.end; text.at++)
        if ((unsigned char)*text.at >= 0x80)
            return false;
    return true;
}

/* Whether the text begins `word` or is all of it, in any case. `word` is lower case. */
static inline bool span_abbreviates(span text, const char *word)
{
    for (; text.at < text.end; text.at++, word++) {
        int c = *text.at >= 'A' && *text.at <= 'Z' ? *text.at + ('a' - 'A') : *text.at;

        if (*word == '\0' || c != *word)
            return false;
    }
    return true;
}

/* Whether the text is `word`, in any case. `word` is lower case. */
static inline bool span_is(span text, const char *word)
{
    return span_length(text) == strlen(word) && span_abbreviates(text, word);
}

static ALWAYS_INLINE bool scan_char(span *text, char c)
{
    if (text->at == text->end || *text->at != c)
        return false;
    text->at++;
    return true;
}

static ALWAYS_INLINE bool scan_literal(span *text, const char *literal)
{
    size_t length = strlen(literal);

    if (span_length(*text) < length || memcmp(text->at, literal, length) != 0)
        return false;
    text->at += length;
    return true;
}

/* Passes a sign, if any, and says whether it was a minus. Signs vary too much to branch on. */
static ALWAYS_INLINE bool scan_sign(span *text)
{
    bool any = text->at < text->end;
    bool minus = any & (*text->at == '-');
    bool plus = any & (*text->at == '+');

    text->at += minus | plus;
    return minus;
}

/* Eight characters, the first in the lowest byte. */
static ALWAYS_INLINE uint64_t load_word(const char *text)
{
    uint64_t word;

    memcpy(&word, text, sizeof word);
#if __BYTE_ORDER__ == __ORDER_BIG_ENDIAN__
    word = __builtin_bswap64(word);
#endif
    return word;
}

/* From a digit in each byte, makes each byte the two-digit number that starts there. */
static ALWAYS_INLINE uint64_t join_digit_pairs(uint64_t digits)
{
    return digits * 10 + (digits >> 8);
}

/* Makes each half the number that its four digits spell. */
static ALWAYS_INLINE uint64_t join_digit_fours(uint64_t digits)
{
    uint64_t twos = join_digit_pairs(digits) & UINT64_C(0x00ff00ff00ff00ff);

    return ((twos * (1 + (100 << 16))) >> 16) & UINT64_C(0x0000ffff0000ffff);
}

/* The number whose digits are the bytes of `digits`, the lowest byte leading. */
static ALWAYS_INLINE uint64_t join_eight_digits(uint64_t digits)
{
    return (join_digit_fours(digits) * (1 + (UINT64_C(10000) << 32))) >> 32;
}

/* Sets the top bit of each byte above 9. A carry can only spoil bytes after the first of those. */
static ALWAYS_INLINE uint64_t mark_non_digits(uint64_t digits)
{
    return ((digits + EACH_BYTE(0x7f - 9)) | digits) & EACH_BYTE(0x80);
}

/* `exponent` is at most 8. */
static ALWAYS_INLINE uint32_t small_power_of_ten(size_t exponent)
{
    static const uint32_t powers[] = {1,      10,      100,      1000,     10000,
                                      100000, 1000000, 10000000, 100000000};

    return powers[exponent];
}

/* Passes a run of digits, appends them to *value (modulo 2^64), and returns how many there were. */
static ALWAYS_INLINE size_t scan_digits(span *text, uint64_t *value)
{
    const char *start = text->at;

    for (;;) {
        uint64_t digits = load_word(text->at) ^ EACH_BYTE('0');
        uint64_t others = mark_non_digits(digits);
        size_t count = others ? (size_t)__builtin_ctzll(others) / 8 : 8;
        size_t most = span_length(*text) < 8 ? span_length(*text) : 8;

        if (count > most)
            count = most;
        if (count == 0)
            break;
        *value = *value * small_power_of_ten(count) + join_eight_digits(digits << (64 - 8 * count));
        text->at += count;
        if (count < 8)
            break;
    }
    return (size_t)(text->at - start);
}

#endif
