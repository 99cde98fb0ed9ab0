#include "loader/load/detect/delimiter.h"

#include <inttypes.h>
#include <string.h>
#include <strings.h>

#include "formats/base/bytes.h"
#include "formats/types/types.h"
#include "loader/load/detect/row_fit.h"

/* A sample with fewer lines than this is made larger. */
#define FEWEST_LINES 4

static const struct {
    char byte;
    const char *name;
} delimiters[DELIMITER_COUNT] = {{',', "comma"}, {';', "semicolon"}, {'\t', "tab"}, {'|', "pipe"}};

/* What the sample looks like with one delimiter. */
typedef struct delimiter_reading {
    dialect dialect;
    header_grade grade;
    const char *header;   /* where the likeliest one begins */
    size_t header_width;  /* in fields */
    size_t rows;          /* that aren't empty */
    size_t wide, good;    /* of those: as wide as the table; and with no value against its type */
    size_t padded;        /* of the wide ones: those that only --pad-short-rows makes so */
    size_t split_numbers; /* rows whose every comma stands between digits */
    size_t first_width;
} delimiter_reading;

const char *delimiter_name(char delimiter)
{
    for (size_t i = 0; i < DELIMITER_COUNT; i++)
        if (delimiters[i].byte == delimiter)
            return delimiters[i].name;
    return NULL;
}

size_t delimiter_candidates(dialect *out, const file_format *file, const load_options *given)
{
    size_t count = 1;
    error ignored;

    out[0] = file->dialect;
    for (size_t i = 1; i < DELIMITER_COUNT && !given->delimiter && !file->has_sep_line; i++) {
        out[count] = file->dialect;
        out[count].delimiter = delimiters[i].byte;
        count += dialect_check(&out[count], &ignored) == 0;
    }
    return count;
}

int delimiter_take_sep_line(file_format *file, sample *s, const load_options *given, error *err)
{
    const char *at = s->text.data.data;
    const char *end = at + s->text.data.length;
    bool is_quoted = at < end && *at == '"';

    at += is_quoted;
    if (end - at < 5 + is_quoted || strncasecmp(at, "sep=", 4) != 0 || (is_quoted && at[5] != '"'))
        return 0;

    char delimiter = at[4];
    for (at += 5 + is_quoted; at < end && *at == delimiter;)
        at++;
    if ((at < end && *at != '\n' && *at != '\r') || !delimiter ||
        !strchr(",;\t|:^~!#$%&*+/@ ", delimiter))
        return 0;
    if (!given->delimiter)
        file->dialect.delimiter = delimiter;
    file->has_sep_line = true;
    file->lines_above++;
    if (dialect_check(&file->dialect, err) || sample_pass_lines(s, 1, err))
        return -1;
    return sample_take(s, SAMPLE_GLANCE, err);
}

int delimiter_widen(sample *s, error *err)
{
    const buffer *text = &s->text.data;

    if (sample_take(s, SAMPLE_FULL, err))
        return -1;
    if (s->is_whole || !text->length ||
        sample_lines_before(s, text->data + text->length - 1) >= FEWEST_LINES)
        return 0;
    return sample_take(s, SAMPLE_LARGEST, err);
}

int delimiter_fail_two_delimiters(const file_format *file, char one, char other, error *err)
{
    error_set(err, "the delimiter could be a %s or a %s", delimiter_name(one),
              delimiter_name(other));
    err->line = file->lines_above + 1;
    return error_hint(err, "say which with --delimiter");
}

/* One name alone is a header at the top. Further down it is a value, if it can be one. */
static header_grade grade_row(delimiter_target *t, const row *r, bool is_first)
{
    header_grade grade = t->given->no_header ? HEADER_NOT : header_judge(t->headers, r);

    if (grade == HEADER_NOT || (is_first && grade != HEADER_FAINT))
        return grade;
    if (grade == HEADER_SURE && r->count > 1)
        return grade;
    if (r->count == 1 && t->columns->count > 1)
        return HEADER_NOT;

    row_fit fit = row_fit_score(r, t->columns);
    return fit.has_width && !fit.clashing ? HEADER_NOT : grade;
}

