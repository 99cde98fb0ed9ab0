/* The format of a file that has no table to be held against. */
#include "loader/load/detect/file_format.h"

#include <stdlib.h>

#include "loader/load/detect/delimiter.h"
#include "loader/load/detect/find_header.h"
#include "loader/load/input/encoding.h"
#include "loader/load/input/load_file.h"

/* How regular the sample is with one delimiter. */
typedef struct format_scan {
    size_t width;   /* in fields, of most rows */
    size_t rows;    /* that aren't empty */
    size_t regular; /* those of that width */
} format_scan;

/* The first pass is a majority vote, and the second counts the winner's rows. */
static int scan_sample(format_scan *out, sample *s, const dialect *d, error *err)
{
    size_t lead = 0;
    row r;

    *out = (format_scan){0};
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
        *out = (format_scan){last, out->rows, streak};
    return 0;
}

static int choose_delimiter(format_scan *out, file_format *file, sample *s,
                            const load_options *given, error *err)
{
    dialect candidates[DELIMITER_COUNT];
    size_t count =
        file->dialect.format == ROWS_CSV ? delimiter_candidates(candidates, file, given) : 1;
    char tied = 0;

    if (scan_sample(out, s, &file->dialect, err))
        return -1;
    for (size_t i = 1; i < count; i++) {
        format_scan next;

        if (scan_sample(&next, s, &candidates[i], err))
            return -1;
        if (next.width < 2)
            continue;
        if (out->width < 2 || next.regular > out->regular) {
            *out = next;
            file->dialect = candidates[i];
            tied = 0;
        } else if (next.regular == out->regular) {
            tied = candidates[i].delimiter;
        }
    }
    return tied ? delimiter_fail_two_delimiters(file, file->dialect.delimiter, tied, err) : 0;
}

static int detect(file_format *file, sample *s, const load_options *given, error *err)
{
    uint64_t searched = given->skip < SKIP_LINES_SEARCHED ? given->skip : SKIP_LINES_SEARCHED;
    format_scan found;

    file->lines_above = given->skip;
    if (sample_pass_lines(s, given->skip - searched, err) ||
        delimiter_check_skip(file, *s, searched, given, err) ||
        sample_pass_lines(s, searched, err) || sample_take(s, SAMPLE_GLANCE, err) ||
        (file->dialect.format == ROWS_CSV && delimiter_take_sep_line(file, s, given, err)) ||
        delimiter_widen(s, err) || choose_delimiter(&found, file, s, given, err) ||
        file_format_find_header(file, s, given, found.width, err))
        return -1;
    file->dialect.width = file->field_count + file->has_last_delimiter;
    return decode_check(s, file, file->lines_above + 1, given->rejects != NULL, err);
}

int file_format_open(file_format *out, const input *from, const options *opts,
                     const charset *assumed, int stop_fd, error *err)
{
    const load_options *given = &opts->load;

    *out = (file_format){0};
    if (decode_choose_charset(&out->charset, given, assumed, err) ||
        input_given_dialect(&out->dialect, given, out->charset, err) ||
        decode_open(out, from, opts, NULL, stop_fd, err))
        return -1;
    if (dialect_names_fields(&out->dialect))
        return 0;

    sample s = {.in = out->stream, .split = calloc(1, sizeof *s.split)};
    if (!s.split)
        return error_no_memory(err);

    int status = detect(out, &s, given, err);
    splitter_free(s.split);
    free(s.split);
    return status ? error_at(err, from->name, err->line) : 0;
}

/* A cutter over a copy of the bytes finds the line ending and the end-of-data marker as ever. */
static int cut_sample(batch *out, const sample *s, const file_format *file, error *err)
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

int file_format_sample(batch *out, const file_format *file, size_t size, error *err)
{
    sample s = {.in = file->stream};

    if (sample_pass_lines(&s, file->lines_above, err) || sample_take(&s, size, err))
        return -1;
    return cut_sample(out, &s, file, err);
}
