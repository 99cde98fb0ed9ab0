#include "loader/load/detect/votes.h"

#include "formats/types/date_format.h"
#include "formats/types/number_format.h"

enum {
    AMPLE_VOTES = 8,
    FEW_RIVALS = 3,    /* as many numbers as a single one can speak for */
    DATE_MAJORITY = 4, /* times the other order's evidence */

    /* Three in five dates have one reading. A far smaller share is of a sorted or spoilt savepoint.
     */
    AMPLE_DATE_SHARE = 3,
};

void example_keep(example *out, span text, uint64_t line)
{
    if (out->line)
        return;
    out->line = line;
    out->length = span_length(text) < EXAMPLE_LENGTH ? (uint32_t)span_length(text) : EXAMPLE_LENGTH;
    while (out->length < span_length(text) && out->length && (text.at[out->length] & 0xc0) == 0x80)
        out->length--;
    memcpy(out->text, text.at, out->length);
}

/* Counting */

static void add_clear(votes *column, int side, span text, uint64_t line)
{
    column->clear[side]++;
    example_keep(&column->first_clear[side], text, line);
}

static void add_lone(votes *column, int side, span text, uint64_t line)
{
    column->lone[side]++;
    example_keep(&column->first_lone[side], text, line);
}

/* The commonest case by far: digits, a point, and digits that can't be a group of thousands. */
static bool is_clear_fraction(span text)
{
    uint64_t ignored = 0;

    scan_char(&text, '-');
    if (!scan_digits(&text, &ignored) || !scan_char(&text, '.'))
        return false;

    size_t places = scan_digits(&text, &ignored);
    return text.at == text.end && places != 3;
}

static void add_number(votes *column, span text, uint64_t line, bool is_latin)
{
    bool looks_plain = number_looks_plain(text.at, span_length(text));

    if (looks_plain && !memchr(text.at, '.', span_length(text)))
        return;
    if (is_clear_fraction(text)) {
        add_clear(column, SIDE_POINT, text, line);
        return;
    }

    number_pattern form = number_examine(text, is_latin);
    int side = form == NUMBER_COMMA || form == NUMBER_LONE_COMMA ? SIDE_COMMA : SIDE_POINT;
    if (form == NUMBER_POINT || form == NUMBER_COMMA) {
        add_clear(column, side, text, line);
        column->grouped[side] += memchr(text.at, ",."[side], span_length(text)) != NULL;
        column->three_places[side] += span_length(text) > 3 && text.end[-4] == ".,"[side];
    } else if (form == NUMBER_LONE_POINT || form == NUMBER_LONE_COMMA) {
        add_lone(column, side, text, line);
    }
    if (!looks_plain && form != NUMBER_OTHER && form != NUMBER_COMMA)
        column->has_groups |= number_has_groups(text, '.', is_latin);
}

/* 31/02/2024 is a slip in either order. */
static bool is_possible(const date_parts *parts, int side)
{
    static const uint64_t longest[] = {0, 31, 29, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31};
    span day_text = parts->numbers[side == SIDE_MONTH],
         month_text = parts->numbers[side == SIDE_DAY];
    uint64_t day = 0, month = 0;

    scan_digits(&day_text, &day);
    scan_digits(&month_text, &month);
    return day <= longest[month];
}

static uint64_t separator_bit(const date_parts *parts)
{
    return (uint64_t)1 << (*parts->numbers[0].end & 63);
}

static void add_date(votes *column, span text, uint64_t line)
{
    date_parts parts;

    if (date_looks_plain(text.at, span_length(text)))
        return;

    date_pattern form = date_examine(&parts, text);
    int side = form == DATE_DAY_FIRST ? SIDE_DAY : SIDE_MONTH;
    if ((form == DATE_DAY_FIRST || form == DATE_MONTH_FIRST) && is_possible(&parts, side)) {
        add_clear(column, side, text, line);
        column->clear_separators |= separator_bit(&parts);
    } else if (form == DATE_AMBIGUOUS) {
        add_lone(column, 0, text, line);
        column->lone_separators |= separator_bit(&parts);
    }
    column->has_year_first |= form == DATE_YEAR_FIRST;
    column->has_symmetric |= form == DATE_SYMMETRIC;
}

