/*
 * numeric. On the wire it is four 16-bit words (count of groups, weight, sign, scale), then groups
 * of four decimal digits, aligned on the point. The first group is worth 10000^weight.
 *
 * Every digit is sent, with the text's own scale. The server then rounds to the column's scale as
 * it does for text; given a smaller scale here, it would truncate.
 */
#include "formats/base/bytes.h"
#include "formats/types/decimal.h"
#include "formats/types/encoders.h"

#define HEADER_SIZE 8
#define GROUP_DIGITS 4
#define GROUP_BASE 10000

enum {
    SIGN_PLUS = 0x0000,
    SIGN_MINUS = 0x4000,
    SIGN_NAN = 0xc000,
    SIGN_INFINITY = 0xd000,
    SIGN_MINUS_INFINITY = 0xf000,
};

static ALWAYS_INLINE ptrdiff_t put_header(char *out, int groups, int weight, int sign, int scale)
{
    put_be64(out, (uint64_t)(uint16_t)groups * (UINT64_C(1) << 48) |
                      (uint64_t)(uint16_t)weight << 32 | (uint64_t)sign << 16 | (uint64_t)scale);
    return HEADER_SIZE + 2 * groups;
}

/* Version 13 has no infinity, and refuses these signs as it refuses the words. */
static NEVER_INLINE ptrdiff_t encode_word(char *out, span text)
{
    switch (decimal_parse_word(text)) {
    case DECIMAL_NAN:
        return put_header(out, 0, 0, SIGN_NAN, 0);
    case DECIMAL_INFINITY:
        return put_header(out, 0, 0, SIGN_INFINITY, 0);
    case DECIMAL_MINUS_INFINITY:
        return put_header(out, 0, 0, SIGN_MINUS_INFINITY, 0);
    default:
        return ENCODE_DECLINED;
    }
}

/* Writes a value below 10^16 as groups, with no branch on its size, and returns their count. */
static ALWAYS_INLINE int put_short_groups(char *out, uint64_t value)
{
    uint32_t high = (uint32_t)(value / (GROUP_BASE * GROUP_BASE));
    uint32_t low = (uint32_t)(value % (GROUP_BASE * GROUP_BASE));
    uint64_t groups = (uint64_t)(high / GROUP_BASE) << 48 | (uint64_t)(high % GROUP_BASE) << 32 |
                      (uint64_t)(low / GROUP_BASE) << 16 | low % GROUP_BASE;
    int empty = __builtin_clzll(groups | 1) / 16;

    put_be64(out, groups << (16 * empty));
    return 4 - empty - (groups == 0);
}

ptrdiff_t encode_scaled_numeric(char *out, uint64_t magnitude, bool is_negative, int scale)
{
    static const uint64_t limits[] = {10000000000000000, 1000000000000000, 100000000000000,
                                      10000000000000};
    int padding = -scale & (GROUP_DIGITS - 1);

    if (magnitude >= limits[padding])
        return ENCODE_DECLINED;

    int groups =
        put_short_groups(out + HEADER_SIZE, magnitude * small_power_of_ten((size_t)padding));
    return put_header(out, groups, groups ? groups - 1 - (scale + padding) / GROUP_DIGITS : 0,
                      is_negative ? SIGN_MINUS : SIGN_PLUS, scale);
}

/* Writes the digits and then `padding` zeros as groups, and returns their count. */
static NEVER_INLINE int put_long_groups(char *out, const decimal *number, int padding)
{
    int first = decimal_leading_zeros(number);
    int end = number->count + padding;
    unsigned group = 0;
    ptrdiff_t count = 0;

    if (first == number->count)
        return 0;
    for (int i = first; i < end; i++) {
        group = group * 10 + (i < number->count ? decimal_digit(number, i) : 0);
        if ((end - i) % GROUP_DIGITS == 1) {
            put_be16(out + 2 * count++, (uint16_t)group);
            group = 0;
        }
    }
    return (int)count;
}

static NEVER_INLINE ptrdiff_t encode_any(char *out, const char *text, size_t length)
{
    span trimmed = span_trimmed(text, length);
    decimal number;
    int groups;

    if (!decimal_parse(&number, trimmed))
        return encode_word(out, trimmed);

    /* The zeros that bring the exponent down to a multiple of four. */
    int padding = (int)((unsigned)number.exponent % GROUP_DIGITS);

    if (number.count + padding <= 4 * GROUP_DIGITS) {
        groups =
            put_short_groups(out + HEADER_SIZE, number.value * small_power_of_ten((size_t)padding));
    } else {
        /* Passing a copy lets `number` stay in registers. */
        decimal copy = number;

        groups = put_long_groups(out + HEADER_SIZE, &copy, padding);
    }

    int scale = number.exponent < 0 ? -number.exponent : 0;
    int weight = (number.exponent - padding) / GROUP_DIGITS + groups - 1;

    if (groups == 0)
        return put_header(out, 0, 0, SIGN_PLUS, scale);
    return put_header(out, groups, weight, number.negative ? SIGN_MINUS : SIGN_PLUS, scale);
}

/* The two groups that eight digits spell, the first in the upper half. */
static ALWAYS_INLINE uint64_t join_groups(uint64_t digits)
{
    uint64_t fours = join_digit_fours(digits);

    return (uint32_t)(fours << 16 | fours >> 32);
}

/* Most values have up to eight digits on each side of the point, which are already in groups. */
ptrdiff_t encode_numeric(char *out, const char *text, size_t length, const type_context *context)
{
    span rest = {text, text + length};
    bool negative = scan_sign(&rest);
    size_t size = span_length(rest);
    uint64_t before = load_word(rest.at) ^ EACH_BYTE('0');
    uint64_t others = mark_non_digits(before);
    size_t run = others ? (size_t)__builtin_ctzll(others) / 8 : 8;
    size_t whole = run < size ? run : size;
    size_t scale = size - whole - (whole < size);

    (void)context;
    if (whole == 0 || scale > 8 || (whole < size && rest.at[whole] != '.'))
        return encode_any(out, text, length);

    uint64_t kept = ~(UINT64_MAX << 4 * scale << 4 * scale);
    uint64_t after = (load_word(rest.at + whole + 1) ^ EACH_BYTE('0')) & kept;
    if (mark_non_digits(after))
        return encode_any(out, text, length);

    uint64_t groups = join_groups(before << (64 - 8 * whole)) << 32 | join_groups(after);
    int leading = __builtin_clzll(groups | 1) / 16;
    int trailing = __builtin_ctzll(groups | UINT64_C(1) << 63) / 16;
    int any = -(groups != 0);

    put_be64(out + HEADER_SIZE, groups << (16 * leading));
    return put_header(out, (4 - leading - trailing) & any, (1 - leading) & any,
                      SIGN_MINUS & -negative & any, (int)scale);
}