static bool takes_fractions(const column_list *columns)
{
    for (size_t i = 0; i < columns->count; i++)
        if (columns->items[i] &&
            type_find_family(columns->items[i]->base_type) == FAMILY_FRACTIONAL)
            return true;
    return false;
}

static bool has_only_decimal_commas(const row *r)
{
    for (size_t at = 0; at < r->raw_length; at++)
        if (r->raw[at] == ',' && (at == 0 || at + 1 == r->raw_length || !is_digit(r->raw[at - 1]) ||
                                  !is_digit(r->raw[at + 1])))
            return false;
    return true;
}

static int take_reading(delimiter_reading *out, sample *s, delimiter_target *t, const dialect *d,
                        error *err)
{
    bool skips_empty = t->columns->count > 1;
    size_t records = 0;
    row r;

    *out = (delimiter_reading){.dialect = *d};
    if (sample_rewind(s, d, err))
        return -1;
    while (out->grade != HEADER_SURE && sample_next(&r, s)) {
        bool is_first = skips_empty ? out->rows == 0 : records == 0;

        records++;
        if (!row_filled_count(&r))
            continue;

        header_grade grade =
            records <= MOST_ROWS_ABOVE || is_first ? grade_row(t, &r, is_first) : HEADER_NOT;
        if (grade > out->grade) {
            out->grade = grade;
            out->header = r.raw;
            out->header_width = r.count;
        }

        row_fit fit = row_fit_score(&r, t->columns);
        out->first_width = out->rows++ ? out->first_width : r.count;
        bool is_padded = d->pads && r.count > 1 && r.count < t->columns->count;
        fit.has_width |= is_padded;
        out->padded += is_padded;
        out->split_numbers +=
            d->delimiter == ',' && takes_fractions(t->columns) && has_only_decimal_commas(&r);
        out->wide += fit.has_width;
        out->good += fit.has_width && !fit.clashing;
    }
    return 0;
}

static bool has_other_delimiter(const row *r, const dialect *d)
{
    for (size_t i = 0; i < DELIMITER_COUNT; i++)
        if (delimiters[i].byte != d->delimiter && memchr(r->raw, delimiters[i].byte, r->raw_length))
            return true;
    return false;
}

/* Most files show by their first record that there is nothing to detect. */
static bool is_settled_at_once(file_format *file, sample *s, delimiter_target *t)
{
    row r;

    if (!sample_next(&r, s))
        return s->is_whole;
    if (grade_row(t, &r, true) == HEADER_SURE) {
        file->has_header = true;
        return true;
    }

    row_fit fit = row_fit_score(&r, t->columns);
    if (!fit.has_width || row_filled_count(&r) * 2 <= r.count ||
        has_other_delimiter(&r, &file->dialect))
        return false;
    if (t->given->header && t->given->columns)
        return true;
    return fit.agreeing && !fit.clashing && !header_is_implied(t->given);
}

/* Takes every reading, and says whether the first delimiter needs no larger sample. */
static int take_readings(bool *is_enough, delimiter_reading *out, sample *s, delimiter_target *t,
                         const dialect *candidates, size_t count, error *err)
{
    const buffer *text = &s->text.data;

    *is_enough = s->is_whole;
    for (size_t i = 0; i < count; i++) {
        out[i] = (delimiter_reading){.dialect = candidates[i]};
        if (i && !memchr(text->data, candidates[i].delimiter, text->length))
            continue;
        if (take_reading(&out[i], s, t, &candidates[i], err))
            return -1;
        if (i && out[i].header_width < 2)
            out[i].grade = HEADER_NOT;
        *is_enough = *is_enough || out[i].grade == HEADER_SURE || out[i].good * 2 > out[i].rows;
    }
    return 0;
}

/* Short of a sure header, nothing outweighs a reading in which every record is a row. */
static const delimiter_reading *choose_by_header(const delimiter_reading *all, size_t count)
{
    const delimiter_reading *best = all;

    for (size_t i = 1; i < count; i++) {
        const delimiter_reading *next = &all[i];

        if (next->grade != HEADER_SURE && all->rows && all->good == all->rows)
            continue;
        if (next->grade > best->grade ||
            (next->grade && next->grade == best->grade && next->header < best->header))
            best = next;
    }
    return best->grade ? best : NULL;
}