void votes_add(votes *column, span text, uint64_t line, bool is_latin)
{
    column->values++;
    if (column->family == FAMILY_DATE)
        add_date(column, text, line);
    else
        add_number(column, text, line, is_latin);
}

/* What a column shows by itself */

static bool is_stray(uint64_t count, uint64_t among)
{
    return count == 0 || count * STRAY_RATIO < among;
}

/* Whether there is enough evidence to say how `rivals` values with two readings are meant. */
static bool is_firm(const votes *column, int side, uint64_t rivals)
{
    uint64_t count = column->clear[side];

    /* 1,234,567 is no slip of the finger, so two such values are enough. */
    if (column->grouped[side] > 1 && !column->clear[!side])
        return true;
    if (count == 1 && column->family != FAMILY_DATE && rivals > FEW_RIVALS)
        return false;
    return !is_stray(count, rivals) && (count > 1 || !is_stray(count, column->values));
}

/* 0,125 has just the form of 38,007, so a few of those are no slips. */
static bool has_three_places_throughout(const votes *column)
{
    return column->clear[SIDE_COMMA] > 1 && !column->clear[SIDE_POINT] &&
           !column->lone[SIDE_POINT] &&
           column->three_places[SIDE_COMMA] == column->clear[SIDE_COMMA];
}

/* 0.0 among 1,250 may be a placeholder. Only 1,250.5 shows the two marks together. */
static bool points_explain_commas(const votes *column)
{
    return is_firm(column, SIDE_POINT, column->lone[SIDE_COMMA]) &&
           (column->grouped[SIDE_POINT] || column->clear[SIDE_POINT] >= column->lone[SIDE_COMMA]);
}

/* The server would take 1.234 in a column of fractions, so commas have to outnumber it. */
static int own_mark(const votes *column)
{
    const uint64_t *clear = column->clear, *lone = column->lone;
    bool is_integer = column->family == FAMILY_INTEGER;
    uint64_t as_they_stand = clear[SIDE_POINT] + (is_integer ? 0 : lone[SIDE_POINT]);

    if (has_three_places_throughout(column))
        return SIDE_COMMA;
    if (clear[SIDE_COMMA] > clear[SIDE_POINT] &&
        clear[SIDE_COMMA] + column->grouped[SIDE_COMMA] > as_they_stand)
        return is_firm(column, SIDE_COMMA, lone[0] + lone[1]) ? SIDE_COMMA : SIDE_NONE;
    return clear[SIDE_POINT] >= clear[SIDE_COMMA] && points_explain_commas(column) ? SIDE_POINT
                                                                                   : SIDE_NONE;
}

static uint64_t count_ordered(const votes *column)
{
    return column->clear[0] + column->clear[1] + column->lone[0];
}

static int own_order(const votes *column)
{
    int side = column->clear[SIDE_MONTH] > column->clear[SIDE_DAY] ? SIDE_MONTH : SIDE_DAY;

    /* A placeholder such as 12/31/9999 says nothing of dates with another separator. */
    if (!(column->clear_separators & column->lone_separators) &&
        column->clear[side] < column->lone[0])
        return SIDE_NONE;
    return is_firm(column, side, count_ordered(column)) &&
                   column->clear[side] >= DATE_MAJORITY * column->clear[!side]
               ? side
               : SIDE_NONE;
}

void file_votes_add(file_votes *file, const votes *column)
{
    if (column->family == FAMILY_DATE) {
        int order = own_order(column);

        if (order != SIDE_NONE)
            file->orders[order] += column->clear[order];
        return;
    }

    int side = own_mark(column);
    file->points += side == SIDE_POINT ? column->clear[side] : 0;
    file->commas += side == SIDE_COMMA ? column->clear[side] : 0;
}

/* What it shows with the rest of the file */

bool file_doubts_points(const file_votes *file)
{
    return file->commas || (file->is_semicolon_found && !file->points);
}

