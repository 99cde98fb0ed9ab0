#include "formats/parquet/value.h"

#include <float.h>
#include <math.h>

#include "formats/base/bytes.h"
#include "formats/json/syntax.h"
#include "formats/types/encoders.h"
#include "formats/types/output.h"

#define MICROS_PER_SECOND INT64_C(1000000)
#define NANOS_PER_SECOND INT64_C(1000000000)
#define SECONDS_PER_DAY 86400
#define MICROS_PER_DAY (SECONDS_PER_DAY * MICROS_PER_SECOND)
#define NANOS_PER_DAY (SECONDS_PER_DAY * NANOS_PER_SECOND)

/* 1970-01-01, in days from 2000-01-01, and as a Julian day. */
#define UNIX_EPOCH (-10957)
#define JULIAN_UNIX_EPOCH 2440588

/* A decimal of PARQUET_MOST_DIGITS takes 416 bytes, and each byte has fewer than three digits. */
#define MOST_DECIMAL_BYTES 416

/* Reading */

/* Of INT32 or INT64. A uint64 above the largest int64 comes out negative. */
static ALWAYS_INLINE int64_t get_integer(span value, const parquet_node *leaf)
{
    uint64_t word = load_word(value.at);

    if (leaf->width == sizeof word)
        return (int64_t)word;
    return leaf->type == LOGICAL_UNSIGNED ? (int64_t)(uint32_t)word : (int64_t)(int32_t)word;
}

static double widen_half(uint32_t bits)
{
    int exponent = (int)(bits >> 10 & 31);
    uint32_t fraction = bits & 1023;
    double size = exponent == 31 ? (fraction ? NAN : INFINITY)
                  : exponent     ? ldexp(fraction + 1024, exponent - 25)
                                 : ldexp(fraction, -24);

    return bits & 0x8000 ? -size : size;
}

static ALWAYS_INLINE double get_float(span value, const parquet_node *leaf)
{
    uint64_t word = load_word(value.at);
    uint32_t low = (uint32_t)word;
    double wide;
    float narrow;

    memcpy(&wide, &word, sizeof wide);
    memcpy(&narrow, &low, sizeof narrow);
    return leaf->width == sizeof wide     ? wide
           : leaf->width == sizeof narrow ? narrow
                                          : widen_half(low & 0xffff);
}

static bool is_byte_array(const parquet_node *leaf)
{
    return leaf->physical == PHYSICAL_BYTE_ARRAY || leaf->physical == PHYSICAL_FIXED;
}

/* Drops the leading bytes of a big-endian integer that only repeat its sign. */
static ALWAYS_INLINE span without_padding(span value)
{
    while (span_length(value) > 1 && (signed char)value.at[0] == (signed char)value.at[1] >> 7)
        value.at++;
    return value;
}

/* A decimal's digits, or an integer. False if they don't fit. */
static ALWAYS_INLINE bool get_unscaled(int64_t *out, span value, const parquet_node *leaf)
{
    if (!is_byte_array(leaf)) {
        *out = get_integer(value, leaf);
        return leaf->type != LOGICAL_UNSIGNED || *out >= 0;
    }
    if (span_length(value) > 8)
        value = without_padding(value);
    if (span_length(value) - 1 >= 8)
        return false;
    *out = (int64_t)__builtin_bswap64(load_word(value.at)) >> (64 - 8 * span_length(value));
    return true;
}

/* Spark writes an INT96 past the year 287,000 with a sum that overflows, and reads it likewise. */
static ALWAYS_INLINE int64_t get_day(int64_t *nanos, span value, const parquet_node *leaf)
{
    int64_t count = (int64_t)load_word(value.at), per_second = leaf->per_second, rest;

    if (leaf->physical == PHYSICAL_INT96) {
        int64_t day = (int64_t)(int32_t)load_word(value.at + 8) - JULIAN_UNIX_EPOCH;

        *nanos = count;
        if (count >= 0 && count < NANOS_PER_DAY && day >= -JULIAN_UNIX_EPOCH)
            return day + UNIX_EPOCH;
        count =
            (int64_t)((uint64_t)day * MICROS_PER_DAY + (uint64_t)divide_down(&rest, count, 1000));
        day = divide_down(nanos, count, MICROS_PER_DAY);
        *nanos = *nanos * 1000 + rest;
        return day + UNIX_EPOCH;
    }

    /* Each division is by a constant, which is several times as fast. */
    int64_t day = per_second == 1000 ? divide_down(&rest, count, MICROS_PER_DAY / 1000)
                  : per_second == MICROS_PER_SECOND ? divide_down(&rest, count, MICROS_PER_DAY)
                                                    : divide_down(&rest, count, NANOS_PER_DAY);
    *nanos = rest * (per_second == 1000 ? 1000000 : per_second == MICROS_PER_SECOND ? 1000 : 1);
    return day + UNIX_EPOCH;
}

