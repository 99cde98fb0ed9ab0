#include "loader/load/input.h"

#include <string.h>

#include "loader/ledger/cursor.h"
#include "loader/load/spellings.h"

static int choose_dialect(intake *in, const load_options *given, error *err)
{
    bool is_text = given->format && strcmp(given->format, "text") == 0;
    dialect *d = &in->dialect;

    if (is_text && (given->quote || given->escape))
        return error_usage(err, "--quote and --escape are only for --format csv");
    *d = dialect_default(is_text ? ROWS_TEXT : ROWS_CSV);
    if (given->delimiter)
        d->delimiter = given->delimiter[0];
    if (given->quote)
        d->quote = d->escape = given->quote[0];
    if (given->escape)
        d->escape = given->escape[0];
    if (given->null)
        d->null = given->null;
    d->leads = in->charset->leads;
    return dialect_check(d, err);
}

int intake_start(intake *in, const charset *session, const charset *chosen, error *err)
{
    const load_options *given = &in->run->options->load;

    in->charset = chosen ? chosen : session;
    if (given->encoding && !(in->charset = charset_find(given->encoding)))
        return error_usage(err, "--encoding: \"%s\" is not a known character set", given->encoding);
    in->rules.charset = in->charset == session ? NULL : in->charset;
    if (choose_dialect(in, given, err))
        return -1;
    if (given->columns)
        return columns_from_list(&in->columns, in->rules.table, given->columns, err);
    columns_all(&in->columns, in->rules.table);
    return 0;
}

void intake_free(intake *in)
{
    buffer_free(&in->preamble);
    buffer_free(&in->first.data);
    splitter_free(&in->split);
}

const char *input_name(const char *path)
{
    return strcmp(path, "-") == 0 ? "stdin" : path;
}

static int skip_byte_order_mark(input *file, const intake *in, error *err)
{
    const char *data;
    size_t length;

    if (stream_peek(&data, &length, file->stream, 3, err)) {
        err->line = 1;
        return -1;
    }
    if (length >= 2 && (memcmp(data, "\xff\xfe", 2) == 0 || memcmp(data, "\xfe\xff", 2) == 0)) {
        error_set(err, "the file is in UTF-16");
        return error_hint(err, "convert it with iconv -f UTF-16 -t UTF-8");
    }
    if (length < 3 || memcmp(data, "\xef\xbb\xbf", 3) != 0)
        return 0;
    if (strcmp(in->charset->name, "UTF8") != 0 && strcmp(in->charset->name, "SQL_ASCII") != 0) {
        error_set(err, "the file begins with UTF-8's byte-order mark, so it isn't in %s",
                  in->charset->name);
        return error_hint(err, "use --encoding UTF8");
    }
    stream_skip(file->stream, 3);
    return 0;
}

/* Leaves in->first with no records if there is none. */
static int read_first_record(row *out, input *file, intake *in, error *err)
{
    bool skips_blanks = in->dialect.format == ROWS_CSV && in->columns.count > 1;

    for (;; file->skipped++) {
        if (cutter_next(&in->first, &file->cutter, (cut_limit){.records = 1}, err))
            return -1;
        if (!in->first.records)
            return 0;
        if (splitter_start(&in->split, &in->first, &file->cutter.dialect, NULL, err))
            return -1;
        if (!splitter_next(out, &in->split) || !out->blank || !skips_blanks)
            return 0;
    }
}

static bool is_reordering(const column_list *a, const column_list *b)
{
    size_t shared = 0;
    size_t in_place = 0;

    for (size_t i = 0; i < a->count; i++)
        for (size_t j = 0; j < b->count; j++) {
            shared += a->items[i] == b->items[j];
            in_place += a->items[i] == b->items[j] && i == j;
        }
    return shared == a->count && shared == b->count && in_place < shared;
}

static int take_header(const column_list **out, input *file, intake *in, const row *header,
                       error *err)
{
    const load_options *given = &in->run->options->load;
    int status = columns_from_header(&in->named, in->rules.table, header, in->charset, err);

    buffer_append(&in->preamble, header->raw, header->raw_length);
    if (given->columns && header->fault == FAULT_NONE) {
        file->is_reordered = status == 0 && is_reordering(&in->named, &in->columns);
        return 0;
    }
    if (status && header->fault == FAULT_NONE)
        error_hint(err, "to pass over the header and load by position, use --skip 1 --no-header");
    if (status)
        err->line = header->line;
    *out = &in->named;
    return status;
}

static int fail_unclear(intake *in, const row *first, error *err)
{
    columns_from_header(&in->named, in->rules.table, first, in->charset, err);
    error_set(err, "this looks like a header, but %s", err->message);
    error_hint(err, "if it is data, use --no-header; to load by position, add --skip 1");
    err->line = first->line;
    return -1;
}