static bool file_agrees_on_comma(const votes *column, const file_votes *file)
{
    uint64_t lone = column->lone[0] + column->lone[1];

    if (file->points || column->clear[SIDE_COMMA] <= column->clear[SIDE_POINT])
        return false;
    return !is_stray(file->commas, lone) ||
           (file->is_semicolon_found && is_firm(column, SIDE_COMMA, lone));
}

/* In integers a mark can only set off thousands, and other columns may bear that out. */
static int borrowed_mark(const votes *column, const file_votes *file)
{
    if (column->family == FAMILY_INTEGER && !file->points != !file->commas)
        return file->points ? SIDE_POINT : SIDE_COMMA;
    return file_agrees_on_comma(column, file) ? SIDE_COMMA : SIDE_NONE;
}

static vote_result weigh_unmarked(const votes *column, const file_votes *file)
{
    const uint64_t *lone = column->lone;
    uint64_t commas = column->clear[SIDE_COMMA];
    bool doubts = file_doubts_points(file);
    bool has_rival = commas > 1 && !is_stray(commas, lone[SIDE_POINT] + column->clear[SIDE_POINT]);
    uint64_t open_points = doubts || has_rival ? lone[SIDE_POINT] : 0;
    vote_result out = {.reading = doubts ? READ_CLEAR_NUMBER : READ_PLAIN_NUMBER,
                       .is_settled = !commas && !lone[SIDE_COMMA] && !open_points};

    if (!is_stray(lone[SIDE_COMMA] + open_points, column->values))
        out.question = &column->first_lone[lone[SIDE_COMMA] ? SIDE_COMMA : SIDE_POINT];
    return out;
}

static vote_result weigh_number(const votes *column, const file_votes *file)
{
    int own = own_mark(column);

    if (own == SIDE_POINT && column->lone[SIDE_COMMA] && !column->grouped[SIDE_POINT] &&
        column->clear[SIDE_POINT] < AMPLE_VOTES && (file->commas || file->is_semicolon_found))
        return weigh_unmarked(column, file);

    int side = own != SIDE_NONE ? own : borrowed_mark(column, file);

    if (side == SIDE_NONE)
        return weigh_unmarked(column, file);

    uint64_t support = column->clear[side];
    uint64_t others =
        (side == SIDE_COMMA ? file->commas : file->points) - (own == side ? support : 0);
    bool is_fractional = column->family == FAMILY_FRACTIONAL;
    bool is_plain = side == SIDE_POINT && !column->clear[SIDE_COMMA] && !column->lone[SIDE_COMMA];
    return (vote_result){
        .reading = side == SIDE_POINT ? READ_POINT : READ_COMMA,
        .is_settled =
            is_plain || support >= AMPLE_VOTES || (others >= AMPLE_VOTES && !column->clear[!side]),
        .refuses_groups =
            is_fractional && !column->grouped[side] &&
            is_stray(column->lone[!side], support + column->lone[side]) &&
            (column->three_places[side] + column->lone[side]) * 2 > support + column->lone[side],
        .must_outnumber = is_fractional && side == SIDE_COMMA && !others &&
                          !file->is_semicolon_found && column->grouped[side] < 2,
        .support = support,
    };
}

static vote_result weigh_date(const votes *column, const file_votes *file)
{
    const uint64_t *clear = column->clear;
    int side = own_order(column);

    /* It takes ample evidence to read a column against the file's other columns. */
    if (side != SIDE_NONE &&
        (clear[side] >= AMPLE_VOTES || clear[side] >= file->orders[!side] || !column->lone[0]))
        return (vote_result){.reading = side == SIDE_DAY ? READ_DMY : READ_MDY,
                             .is_settled = clear[side] >= AMPLE_VOTES &&
                                           clear[side] * AMPLE_DATE_SHARE >= count_ordered(column),
                             .support = clear[side]};

    vote_result out = {.reading = READ_PLAIN_DATE,
                       .is_settled = !count_ordered(column) && !column->has_symmetric};
    if (column->lone[0] && !is_stray(count_ordered(column), column->values))
        out.question = &column->first_lone[0];
    return out;
}

vote_result votes_weigh(const votes *column, const file_votes *file)
{
    return column->family == FAMILY_DATE ? weigh_date(column, file) : weigh_number(column, file);
}
