#include "loader/copy/normalize.h"

#include "formats/base/bytes.h"
#include "formats/types/date_format.h"
#include "formats/types/number_format.h"

#define QUOTED_VALUE_LIMIT 60

/* The arguments of "%.*s". */
#define QUOTED(value)                                                                              \
    (value)->length > QUOTED_VALUE_LIMIT ? QUOTED_VALUE_LIMIT : (int)(value)->length, (value)->text

int normalize_begin_batch(normalizer *work, const value_formats *all, splitter *split,
                          sighting *oddities, error *err)
{
    size_t size = (all->count + 1) * sizeof(guess_counts);

    work->all = all;
    work->split = split;
    work->oddities = oddities;
    if (!buffer_reserve(&work->tallies, size))
        return error_no_memory(err);
    memset(work->tallies.data, 0, size);
    return 0;
}

/* A date with a short year is written twice. */
int normalize_begin_row(normalizer *work, const row *r, bool is_tallied, error *err)
{
    work->row = r;
    work->is_tallied = is_tallied;
    work->room.length = 0;
    if (!buffer_reserve(&work->room, 2 * (r->raw_length + work->split->growth) +
                                         work->all->count * TIME_FORMAT_LONGEST))
        return error_no_memory(err);
    return 0;
}

void normalizer_free(normalizer *work)
{
    buffer_free(&work->tallies);
    buffer_free(&work->room);
}

static char *next_text(const normalizer *work)
{
    return work->room.data + work->room.length;
}

static int replace_text(field *value, normalizer *work, const char *end)
{
    value->text = next_text(work);
    value->length = (uint32_t)(end - value->text);
    work->room.length += value->length;
    return 0;
}

static guess_counts *find_counts(const normalizer *work, const value_format *column)
{
    guess_counts *tallies = (guess_counts *)(void *)work->tallies.data;

    return &tallies[work->is_tallied ? (size_t)(column - work->all->columns) : work->all->count];
}

static void contradict(const normalizer *work, const value_format *column)
{
    find_counts(work, column)->against++;
    find_counts(work, column)->line = work->row->line;
}

static void note_guess(const normalizer *work, const value_format *column, oddity kind)
{
    if (column->is_guess)
        oddity_note(work->oddities, kind, work->row->line, column->info);
}

int normalize_fail_ambiguous(const field *value, bool is_date, error *err)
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

/* NULLs */

void normalize_force_nulls(field *value, const column_rule *rule, const splitter *split)
{
    if (value->kind == FIELD_NULL && rule->force_not_null)
        value->kind = FIELD_VALUE;
    else if (rule->force_null && splitter_spells_null(split, value->text, value->length))
        value->kind = FIELD_NULL;
}

/* For a value of nothing but spaces, which the column's type can't take. */
static int normalize_empty(field *value, const normalizer *work, error *err)
{
    const dialect *d = &work->split->scan.dialect;

    if (field_is_quoted_empty(value, work->row, d) ||
        (value->length && d->width == 1 && !work->row->is_quoted && !*d->null)) {
        value->kind = FIELD_NULL;
        return 0;
    }
    error_set(err, "the value %s, and the column is not text",
              value->length ? "has only spaces" : "is empty");
    return error_hint(err, "if it stands for a missing value, %s",
                      value->length ? "use --trim" : "add --null ''");
}

/* What is neither a number nor a date is the server's to judge, unless it stands for NULL. */
static int check_word(const field *value, const normalizer *work, const char *kind, error *err)
{
    static const char *const words[] = {"null", "na",  "n/a",        "#n/a",
                                        "none", "\\n", "0000-00-00", "0000-00-00 00:00:00"};
    span text = span_trimmed(value->text, value->length);
    bool is_null = splitter_spells_null(work->split, text.at, span_length(text));
    bool is_word = is_null;

    for (size_t i = 0; i < COUNT_OF(words); i++)
        is_word = is_word || span_is(text, words[i]);
    if (!is_word)
        return 0;
    error_set(err, "invalid %s \"%.*s\"", kind, QUOTED(value));
    if (is_null)
        return error_hint(err, span_length(text) < value->length
                                   ? "to drop the spaces around it, use --trim"
                                   : "to take it as NULL even in quotes, use --force-null");
    return error_hint(err, "if it stands for a missing value, use --null '%.*s'%s", QUOTED(value),
                      work->row->is_quoted ? ", and --force-null if it is in quotes" : "");
}

/* Numbers */

static int fail_other_mark(const field *value, reading how, error *err)
{
    error_set(err, "invalid number \"%.*s\": this column is read with a decimal %s", QUOTED(value),
              how == READ_COMMA ? "comma" : "point");
    return error_hint(err, "if the file has a decimal %s, use --decimal %c",
                      how == READ_COMMA ? "point" : "comma", how == READ_COMMA ? '.' : ',');
}

