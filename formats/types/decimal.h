/* Takes apart a number such as -12.50e3, in the syntax that the floats and numeric share. */
#ifndef PGHAUL_TYPES_DECIMAL_H
#define PGHAUL_TYPES_DECIMAL_H

#include "formats/types/scan.h"

/* These keep a number well inside numeric's limits on weight and scale, in every version. */
#define DECIMAL_MAX_LENGTH 10000
#define DECIMAL_MAX_EXPONENT 1000

/* The number is its digits, read as one integer, times 10^exponent. */
typedef struct decimal {
    const char *digits; /* with the point, if any, after the first `whole` of them */
    int whole;
    int count;
    int exponent;
    uint64_t value; /* the digits, modulo 2^64 */
    bool negative;
} decimal;

typedef enum decimal_word {
    DECIMAL_UNKNOWN,
    DECIMAL_NAN,
    DECIMAL_INFINITY,
    DECIMAL_MINUS_INFINITY,
} decimal_word;

static inline unsigned decimal_digit(const decimal *number, int index)
{
    return (unsigned)(number->digits[index + (index >= number->whole)] - '0');
}

static inline int decimal_leading_zeros(const decimal *number)
{
    int zeros = 0;

    while (zeros < number->count && decimal_digit(number, zeros) == 0)
        zeros++;
    return zeros;
}

static ALWAYS_INLINE bool decimal_scan_exponent(decimal *number, span *text)
{
    if (!scan_char(text, 'e') && !scan_char(text, 'E'))
        return true;

    bool negative = scan_sign(text);
    uint64_t value = 0;
    size_t count = scan_digits(text, &value);

    if (count == 0 || count > UINT64_DIGITS || value > DECIMAL_MAX_EXPONENT)
        return false;
    number->exponent += negative ? -(int)value : (int)value;
    return true;
}

/* Passes the number that begins a text of at most DECIMAL_MAX_LENGTH. */
static ALWAYS_INLINE bool decimal_scan(decimal *out, span *text)
{
    out->negative = scan_sign(text);
    out->digits = text->at;
    out->value = 0;
    out->whole = (int)scan_digits(text, &out->value);
    out->exponent = scan_char(text, '.') ? -(int)scan_digits(text, &out->value) : 0;
    out->count = out->whole - out->exponent;
    return out->count > 0 && decimal_scan_exponent(out, text);
}

/* False unless the whole text is a finite number within the limits above. */
static ALWAYS_INLINE bool decimal_parse(decimal *out, span text)
{
    return span_length(text) <= DECIMAL_MAX_LENGTH && decimal_scan(out, &text) &&
           text.at == text.end;
}

/* A signed NaN is unknown: numeric refuses it, and a float's bits would depend on the C library. */
static inline decimal_word decimal_parse_word(span text)
{
    if (span_is(text, "nan"))
        return DECIMAL_NAN;

    bool negative = scan_sign(&text);

    if (span_is(text, "infinity") || span_is(text, "inf"))
        return negative ? DECIMAL_MINUS_INFINITY : DECIMAL_INFINITY;
    return DECIMAL_UNKNOWN;
}

#endif
