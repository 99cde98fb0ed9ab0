#include "loader/load/detect/row_fit.h"

#include <string.h>
#include <strings.h>

#include "loader/load/detect/sample.h"

typedef enum value_class {
    CLASS_ANY,
    CLASS_NUMBER,
    CLASS_MOMENT,
    CLASS_BOOLEAN,
    CLASS_UUID,
} value_class;

static value_class classify(const column_info *column)
{
    switch (column ? column->base_type : 0) {
    case 20:   /* bigint */
    case 21:   /* smallint */
    case 23:   /* integer */
    case 26:   /* oid */
    case 700:  /* real */
    case 701:  /* double precision */
    case 1700: /* numeric */
        return CLASS_NUMBER;
    case 1082: /* date */
    case 1083: /* time */
    case 1114: /* timestamp */
    case 1184: /* timestamptz */
        return CLASS_MOMENT;
    case 16:
        return CLASS_BOOLEAN;
    case 2950:
        return CLASS_UUID;
    default:
        return CLASS_ANY;
    }
}

static bool has_any(const field *value, const char *set)
{
    for (size_t i = 0; i < value->length; i++)
        if (strchr(set, value->text[i]))
            return true;
    return false;
}

static bool has_only(const field *value, const char *set)
{
    for (size_t i = 0; i < value->length; i++)
        if (!strchr(set, value->text[i]))
            return false;
    return true;
}

#define DIGITS "0123456789"

/* With the bytes of the no-break spaces that group digits. */
#define NUMBER_MARKS "+-.,'_ eE\xc2\xa0\xe2\x80\xaf"

bool fit_is_figure(const field *value)
{
    return has_any(value, DIGITS) && has_only(value, DIGITS NUMBER_MARKS ":/TZ");
}

/* Whether the value, less its spaces and sign, begins one of the words in a list like "a b ". */
static bool begins_word(const field *value, const char *words)
{
    const char *text = value->text;
    size_t length = value->length;

    for (; length && strchr(" +-", *text); length--)
        text++;
    while (length && text[length - 1] == ' ')
        length--;
    for (; length && *words; words = strchr(words, ' ') + 1)
        if (length <= strcspn(words, " ") && strncasecmp(words, text, length) == 0)
            return true;
    return false;
}

static bool begins_with_digit(const field *value)
{
    size_t at = 0;

    while (at < value->length && strchr(" +-", value->text[at]))
        at++;
    return at < value->length && value->text[at] >= '0' && value->text[at] <= '9';
}

static bool begins_with_month(const field *value)
{
    field start = {value->text, 3, FIELD_VALUE};

    return value->length > 3 && has_any(value, DIGITS) &&
           begins_word(&start, "jan feb mar apr may jun jul aug sep oct nov dec "
                               "mon tue wed thu fri sat sun ");
}

static bool could_be(const field *value, value_class kind)
{
    switch (kind) {
    case CLASS_NUMBER:
        if (has_any(value, DIGITS))
            return has_only(value, DIGITS NUMBER_MARKS "\txXoOabcdfABCDF");
        return value->length >= 3 && begins_word(value, "nan infinity ");
    case CLASS_MOMENT:
        return (begins_with_digit(value) && !has_any(value, ";|")) || begins_with_month(value) ||
               (value->length >= 3 &&
                begins_word(value, "infinity epoch now today tomorrow yesterday allballs "));
    case CLASS_BOOLEAN:
        return begins_word(value, "true false yes no on off 1 0 ");
    default:
        return value->length >= 32 && has_only(value, DIGITS "abcdefABCDEF-{}");
    }
}

row_fit row_fit_score(const row *r, const column_list *columns)
{
    row_fit fit = {.has_width = r->count == columns->count ||
                                (r->count == columns->count + 1 && row_ends_with_delimiter(r))};

    for (size_t i = 0; i < r->count && i < columns->count; i++) {
        value_class kind = classify(columns->items[i]);

        if (kind == CLASS_ANY || r->fields[i].kind == FIELD_NULL)
            continue;
        if (could_be(&r->fields[i], kind))
            fit.agreeing++;
        else
            fit.clashing++;
    }
    return fit;
}

static bool lacks_required_value(const row *r, const column_list *columns)
{
    for (size_t i = 0; i < columns->count; i++)
        if (columns->items[i] && columns->items[i]->not_null && r->fields[i].kind == FIELD_NULL)
            return true;
    return false;
}

bool fit_could_be_data(const row *r, const column_list *columns)
{
    row_fit fit = row_fit_score(r, columns);

    if (!fit.has_width)
        return r->count > 1 && fit.agreeing > fit.clashing;
    if (fit.agreeing > fit.clashing || (fit.agreeing && row_filled_count(r) >= columns->count))
        return true;
    return !fit.clashing && !lacks_required_value(r, columns);
}