/* 3.0 is 3. Anything else stays as it is, for the server to refuse. */
static char *drop_zero_fraction(char *start, char *end)
{
    char *at = end;

    while (at > start && at[-1] == '0')
        at--;
    return at - start > 1 && at[-1] == '.' && is_digit(at[-2]) ? at - 1 : end;
}

/* A guess doesn't make 1.000 a whole number: in an integer, that is as likely a thousand. */
static bool is_ambiguous(const value_format *column, number_pattern shape, char mark)
{
    if (!column->is_guess || (shape != NUMBER_LONE_POINT && shape != NUMBER_LONE_COMMA))
        return false;
    if (column->reading == READ_CLEAR_NUMBER)
        return true;
    if ((shape == NUMBER_LONE_COMMA) == (mark == ','))
        return column->is_integer;
    return column->reading == READ_PLAIN_NUMBER || column->refuses_groups;
}

static void tally_number(const normalizer *work, const value_format *column, const field *value,
                         number_pattern shape, char mark)
{
    guess_counts *tally = find_counts(work, column);

    if (shape == NUMBER_WHOLE)
        return;
    tally->support += shape == NUMBER_POINT || shape == NUMBER_COMMA;
    if (mark == ',' && shape == NUMBER_LONE_POINT) {
        tally->doubtful++;
        tally->line = work->row->line;
    }
    if (mark == ',' || memchr(value->text, ',', value->length))
        note_guess(work, column, mark == ',' ? ODDITY_DECIMAL_COMMA : ODDITY_THOUSANDS);
}

static int normalize_number(field *value, normalizer *work, const value_format *column, error *err)
{
    span text = span_trimmed(value->text, value->length);
    number_pattern shape = number_examine(text, work->all->is_latin);
    reading how = column->reading;
    char mark =
        how == READ_COMMA || (how == READ_CLEAR_NUMBER && shape == NUMBER_COMMA) ? ',' : '.';

    if (is_ambiguous(column, shape, mark))
        return normalize_fail_ambiguous(value, false, err);

    char *end = number_rewrite(next_text(work), text, mark, work->all->is_latin);
    if (end) {
        tally_number(work, column, value, shape, mark);
        return replace_text(value, work,
                            column->is_integer ? drop_zero_fraction(next_text(work), end) : end);
    }
    if (shape != NUMBER_OTHER)
        contradict(work, column);

    /* The server would take any point for the decimal mark. */
    if (mark == ',' ? memchr(value->text, '.', value->length) != NULL : shape == NUMBER_COMMA)
        return fail_other_mark(value, how, err);
    return check_word(value, work, "number", err);
}

/* Dates */

static int fail_other_order(const field *value, reading how, date_pattern shape, error *err)
{
    const char *first = how == READ_DMY ? "day" : how == READ_MDY ? "month" : "year";

    error_set(err, "invalid date \"%.*s\": this column is read with the %s first", QUOTED(value),
              first);
    if (shape != DATE_DAY_FIRST && shape != DATE_MONTH_FIRST)
        return error_hint(err, "use --date-order dmy or --date-order mdy");
    return error_hint(err, "if the file's dates are like this one, use --date-order %s",
                      shape == DATE_DAY_FIRST ? "dmy" : "mdy");
}

static int fail_short_year(const field *value, const value_format *column, error *err)
{
    error_set(err, "the date \"%.*s\" has no year of four digits", QUOTED(value));
    if (!column->is_guess)
        return error_hint(err, "name its format, as in --column-format %s=%%d%%m%%y",
                          column->info->quoted);
    return error_hint(err,
                      "use --date-order dmy (or mdy, ymd), which takes the year to be from 1970 "
                      "to 2069");
}

static int fail_bare_number(const field *value, const value_format *column, error *err)
{
    error_set(err, "invalid date \"%.*s\": it is a number", QUOTED(value));
    return error_hint(err,
                      "say what it counts with --column-format %s=epoch (or epoch-ms, epoch-us, "
                      "excel), or give a pattern such as %%Y%%m%%d%%H%%M%%S",
                      column->info->quoted);
}

static bool fits_order(date_pattern shape, reading how)
{
    if (shape == DATE_YEAR_FIRST || shape == DATE_SYMMETRIC)
        return true;
    return (how == READ_DMY && shape != DATE_MONTH_FIRST) ||
           (how == READ_MDY && shape != DATE_DAY_FIRST);
}

