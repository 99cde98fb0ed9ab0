#include "formats/types/output.h"

#include <float.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "formats/base/bytes.h"
#include "formats/types/encoders.h"
#include "formats/types/scan.h"

#define NANOS_PER_SECOND INT64_C(1000000000)
#define MICROS_PER_DAY INT64_C(86400000000)
#define NUMERIC_MINUS 0x4000

/* Numbers */

/* Fills the `count` bytes before `end`, or more if it takes more, and returns where they start. */
static char *put_digits(char *end, uint64_t value, int count)
{
    do {
        *--end = (char)('0' + value % 10);
        value /= 10;
    } while (--count > 0 || value);
    return end;
}

static void append_digits(buffer *out, char before, uint64_t value, int count)
{
    char text[UINT64_DIGITS + 2];
    char *start = put_digits(text + sizeof text, value, count);

    if (before)
        *--start = before;
    buffer_append(out, start, (size_t)(text + sizeof text - start));
}

void output_unsigned(buffer *out, uint64_t value)
{
    append_digits(out, 0, value, 1);
}

void output_integer(buffer *out, int64_t value)
{
    append_digits(out, value < 0 ? '-' : 0, value < 0 ? -(uint64_t)value : (uint64_t)value, 1);
}

void output_decimal(buffer *out, const char *digits, size_t count, bool is_negative, size_t scale)
{
    size_t whole = count > scale ? count - scale : 0;

    if (is_negative)
        buffer_putc(out, '-');
    buffer_append(out, whole ? digits : "0", whole ? whole : 1);
    if (scale)
        buffer_putc(out, '.');
    for (size_t i = count; i < scale; i++)
        buffer_putc(out, '0');
    buffer_append(out, digits + whole, count - whole);
}

/* A number is `digits` times ten to the `exponent`. */
typedef struct scaled {
    uint64_t digits;
    int exponent;
} scaled;

/* The text has no decimal point, so the locale has no say in how it is read. */
static bool gives_back(scaled number, double value, bool is_single)
{
    char text[40];

    snprintf(text, sizeof text, "%llue%d", (unsigned long long)number.digits, number.exponent);
    return is_single ? strtof(text, NULL) == (float)value : strtod(text, NULL) == value;
}

static scaled round_to_digits(double value, int count)
{
    scaled number = {0, 0};
    char text[48];
    const char *at = text;

    snprintf(text, sizeof text, "%.*e", count - 1, value);
    for (; *at != 'e'; at++)
        if (is_digit(*at))
            number.digits = number.digits * 10 + (uint64_t)(*at - '0');
    number.exponent = (int)strtol(at + 1, NULL, 10) - (count - 1);
    return number;
}

/* No two texts of up to FLT_DIG or DBL_DIG digits are the same number, if that is a normal one. */
static scaled find_shortest(double value, bool is_single)
{
    scaled number = {(uint64_t)(value < 1e9 ? value * 1e6 + 0.5 : 0), -6};
    int count = value < (is_single ? FLT_MIN : DBL_MIN) ? 1 : is_single ? FLT_DIG : DBL_DIG;

    if (is_single || (double)number.digits / 1e6 != value) {
        do
            number = round_to_digits(value, count++);
        while (count <= DBL_DECIMAL_DIG && !gives_back(number, value, is_single));
    }
    for (; number.digits && number.digits % 10 == 0; number.digits /= 10)
        number.exponent++;
    return number.digits ? number : (scaled){0, 0};
}

static void output_float(buffer *out, double value, bool is_single, bool as_json)
{
    if (!isfinite(value)) {
        buffer_printf(out, as_json ? "\"%s\"" : "%s",
                      isnan(value) ? "NaN"
                      : value < 0  ? "-Infinity"
                                   : "Infinity");
        return;
    }

    scaled number = find_shortest(fabs(value), is_single);
    char text[UINT64_DIGITS + 1];
    const char *digits = put_digits(text + sizeof text, number.digits, 1);
    size_t count = (size_t)(text + sizeof text - digits);
    int leading = number.exponent + (int)count - 1;

    /* Every whole number that a double holds exactly is written as an integer column takes it. */
    if (leading < -4 || leading > DBL_DIG) {
        output_decimal(out, digits, count, signbit(value), count - 1);
        buffer_printf(out, "e%+03d", leading);
        return;
    }
    output_decimal(out, digits, count, signbit(value),
                   number.exponent < 0 ? (size_t)-number.exponent : 0);
    for (int i = 0; i < number.exponent; i++)
        buffer_putc(out, '0');
}

void output_float4(buffer *out, float value, bool as_json)
{
    output_float(out, value, true, as_json);
}

void output_float8(buffer *out, double value, bool as_json)
{
    output_float(out, value, false, as_json);
}

/* Dates and times */

/* Years are counted from March, in cycles of 400. Returns whether it is before Christ. */
static bool append_date(buffer *out, int64_t day)
{
    int64_t in_cycle;
    int64_t cycle = divide_down(&in_cycle, day - 60, 146097);
    int64_t year = (in_cycle - in_cycle / 1460 + in_cycle / 36524 - in_cycle / 146096) / 365;
    int64_t in_year = in_cycle - (365 * year + year / 4 - year / 100);
    int64_t month = (5 * in_year + 2) / 153;

    year += 2000 + 400 * cycle + (month >= 10);
    append_digits(out, 0, (uint64_t)(year > 0 ? year : 1 - year), 4);
    append_digits(out, '-', (uint64_t)((month + 2) % 12 + 1), 2);
    append_digits(out, '-', (uint64_t)(in_year - (153 * month + 2) / 5 + 1), 2);
    return year <= 0;
}

void output_date(buffer *out, int64_t day)
{
    if (append_date(out, day))
        buffer_puts(out, " BC");
}

