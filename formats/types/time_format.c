#include "formats/types/time_format.h"

#include "formats/base/bytes.h"

#define DAY_MICROSECONDS INT64_C(86400000000)
#define FRACTION_SCALE UINT64_C(100000000000)
#define FIRST_DAY (-719162)  /* 0001-01-01, from 1970 */
#define LAST_DAY 2932896     /* 9999-12-31 */
#define EXCEL_EPOCH (-25569) /* 1899-12-30 */
#define EXCEL_LEAP_DAY 60    /* 1900-02-29, which never was */

/* A value is rounded to a tick. Excel's own clock shows no more than milliseconds. */
static const struct time_count {
    const char *name;
    uint64_t ticks_in_unit;
    int64_t tick_microseconds;
    bool is_excel;
} counts[] = {
    {"epoch", 1000000, 1, false},
    {"epoch-ms", 1000, 1, false},
    {"epoch-us", 1, 1, false},
    {"excel", 86400000, 1000, true},
};

typedef enum slot {
    YEAR,
    MONTH,
    DAY,
    DAY_OF_YEAR,
    HOUR,
    MINUTE,
    SECOND,
    HALF_DAY, /* the hours that PM adds */
    SLOT_COUNT
} slot;

static const struct numeral {
    char letter;
    slot slot;
    int width, least, most;
} numerals[] = {
    {'Y', YEAR, 4, 1, 9999}, {'y', YEAR, 2, 0, 99}, {'m', MONTH, 2, 1, 12},
    {'d', DAY, 2, 1, 31},    {'e', DAY, 2, 1, 31},  {'j', DAY_OF_YEAR, 3, 1, 366},
    {'H', HOUR, 2, 0, 23},   {'I', HOUR, 2, 1, 12}, {'M', MINUTE, 2, 0, 59},
    {'S', SECOND, 2, 0, 60},
};

typedef struct parsed_time {
    int slots[SLOT_COUNT];
    span fraction, zone;
} parsed_time;

static const struct numeral *find_numeral(char letter)
{
    for (size_t i = 0; i < COUNT_OF(numerals); i++)
        if (numerals[i].letter == letter)
            return &numerals[i];
    return NULL;
}

static const char *find_expansion(char letter)
{
    return letter == 'F'   ? "%Y-%m-%d"
           : letter == 'D' ? "%m/%d/%y"
           : letter == 'T' ? "%H:%M:%S"
           : letter == 'R' ? "%H:%M"
                           : NULL;
}

static bool has_conversion(const char *pattern, const char *letters)
{
    for (const char *at = pattern; (at = strchr(at, '%')) && at[1]; at += 2)
        if (strchr(letters, at[1]))
            return true;
    return false;
}

int time_format_parse(time_format *out, const char *text, error *err)
{
    static const char known[] = "YymdejHIMSfpbBhaAzZFDTR%";

    *out = (time_format){.text = text};
    for (size_t i = 0; i < COUNT_OF(counts); i++)
        if (strcmp(text, counts[i].name) == 0) {
            out->count = &counts[i];
            out->parts = TIME_DATE | TIME_OF_DAY | (counts[i].is_excel ? 0 : TIME_ZONE);
            return 0;
        }
    for (const char *at = text; (at = strchr(at, '%')); at += 2)
        if (!at[1] || !strchr(known, at[1])) {
            error_usage(err, "the format \"%s\" has \"%.2s\", which is not supported", text, at);
            return error_hint(err, "after a %%, write one of %s", known);
        }
    out->parts = (has_conversion(text, "YyFD") ? TIME_DATE : 0) |
                 (has_conversion(text, "HITR") ? TIME_OF_DAY : 0) |
                 (has_conversion(text, "zZ") ? TIME_ZONE : 0);
    if (!(out->parts & (TIME_DATE | TIME_OF_DAY))) {
        error_usage(err, "the format \"%s\" has neither a year nor an hour", text);
        return error_hint(err, "use epoch, epoch-ms, epoch-us, excel, or a pattern such as "
                               "%%Y%%m%%d%%H%%M%%S");
    }
    if (has_conversion(text, "I") != has_conversion(text, "p"))
        return error_usage(err, "the format \"%s\" must have both %%I and %%p, or neither", text);
    return 0;
}

/* The calendar */