/* 1 or -1 for an infinite date or timestamp, and otherwise 0. */
static ALWAYS_INLINE int get_infinity(span value, const parquet_node *leaf)
{
    int64_t largest = leaf->width == sizeof largest ? INT64_MAX : INT32_MAX;

    if (!leaf->has_infinities || leaf->physical == PHYSICAL_INT96)
        return 0;
    return (get_integer(value, leaf) == largest) - (get_integer(value, leaf) == -largest);
}

/* Negative for what is no time of day. */
static int64_t get_time(span value, const parquet_node *leaf)
{
    int64_t count = get_integer(value, leaf);

    if (count < 0 || count > SECONDS_PER_DAY * leaf->per_second)
        return -1;
    return count * (NANOS_PER_SECOND / leaf->per_second);
}

/* Binary forms */

static ptrdiff_t to_bytes(char *out, span value, const parquet_node *leaf)
{
    memcpy(out, value.at, 16);
    return (ptrdiff_t)leaf->width;
}

static ALWAYS_INLINE ptrdiff_t to_integer(char *out, span value, const parquet_node *leaf, int size)
{
    int shift = 64 - 8 * size;
    int64_t number;

    if (!get_unscaled(&number, value, leaf) ||
        (int64_t)((uint64_t)number << shift) >> shift != number)
        return ENCODE_DECLINED;
    put_be64(out, (uint64_t)number << shift);
    return size;
}

static ptrdiff_t to_int2(char *out, span value, const parquet_node *leaf)
{
    return to_integer(out, value, leaf, 2);
}

static ptrdiff_t to_int4(char *out, span value, const parquet_node *leaf)
{
    return to_integer(out, value, leaf, 4);
}

static ptrdiff_t to_int8(char *out, span value, const parquet_node *leaf)
{
    return to_integer(out, value, leaf, 8);
}

static ptrdiff_t to_numeric(char *out, span value, const parquet_node *leaf)
{
    int64_t number;

    if (!get_unscaled(&number, value, leaf))
        return ENCODE_DECLINED;
    return encode_scaled_numeric(out, number < 0 ? -(uint64_t)number : (uint64_t)number, number < 0,
                                 leaf->type == LOGICAL_DECIMAL ? (int)leaf->scale : 0);
}

/*
 * A double's text rounds to the same float as the double does, unless that lies just half way
 * between two floats. The server refuses what is too large or too small.
 */
static ptrdiff_t to_float4(char *out, span value, const parquet_node *leaf)
{
    double wide = get_float(value, leaf), size = fabs(wide);
    uint32_t bits;

    if (leaf->width == sizeof wide && isfinite(wide) && size > 0 &&
        (size < FLT_MIN || size > FLT_MAX || (load_word(value.at) & 0x1fffffff) == 0x10000000))
        return ENCODE_DECLINED;

    float narrow = isnan(wide) ? NAN : (float)wide;
    memcpy(&bits, &narrow, sizeof bits);
    put_be32(out, bits);
    return sizeof bits;
}

static ptrdiff_t to_float8(char *out, span value, const parquet_node *leaf)
{
    double wide = get_float(value, leaf);
    uint64_t bits;

    if (isnan(wide))
        wide = NAN;
    memcpy(&bits, &wide, sizeof bits);
    put_be64(out, bits);
    return sizeof bits;
}

static ptrdiff_t to_date(char *out, span value, const parquet_node *leaf)
{
    int64_t day = get_integer(value, leaf) + UNIX_EPOCH;

    put_be32(out, (uint32_t)day);
    return day >= FIRST_DAY && day < DATE_END_DAY ? 4 : ENCODE_DECLINED;
}

/* The server rounds nanoseconds in a way of its own, so it is given their text. */
static ptrdiff_t to_time(char *out, span value, const parquet_node *leaf)
{
    int64_t nanos = get_time(value, leaf);

    put_be64(out, (uint64_t)(nanos / 1000));
    return nanos % 1000 ? ENCODE_DECLINED : 8;
}

