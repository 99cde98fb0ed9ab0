#include "loader/engine/respell.h"

#include "formats/base/bytes.h"
#include "formats/types/date_spelling.h"
#include "formats/types/number_spelling.h"

#define QUOTED_VALUE_LIMIT 60

/* The arguments of "%.*s". */
#define QUOTED(value)                                                                              \
    (value)->length > QUOTED_VALUE_LIMIT ? QUOTED_VALUE_LIMIT : (int)(value)->length, (value)->text

size_t respell_room(const spellings *all, const row *r)
{
    return r->raw_length + all->count * DATE_GROWTH;
}

static int replace_text(field *value, buffer *room, const char *end)
{
    value->text = room->data + room->length;
    value->length = (uint32_t)(end - value->text);
    room->length += value->length;
    return 0;
}

int respell_fail_ambiguous(const field *value, bool is_date, error *err)
{
    if (is_date) {
        error_set(err, "ambiguous date \"%.*s\": the day or the month could be first",
                  QUOTED(value));
        return error_hint(err, "use --date-order dmy or --date-order mdy");
    }
    error_set(err, "ambiguous number \"%.*s\": its %s could mark decimals or thousands",
              QUOTED(value), memchr(value->text, ',', value->length) ? "comma" : "point");
    return error_hint(err, "name the decimal mark with --decimal . or --decimal ,");
}

/* What is neither a number nor a date is the server's to judge, unless it stands for NULL. */
static int check_word(const field *value, const char *kind, error *err)
{
    static const char *const words[] = {"null", "na", "n/a", "#n/a", "none", "\\n"};
    span text = span_trimmed(value->text, value->length);

    for (size_t i = 0; i < COUNT_OF(words); i++) {
        if (!span_is(text, words[i]))
            continue;
        error_set(err, "invalid %s \"%.*s\"", kind, QUOTED(value));
        return error_hint(err, "if it stands for a missing value, use --null '%.*s'",
                          QUOTED(value));
    }
    return 0;
}

static int fail_other_mark(const field *value, reading how, error *err)
{
    error_set(err, "invalid number \"%.*s\": this column is read with a decimal %s", QUOTED(value),
              how == READ_COMMA ? "comma" : "point");
    return error_hint(err, "if the file has a decimal %s, use --decimal %c",
                      how == READ_COMMA ? "point" : "comma", how == READ_COMMA ? '.' : ',');
}

static int respell_number(field *value, buffer *room, reading how, bool is_latin, error *err)
{
    span text = span_trimmed(value->text, value->length);
    char *out = room->data + room->length;
    char mark = how == READ_COMMA ? ',' : '.';

    if (how == READ_PLAIN_NUMBER || how == READ_CLEAR_NUMBER) {
        number_shape shape = number_examine(text, is_latin);

        if (shape == NUMBER_LONE_COMMA || (shape == NUMBER_LONE_POINT && how == READ_CLEAR_NUMBER))
            return respell_fail_ambiguous(value, false, err);
        if (shape == NUMBER_COMMA && how == READ_CLEAR_NUMBER)
            mark = ',';
    }

    const char *end = number_rewrite(out, text, mark, is_latin);
    if (end)
        return replace_text(value, room, end);

    /* The server would take any point for the decimal mark. */
    if (mark == ',' ? memchr(value->text, '.', value->length) != NULL
                    : number_examine(text, is_latin) == NUMBER_COMMA)
        return fail_other_mark(value, how, err);
    return check_word(value, "number", err);
}

static int fail_other_order(const field *value, reading how, date_shape shape, error *err)
{
    const char *first = how == READ_DMY ? "day" : how == READ_MDY ? "month" : "year";

    error_set(err, "invalid date \"%.*s\": this column is read with the %s first", QUOTED(value),
              first);
    if (shape != DATE_DAY_FIRST && shape != DATE_MONTH_FIRST)
        return error_hint(err, "use --date-order dmy or --date-order mdy");
    return error_hint(err, "if the file's dates are like this one, use --date-order %s",
                      shape == DATE_DAY_FIRST ? "dmy" : "mdy");
}

static int fail_short_year(const field *value, error *err)
{
    error_set(err, "the date \"%.*s\" has no year of four digits", QUOTED(value));
    return error_hint(err, "write the year in full; or, in place of --date-order, use --set "
                           "datestyle=dmy (or mdy, ymd), and the server takes 1970 to 2069");
}

static bool fits_order(date_shape shape, reading how)
{
    if (shape == DATE_YEAR_FIRST || shape == DATE_SYMMETRIC)
        return true;
    return (how == READ_DMY && shape != DATE_MONTH_FIRST) ||
           (how == READ_MDY && shape != DATE_DAY_FIRST);
}

static int respell_date(field *value, buffer *room, reading how, const spellings *all, error *err)
{
    date_parts parts;
    date_shape shape = date_examine(&parts, span_trimmed(value->text, value->length));

    if (shape == DATE_OTHER)
        return check_word(value, "date", err);
    if (shape == DATE_SHORT_YEAR)
        return all->passes_short_years ? 0 : fail_short_year(value, err);
    if (shape == DATE_INVALID)
        return error_set(err, "invalid date \"%.*s\"", QUOTED(value));
    if (shape == DATE_AMBIGUOUS && how == READ_PLAIN_DATE)
        return respell_fail_ambiguous(value, true, err);
    if (!fits_order(shape, how))
        return fail_other_order(value, how, shape, err);
    return replace_text(value, room,
                        date_rewrite(room->data + room->length, &parts, how == READ_DMY));
}

static NEVER_INLINE int respell_slowly(field *value, buffer *room, const spelling *column,
                                       const spellings *all, error *err)
{
    int status = reads_dates(column->reading)
                     ? respell_date(value, room, column->reading, all, err)
                     : respell_number(value, room, column->reading, all->is_latin, err);

    return status ? error_column(err, column->info->name) : 0;
}

static ALWAYS_INLINE bool respell_quickly(field *value, buffer *room, reading how)
{
    if (how == READ_COMMA) {
        char *out = room->data + room->length;

        if (!number_swap_comma(out, value->text, value->length))
            return false;
        value->text = out;
        room->length += value->length;
        return true;
    }
    if (reads_dates(how))
        return date_looks_plain(value->text, value->length);
    return number_looks_plain(value->text, value->length) &&
           (how != READ_CLEAR_NUMBER || !memchr(value->text, '.', value->length));
}

int respell_fields(field *fields, buffer *room, const spellings *all, size_t first, size_t end,
                   error *err)
{
    for (size_t i = first; i < end; i++) {
        const spelling *column = &all->columns[i];
        field *value = &fields[column->field];

        if (value->kind == FIELD_VALUE && !respell_quickly(value, room, column->reading) &&
            respell_slowly(value, room, column, all, err))
            return -1;
    }
    return 0;
}