/* Years are counted from March, so that a leap day comes last. */
static void set_date(parsed_time *out, int64_t days_from_1970)
{
    int days = (int)days_from_1970 + 719468;
    int in_era = days % 146097;
    int year = (in_era - in_era / 1460 + in_era / 36524 - in_era / 146096) / 365;
    int in_year = in_era - (365 * year + year / 4 - year / 100);
    int month = (5 * in_year + 2) / 153;

    out->slots[DAY] = in_year - (153 * month + 2) / 5 + 1;
    out->slots[MONTH] = month < 10 ? month + 3 : month - 9;
    out->slots[YEAR] = year + days / 146097 * 400 + (month >= 10);
}

static bool follow_day_of_year(parsed_time *m)
{
    int year = m->slots[YEAR], before = year - 1;

    if (!m->slots[DAY_OF_YEAR])
        return true;
    set_date(m, FIRST_DAY + 365 * before + before / 4 - before / 100 + before / 400 +
                    m->slots[DAY_OF_YEAR] - 1);
    return m->slots[YEAR] == year;
}

static char *put_digits(char *out, int64_t number, int width)
{
    for (int i = width - 1; i >= 0; i--, number /= 10)
        out[i] = (char)('0' + number % 10);
    return out + width;
}

/* Counts */

/* A comma after three digits or fewer could set off thousands, so it is no decimal mark. */
static bool read_microseconds(int64_t *out, const time_format *format, span text)
{
    const struct time_count *count = format->count;
    const uint64_t most_ticks =
        (uint64_t)(LAST_DAY + 1) * (uint64_t)(DAY_MICROSECONDS / count->tick_microseconds) * 2;
    bool is_negative = scan_sign(&text);
    uint64_t whole = 0, fraction = 0;
    size_t digits = scan_digits(&text, &whole);

    if (format->decimal ? scan_char(&text, format->decimal)
                        : scan_char(&text, '.') || (digits > 3 && scan_char(&text, ',')))
        for (uint64_t scale = FRACTION_SCALE; text.at < text.end && is_digit(*text.at); text.at++)
            fraction += (uint64_t)(*text.at - '0') * (scale /= 10);
    if (!digits || digits > UINT64_DIGITS || text.at != text.end ||
        whole > most_ticks / count->ticks_in_unit)
        return false;

    uint64_t ticks = whole * count->ticks_in_unit +
                     (fraction * count->ticks_in_unit + FRACTION_SCALE / 2) / FRACTION_SCALE;
    *out = (int64_t)ticks * count->tick_microseconds * (is_negative ? -1 : 1);
    return true;
}

static bool read_count(parsed_time *out, char fraction[6], const time_format *format, span text,
                       unsigned wanted)
{
    static const char utc[] = "+00";
    int64_t time;

    if (!read_microseconds(&time, format, text))
        return false;

    int64_t days = time / DAY_MICROSECONDS - (time % DAY_MICROSECONDS < 0);
    time -= days * DAY_MICROSECONDS;
    if (format->count->is_excel) {
        if (days < ((wanted & TIME_DATE) ? 1 : 0) || days == EXCEL_LEAP_DAY)
            return false;
        days += EXCEL_EPOCH + (days < EXCEL_LEAP_DAY);
    } else {
        out->zone = (span){utc, utc + strlen(utc)};
    }
    if (days < FIRST_DAY || days > LAST_DAY)
        return false;
    set_date(out, days);
    out->fraction = (span){fraction, put_digits(fraction, time % 1000000, 6)};
    time /= 1000000;
    out->slots[HOUR] = (int)(time / 3600);
    out->slots[MINUTE] = (int)(time / 60 % 60);
    out->slots[SECOND] = (int)(time % 60);
    return true;
}

/* Patterns */

static span take_digits(span *text, size_t most)
{
    const char *start = text->at;

    while (text->at < text->end && (size_t)(text->at - start) < most && is_digit(*text->at))
        text->at++;
    return (span){start, text->at};
}

/* Where nothing sets a number apart from its neighbour, only its width can. */
static bool read_numeral(parsed_time *out, const struct numeral *kind, span *text, bool is_packed)
{
    span digits = take_digits(text, (size_t)kind->width);
    int number = 0;

    if (span_length(digits) < (is_packed || kind->slot == YEAR ? (size_t)kind->width : 1))
        return false;
    for (; digits.at < digits.end; digits.at++)
        number = number * 10 + *digits.at - '0';
    out->slots[kind->slot] = kind->letter == 'y'   ? number + (number < 69 ? 2000 : 1900)
                             : kind->letter == 'I' ? number % 12
                                                   : number;
    return number >= kind->least && number <= kind->most;
}