void output_time(buffer *out, int64_t nanoseconds)
{
    uint64_t seconds = (uint64_t)(nanoseconds / NANOS_PER_SECOND);
    uint64_t fraction = (uint64_t)(nanoseconds % NANOS_PER_SECOND);
    int count = 9;

    append_digits(out, 0, seconds / 3600, 2);
    append_digits(out, ':', seconds / 60 % 60, 2);
    append_digits(out, ':', seconds % 60, 2);
    for (; fraction && fraction % 10 == 0; fraction /= 10)
        count--;
    if (fraction)
        append_digits(out, '.', fraction, count);
}

void output_timestamp(buffer *out, int64_t day, int64_t nanoseconds, bool is_utc, bool as_json)
{
    bool is_before_christ = append_date(out, day);

    buffer_putc(out, as_json ? 'T' : ' ');
    output_time(out, nanoseconds);
    if (is_utc)
        buffer_puts(out, as_json ? "+00:00" : "+00");
    if (is_before_christ)
        buffer_puts(out, " BC");
}

/* Bytes */

void output_hex(buffer *out, const char *bytes, size_t length)
{
    static const char digits[] = "0123456789abcdef";

    if (!buffer_reserve(out, 2 * length))
        return;
    for (size_t i = 0; i < length; i++) {
        out->data[out->length++] = digits[(unsigned char)bytes[i] >> 4];
        out->data[out->length++] = digits[bytes[i] & 15];
    }
}

void output_uuid(buffer *out, const char *bytes)
{
    output_hex(out, bytes, 4);
    for (size_t at = 4; at <= 10; at += 2) {
        buffer_putc(out, '-');
        output_hex(out, bytes + at, at < 10 ? 2 : 6);
    }
}

/* Binary forms */

static int64_t get_signed(const char *data, size_t length)
{
    uint64_t value = data[0] & 0x80 ? UINT64_MAX : 0;

    for (size_t i = 0; i < length; i++)
        value = value << 8 | (unsigned char)data[i];
    return (int64_t)value;
}

static void output_numeric(buffer *out, const char *data)
{
    int64_t groups = get_signed(data, 2), weight = get_signed(data + 2, 2);
    int64_t scale = get_signed(data + 6, 2);
    int64_t first = weight > 0 ? weight : 0;

    if (get_signed(data + 4, 2) == NUMERIC_MINUS)
        buffer_putc(out, '-');
    for (int64_t place = first; place >= 0 || -4 * place - 4 < scale; place--) {
        int64_t index = weight - place;
        int64_t group = index >= 0 && index < groups ? get_signed(data + 8 + 2 * index, 2) : 0;

        append_digits(out, place == -1 ? '.' : 0, (uint64_t)group, place == first ? 1 : 4);
    }
    if (!out->broken && scale % 4)
        out->length -= (size_t)(4 - scale % 4);
}

static void output_binary_float(buffer *out, const char *data, size_t length, bool as_json)
{
    int64_t bits = get_signed(data, length);
    uint32_t low = (uint32_t)bits;
    double wide;
    float narrow;

    memcpy(&wide, &bits, sizeof wide);
    memcpy(&narrow, &low, sizeof narrow);
    output_float(out, length == sizeof wide ? wide : narrow, length != sizeof wide, as_json);
}

/* What JSON has as a string, and an array in quotes. */
static void output_string(buffer *out, type_encoder type, const char *data, size_t length,
                          bool as_json)
{
    int64_t micros;

    if (type == encode_date) {
        output_date(out, get_signed(data, length));
    } else if (type == encode_time) {
        output_time(out, 1000 * get_signed(data, length));
    } else if (type == encode_uuid) {
        output_uuid(out, data);
    } else if (type == encode_bytea) {
        buffer_puts(out, as_json ? "\\\\x" : "\\x");
        output_hex(out, data, length);
    } else {
        int64_t day = divide_down(&micros, get_signed(data, length), MICROS_PER_DAY);

        output_timestamp(out, day, 1000 * micros, type == encode_timestamptz, as_json);
    }
}

static void output_scalar(buffer *out, type_encoder type, const char *data, size_t length,
                          bool as_json, bool is_quoted)
{
    if (type == encode_bool) {
        buffer_puts(out, data[0] ? "true" : "false");
    } else if (type == encode_int2 || type == encode_int4 || type == encode_int8) {
        output_integer(out, get_signed(data, length));
    } else if (type == encode_float4 || type == encode_float8) {
        output_binary_float(out, data, length, as_json);
    } else if (type == encode_numeric) {
        output_numeric(out, data);
    } else {
        buffer_puts(out, is_quoted ? "\"" : "");
        output_string(out, type, data, length, as_json);
        buffer_puts(out, is_quoted ? "\"" : "");
    }
}

void output_binary(buffer *out, const type_tree *type, const char *data, size_t length,
                   bool as_json)
{
    const char *end = data + length;
    bool is_array = type->kind == TYPE_ARRAY;
    const char *first = data + (is_array ? ARRAY_START_SIZE : VECTOR_START_SIZE);

    if (!is_array && !type->append) {
        output_scalar(out, type->encode, data, length, as_json, as_json);
        return;
    }
    buffer_putc(out, is_array && !as_json ? '{' : '[');
    for (const char *at = first; at < end;) {
        int64_t size = is_array ? get_signed(at, 4) : 4;

        buffer_puts(out, at > first ? "," : "");
        at += is_array ? 4 : 0;
        if (size < 0)
            buffer_puts(out, "null");
        else
            output_scalar(out, is_array ? type->parts->encode : encode_float4, at, (size_t)size,
                          as_json, true);
        at += size < 0 ? 0 : size;
    }
    buffer_putc(out, is_array && !as_json ? '}' : ']');
}
