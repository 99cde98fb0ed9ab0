#include "loader/load/modes/infer_types.h"

#include <inttypes.h>

#include "formats/base/bytes.h"
#include "formats/types/infer.h"

enum {
    VALUES_ALWAYS_EXAMINED = 1000,
    MANY_FRACTIONS = 20,
};

#define READS_MOMENT (READS_DATE | READS_TIMESTAMP | READS_TIMESTAMPTZ)

static const struct {
    unsigned readings;
    const char *name;
} classes[TYPE_CLASSES] = {
    {READS_NUMERIC, "numbers"},
    {READS_MOMENT, "dates or times"},
    {READS_BOOLEAN, "booleans"},
    {READS_UUID, "UUIDs"},
};

void inferred_column_init(inferred_column *column)
{
    *column = (inferred_column){
        .readings = READS_ANY, .numbers.family = FAMILY_FRACTIONAL, .dates.family = FAMILY_DATE};
}

/* Its place in a list of types of which each holds the values of those before it, or 0. */
static size_t rank_type(const char *type, const char *const *list)
{
    for (size_t i = 0; list[i]; i++)
        if (strcmp(type, list[i]) == 0)
            return i + 1;
    return 0;
}

static bool is_number_type(const char *type)
{
    return rank_type(type, (const char *[]){"smallint", "integer", "bigint", "real",
                                            "double precision", NULL}) ||
           strncmp(type, "numeric", strlen("numeric")) == 0;
}

static const char *widen_type(const char *one, const char *other)
{
    static const char *const lists[][5] = {
        {"smallint", "integer", "bigint"},       {"smallint", "real", "double precision"},
        {"integer", "double precision"},         {"date", "timestamp"},
        {"smallint[]", "integer[]", "bigint[]"}, {"real[]", "double precision[]"}};

    if (strcmp(one, other) == 0)
        return one;
    for (size_t i = 0; i < COUNT_OF(lists); i++)
        if (rank_type(one, lists[i]) && rank_type(other, lists[i]))
            return rank_type(one, lists[i]) > rank_type(other, lists[i]) ? one : other;
    if (strchr(one, '[') || strchr(other, '[') || strcmp(one, "jsonb") == 0 ||
        strcmp(other, "jsonb") == 0)
        return "jsonb";
    return is_number_type(one) && is_number_type(other) ? "numeric" : "text";
}

void inferred_column_declare(inferred_column *column, const char *type)
{
    if (type && type != column->declared)
        column->declared = column->declared ? widen_type(column->declared, type) : type;
}

/* Any number fits a numeric, however it is spelt, so that needs no check. */
static void choose_declared(inferred_table *inferred, size_t index, const inferred_column *column)
{
    const char *type =
        column->values ? widen_type(column->declared, inferred->types[index]) : column->declared;

    if (column->values && strcmp(type, inferred->types[index]) == 0)
        return;
    inferred->types[index] = type;
    inferred->choices[index] = 0;
    for (unsigned choice = 1; column->is_declared_by_sample && choice < READS_TYPES; choice <<= 1)
        if (choice != READS_NUMERIC && strcmp(infer_type_name(choice), type) == 0)
            inferred->choices[index] = choice;
}

/* The class that most values are of, or TYPE_CLASSES. */
static size_t find_majority(const inferred_column *column)
{
    size_t i = 0;

    while (i < TYPE_CLASSES && column->fitting[i] * 2 <= column->values)
        i++;
    return i;
}

static void add_comma(inferred_column *column, span text)
{
    const char *comma = memchr(text.at, ',', span_length(text));

    if (!comma)
        return;
    column->comma_places |= (uint64_t)1 << ((text.end - comma) % 64);
    column->has_last_zero |= text.end[-1] == '0';
}

