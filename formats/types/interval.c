/*
 * interval, as the server writes it in its default style, or in ISO 8601's form with designators:
 *
 *     [N years] [N mons] [N weeks] [N days] {[N hours] [N mins] [N[.F] secs] | [H:MM[:SS[.F]]]}
 *     P[NY][NM][NW][ND][T[NH][NM][N[.F]S]]
 *
 * Every number has its unit, so a column's fields don't change how it is read. Cutting the value to
 * those fields, and to a precision, is left to the server, which does it for binary input too.
 */
#include "formats/base/bytes.h"
#include "formats/types/encoders.h"
#include "formats/types/scan.h"

/* With no more than these, no version's own sums overflow or lose a digit. */
#define MAX_DIGITS 9
#define FRACTION_DIGITS 6

#define MICROS_PER_SECOND INT64_C(1000000)

typedef enum unit {
    YEARS,
    MONTHS,
    WEEKS,
    DAYS,
    HOURS,
    MINUTES,
    SECONDS,
    UNIT_COUNT
} unit;

static const struct {
    const char *name, *short_name;
    char letter;
} units[UNIT_COUNT] = {
    {"year", "year", 'Y'}, {"month", "mon", 'M'},  {"week", "week", 'W'},  {"day", "day", 'D'},
    {"hour", "hour", 'H'}, {"minute", "min", 'M'}, {"second", "sec", 'S'},
};

typedef struct number {
    int64_t sign, whole, micros;
    bool has_fraction;
} number;

typedef struct interval_parts {
    int64_t amounts[UNIT_COUNT];
    int64_t micros;
    unit next; /* each comes once at most, and in order */
} interval_parts;

/* Appends any fraction to *out. */
static bool scan_fraction(span *text, number *out)
{
    uint64_t fraction = 0;

    out->has_fraction = scan_char(text, '.');
    if (!out->has_fraction)
        return true;

    size_t digits = scan_digits(text, &fraction);
    if (digits == 0 || digits > FRACTION_DIGITS)
        return false;
    out->micros = (int64_t)fraction * small_power_of_ten(FRACTION_DIGITS - digits);
    return true;
}

static bool scan_number(span *text, number *out)
{
    bool is_negative = scan_sign(text);
    uint64_t whole = 0;
    size_t digits = scan_digits(text, &whole);

    *out = (number){.sign = is_negative ? -1 : 1, .whole = (int64_t)whole};
    return digits > 0 && digits <= MAX_DIGITS && scan_fraction(text, out);
}

static bool add_amount(interval_parts *sum, unit which, const number *amount)
{
    if (which < sum->next || which == UNIT_COUNT || (amount->has_fraction && which != SECONDS))
        return false;
    sum->amounts[which] = amount->sign * amount->whole;
    sum->micros = amount->sign * amount->micros;
    sum->next = which + 1;
    return true;
}

static bool scan_sixtieths(span *text, number *out)
{
    uint64_t value = 0;
    size_t digits = scan_digits(text, &value);

    out->whole = (int64_t)value;
    return digits == 2 && value < 60;
}

/* Starts after the first colon. A column's fields can make H:MM mean minutes and seconds. */
static bool scan_clock(span *text, interval_parts *sum, const number *hours, bool needs_seconds)
{
    number part = {.sign = hours->sign};

    if (!add_amount(sum, HOURS, hours) || !scan_sixtieths(text, &part) ||
        !add_amount(sum, MINUTES, &part))
        return false;
    if (!scan_char(text, ':'))
        return !needs_seconds && text->at == text->end;
    return scan_sixtieths(text, &part) && scan_fraction(text, &part) &&
           add_amount(sum, SECONDS, &part);
}

static unit scan_unit(span *text)
{
    span word = *text;
    unit which = YEARS;

    while (text->at < text->end && *text->at != ' ')
        text->at++;
    word.end = text->at - (text->at > word.at && text->at[-1] == 's');
    while (which < UNIT_COUNT && !span_is(word, units[which].short_name) &&
           !span_is(word, units[which].name))
        which++;
    return which;
}

static bool parse_words(interval_parts *sum, span text, bool needs_seconds)
{
    bool starts_negative = text.at < text.end && *text.at == '-';
    size_t count = 0, signs = 0;

    do {
        number amount;

        signs += text.at < text.end && (*text.at == '-' || *text.at == '+');
        count++;
        if (!scan_number(&text, &amount))
            return false;
        if (scan_char(&text, ':')
                ? !scan_clock(&text, sum, &amount, needs_seconds)
                : !scan_char(&text, ' ') || !add_amount(sum, scan_unit(&text), &amount))
            return false;
    } while (scan_char(&text, ' '));

    /* Under IntervalStyle sql_standard, a leading minus that is the only sign covers every part. */
    return text.at == text.end && !(starts_negative && signs == 1 && count > 1);
}

/* Passes one or more numbers, with units from `first` to `last`, up to the end or a T. */
static bool scan_designated(span *text, interval_parts *sum, unit first, unit last)
{
    do {
        number amount;
        unit which = first;

        if ((text->at < text->end && *text->at == '+') || !scan_number(text, &amount))
            return false;
        while (which <= last && !scan_char(text, units[which].letter))
            which++;
        if (which > last || !add_amount(sum, which, &amount))
            return false;
    } while (text->at < text->end && *text->at != 'T');
    return true;
}

/* Starts after the P. */
static bool parse_iso(interval_parts *sum, span text)
{
    if (!scan_char(&text, 'T')) {
        if (!scan_designated(&text, sum, YEARS, DAYS))
            return false;
        if (!scan_char(&text, 'T'))
            return true;
    }
    return scan_designated(&text, sum, HOURS, SECONDS) && text.at == text.end;
}

/* The part must fit as well as the sum, since the server works it out first. */
static bool join_units(int64_t *out, int64_t large, int64_t ratio, int64_t small)
{
    int64_t part = large * ratio;

    *out = part + small;
    return part >= INT32_MIN && part <= INT32_MAX && *out >= INT32_MIN && *out <= INT32_MAX;
}

ptrdiff_t encode_interval(char *out, const char *text, size_t length, const type_context *context)
{
    span rest = {text, text + length};
    interval_parts sum = {.next = YEARS};
    const int64_t *amounts = sum.amounts;
    int64_t months, days;

    if (scan_char(&rest, 'P')
            ? !parse_iso(&sum, rest)
            : !parse_words(&sum, span_trimmed(text, length), context->typmod >= 0))
        return ENCODE_DECLINED;
    if (!join_units(&months, amounts[YEARS], 12, amounts[MONTHS]) ||
        !join_units(&days, amounts[WEEKS], 7, amounts[DAYS]))
        return ENCODE_DECLINED;

    int64_t seconds = amounts[HOURS] * 3600 + amounts[MINUTES] * 60 + amounts[SECONDS];
    put_be64(out, (uint64_t)(seconds * MICROS_PER_SECOND + sum.micros));
    put_be32(out + 8, (uint32_t)days);
    put_be32(out + 12, (uint32_t)months);
    return 16;
}
