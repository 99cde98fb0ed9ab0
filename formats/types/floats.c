/*
 * float4 and float8, rounded once, to nearest even, as the server's strtof() and strtod() do.
 *
 * Short numbers take one exact floating-point operation (Clinger's method). The rest are multiplied
 * by a 128-bit power of ten (Eisel and Lemire's). What that can't decide is declined, and so is a
 * number that rounds to infinity or underflows to zero, which only the text input refuses.
 */
#include "formats/types/floats.h"

#include <float.h>

#include "formats/base/bytes.h"
#include "formats/types/decimal.h"
#include "formats/types/encoders.h"
#include "formats/types/powers.h"

typedef struct float_format {
    int width;
    int fraction_bits;
    int bias;
} float_format;

static const float_format binary32 = {32, 23, 127};
static const float_format binary64 = {64, 52, 1023};

typedef enum rounding {
    ROUND_DOWN,
    ROUND_UP,
    ROUND_TO_EVEN,
    ROUND_UNDECIDED,
} rounding;

static ALWAYS_INLINE uint64_t infinity_bits(float_format format)
{
    return (uint64_t)(2 * format.bias + 1) << format.fraction_bits;
}

static ALWAYS_INLINE uint64_t sign_bit(bool negative, float_format format)
{
    return (uint64_t)negative << (format.width - 1);
}

static ALWAYS_INLINE wide multiply(uint64_t a, uint64_t b)
{
#ifdef __SIZEOF_INT128__
    __uint128_t product = (__uint128_t)a * b;

    return (wide){(uint64_t)(product >> 64), (uint64_t)product};
#else
    uint64_t first = (a >> 32) * (uint32_t)b + (((a & UINT32_MAX) * (uint32_t)b) >> 32);
    uint64_t second = (b >> 32) * (uint32_t)a + (uint32_t)first;

    return (wide){(a >> 32) * (b >> 32) + (first >> 32) + (second >> 32), a * b};
#endif
}

/*
 * Where both operands are exact doubles, the hardware's one rounding is the right one. Rounding
 * that again to a float is right too, unless the first has landed halfway between two floats.
 */
static ALWAYS_INLINE bool round_in_hardware(uint64_t *out, uint64_t digits, int power,
                                            float_format format)
{
    static const double powers[] = {1e0,  1e1,  1e2,  1e3,  1e4,  1e5,  1e6,  1e7,
                                    1e8,  1e9,  1e10, 1e11, 1e12, 1e13, 1e14, 1e15,
                                    1e16, 1e17, 1e18, 1e19, 1e20, 1e21, 1e22};

    if (FLT_EVAL_METHOD != 0 || digits >> DBL_MANT_DIG != 0 || power > 0 ||
        power <= -(int)COUNT_OF(powers))
        return false;

    double value = (double)(int64_t)digits / powers[-power];

    memcpy(out, &value, sizeof value);
    if (format.width == 64)
        return true;

    const uint64_t half = UINT64_C(1) << (binary64.fraction_bits - binary32.fraction_bits - 1);
    bool is_halfway = (*out & (2 * half - 1)) == half;
    float narrow = (float)value;
    uint32_t bits;

    memcpy(&bits, &narrow, sizeof bits);
    *out = bits;
    return !is_halfway;
}

/* Whether digits * 10^power is a whole number over a power of two. */
static bool is_binary_fraction(uint64_t digits, int power)
{
    for (; power < 0 && digits % 5 == 0; power++)
        digits /= 5;
    return power == 0;
}

/*
 * Settles a product whose top word is on the halfway point, or one short of it, by working out all
 * of its 192 bits. Where the power was cut off, the true product is larger, by less than 2^64.
 */
static NEVER_INLINE rounding round_near_half(uint64_t digits, int power, bool one_short)
{
    const wide *significand = &power_significands[power - POWER_MIN];
    uint64_t shifted = digits << __builtin_clzll(digits);
    wide tail = multiply(shifted, significand->low);
    uint64_t middle = shifted * significand->high + tail.high;
    bool carry = middle < tail.high;
    bool exact = power >= 0 && power <= POWER_MAX_EXACT;

    if (one_short && !carry) {
        if (exact || middle != UINT64_MAX)
            return ROUND_DOWN;
        /* A number of at most 64 bits can't be this close to the halfway point and not on it. */
        return is_binary_fraction(digits, power) ? ROUND_TO_EVEN : ROUND_UNDECIDED;
    }
    return exact && one_short == carry && middle == 0 && tail.low == 0 ? ROUND_TO_EVEN : ROUND_UP;
}

/* The bits of digits * 10^power, where digits isn't 0. Returns 0 to decline. */
static ALWAYS_INLINE uint64_t round_by_table(uint64_t digits, int power, float_format format)
{
    if (power < POWER_MIN || power > POWER_MAX)
        return 0;

    /* The number is top * 2^(power_binary_exponent + 1 - shift), and `top` is short by under 2. */
    int shift = __builtin_clzll(digits);
    uint64_t top = multiply(digits << shift, power_significands[power - POWER_MIN].high).high;
    int top_bit = 62 + (int)(top >> 63);
    int exponent = power_binary_exponent(power) + 1 - shift + top_bit + format.bias;
    int dropped = top_bit - format.fraction_bits;

    if (exponent < 1) {
        dropped += 1 - exponent;
        exponent = 1;
        if (dropped > 64)
            return 0;
    }

    uint64_t half = UINT64_C(1) << (dropped - 1);
    uint64_t rest = top & (2 * half - 1);
    uint64_t kept = top >> (dropped - 1) >> 1;
    bool up = rest > half;

    if (half - rest <= 1) {
        rounding way = round_near_half(digits, power, rest < half);

        if (way == ROUND_UNDECIDED)
            return 0;
        up = way == ROUND_UP || (way == ROUND_TO_EVEN && kept % 2 == 1);
    }

    /* The leading bit of `kept`, and any carry out of it, add to the exponent. */
    uint64_t bits = ((uint64_t)(exponent - 1) << format.fraction_bits) + kept + up;

    return bits < infinity_bits(format) ? bits : 0;
}