static ptrdiff_t to_timestamp(char *out, span value, const parquet_node *leaf)
{
    int64_t nanos, day = get_day(&nanos, value, leaf);

    if (nanos % 1000 || get_infinity(value, leaf) || day < FIRST_DAY || day >= TIMESTAMP_END_DAY)
        return ENCODE_DECLINED;
    put_be64(out, (uint64_t)(day * MICROS_PER_DAY + nanos / 1000));
    return 8;
}

/* An INT96 doesn't say, but Spark and Hive mean UTC by it. */
static bool is_instant(const parquet_node *leaf, type_encoder target)
{
    return leaf->is_utc || (leaf->physical == PHYSICAL_INT96 && target == encode_timestamptz);
}

static bool is_uuid(const parquet_node *leaf, type_encoder target)
{
    return leaf->type == LOGICAL_UUID ||
           (leaf->type == LOGICAL_BYTES && leaf->width == 16 && target == encode_uuid);
}

leaf_encoder leaf_find_encoder(const parquet_node *leaf, type_encoder target)
{
    logical_type type = leaf->type;
    bool is_exact = type == LOGICAL_SIGNED || type == LOGICAL_UNSIGNED || type == LOGICAL_DECIMAL;
    bool is_whole = is_exact && (type != LOGICAL_DECIMAL || leaf->scale == 0);
    const struct {
        type_encoder target;
        leaf_encoder encode;
        bool suits;
    } all[] = {
        {encode_bool, to_bytes, type == LOGICAL_BOOLEAN},
        {encode_uuid, to_bytes, is_uuid(leaf, target)},
        {encode_int2, to_int2, is_whole},
        {encode_int4, to_int4, is_whole},
        {encode_int8, to_int8, is_whole},
        {encode_numeric, to_numeric, is_exact},
        {encode_float4, to_float4, type == LOGICAL_FLOAT},
        {encode_float8, to_float8, type == LOGICAL_FLOAT},
        {encode_date, to_date, type == LOGICAL_DATE},
        {encode_time, to_time, type == LOGICAL_TIME},
        {encode_timestamp, to_timestamp, type == LOGICAL_TIMESTAMP},
        {encode_timestamptz, to_timestamp, type == LOGICAL_TIMESTAMP && is_instant(leaf, target)},
    };

    for (size_t i = 0; i < COUNT_OF(all); i++)
        if (all[i].target == target && all[i].suits)
            return all[i].encode;
    return NULL;
}

/* Texts */

/* Divides the magnitude by a billion again and again. */
static bool write_decimal(buffer *out, span value, const parquet_node *leaf)
{
    unsigned char bytes[MOST_DECIMAL_BYTES];
    char digits[3 * MOST_DECIMAL_BYTES + 9], whole[8];
    char *end = digits + sizeof digits, *start = end;

    if (!is_byte_array(leaf)) {
        put_be64(whole, (uint64_t)get_integer(value, leaf));
        value = (span){whole, whole + sizeof whole};
    }
    value = without_padding(value);

    size_t length = span_length(value);
    if (length - 1 >= sizeof bytes)
        return false;

    bool is_negative = *value.at & 0x80;
    for (size_t i = length, carry = is_negative; i-- > 0; carry >>= 8) {
        carry += (unsigned char)(is_negative ? ~value.at[i] : value.at[i]);
        bytes[i] = (unsigned char)carry;
    }
    for (size_t first = 0; first < length;) {
        uint64_t rest = 0;

        for (size_t i = first; i < length; i++) {
            rest = rest << 8 | bytes[i];
            bytes[i] = (unsigned char)(rest / 1000000000);
            rest %= 1000000000;
        }
        for (int i = 0; i < 9; i++, rest /= 10)
            *--start = (char)('0' + rest % 10);
        while (first < length && !bytes[first])
            first++;
    }
    while (start < end - 1 && *start == '0')
        start++;
    output_decimal(out, start, (size_t)(end - start), is_negative, (size_t)leaf->scale);
    return true;
}

/* Its fewest digits would spell another integer. */
static bool is_large_integer(double number)
{
    return fabs(number) >= 0x1p24 && fabs(number) < 0x1p63 && number == floor(number);
}