static int compare_fit(const delimiter_reading *a, const delimiter_reading *b)
{
    if (a->good != b->good)
        return a->good > b->good ? 1 : -1;
    if (a->wide != b->wide)
        return a->wide > b->wide ? 1 : -1;
    return (a->padded < b->padded) - (a->padded > b->padded);
}

/* The default wins a tie, since that is how COPY would read the file, but not over `Kiwi;0,99`. */
static int choose_by_rows(file_format *file, const delimiter_reading *all, size_t count, error *err)
{
    const delimiter_reading *best = all;
    const delimiter_reading *rival = NULL;

    for (size_t i = 1; i < count; i++) {
        int order = all[i].wide * 2 > all[i].rows ? compare_fit(&all[i], best) : -1;

        if (order > 0) {
            best = &all[i];
            rival = NULL;
        } else if (order == 0 && (best != all || all->split_numbers == all->rows)) {
            rival = &all[i];
        }
    }
    if (rival)
        return delimiter_fail_two_delimiters(file, best->dialect.delimiter,
                                             rival->dialect.delimiter, err);

    /* Nothing fits. The error will make more sense with a delimiter that the file has. */
    if (best == all && !all->wide && all->first_width == 1)
        for (size_t i = 1; i < count; i++)
            best = all[i].first_width > best->first_width ? &all[i] : best;
    file->dialect = best->dialect;
    return 0;
}

static int fail_data_above(const file_format *file, const sample *s, const char *data,
                           const char *header, error *err)
{
    uint64_t above = file->lines_above + sample_lines_before(s, header);

    error_set(err,
              "this could be a title or a row of data, since line %" PRIu64 " looks like a header",
              above + 1);
    err->line = file->lines_above + sample_lines_before(s, data) + 1;
    return error_hint(
        err, "to begin at that header, use --skip %" PRIu64 "; if all are data, use --no-header",
        above);
}

/* Takes the reading's header, unless that would drop what could be data. */
static int take_header(file_format *file, sample *s, delimiter_target *t,
                       const delimiter_reading *chosen, error *err)
{
    uint64_t rows = 0;
    row r;

    if (sample_rewind(s, &chosen->dialect, err))
        return -1;
    while (sample_next(&r, s) && r.raw < chosen->header)
        rows++;
    header_sketch(&t->sketch, t->headers, &r);
    if (sample_rewind(s, &chosen->dialect, err))
        return -1;
    while (sample_next(&r, s) && r.raw < chosen->header) {
        if (!row_filled_count(&r) ||
            !fit_could_be_data(&r, t->given->columns ? t->columns : &t->sketch))
            continue;
        return chosen->grade == HEADER_SURE ? fail_data_above(file, s, r.raw, chosen->header, err)
                                            : 0;
    }
    file->dialect = chosen->dialect;
    file->has_header = true;
    file->rows_above = rows;
    file->lines_above += sample_lines_before(s, chosen->header);
    return 0;
}

int delimiter_detect(file_format *file, sample *s, delimiter_target *target, error *err)
{
    const load_options *given = target->given;
    bool has_one_field = target->columns->count < 2 && !given->ignored_columns.count &&
                         !given->ignore_unknown_columns;
    dialect candidates[DELIMITER_COUNT];
    delimiter_reading readings[DELIMITER_COUNT];
    bool is_enough;

    if (sample_take(s, SAMPLE_GLANCE, err) ||
        (!(has_one_field && given->no_header) && delimiter_take_sep_line(file, s, given, err)) ||
        sample_rewind(s, &file->dialect, err))
        return -1;
    if (is_settled_at_once(file, s, target))
        return 0;

    size_t count = has_one_field ? 1 : delimiter_candidates(candidates, file, given);
    candidates[0] = file->dialect;
    if (take_readings(&is_enough, readings, s, target, candidates, count, err))
        return -1;
    if (!is_enough && (delimiter_widen(s, err) ||
                       take_readings(&is_enough, readings, s, target, candidates, count, err)))
        return -1;

    const delimiter_reading *chosen = choose_by_header(readings, count);
    if (chosen && take_header(file, s, target, chosen, err))
        return -1;
    return file->has_header ? 0 : choose_by_rows(file, readings, count, err);
}

