/* The shape of a file that has no table to be held against. */
#include "loader/load/shape.h"

#include <inttypes.h>
#include <stdlib.h>

#include "loader/load/decode.h"
#include "loader/load/fit.h"
#include "loader/load/input.h"
#include "loader/load/layout.h"

/* How regular the sample is with one delimiter. */
typedef struct survey {
    size_t width;   /* in fields, of most rows */
    size_t rows;    /* that aren't empty */
    size_t regular; /* those of that width */
} survey;

/* The first pass is a majority vote, and the second counts the winner's rows. */
static int take_survey(survey *out, sample *s, const dialect *d, error *err)
{
    size_t lead = 0;
    row r;

    *out = (survey){0};
    if (sample_rewind(s, d, err))
        return -1;
    while (sample_next(&r, s)) {
        if (!row_filled_count(&r))
            continue;
        if (lead == 0)
            out->width = r.count;
        lead = r.count == out->width ? lead + 1 : lead - 1;
        out->rows++;
    }
    if (sample_rewind(s, d, err))
        return -1;

    /* Titles can outnumber the rows of a short file, so with no majority the last row decides. */
    size_t last = 0, streak = 0;
    while (sample_next(&r, s)) {
        if (!row_filled_count(&r))
            continue;
        out->regular += r.count == out->width;
        streak = r.count == last ? streak + 1 : 1;
        last = r.count;
    }
    if ((out->regular * 2 <= out->rows || out->width == 1) && last > 1 && streak > 1 &&
        out->rows < MOST_ROWS_ABOVE)
        *out = (survey){last, out->rows, streak};
    return 0;
}

static int choose_delimiter(survey *out, shape *file, sample *s, const load_options *given,
                            error *err)
{
    dialect candidates[DELIMITER_COUNT];
    size_t count =
        file->dialect.format == ROWS_CSV ? layout_candidates(candidates, file, given) : 1;
    char rival = 0;

    if (take_survey(out, s, &file->dialect, err))
        return -1;
    for (size_t i = 1; i < count; i++) {
        survey next;

        if (take_survey(&next, s, &candidates[i], err))
            return -1;
        if (next.width < 2)
            continue;
        if (out->width < 2 || next.regular > out->regular) {
            *out = next;
            file->dialect = candidates[i];
            rival = 0;
        } else if (next.regular == out->regular) {
            rival = candidates[i].delimiter;
        }
    }
    return rival ? layout_fail_two_delimiters(file, file->dialect.delimiter, rival, err) : 0;
}

static size_t count_figures(const row *r)
{
    size_t count = 0;

    for (size_t i = 0; i < r->count && i < MAX_FIELDS; i++)
        count += fit_is_figure(&r->fields[i]);
    return count;
}

static int fail_unclear_start(const shape *file, uint64_t lines, error *err)
{
    error_set(err,
              "this could be a title or the header, since the rows from line %" PRIu64
              " on have more values",
              file->lines_above + lines + 1);
    err->line = file->lines_above + 1;
    return error_hint(err,
                      "if it is a title, use --skip %" PRIu64
                      "; if not, name the delimiter with --delimiter and use --header",
                      file->lines_above + lines);
}

/* A title has fewer fields than the rows, or is padded with empty ones. */
static bool could_be_title(const row *r, size_t width)
{
    size_t filled = row_filled_count(r);

    return filled == 0 || (r->count < width - row_ends_with_delimiter(r) && filled < width - 1) ||
           (filled == 1 && width > 1 && !count_figures(r));
}

/*
 * With no types to go by, rows are taken for titles only if the record after them has words alone,
 * and is set off by an empty row or followed by figures.
 */
