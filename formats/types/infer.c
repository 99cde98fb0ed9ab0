#include "formats/types/infer.h"

#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>

#include "formats/base/bytes.h"
#include "formats/types/encoders.h"

#define NUMBER_FORMATS (READS_POINT | READS_COMMA)
#define DATE_FORMATS (READS_DMY | READS_MDY | READS_YMD)

enum {
    MOST_WHOLE_DIGITS = 18, /* any more may not fit a bigint, and are seldom a quantity */
    MOST_FRACTION_DIGITS = 1000,
    MOST_EXPONENT_DIGITS = 3,
    DATE_LENGTH = 10,
    LONGEST_MOMENT = 48,
    UUID_LENGTH = 36,
};

/* In order of preference. */
static const struct {
    const char *name;
    unsigned reading, spellings;
} types[] = {
    {"bigint", READS_BIGINT, 0},
    {"numeric", READS_NUMERIC, NUMBER_FORMATS},
    {"boolean", READS_BOOLEAN, 0},
    {"date", READS_DATE, DATE_FORMATS},
    {"timestamp", READS_TIMESTAMP, DATE_FORMATS},
    {"timestamptz", READS_TIMESTAMPTZ, DATE_FORMATS},
    {"uuid", READS_UUID, 0},
};

static size_t count_digits(const char *at, const char *end)
{
    size_t count = 0;

    while (at + count < end && at[count] >= '0' && at[count] <= '9')
        count++;
    return count;
}

/* Numbers */

/* 12E3 is more often a code than a number, so an exponent needs a sign or a fraction. */
static bool is_exponent(const char *at, const char *end, bool follows_fraction)
{
    if (*at != 'e' && *at != 'E')
        return false;

    bool has_sign = ++at < end && (*at == '+' || *at == '-');
    size_t digits = count_digits(at + has_sign, end);
    return (has_sign || follows_fraction) && digits && digits <= MOST_EXPONENT_DIGITS &&
           at + has_sign + digits == end;
}

/* Passes the groups of three that follow a number's first digits, and counts their digits. */
static size_t pass_groups(const char **at, const char *end, char separator)
{
    const char *const marks[] = {(char[]){separator, '\0'}, " ", "\xc2\xa0", "\xe2\x80\xaf"};
    size_t digits = 0;

    for (size_t i = 0; i < COUNT_OF(marks) && !digits; i++) {
        size_t size = strlen(marks[i]);

        for (; (size_t)(end - *at) > size && memcmp(*at, marks[i], size) == 0 &&
               count_digits(*at + size, end) == 3;
             *at += size + 3)
            digits += 3;
    }
    return digits;
}

/* A `separator` of 0 asks for the server's own spelling. */
static bool is_number(const char *at, const char *end, char mark, char separator)
{
    size_t whole = count_digits(at, end);
    size_t fraction = 0;
    bool is_zero = whole && *at == '0';

    if (!whole || (is_zero && whole > 1))
        return false;
    at += whole;
    if (separator && whole <= 3 && !is_zero && at < end)
        whole += pass_groups(&at, end, separator);
    if (at < end && *at == mark) {
        fraction = count_digits(++at, end);
        if (!fraction || fraction > MOST_FRACTION_DIGITS)
            return false;
        at += fraction;
    }
    return whole <= MOST_WHOLE_DIGITS && (at == end || is_exponent(at, end, fraction > 0));
}

static unsigned read_number(const char *at, const char *end)
{
    at += *at == '-';

    size_t digits = count_digits(at, end);
    if (at + digits == end)
        return is_number(at, end, '.', 0)
                   ? READS_BIGINT | READS_NUMERIC | READS_PLAIN | NUMBER_FORMATS
                   : 0;

    unsigned spellings = (is_number(at, end, '.', 0) ? READS_PLAIN : 0) |
                         (is_number(at, end, '.', ',') ? READS_POINT : 0) |
                         (is_number(at, end, ',', '.') ? READS_COMMA : 0);
    return spellings ? READS_NUMERIC | spellings : 0;
}

/* Dates and times */

/* The server would drop a date's time, or a timestamp's offset, without a word. */
static unsigned read_iso(const char *text, size_t length)
{
    const type_context context = {.typmod = -1};
    char scratch[LONGEST_MOMENT + ENCODE_GROWTH];

    if (length > LONGEST_MOMENT || text[length - 1] == ' ' ||
        encode_timestamp(scratch, text, length, &context) == ENCODE_DECLINED)
        return 0;
    if (length == DATE_LENGTH)
        return READS_DATE | READS_TIMESTAMP;
    return encode_timestamptz(scratch, text, length, &context) == ENCODE_DECLINED
               ? READS_TIMESTAMP
               : READS_TIMESTAMPTZ;
}