int delimiter_detect_last_delimiter(file_format *file, sample *s, bool header_has_one, error *err)
{
    size_t with = 0, without = 0;
    row r;

    if (sample_take(s, SAMPLE_GLANCE, err) || sample_rewind(s, &file->dialect, err))
        return -1;
    if (!sample_next(&r, s) && !s->is_whole && delimiter_widen(s, err))
        return -1;
    if (sample_rewind(s, &file->dialect, err))
        return -1;
    while (sample_next(&r, s)) {
        if (r.count == file->field_count + 1 && row_ends_with_delimiter(&r))
            with += row_filled_count(&r) > 0;
        else if (r.count == file->field_count && !r.blank && !header_has_one)
            return 0;
        else
            without += r.count == file->field_count && !row_ends_with_delimiter(&r);
    }
    file->has_last_delimiter = with || (header_has_one && !without);
    return 0;
}

/* 1 if a space follows each delimiter that a value follows, -1 if one has none, and otherwise 0. */
static int weigh_spaces(const row *r, const dialect *d)
{
    bool in_quote = false;
    int verdict = 0;

    for (size_t at = 0; at + 1 < r->raw_length; at++) {
        char next = r->raw[at + 1];

        in_quote ^= d->quote && r->raw[at] == d->quote;
        if (in_quote || r->raw[at] != d->delimiter || next == d->delimiter || next == '\r' ||
            next == '\n')
            continue;
        if (next != ' ')
            return -1;
        verdict = 1;
    }
    return verdict;
}

int delimiter_detect_spaces(file_format *file, sample *s, const row *header,
                            const load_options *given, error *err)
{
    dialect *d = &file->dialect;
    size_t with = 0, without = 0;
    row r;

    if (given->delimiter || given->trim || d->format != ROWS_CSV || !strchr(",;", d->delimiter) ||
        (header ? weigh_spaces(header, d) <= 0 : file->field_count < 3))
        return 0;
    if (sample_take(s, SAMPLE_GLANCE, err) || sample_rewind(s, d, err))
        return -1;
    while (sample_next(&r, s)) {
        int verdict = header && r.raw == header->raw ? 0 : weigh_spaces(&r, d);

        with += verdict > 0;
        without += verdict < 0;
    }
    d->skips_space = header ? with >= without : with > 1 && with > 4 * without;
    return 0;
}

/* A quote that nothing closes, or that a later value's quote closes, encloses no value. */
int delimiter_check_skip(const file_format *file, sample s, uint64_t lines,
                         const load_options *given, error *err)
{
    dialect candidates[DELIMITER_COUNT];
    size_t count = delimiter_candidates(candidates, file, given);
    sample after = s;
    row r;

    if (!lines || !file->dialect.quote || file->dialect.format != ROWS_CSV)
        return 0;
    if (sample_pass_lines(&after, lines, err) || sample_take(&s, after.offset - s.offset, err))
        return -1;

    size_t skipped = s.text.data.length;
    if (!memchr(s.text.data.data, file->dialect.quote, skipped))
        return 0;
    if (sample_take(&s, skipped + SAMPLE_GLANCE, err))
        return -1;
    for (size_t i = 0; i < count; i++) {
        const char *end = s.text.data.data + skipped;

        if (sample_rewind(&s, &candidates[i], err))
            return -1;
        while (sample_next(&r, &s) && r.raw < end) {
            if (r.raw + r.raw_length <= end || r.fault != FAULT_NONE || r.stray_quote)
                continue;

            uint64_t above = given->skip - lines;
            error_set(err, "--skip %" PRIu64 " ends inside quotes, in the record that begins here",
                      given->skip);
            err->line = above + sample_lines_before(&s, r.raw) + 1;
            return error_hint(
                err, "--skip counts lines; to pass over all of this record, use --skip %" PRIu64,
                above + sample_lines_before(&s, r.raw + r.raw_length));
        }
    }
    return 0;
}