static void add_readings(inferred_column *column, span text, uint64_t line)
{
    unsigned readings = infer_readings(text.at, span_length(text));

    column->values++;
    for (size_t i = 0; i < TYPE_CLASSES; i++) {
        if (readings & classes[i].readings)
            column->fitting[i]++;
        else
            example_keep(&column->misfit[i], text, line);
    }
    if ((column->readings & readings) != column->readings) {
        column->readings &= readings;
        if (!infer_is_possible(column->readings)) {
            column->readings = 0;
            example_keep(&column->dissenter, text, line);
        }
    }
    if (column->readings & READS_NUMERIC) {
        votes_add(&column->numbers, text, line, false);
        if (!(readings & READS_PLAIN))
            add_comma(column, text);
    } else if (column->readings & READS_MOMENT) {
        votes_add(&column->dates, text, line, false);
    }
}

/* A column that is plainly text is examined no further. */
void inferred_column_add(inferred_column *column, const field *value, const column_rule *rule,
                         uint64_t line)
{
    span text = {value->text, value->text + value->length};

    if (value->kind == FIELD_NULL)
        column->has_null = true;
    else if (rule->format.text)
        column->has_fraction |=
            memchr(text.at, '.', value->length) || memchr(text.at, ',', value->length);
    else if (column->readings || column->values < VALUES_ALWAYS_EXAMINED ||
             find_majority(column) < TYPE_CLASSES)
        add_readings(column, text, line);
}

static const char *name_formatted_type(const inferred_column *column, const time_format *format)
{
    if (!(format->parts & TIME_DATE))
        return format->parts & TIME_ZONE ? "timetz" : "time";
    if (format->parts & TIME_ZONE)
        return "timestamptz";
    return (format->count ? column->has_fraction : format->parts & TIME_OF_DAY) ? "timestamp"
                                                                                : "date";
}

/* 3,10 and 3,1 may be lists. A program that writes fractions pads them all, or none. */
static bool looks_like_fractions(const inferred_column *column)
{
    const votes *seen = &column->numbers;
    uint64_t places = column->comma_places;
    uint64_t commas = seen->clear[SIDE_COMMA] + seen->lone[SIDE_COMMA];

    if (seen->grouped[SIDE_COMMA])
        return true;
    return (!(places & (places - 1)) || !column->has_last_zero) &&
           (commas == seen->values || commas >= MANY_FRACTIONS);
}

/* The value that keeps a spelling from being taken on the column's evidence, or NULL. */
static const example *find_value_check(const inferred_column *column, unsigned choice,
                                       const file_votes *file, bool has_fractions)
{
    const votes *seen = choice & READS_NUMERIC ? &column->numbers : &column->dates;
    vote_result found = votes_weigh(seen, file);
    const example *lone = &seen->first_lone[choice & READS_POINT || !seen->lone[0]];

    if (choice & (READS_DMY | READS_MDY))
        return found.reading == READ_PLAIN_DATE && lone->line ? lone : NULL;
    if (choice & READS_POINT)
        return (found.reading != READ_POINT || found.refuses_groups) && lone->line ? lone : NULL;
    if (!(choice & READS_COMMA))
        return NULL;
    if (lone->line && (found.reading != READ_COMMA || found.refuses_groups))
        return lone;
    return has_fractions || file->is_semicolon_found ? NULL : &seen->first_clear[SIDE_COMMA];
}

static void explain_misfit(const inferred_column *column, const char *name, run *r)
{
    size_t most = find_majority(column);

    if (most == TYPE_CLASSES)
        return;

    const example *value = column->misfit[most].line ? &column->misfit[most] : &column->dissenter;
    if (value->line)
        run_note(r,
                 "column \"%s\" is text: most of its values are %s, but \"%.*s\" on line %" PRIu64
                 " doesn't fit",
                 name, classes[most].name, (int)value->length, value->text, value->line);
}

/* Where a few values have the other decimal mark than the rest could have, they are the news. */
static const example *find_stray_mark(const votes *seen)
{
    for (int side = SIDE_POINT; side <= SIDE_COMMA; side++)
        if (seen->family != FAMILY_DATE && seen->clear[side] &&
            seen->clear[side] * STRAY_RATIO < seen->lone[!side])
            return &seen->first_clear[side];
    return NULL;
}