static int choose_columns(const column_list **out, input *file, intake *in, error *err)
{
    const load_options *given = &in->run->options->load;
    row first = {0};

    *out = &in->columns;
    if (given->no_header)
        return 0;
    if (read_first_record(&first, file, in, err))
        return -1;
    if (!in->first.records)
        return 0;
    if (given->header)
        return take_header(out, file, in, &first, err);

    switch (columns_judge(in->rules.table, &first, in->charset)) {
    case FIRST_IS_HEADER:
        file->found.detected = "header";
        return take_header(out, file, in, &first, err);
    case FIRST_IS_UNCLEAR:
        return fail_unclear(in, &first, err);
    default:
        return cutter_undo(&file->cutter, &in->first, err);
    }
}

/* All that decides which rows the same bytes give. */
static uint64_t hash_reading(const dialect *d, const column_list *columns, const charset *encoding)
{
    char marks[] = {(char)d->format, d->delimiter, d->quote, d->escape};
    uint64_t hash = cursor_hash(marks, sizeof marks, 0);

    hash = cursor_hash(d->null, strlen(d->null), hash);
    hash = cursor_hash(encoding->name, strlen(encoding->name), hash);
    for (size_t i = 0; i < columns->count; i++) {
        const char *name = columns->items[i] ? columns->items[i]->name : "";

        hash = cursor_hash(name, strlen(name), hash);
    }
    return hash;
}

static int make_source(input *file, intake *in, const column_list *columns, error *err)
{
    const copy_plan *last = in->last_plan;
    bool is_same = last && last->field_count == columns->count &&
                   memcmp(last->fields, columns->items, columns->count * sizeof(void *)) == 0;

    if (!is_same &&
        plan_build(&in->last_plan, in->memory, &in->rules, columns->items, columns->count, err))
        return -1;
    if (last && (last->one_statement || last->stage_bare_name) &&
        strcmp(last->target, in->last_plan->target) != 0) {
        error_set(err,
                  "its columns differ from the earlier files', but %s takes a single statement",
                  last->table->name);
        error_hint(err, "load files with different columns in separate commands");
        return error_at(err, file->found.name, 0);
    }
    file->source = arena_alloc(in->memory, 1, sizeof *file->source);
    if (!file->source)
        return error_no_memory(err);
    file->source->name = file->found.name;
    file->source->dialect = file->cutter.dialect;
    file->source->plan = in->last_plan;
    file->source->trusts_server = !in->run->options->dry_run;
    file->source->seed = hash_reading(&file->source->dialect, columns, in->charset);
    if (in->run->options->load.rejects) {
        file->source->preamble =
            arena_slice(in->memory, buffer_text(&in->preamble), in->preamble.length);
        file->source->preamble_length = in->preamble.length;
    }
    return buffer_check(&in->preamble, err) ? -1 : arena_check(in->memory, err);
}

int input_open(input *out, intake *in, const char *path, error *err)
{
    const options *opts = in->run->options;
    const column_list *columns;

    *out = (input){.found.name = input_name(path)};
    if (stream_open_file(&out->stream, path, in->run->stop_fds[0], err))
        return -1;
    if (stream_decompress(&out->stream, &out->found.compression, err) ||
        skip_byte_order_mark(out, in, err))
        return error_at(err, out->found.name, err->line);
    cutter_start(&out->cutter, out->stream, &in->dialect,
                 opts->max_record_size ? opts->max_record_size : DEFAULT_RECORD_LIMIT);
    if (cutter_skip_lines(&out->cutter, opts->load.skip, err))
        return error_at(err, out->found.name, err->line);
    buffer_clear(&in->preamble);
    for (uint64_t line = 1; opts->load.rejects && line < out->cutter.line; line++)
        buffer_putc(&in->preamble, '\n');
    if (choose_columns(&columns, out, in, err))
        return error_at(err, out->found.name, err->line);
    out->preamble = out->stream->position;
    return make_source(out, in, columns, err) ? -1 : spellings_decide(out, in, path, err);
}

/* The server would stop at the marker, and leave the rest out without a word. */
static int check_nothing_follows(input *file, error *err)
{
    for (;;) {
        const char *data;
        size_t length;

        if (stream_peek(&data, &length, file->stream, 1, err))
            return -1;
        if (length == 0)
            return 0;
        if (*data != '\n' && *data != '\r') {
            error_set(err, "there is more after the end-of-data marker \"\\.\"");
            return error_hint(err, "if this is a dump, use pghaul restore");
        }
        stream_skip(file->stream, 1);
    }
}

int input_next(batch *out, input *file, cut_limit limit, error *err)
{
    source *from = file->source;

    if (cutter_next(out, &file->cutter, limit, err))
        return error_at(err, from->name, err->line);
    if (file->cutter.saw_marker && check_nothing_follows(file, err))
        return error_at(err, from->name, file->cutter.line);

    /* This is known by the end of the first batch, before any other thread has the source. */
    if (from->dialect.line_end != file->cutter.dialect.line_end)
        from->dialect.line_end = file->cutter.dialect.line_end;
    return 0;
}

void input_close(input *file)
{
    stream_close(file->stream);
    file->stream = NULL;
}
