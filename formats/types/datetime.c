/*
 * date, time, timetz, timestamp and timestamptz, in ISO order:
 *
 *     YYYY-MM-DD[{ |T}HH:MM[:SS[.FFFFFF]][[ ]{Z|UTC|+HH[MM|:MM[:SS]]}]][ BC]
 *
 * A leading year of four digits or more is read the same way under every DateStyle. Rounding to a
 * column's precision is left to the server, which does it for binary input too. A seventh fraction
 * digit is declined, because the server rounds it by way of a double.
 */
#include "formats/base/bytes.h"
#include "formats/types/encoders.h"
#include "formats/types/scan.h"

#define FRACTION_DIGITS 6
#define MICROS_PER_SECOND INT64_C(1000000)
#define MICROS_PER_DAY (86400 * MICROS_PER_SECOND)

#define MAX_YEAR_DIGITS 7
#define MAX_OFFSET_HOURS 15

/* Two-digit numbers, such as those of 24-12-31 or 23:59:59. */
typedef struct triple {
    uint32_t first, second, third;
} triple;

/* A date and time as written, with the offset not yet applied. */
typedef struct moment {
    int64_t day;    /* from 2000-01-01 */
    int64_t micros; /* from midnight */
    int32_t offset; /* seconds east of Greenwich */
    bool has_offset;
} moment;

static ALWAYS_INLINE bool scan_pair(span *text, uint32_t *out)
{
    if (span_length(*text) < 2)
        return false;

    uint32_t tens = (uint32_t)(text->at[0] - '0'), ones = (uint32_t)(text->at[1] - '0');

    *out = tens * 10 + ones;
    text->at += 2;
    return tens <= 9 && ones <= 9;
}

/* `zeros` is "00-00-00" or "00:00:00". Passes nothing unless the text has that shape. */
static ALWAYS_INLINE bool scan_triple(span *text, triple *out, const char *zeros)
{
    /* Added to a digit above 9, or to a separator's place that isn't 0, this sets the top bit. */
    const uint64_t headroom = UINT64_C(0x76767f76767f7676);
    uint64_t digits = load_word(text->at) ^ load_word(zeros);
    uint64_t pairs = join_digit_pairs(digits);

    if (span_length(*text) < 8 || (((digits + headroom) | digits) & EACH_BYTE(0x80)) != 0)
        return false;
    *out = (triple){(uint8_t)pairs, (uint8_t)(pairs >> 24), (uint8_t)(pairs >> 48)};
    text->at += 8;
    return true;
}

/* Year, month and day, not yet checked. */
static ALWAYS_INLINE bool scan_date(span *text, triple *out)
{
    uint32_t centuries;

    if (!scan_pair(text, &centuries))
        return false;
    for (int digits = 4; !scan_triple(text, out, "00-00-00"); digits++) {
        if (digits == MAX_YEAR_DIGITS || text->at == text->end || *text->at < '0' ||
            *text->at > '9')
            return false;
        centuries = centuries * 10 + (uint32_t)(*text->at++ - '0');
    }
    out->first += centuries * 100;
    return true;
}

/* Days from the March of year 0, in the Gregorian calendar. `year` is at least 1. */
static ALWAYS_INLINE int64_t count_days(uint32_t year, uint32_t month, uint32_t day)
{
    static const uint16_t since_march[] = {306, 337, 0, 31, 61, 92, 122, 153, 184, 214, 245, 275};
    uint32_t years = year - (month <= 2);

    return (int64_t)years * 365 + years / 4 - years / 100 + years / 400 + since_march[month - 1] +
           day - 1;
}

static ALWAYS_INLINE bool date_to_day(int64_t *out, triple date, bool before_christ)
{
    static const uint8_t longest[] = {31, 29, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31};
    /* Whole cycles of the calendar, enough to make every year in range positive. */
    const uint32_t shift = 4800;
    uint32_t year = date.first, month = date.second, day = date.third;

    if (year == 0 || month - 1 >= 12 || day - 1 >= longest[month - 1])
        return false;
    if (before_christ && year > shift)
        return false;
    year = before_christ ? shift + 1 - year : shift + year;
    if (month * 100 + day == 229 && (year % 4 != 0 || (year % 100 == 0 && year % 400 != 0)))
        return false;
    *out = count_days(year, month, day) - count_days(shift + 2000, 1, 1);
    return *out >= FIRST_DAY;
}

/* The hour is left for the caller to check. A leap second is declined. */
static ALWAYS_INLINE bool scan_time(span *text, int64_t *micros)
{
    triple time = {0, 0, 0};
    uint64_t fraction = 0;

    if (!scan_triple(text, &time, "00:00:00")) {
        if (!scan_pair(text, &time.first) || !scan_char(text, ':') ||
            !scan_pair(text, &time.second))
            return false;
    } else if (scan_char(text, '.')) {
        size_t count = scan_digits(text, &fraction);

        if (count == 0 || count > FRACTION_DIGITS)
            return false;
        fraction *= small_power_of_ten(FRACTION_DIGITS - count);
    }
    *micros =
        (time.first * 3600 + time.second * 60 + time.third) * MICROS_PER_SECOND + (int64_t)fraction;
    return time.second < 60 && time.third < 60;
}

