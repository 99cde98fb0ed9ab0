#include "formats/types/date_format.h"

#include "formats/base/bytes.h"

#define YEAR_DIGITS 4
#define PACKED_SHORT_DIGITS 6 /* YYMMDD */
#define PACKED_DIGITS 8

static bool is_letter(char c)
{
    return (c | 0x20) >= 'a' && (c | 0x20) <= 'z';
}

static bool is_in_time(char c)
{
    return is_digit(c) || c == ':' || c == '.';
}

static bool comes_next(span text, const char *any_of)
{
    return text.at < text.end && *text.at && strchr(any_of, *text.at);
}

static ALWAYS_INLINE span scan_run(span *text, bool (*belongs)(char))
{
    const char *start = text->at;

    while (text->at < text->end && belongs(*text->at))
        text->at++;
    return (span){start, text->at};
}

static bool is_month_name(span word)
{
    static const char *const names[] = {"january",   "february", "march",    "april",
                                        "may",       "june",     "july",     "august",
                                        "september", "october",  "november", "december"};

    for (size_t i = 0; i < 12 && span_length(word) >= 3; i++)
        if (span_abbreviates(word, names[i]))
            return true;
    return false;
}

/* Passes what follows an hour, as far as the end of any offset. */
static void pass_time(span *text)
{
    scan_run(text, is_in_time);
    scan_run(text, is_space);
    if (comes_next(*text, "+-")) {
        text->at++;
        scan_run(text, is_in_time);
    }
}

/* Finds the numbers of the date, as the server would: the first that belong to no time. */
static size_t find_numbers(date_parts *out, bool *has_month_name, span text)
{
    size_t count = 0;

    while (text.at < text.end && count + *has_month_name < 3) {
        if (is_digit(*text.at)) {
            span number = scan_run(&text, is_digit);

            if (span_length(number) <= 2 && text.at < text.end && *text.at == ':')
                pass_time(&text);
            else
                out->numbers[count++] = number;
        } else if (is_letter(*text.at)) {
            *has_month_name |= is_month_name(scan_run(&text, is_letter));
        } else {
            text.at++;
        }
    }
    return count;
}

/* As in 25/03, 25 03 and 25. 03 */
static bool are_joined(span one, span next)
{
    span gap = {one.end, next.at};

    if (*gap.at == '/' || *gap.at == '.' || *gap.at == '-')
        gap.at++;
    scan_run(&gap, is_space);
    return gap.at == gap.end;
}

/* Whether the three numbers stand together, and apart from the rest. */
static bool cut_out(date_parts *out, span text)
{
    out->before = (span){text.at, out->numbers[0].at};
    out->after = (span){out->numbers[2].end, text.end};
    if (!scan_char(&out->after, '.'))
        scan_char(&out->after, ',');
    return are_joined(out->numbers[0], out->numbers[1]) &&
           are_joined(out->numbers[1], out->numbers[2]) &&
           (span_length(out->before) == 0 || is_space(out->before.end[-1])) &&
           (span_length(out->after) == 0 || comes_next(out->after, " \tT"));
}

static int small_value(span number)
{
    return (span_length(number) == 2 ? 10 * (number.at[0] - '0') : 0) + number.end[-1] - '0';
}

static date_pattern judge_order(int first, int second)
{
    if (first < 1 || second < 1 || first > 31 || second > 31 || (first > 12 && second > 12))
        return DATE_INVALID;
    if (first > 12 || second > 12)
        return first > 12 ? DATE_DAY_FIRST : DATE_MONTH_FIRST;
    return first == second ? DATE_SYMMETRIC : DATE_AMBIGUOUS;
}

/* Eight digits are YYYYMMDD, and 2024.123 is a day of the year. */
static bool is_bare_number(span text)
{
    bool is_signed = scan_char(&text, '-');
    size_t digits = span_length(scan_run(&text, is_digit));
    bool has_fraction = scan_char(&text, '.') || scan_char(&text, ',');

    scan_run(&text, is_digit);
    if (!digits || text.at != text.end)
        return false;
    return is_signed || (has_fraction ? digits > YEAR_DIGITS
                                      : digits != PACKED_SHORT_DIGITS && digits != PACKED_DIGITS);
}

date_pattern date_examine(date_parts *out, span text)
{
    bool has_month_name = false;
    size_t count = out->count = find_numbers(out, &has_month_name, text);
    size_t widths[3] = {0};

    if (count && count < 3 && is_bare_number(text))
        return DATE_BARE_NUMBER;
    for (size_t i = 0; i < count; i++)
        widths[i] = span_length(out->numbers[i]);
    if (has_month_name)
        return count == 2 && widths[0] <= 2 && widths[1] <= 2 ? DATE_SHORT_YEAR : DATE_OTHER;
    if (widths[0] == PACKED_SHORT_DIGITS &&
        !comes_next((span){out->numbers[0].end, text.end}, "-/.") &&
        (out->numbers[0].at == text.at || !is_letter(out->numbers[0].at[-1])))
        return DATE_SHORT_YEAR;
    if (count < 3)
        return DATE_OTHER;
    if (widths[0] > 2)
        return widths[0] == YEAR_DIGITS && widths[1] <= 2 && widths[2] <= 2 && cut_out(out, text)
                   ? DATE_YEAR_FIRST
                   : DATE_OTHER;
    if (widths[1] <= 2 && widths[2] <= 2)
        return DATE_SHORT_YEAR;
    if (widths[1] > 2 || widths[2] != YEAR_DIGITS || !cut_out(out, text))
        return DATE_INVALID;
    return judge_order(small_value(out->numbers[0]), small_value(out->numbers[1]));
}

static char *put_span(char *out, span text)
{
    memcpy(out, text.at, span_length(text));
    return out + span_length(text);
}

static char *put_part(char *out, span number)
{
    out[0] = '-';
    out[1] = span_length(number) == 2 ? number.at[0] : '0';
    out[2] = number.end[-1];
    return out + 3;
}

char *date_expand_year(char *out, span text, const date_parts *parts, bool is_year_first)
{
    bool is_packed = span_length(parts->numbers[0]) == PACKED_SHORT_DIGITS;
    span year = parts->numbers[is_year_first ? 0 : parts->count - 1];

    if (is_packed && !is_year_first)
        return NULL;
    out = put_span(out, (span){text.at, year.at});

    const char *century = span_length(year) == 1 ? "200" : *year.at < '7' ? "20" : "19";
    out = put_span(out, (span){century, century + strlen(century)});
    return put_span(out, (span){year.at, text.end});
}

char *date_rewrite(char *out, const date_parts *parts, bool is_day_first)
{
    const span *numbers = parts->numbers;
    bool is_year_first = span_length(numbers[0]) == YEAR_DIGITS;
    span after = parts->after;

    out = put_span(out, parts->before);
    out = put_span(out, numbers[is_year_first ? 0 : 2]);
    out = put_part(out, numbers[is_year_first || is_day_first ? 1 : 0]);
    out = put_part(out, numbers[is_year_first ? 2 : is_day_first ? 0 : 1]);

    /* The encoders want two digits of the hour. */
    if (span_length(after) > 2 && is_digit(after.at[1]) && after.at[2] == ':') {
        *out++ = *after.at++;
        *out++ = '0';
    }
    return put_span(out, after);
}
