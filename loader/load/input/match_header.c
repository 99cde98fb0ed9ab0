#include "loader/load/input/match_header.h"

#include <inttypes.h>

/* Leaves in->first with no records if there is none. */
static int read_first_record(row *out, load_file *file, input_context *in, error *err)
{
    bool skips_blanks = in->dialect.format == ROWS_CSV && in->columns.count > 1;

    for (;; file->skipped++) {
        if (cutter_next(&in->first, &file->cutter, (cut_limit){.records = 1}, err))
            return -1;
        if (!in->first.records)
            return 0;
        if (splitter_start(&in->split, &in->first, &file->cutter.dialect, NULL, err))
            return -1;
        if (!splitter_next(out, &in->split) || !skips_blanks ||
            !row_is_empty(out, &file->cutter.dialect))
            return 0;
    }
}

static bool is_reordering(const column_list *a, const column_list *b)
{
    size_t shared = 0;
    size_t in_place = 0;
    size_t listed = 0;

    for (size_t j = 0; j < b->count; j++)
        listed += b->items[j] != NULL;
    for (size_t i = 0; i < a->count; i++)
        for (size_t j = 0; j < b->count; j++) {
            shared += a->items[i] && a->items[i] == b->items[j];
            in_place += a->items[i] && a->items[i] == b->items[j] && i == j;
        }
    return shared == listed && in_place < shared;
}

static int take_header(const column_list **out, load_file *file, input_context *in,
                       const row *header, error *err)
{
    const load_options *given = &in->run->options->load;
    int status = header_read(&in->named, &in->headers, header, err);

    file->detected.has_header = true;
    if (given->columns && header->fault == FAULT_NONE) {
        header_sketch(&in->named, &in->headers, header);
        file->is_reordered = is_reordering(&in->named, &in->columns);
        return 0;
    }
    if (status)
        err->line = header->line;
    *out = &in->named;
    return status;
}

static int fail_unclear(input_context *in, const row *first, error *err)
{
    error cause = {0};

    header_read(&in->named, &in->headers, first, &cause);
    error_set(err, "this looks like a header, but %s", cause.message);
    error_detail(err, "if it is data, use --no-header; to load by position, add --skip %" PRIu64,
                 first->line);
    error_hint(err, "%s", cause.hint);
    err->line = first->line;
    return -1;
}

int input_choose_columns(const column_list **out, row *first, load_file *file, input_context *in,
                         error *err)
{
    const load_options *given = &in->run->options->load;
    bool is_suspected = file->detected.has_header;

    *out = &in->columns;
    file->detected.has_header = false;
    if (given->no_header)
        return 0;
    if (read_first_record(first, file, in, err))
        return -1;
    if (!in->first.records)
        return 0;
    if (given->header || header_is_implied(given))
        return take_header(out, file, in, first, err);

    header_grade grade = header_judge(&in->headers, first);
    if (grade == HEADER_SURE)
        return take_header(out, file, in, first, err);
    if (grade == HEADER_UNCLEAR || is_suspected)
        return fail_unclear(in, first, err);
    return cutter_undo(&file->cutter, &in->first, err);
}
