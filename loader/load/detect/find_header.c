#include "loader/load/detect/find_header.h"

#include <inttypes.h>

#include "loader/load/detect/delimiter.h"
#include "loader/load/detect/row_fit.h"

static size_t count_figures(const row *r)
{
    size_t count = 0;

    for (size_t i = 0; i < r->count && i < MAX_FIELDS; i++)
        count += fit_is_figure(&r->fields[i]);
    return count;
}

static int fail_unclear_start(const file_format *file, uint64_t lines, error *err)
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
           (filled == 1 && width > 1 && !count_figures(r) && (width > 2 || r->fields[0].length));
}

/*
 * With no types to go by, rows are taken for titles only if the record after them has words alone,
 * and is set off by an empty row or followed by figures.
 */
static int find_start(file_format *file, sample *s, const load_options *given, size_t width,
                      error *err)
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

enum {
    COLUMNS_WEIGHED = 256,
    FEWEST_FIGURES = 3
};

/*
 * A header may have years among its names. A word above a column of figures may be a typing error,
 * so it takes two such words, and more of them than the first row has figures.
 */
static bool has_words_over_figures(const row *first, sample *s)
{
    size_t count = first->count < COLUMNS_WEIGHED ? first->count : COLUMNS_WEIGHED;
    size_t own_figures = count_figures(first), words = 0;
    size_t figures[COLUMNS_WEIGHED] = {0};
    bool is_open[COLUMNS_WEIGHED];
    row r;

    for (size_t i = 0; i < count; i++)
        is_open[i] = first->fields[i].length > strlen("NULL") && !fit_is_figure(&first->fields[i]);
    while (sample_next(&r, s))
        for (size_t i = 0; i < count && i < r.count; i++) {
            figures[i] += r.fields[i].length > 0;
            is_open[i] = is_open[i] && (!r.fields[i].length || fit_is_figure(&r.fields[i]));
        }
    for (size_t i = 0; i < count; i++)
        words += is_open[i] && figures[i] >= FEWEST_FIGURES;
    return words > 1 && words > own_figures;
}

static int find_header(file_format *file, sample *s, const load_options *given, error *err)
{
    row r;

    if (delimiter_widen(s, err) || sample_rewind(s, &file->dialect, err))
        return -1;
    if (!sample_next(&r, s))
        return 0;
    file->has_header =
        given->header || header_is_implied(given) ||
        (!given->no_header && (count_figures(&r) == 0 || has_words_over_figures(&r, s)));
    return 0;
}

static int read_first_record(file_format *file, sample *s, const load_options *given, error *err)
{
    row r;

    if (sample_rewind(s, &file->dialect, err))
        return -1;
    if (!sample_next(&r, s))
        return 0;

    row first = r;
    file->field_count = r.count;
    file->has_last_delimiter = row_ends_with_delimiter(&r) && file->dialect.format == ROWS_CSV;
    while (file->has_last_delimiter && sample_next(&r, s))
        file->has_last_delimiter = r.count != file->field_count || row_ends_with_delimiter(&r);
    file->field_count -= file->has_last_delimiter;
    return delimiter_detect_spaces(file, s, file->has_header ? &first : NULL, given, err);
}

int file_format_find_header(file_format *file, sample *s, const load_options *given, size_t width,
                            error *err)
{
    if (find_start(file, s, given, width, err) || find_header(file, s, given, err))
        return -1;
    return read_first_record(file, s, given, err);
}