static int rewrite_date(field *value, normalizer *work, const value_format *column,
                        const date_parts *parts, date_pattern shape, error *err)
{
    bool is_clear = shape == DATE_DAY_FIRST || shape == DATE_MONTH_FIRST;
    reading how = column->reading;

    if (how == READ_PLAIN_DATE && shape == DATE_AMBIGUOUS)
        return normalize_fail_ambiguous(value, true, err);
    if (how == READ_PLAIN_DATE && is_clear)
        how = shape == DATE_DAY_FIRST ? READ_DMY : READ_MDY;
    if (!fits_order(shape, how)) {
        contradict(work, column);
        return fail_other_order(value, how, shape, err);
    }
    find_counts(work, column)->support += is_clear;
    if ((is_clear || shape == DATE_AMBIGUOUS) && how != work->all->server_order)
        note_guess(work, column, how == READ_DMY ? ODDITY_DAY_FIRST : ODDITY_MONTH_FIRST);
    return replace_text(value, work, date_rewrite(next_text(work), parts, how == READ_DMY));
}

static int normalize_date(field *value, normalizer *work, const value_format *column, error *err)
{
    span text = span_trimmed(value->text, value->length);
    date_parts parts;
    date_pattern shape = date_examine(&parts, text);

    if (shape == DATE_BARE_NUMBER)
        return fail_bare_number(value, column, err);
    if (column->reading == READ_SERVER_DATE ||
        (shape == DATE_SHORT_YEAR && work->all->passes_short_years))
        return 0;
    if (shape == DATE_SHORT_YEAR) {
        const char *end = column->is_guess ? NULL
                                           : date_expand_year(next_text(work), text, &parts,
                                                              column->reading == READ_YMD);
        if (!end)
            return fail_short_year(value, column, err);
        replace_text(value, work, end);
        shape = date_examine(&parts, (span){value->text, end});
    }
    if (check_word(value, work, "date", err))
        return -1;
    if (shape == DATE_OTHER)
        return 0;
    if (shape >= DATE_SHORT_YEAR)
        return error_set(err, "invalid date \"%.*s\"", QUOTED(value));
    return rewrite_date(value, work, column, &parts, shape, err);
}

static int normalize_format(field *value, normalizer *work, const value_format *column, error *err)
{
    const time_format *format = &column->rule.format;
    const char *end =
        time_format_rewrite(next_text(work), format, span_trimmed(value->text, value->length),
                            column->rule.format_parts);

    if (end)
        return replace_text(value, work, end);
    if (check_word(value, work, "date", err))
        return -1;
    error_set(err, "invalid date \"%.*s\" for the format %s", QUOTED(value), format->text);
    return format->count ? error_detail(err, "it must be a number, for a year from 1 to 9999") : -1;
}

static NEVER_INLINE int normalize_slowly(field *value, normalizer *work, const value_format *column,
                                         error *err)
{
    int status = 0;

    if (column->empty_is_null && !span_length(span_trimmed(value->text, value->length)))
        status = normalize_empty(value, work, err);
    else if (column->reading == READ_FORMAT)
        status = normalize_format(value, work, column, err);
    else if (reads_dates(column->reading))
        status = normalize_date(value, work, column, err);
    else if (column->reading != READ_AS_IS)
        status = normalize_number(value, work, column, err);
    return status ? error_column(err, column->info->name) : 0;
}

static ALWAYS_INLINE bool swap_comma(field *value, normalizer *work, const value_format *column)
{
    bool is_swapped;

    if (!number_swap_comma(next_text(work), &is_swapped, value->text, value->length) ||
        (is_swapped && column->is_integer))
        return false;
    if (!is_swapped)
        return true;
    find_counts(work, column)->support++;
    note_guess(work, column, ODDITY_DECIMAL_COMMA);
    replace_text(value, work, next_text(work) + value->length);
    return true;
}

/* The value isn't empty. */
static ALWAYS_INLINE bool normalize_quickly(field *value, normalizer *work,
                                            const value_format *column)
{
    reading how = column->reading;

    if (how == READ_COMMA)
        return swap_comma(value, work, column);
    if (how == READ_AS_IS)
        return !is_space(value->text[0]);
    if (reads_dates(how))
        return date_looks_plain(value->text, value->length) && value->text[0] != '0';
    return how != READ_FORMAT && number_looks_plain(value->text, value->length) &&
           ((how != READ_CLEAR_NUMBER && !column->is_integer) ||
            !memchr(value->text, '.', value->length));
}

int normalize_fields(normalizer *work, size_t first, size_t end, error *err)
{
    for (size_t i = first; i < end; i++) {
        const value_format *column = &work->all->columns[i];
        field *value = &work->split->fields[column->field];

        if (column->rule.force_null || column->rule.force_not_null)
            normalize_force_nulls(value, &column->rule, work->split);
        if (value->kind == FIELD_VALUE &&
            !(value->length && normalize_quickly(value, work, column)) &&
            normalize_slowly(value, work, column, err))
            return -1;
    }
    return 0;
}