static int find_start(shape *file, sample *s, const load_options *given, size_t width, error *err)
{
    bool has_titles = false, is_set_off = false;
    uint64_t rows = 0;
    row r;

    if (sample_rewind(s, &file->dialect, err))
        return -1;
    for (;; rows++) {
        if (!sample_next(&r, s))
            return 0;
        if (given->no_header || file->dialect.format != ROWS_CSV || !could_be_title(&r, width))
            break;
        is_set_off = !row_filled_count(&r);
        has_titles = has_titles || !is_set_off;
        if (has_titles && (rows > MOST_ROWS_ABOVE || (given->header && given->delimiter)))
            return 0;
    }

    uint64_t lines = sample_lines_before(s, r.raw);
    bool has_words = !count_figures(&r);
    while (has_titles && !is_set_off && sample_next(&r, s))
        is_set_off = count_figures(&r) > 0;
    if (has_titles && !(has_words && is_set_off))
        return fail_unclear_start(file, lines, err);
    file->rows_above = rows;
    file->lines_above += lines;
    return sample_pass_lines(s, lines, err);
}

static int read_first_record(shape *file, sample *s, const load_options *given, error *err)
{
    row r;

    if (layout_widen(s, err) || sample_rewind(s, &file->dialect, err))
        return -1;
    if (!sample_next(&r, s))
        return 0;
    file->has_header = given->header || given->map.count || given->ignored_columns.count ||
                       (!given->no_header && count_figures(&r) == 0);
    file->field_count = r.count;
    file->has_last_delimiter = row_ends_with_delimiter(&r) && file->dialect.format == ROWS_CSV;
    while (file->has_last_delimiter && sample_next(&r, s))
        file->has_last_delimiter = r.count != file->field_count || row_ends_with_delimiter(&r);
    file->field_count -= file->has_last_delimiter;
    return 0;
}

static int detect(shape *file, sample *s, const load_options *given, error *err)
{
    survey found;

    file->lines_above = given->skip;
    if (sample_pass_lines(s, given->skip, err) || sample_take(s, SAMPLE_GLANCE, err) ||
        (file->dialect.format == ROWS_CSV && layout_take_sep_line(file, s, given, err)) ||
        layout_widen(s, err) || choose_delimiter(&found, file, s, given, err) ||
        find_start(file, s, given, found.width, err) || read_first_record(file, s, given, err))
        return -1;
    return decode_check(s, file, file->lines_above + 1, given->rejects != NULL, err);
}

int shape_open(shape *out, const char *path, const options *opts, const charset *assumed,
               int stop_fd, error *err)
{
    const load_options *given = &opts->load;

    *out = (shape){0};
    if (decode_choose_charset(&out->charset, given, assumed, err) ||
        input_given_dialect(&out->dialect, given, out->charset, err) ||
        decode_open(out, path, given, NULL, stop_fd, err))
        return -1;

    sample s = {.in = out->stream, .split = calloc(1, sizeof *s.split)};
    if (!s.split)
        return error_no_memory(err);

    int status = detect(out, &s, given, err);
    splitter_free(s.split);
    free(s.split);
    return status ? error_at(err, input_name(path), err->line) : 0;
}

/* A cutter over a copy of the bytes finds the line ending and the end-of-data marker as ever. */
static int cut_sample(batch *out, const sample *s, const shape *file, error *err)
{
    stream *copy;
    cutter cut;

    if (stream_open_memory(&copy, s->text.data.data, s->text.data.length, err))
        return -1;
    cutter_start(&cut, copy, &file->dialect, UINT64_MAX);
    cut.line = file->lines_above + 1;

    int status = cutter_next(out, &cut, (cut_limit){0}, err);
    if (status == 0 && !s->is_whole && out->unterminated) {
        uint64_t whole = out->records - 1;

        status = cutter_undo(&cut, out, err);
        *out = (batch){.data = out->data};
        buffer_clear(&out->data);
        if (status == 0 && whole)
            status = cutter_next(out, &cut, (cut_limit){.records = whole}, err);
    }
    stream_close(copy);
    return status;
}

int shape_sample(batch *out, const shape *file, size_t size, error *err)
{
    sample s = {.in = file->stream};

    if (sample_pass_lines(&s, file->lines_above, err) || sample_take(&s, size, err))
        return -1;
    return cut_sample(out, &s, file, err);
}