typedef struct inferred_date {
    unsigned numbers[3];
    size_t digits[3];
    const char *rest, *end;
} inferred_date;

static bool split_date(inferred_date *out, const char *at, const char *end)
{
    char separator = 0;

    for (size_t i = 0; i < 3; i++) {
        out->numbers[i] = 0;
        out->digits[i] = count_digits(at, end);
        if (!out->digits[i] || out->digits[i] > 4)
            return false;
        for (size_t j = 0; j < out->digits[i]; j++)
            out->numbers[i] = out->numbers[i] * 10 + (unsigned)(*at++ - '0');
        if (i == 2)
            break;
        if (at == end || (separator ? *at != separator : !strchr("./-", *at)))
            return false;
        separator = *at++;
    }
    out->rest = at;
    out->end = end;
    return true;
}

static unsigned read_in_order(const inferred_date *date, size_t year, size_t month, size_t day,
                              unsigned order)
{
    char iso[2 * LONGEST_MOMENT + ENCODE_OVERREAD] = "";

    if (date->digits[year] != 4 || date->digits[month] > 2 || date->digits[day] > 2)
        return 0;

    int length =
        snprintf(iso, sizeof iso, "%04u-%02u-%02u%.*s", date->numbers[year], date->numbers[month],
                 date->numbers[day], (int)(date->end - date->rest), date->rest);
    unsigned readings = read_iso(iso, (size_t)length);
    return readings ? readings | order : 0;
}

static unsigned read_moment(const char *text, size_t length)
{
    inferred_date date;

    if (length > LONGEST_MOMENT || !split_date(&date, text, text + length))
        return 0;
    if (date.rest == text + DATE_LENGTH && text[4] == '-' && text[7] == '-') {
        unsigned readings = read_iso(text, length);

        return readings ? readings | READS_PLAIN | DATE_FORMATS : 0;
    }
    return read_in_order(&date, 2, 1, 0, READS_DMY) | read_in_order(&date, 2, 0, 1, READS_MDY) |
           read_in_order(&date, 0, 1, 2, READS_YMD);
}

static bool is_word(const char *text, size_t length, const char *word)
{
    return length == strlen(word) && strncasecmp(text, word, length) == 0;
}

unsigned infer_readings(const char *text, size_t length)
{
    char scratch[UUID_LENGTH + ENCODE_GROWTH];

    if (length == 0)
        return 0;
    if (is_word(text, length, "true") || is_word(text, length, "false"))
        return READS_BOOLEAN;
    if (length == UUID_LENGTH && encode_uuid(scratch, text, length, NULL) != ENCODE_DECLINED)
        return READS_UUID;

    unsigned readings = read_number(text, text + length);
    return readings ? readings : read_moment(text, length);
}

unsigned infer_allowed(const char *decimal, const char *date_order)
{
    unsigned allowed = READS_ANY;

    if (decimal)
        allowed &= ~(unsigned)(decimal[0] == ',' ? READS_POINT : READS_COMMA);
    if (date_order) {
        allowed &= ~(unsigned)DATE_FORMATS;
        allowed |= date_order[0] == 'd' ? READS_DMY : date_order[0] == 'm' ? READS_MDY : READS_YMD;
    }
    return allowed;
}

bool infer_is_possible(unsigned readings)
{
    for (size_t i = 0; i < COUNT_OF(types); i++)
        if ((readings & types[i].reading) &&
            (!types[i].spellings || (readings & (types[i].spellings | READS_PLAIN))))
            return true;
    return false;
}

unsigned infer_choose(unsigned readings, unsigned allowed)
{
    for (size_t i = 0; readings != READS_ANY && i < COUNT_OF(types); i++) {
        unsigned type = types[i].reading;
        unsigned spellings = readings & allowed & types[i].spellings;

        if (!(readings & type))
            continue;
        if (!types[i].spellings)
            return type;
        if ((readings & READS_PLAIN) && (type != READS_NUMERIC || (allowed & READS_POINT)))
            return type | READS_PLAIN;
        return spellings && !(spellings & (spellings - 1)) ? type | spellings : 0;
    }
    return 0;
}

const char *infer_type_name(unsigned choice)
{
    for (size_t i = 0; i < COUNT_OF(types); i++)
        if (choice & types[i].reading)
            return types[i].name;
    return "text";
}