static void explain_text(const inferred_column *column, const example *check, const char *name,
                         run *r)
{
    const votes *seen = column->readings & READS_NUMERIC ? &column->numbers : &column->dates;

    if (!check && column->readings && seen->lone[0] + seen->lone[1])
        check = &seen->first_lone[seen->lone[1] > 0];
    if (r->recovery.attempt)
        return;

    const example *stray = check ? find_stray_mark(seen) : NULL;
    if (stray)
        run_note(r,
                 "column \"%s\" is text: \"%.*s\" on line %" PRIu64
                 " has another decimal mark than \"%.*s\" may have",
                 name, (int)stray->length, stray->text, stray->line, (int)check->length,
                 check->text);
    else if (check)
        run_note(r,
                 "column \"%s\" is text: \"%.*s\" on line %" PRIu64
                 " has two readings, and %s would choose one",
                 name, (int)check->length, check->text, check->line,
                 seen == &column->numbers ? "--decimal" : "--date-order");
    else if (column->readings && column->values && column->quoted_empty.line)
        run_note(r,
                 "column \"%s\" is text: it has NULLs, and \"\" on line %" PRIu64
                 ", which --force-null would make one too",
                 name, column->quoted_empty.line);
    else
        explain_misfit(column, name, r);
}

static const char *name_order(reading order)
{
    return order == READ_DMY ? "dmy" : order == READ_MDY ? "mdy" : order == READ_YMD ? "ymd" : NULL;
}

/* 1.234 is read as in SQL, unless decimal commas, or semicolons, give a reason to doubt that. */
static unsigned choose_type(const example **check, const inferred_column *column,
                            const file_votes *file, bool has_fractions, const input_context *in)
{
    const char *decimal = in->run->options->load.decimal;
    const char *order = name_order(in->date_order.given);
    const char *ambient = name_order(in->date_order.ambient);
    const unsigned both = READS_POINT | READS_COMMA;
    unsigned readings = column->readings;

    /* Where a file tells "" from NULL, only text keeps them apart. */
    if (column->quoted_empty.line && column->has_null)
        return 0;
    if (file_doubts_points(file) && (readings & both) == both && readings != READS_ANY)
        readings &= ~(unsigned)READS_PLAIN;

    unsigned by_style = ambient ? infer_choose(readings, infer_allowed(decimal, ambient)) : 0;
    if (by_style & READS_MOMENT)
        return by_style;

    unsigned choice = infer_choose(readings, infer_allowed(decimal, order));
    if (choice & READS_NUMERIC ? !decimal : !order)
        *check = find_value_check(column, choice, file, has_fractions);
    return *check ? 0 : choice;
}

void infer_choose_types(inferred_table *inferred, const inferred_column *columns,
                        const column_rule *rules, bool found_semicolons, const input_context *in)
{
    file_votes file = {.is_semicolon_found = found_semicolons};
    bool has_fractions = false;

    for (const inferred_column *c = columns; c < columns + inferred->count; c++) {
        bool has_commas = c->numbers.clear[SIDE_COMMA] > 0;

        if (!(c->readings & READS_NUMERIC) ||
            (has_commas && !found_semicolons && !looks_like_fractions(c)))
            continue;
        file_votes_add(&file, &c->numbers);
        has_fractions |= has_commas;
    }
    for (size_t i = 0; i < inferred->count; i++) {
        const example *check = NULL;

        if (rules[i].format.text) {
            inferred->types[i] = name_formatted_type(&columns[i], &rules[i].format);
            continue;
        }
        inferred->choices[i] = choose_type(&check, &columns[i], &file, has_fractions, in);
        inferred->types[i] = infer_type_name(inferred->choices[i]);
        if (columns[i].declared)
            choose_declared(inferred, i, &columns[i]);
        else if (!inferred->choices[i])
            explain_text(&columns[i], check, inferred->names[i], in->run);
    }
}