/* A half float, or a float for a wider column, is written with all the digits of its value. */
static bool write_number(buffer *out, span value, const parquet_node *leaf, type_encoder target,
                         bool as_json)
{
    if (leaf->type == LOGICAL_DECIMAL)
        return write_decimal(out, value, leaf);
    if (leaf->type == LOGICAL_BOOLEAN)
        buffer_puts(out, *value.at ? "true" : "false");
    else if (leaf->type == LOGICAL_SIGNED)
        output_integer(out, get_integer(value, leaf));
    else if (leaf->type == LOGICAL_UNSIGNED)
        output_unsigned(out, (uint64_t)get_integer(value, leaf));
    else if (is_large_integer(get_float(value, leaf)))
        output_integer(out, (int64_t)get_float(value, leaf));
    else if (leaf->width == sizeof(float) && target != encode_float8)
        output_float4(out, (float)get_float(value, leaf), as_json);
    else
        output_float8(out, get_float(value, leaf), as_json);
    return true;
}

static bool write_time(buffer *out, span value, const parquet_node *leaf, type_encoder target)
{
    int64_t nanos = get_time(value, leaf);

    if (nanos >= 0)
        output_time(out, nanos);
    if (leaf->is_utc && target == encode_timetz)
        buffer_puts(out, "+00");
    return nanos >= 0;
}

static void write_interval(buffer *out, span value)
{
    uint32_t millis = (uint32_t)load_word(value.at + 8);

    buffer_printf(out, "%u mons %u days ", (uint32_t)load_word(value.at),
                  (uint32_t)load_word(value.at + 4));
    output_time(out, millis * MICROS_PER_SECOND);
}

static bool is_text(const parquet_node *leaf, const type_tree *target)
{
    if (leaf->type != LOGICAL_BYTES)
        return leaf->type == LOGICAL_STRING || leaf->type == LOGICAL_JSON;
    return target && target->encode != encode_bytea && target->append != append_geometry &&
           !is_uuid(leaf, target->encode);
}

/* For what is neither a number nor a text, and so needs no escapes but for bytea's backslash. */
static bool write_other(buffer *out, span value, const parquet_node *leaf, const type_tree *target,
                        bool as_json)
{
    type_encoder encode = target ? target->encode : NULL;
    int64_t nanos;

    if (leaf->type == LOGICAL_TIME)
        return write_time(out, value, leaf, encode);
    if ((leaf->type == LOGICAL_DATE || leaf->type == LOGICAL_TIMESTAMP) &&
        get_infinity(value, leaf)) {
        buffer_puts(out, get_infinity(value, leaf) > 0 ? "infinity" : "-infinity");
    } else if (leaf->type == LOGICAL_DATE) {
        output_date(out, get_integer(value, leaf) + UNIX_EPOCH);
    } else if (leaf->type == LOGICAL_TIMESTAMP) {
        int64_t day = get_day(&nanos, value, leaf);

        output_timestamp(out, day, nanos, is_instant(leaf, encode), as_json);
    } else if (leaf->type == LOGICAL_INTERVAL) {
        write_interval(out, value);
    } else if (is_uuid(leaf, encode) && encode != encode_bytea) {
        output_uuid(out, value.at);
    } else {
        if (!target || target->append != append_geometry)
            buffer_puts(out, as_json ? "\\\\x" : "\\x");
        output_hex(out, value.at, span_length(value));
    }
    return leaf->type != LOGICAL_NULL;
}

bool leaf_write_text(buffer *out, span value, const parquet_node *leaf, const type_tree *target)
{
    if (leaf->type <= LOGICAL_DECIMAL)
        return write_number(out, value, leaf, target->encode, false);
    if (!is_text(leaf, target))
        return write_other(out, value, leaf, target, false);
    buffer_append(out, value.at, span_length(value));
    return true;
}

bool leaf_write_json(buffer *out, span value, const parquet_node *leaf, const type_tree *target)
{
    bool is_valid = true;

    if (leaf->type <= LOGICAL_DECIMAL)
        return write_number(out, value, leaf, target ? target->encode : NULL, true);
    if (leaf->type == LOGICAL_JSON && !target) {
        json_write_document(out, value.at, span_length(value));
    } else if (is_text(leaf, target)) {
        json_write_string(out, value.at, span_length(value));
    } else {
        buffer_putc(out, '"');
        is_valid = write_other(out, value, leaf, target, true);
        buffer_putc(out, '"');
    }
    return is_valid;
}