/* For too many digits: they lie between two shorter numbers, which must round the same way. */
static NEVER_INLINE uint64_t round_long(const decimal *number, int zeros, float_format format)
{
    int end = zeros + UINT64_DIGITS;
    int power = number->exponent + number->count - end;
    uint64_t digits = 0;
    bool cut = false;

    for (int i = zeros; i < end; i++)
        digits = digits * 10 + decimal_digit(number, i);
    for (int i = end; i < number->count && !cut; i++)
        cut = decimal_digit(number, i) != 0;

    uint64_t bits = round_by_table(digits, power, format);

    return !cut || bits == round_by_table(digits + 1, power, format) ? bits : 0;
}

static ALWAYS_INLINE bool round_magnitude(uint64_t *out, const decimal *number, float_format format)
{
    if (number->count > UINT64_DIGITS) {
        int zeros = decimal_leading_zeros(number);

        if (number->count - zeros > UINT64_DIGITS) {
            /* Passing a copy lets the caller's number stay in registers. */
            decimal copy = *number;

            *out = round_long(&copy, zeros, format);
            return *out != 0;
        }
    }
    if (round_in_hardware(out, number->value, number->exponent, format))
        return true;
    if (number->value == 0) {
        *out = 0;
        return true;
    }
    *out = round_by_table(number->value, number->exponent, format);
    return *out != 0;
}

/* Returns 0 to decline. */
static NEVER_INLINE uint64_t word_bits(span text, float_format format)
{
    decimal_word word = decimal_parse_word(text);

    if (word == DECIMAL_UNKNOWN)
        return 0;
    if (word == DECIMAL_NAN)
        return infinity_bits(format) | UINT64_C(1) << (format.fraction_bits - 1);
    return infinity_bits(format) | sign_bit(word == DECIMAL_MINUS_INFINITY, format);
}

static ALWAYS_INLINE bool parse_float(uint64_t *out, span text, float_format format)
{
    decimal number;

    if (!decimal_parse(&number, text)) {
        *out = word_bits(text, format);
        return *out != 0;
    }
    if (!round_magnitude(out, &number, format))
        return false;
    *out |= sign_bit(number.negative, format);
    return true;
}

/* Keeps the digits before the first other byte, and adds their number to *count. */
static ALWAYS_INLINE uint64_t keep_digits(size_t *count, uint64_t digits)
{
    uint64_t others = mark_non_digits(digits);

    *count += others ? (size_t)__builtin_ctzll(others) / 8 : 8;
    return digits & (((others & -others) >> 7) - 1);
}

/*
 * An embedding's elements have one digit before the point, and a varying number after it. Taking
 * those as 15, with zeros added, leaves no branch that depends on their number.
 */
static ALWAYS_INLINE bool scan_short_fraction(span *text, uint32_t *out)
{
    enum {
        PLACES = 15,
        LONGEST = 20
    };

    if (span_length(*text) < LONGEST)
        return false;

    bool negative = *text->at == '-';
    const char *at = text->at + negative;
    uint64_t whole = (uint64_t)(unsigned char)at[0] - '0', bits;
    size_t count = 0;
    uint64_t first = keep_digits(&count, load_word(at + 2) ^ EACH_BYTE('0'));
    uint64_t second =
        keep_digits(&count, (load_word(at + 10) ^ EACH_BYTE('0')) | -(uint64_t)(count < 8));
    uint64_t digits =
        (whole * 100000000 + join_eight_digits(first)) * 10000000 + join_eight_digits(second << 8);

    if (whole > 9 || at[1] != '.' || count > PLACES || (at[2 + count] | ' ') == 'e' ||
        !round_in_hardware(&bits, digits, -PLACES, binary32))
        return false;
    text->at = at + 2 + count;
    *out = (uint32_t)(bits | sign_bit(negative, binary32));
    return true;
}

bool scan_float4(span *text, uint32_t *out)
{
    span rest = *text;
    decimal number;
    uint64_t bits;

    if (scan_short_fraction(text, out))
        return true;
    if (span_length(rest) > DECIMAL_MAX_LENGTH)
        rest.end = rest.at + DECIMAL_MAX_LENGTH;
    if (!decimal_scan(&number, &rest) || !round_magnitude(&bits, &number, binary32))
        return false;
    text->at = rest.at;
    *out = (uint32_t)(bits | sign_bit(number.negative, binary32));
    return true;
}

ptrdiff_t encode_float4(char *out, const char *text, size_t length, const type_context *context)
{
    uint64_t bits;

    (void)context;
    if (!parse_float(&bits, span_trimmed(text, length), binary32))
        return ENCODE_DECLINED;
    put_be32(out, (uint32_t)bits);
    return 4;
}

ptrdiff_t encode_float8(char *out, const char *text, size_t length, const type_context *context)
{
    uint64_t bits;

    (void)context;
    if (!parse_float(&bits, span_trimmed(text, length), binary64))
        return ENCODE_DECLINED;
    put_be64(out, bits);
    return 8;
}
