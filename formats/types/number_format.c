#include "formats/types/number_format.h"

#include "formats/base/bytes.h"

#define GROUP_DIGITS 3
#define MINUS_SIGN "\xe2\x88\x92"

typedef struct number_parts {
    bool negative;
    span whole; /* with its separators */
    span rest;  /* the fraction and the exponent */
    bool has_mark, is_grouped;
} number_parts;

static size_t pass_digits(span *text)
{
    uint64_t ignored = 0;

    return scan_digits(text, &ignored);
}

/* Returns the one character that stands for a separator of its kind, or 0 if there is none. */
static char scan_separator(span *text, char mark, bool is_latin)
{
    char other = mark == '.' ? ',' : '.';

    if (scan_char(text, other))
        return other;
    /* A no-break space, a narrow one and a thin space. */
    if (scan_char(text, ' ') || scan_literal(text, "\xc2\xa0") ||
        scan_literal(text, "\xe2\x80\xaf") || scan_literal(text, "\xe2\x80\x89") ||
        (is_latin && scan_literal(text, "\xa0")))
        return ' ';
    if (scan_char(text, '\'') || scan_literal(text, "\xe2\x80\x99") ||
        (is_latin && scan_literal(text, "\x92")))
        return '\'';
    return 0;
}

/* Groups have one kind of separator and three digits each, after a first that has no leading 0. */
static bool scan_whole(bool *is_grouped, span *text, char mark, bool is_latin)
{
    const char *start = text->at;
    size_t leading = pass_digits(text);
    char first = scan_separator(text, mark, is_latin);

    *is_grouped = first != 0;
    if (first && (leading == 0 || leading > GROUP_DIGITS || *start == '0'))
        return false;
    for (char next = first; next; next = scan_separator(text, mark, is_latin))
        if (next != first || pass_digits(text) != GROUP_DIGITS)
            return false;
    return true;
}

static bool is_exponent(span text)
{
    if (!scan_char(&text, 'e') && !scan_char(&text, 'E'))
        return false;
    scan_sign(&text);
    return pass_digits(&text) > 0 && text.at == text.end;
}

static bool take_apart(number_parts *out, span text, char mark, bool is_latin)
{
    out->negative = scan_literal(&text, MINUS_SIGN) || scan_sign(&text);
    out->whole.at = text.at;
    if (!scan_whole(&out->is_grouped, &text, mark, is_latin))
        return false;
    out->whole.end = text.at;
    out->has_mark = scan_char(&text, mark);
    out->rest = text;

    size_t places = pass_digits(&text);

    /* The server takes "5.", but "5," is more likely the remains of a list. */
    if (places == 0 && (span_length(out->whole) == 0 || (out->has_mark && mark == ',')))
        return false;
    return text.at == text.end || (!out->is_grouped && is_exponent(text));
}

number_pattern number_examine(span text, bool is_latin)
{
    number_parts point;
    number_parts comma;
    bool fits_point = take_apart(&point, text, '.', is_latin);
    bool fits_comma = take_apart(&comma, text, ',', is_latin);

    if (!fits_point || !fits_comma)
        return fits_point ? NUMBER_POINT : fits_comma ? NUMBER_COMMA : NUMBER_OTHER;
    return point.has_mark ? NUMBER_LONE_POINT : comma.has_mark ? NUMBER_LONE_COMMA : NUMBER_WHOLE;
}

bool number_has_groups(span text, char mark, bool is_latin)
{
    number_parts parts;

    return take_apart(&parts, text, mark, is_latin) && parts.is_grouped;
}

char *number_rewrite(char *out, span text, char mark, bool is_latin)
{
    number_parts parts;

    if (!take_apart(&parts, text, mark, is_latin))
        return NULL;
    if (parts.negative)
        *out++ = '-';
    for (const char *at = parts.whole.at; at < parts.whole.end; at++)
        if (is_digit(*at))
            *out++ = *at;
    if (parts.has_mark)
        *out++ = '.';
    memcpy(out, parts.rest.at, span_length(parts.rest));
    return out + span_length(parts.rest);
}