/* The whole text must be the offset. */
static ALWAYS_INLINE bool parse_offset(int32_t *out, span text)
{
    uint32_t hours = 0, minutes = 0, seconds = 0;

    scan_char(&text, ' ');
    if (text.at == text.end || (*text.at != '+' && *text.at != '-')) {
        *out = 0;
        return (scan_char(&text, 'Z') || scan_literal(&text, "UTC")) && text.at == text.end;
    }

    bool west = scan_sign(&text);

    if (!scan_pair(&text, &hours))
        return false;
    if (text.at != text.end) {
        bool colons = scan_char(&text, ':');

        if (!scan_pair(&text, &minutes))
            return false;
        if (colons && scan_char(&text, ':') && !scan_pair(&text, &seconds))
            return false;
    }
    *out = (int32_t)(hours * 3600 + minutes * 60 + seconds) * (west ? -1 : 1);
    return text.at == text.end && hours <= MAX_OFFSET_HOURS && minutes < 60 && seconds < 60;
}

static ALWAYS_INLINE bool parse_moment(moment *out, span text)
{
    bool before_christ = span_length(text) > 3 && memcmp(text.end - 3, " BC", 3) == 0;
    triple date;

    if (before_christ)
        text.end -= 3;
    *out = (moment){0};
    if (!scan_date(&text, &date) || !date_to_day(&out->day, date, before_christ))
        return false;
    if (text.at == text.end)
        return true;
    if (!scan_char(&text, ' ') && !scan_char(&text, 'T'))
        return false;
    if (!scan_time(&text, &out->micros) || out->micros >= MICROS_PER_DAY)
        return false;
    out->has_offset = text.at != text.end;
    return !out->has_offset || parse_offset(&out->offset, text);
}

/* The infinities are the extremes of a `size`-byte integer. Only 16 and later take "+infinity". */
static NEVER_INLINE ptrdiff_t encode_infinity(char *out, span text, size_t size)
{
    bool negative = scan_char(&text, '-');

    if (!span_is(text, "infinity"))
        return ENCODE_DECLINED;
    put_be64(out, negative ? (uint64_t)INT64_MIN : INT64_MAX);
    return (ptrdiff_t)size;
}

static ALWAYS_INLINE ptrdiff_t put_timestamp(char *out, const moment *when, int32_t offset)
{
    if (when->day >= TIMESTAMP_END_DAY)
        return ENCODE_DECLINED;

    int64_t micros = when->day * MICROS_PER_DAY + when->micros - offset * MICROS_PER_SECOND;

    if (micros < FIRST_DAY * MICROS_PER_DAY || micros >= TIMESTAMP_END_DAY * MICROS_PER_DAY)
        return ENCODE_DECLINED;
    put_be64(out, (uint64_t)micros);
    return 8;
}

/* Like the server, this checks a time and an offset, and then ignores them. */
ptrdiff_t encode_date(char *out, const char *text, size_t length, const type_context *context)
{
    span trimmed = span_trimmed(text, length);
    moment when;

    (void)context;
    if (!parse_moment(&when, trimmed))
        return encode_infinity(out, trimmed, 4);
    if (when.day >= DATE_END_DAY)
        return ENCODE_DECLINED;
    put_be32(out, (uint32_t)when.day);
    return 4;
}

ptrdiff_t encode_time(char *out, const char *text, size_t length, const type_context *context)
{
    span rest = span_trimmed(text, length);
    int64_t micros;

    (void)context;
    if (!scan_time(&rest, &micros) || rest.at != rest.end || micros > MICROS_PER_DAY)
        return ENCODE_DECLINED;
    put_be64(out, (uint64_t)micros);
    return 8;
}

/* With no offset, the server takes the one that its zone has today. */
ptrdiff_t encode_timetz(char *out, const char *text, size_t length, const type_context *context)
{
    span rest = span_trimmed(text, length);
    int64_t micros;
    int32_t offset = 0;

    if (!scan_time(&rest, &micros) || micros > MICROS_PER_DAY)
        return ENCODE_DECLINED;
    if (rest.at == rest.end ? !context->zone_is_utc : !parse_offset(&offset, rest))
        return ENCODE_DECLINED;
    put_be64(out, (uint64_t)micros);
    put_be32(out + 8, (uint32_t)-offset);
    return 12;
}

/* Like the server, this checks an offset, and then ignores it. */
ptrdiff_t encode_timestamp(char *out, const char *text, size_t length, const type_context *context)
{
    span trimmed = span_trimmed(text, length);
    moment when;

    (void)context;
    if (!parse_moment(&when, trimmed))
        return encode_infinity(out, trimmed, 8);
    return put_timestamp(out, &when, 0);
}

static NEVER_INLINE ptrdiff_t put_local_time(char *out, int64_t day, int64_t micros,
                                             const time_zone *zone)
{
    int32_t offset;

    if (!zone || day >= TIMESTAMP_END_DAY ||
        !zone_find_offset(&offset, zone, day * MICROS_PER_DAY + micros))
        return ENCODE_DECLINED;
    return put_timestamp(out, &(moment){.day = day, .micros = micros}, offset);
}

ptrdiff_t encode_timestamptz(char *out, const char *text, size_t length,
                             const type_context *context)
{
    span trimmed = span_trimmed(text, length);
    moment when;

    if (!parse_moment(&when, trimmed))
        return encode_infinity(out, trimmed, 8);
    if (!when.has_offset && !context->zone_is_utc)
        return put_local_time(out, when.day, when.micros, context->zone);
    return put_timestamp(out, &when, when.offset);
}