/* `names` is a list like "a b ". Passes one, whole or its first three letters. Counts from 1. */
static int read_name(span *text, const char *names)
{
    for (int number = 1; *names; number++, names = strchr(names, ' ') + 1) {
        size_t length = strcspn(names, " ");
        size_t matched = 0;

        while (matched < length && matched < span_length(*text) &&
               (text->at[matched] | 0x20) == names[matched])
            matched++;
        if (matched == length || matched >= 3) {
            text->at += matched == length ? length : 3;
            return number;
        }
    }
    return 0;
}

static bool read_zone(parsed_time *out, span *text)
{
    static const char utc[] = "Z";
    const char *start = text->at;

    if (read_name(text, "z utc gmt ")) {
        out->zone = (span){utc, utc + 1};
        return true;
    }
    if ((!scan_char(text, '+') && !scan_char(text, '-')) || span_length(take_digits(text, 2)) < 2)
        return false;

    bool has_colon = scan_char(text, ':');
    size_t minutes = span_length(take_digits(text, 2));
    out->zone = (span){start, text->at};
    return minutes == 2 || (minutes == 0 && !has_colon);
}

static bool read_word(parsed_time *out, char letter, span *text)
{
    switch (letter) {
    case 'f':
        out->fraction = take_digits(text, 9);
        return span_length(out->fraction) > 0;
    case 'p':
        return (out->slots[HALF_DAY] = 12 * (read_name(text, "am pm ") - 1)) >= 0;
    case 'a':
    case 'A':
        return read_name(text, "monday tuesday wednesday thursday friday saturday sunday ");
    case 'z':
    case 'Z':
        return read_zone(out, text);
    case '%':
        return scan_char(text, '%');
    default:
        return (out->slots[MONTH] = read_name(text, "january february march april may june july "
                                                    "august september october november december "));
    }
}

static void pass_spaces(span *text)
{
    while (text->at < text->end && is_space(*text->at))
        text->at++;
}

static bool read_pattern(parsed_time *out, const char *pattern, span *text)
{
    bool follows_numeral = false;

    for (const char *at = pattern; *at; at++) {
        const struct numeral *kind = *at == '%' ? find_numeral(at[1]) : NULL;
        bool fits = true;

        if (*at == ' ' || (kind && kind->letter == 'e'))
            pass_spaces(text);
        if (kind)
            fits = read_numeral(out, kind, text,
                                follows_numeral || (at[2] == '%' && find_numeral(at[3])));
        else if (*at == '%')
            fits = find_expansion(at[1]) ? read_pattern(out, find_expansion(at[1]), text)
                                         : read_word(out, at[1], text);
        else if (*at != ' ')
            fits = scan_char(text, *at);
        if (!fits)
            return false;
        follows_numeral = kind != NULL;
        at += *at == '%';
    }
    return true;
}

static char *put_span(char *out, span text)
{
    memcpy(out, text.at, span_length(text));
    return out + span_length(text);
}

static char *put_time(char *out, const parsed_time *m)
{
    span fraction = m->fraction;

    out = put_digits(out, m->slots[HOUR] + m->slots[HALF_DAY], 2);
    for (slot s = MINUTE; s <= SECOND; s++) {
        *out++ = ':';
        out = put_digits(out, m->slots[s], 2);
    }
    while (fraction.at != fraction.end && fraction.end[-1] == '0')
        fraction.end--;
    if (fraction.at != fraction.end) {
        *out++ = '.';
        out = put_span(out, fraction);
    }
    return m->zone.at ? put_span(out, m->zone) : out;
}

char *time_format_rewrite(char *out, const time_format *format, span value, unsigned wanted)
{
    parsed_time m = {.slots = {[YEAR] = 1, [MONTH] = 1, [DAY] = 1}};
    char fraction[6];

    if (format->count ? !read_count(&m, fraction, format, value, wanted)
                      : !read_pattern(&m, format->text, &value) || value.at != value.end ||
                            !follow_day_of_year(&m))
        return NULL;
    if (!(wanted & TIME_ZONE))
        m.zone.at = NULL;
    for (slot s = YEAR; (wanted & TIME_DATE) && s <= DAY; s++) {
        out = put_digits(out, m.slots[s], s == YEAR ? 4 : 2);
        if (s != DAY || (wanted & TIME_OF_DAY))
            *out++ = s == DAY ? ' ' : '-';
    }
    return wanted & TIME_OF_DAY ? put_time(out, &m) : out;
}
