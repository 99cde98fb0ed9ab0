#include "loader/load/input/load_file.h"

#include <inttypes.h>
#include <string.h>

#include "formats/parquet/reader.h"
#include "formats/rows/delimited.h"
#include "formats/rows/lines.h"
#include "formats/stream/utf8.h"
#include "loader/ledger/resume_cursor.h"
#include "loader/load/detect/row_fit.h"
#include "loader/load/detect/value_formats.h"
#include "loader/load/input/encoding.h"
#include "loader/load/input/match_header.h"
#include "loader/load/input/named_fields.h"

int input_given_dialect(dialect *out, const load_options *given, const charset *data, error *err)
{
    const text_list *nulls = &given->nulls;
    row_format format = given->json_column ? ROWS_JSON_LINES : ROWS_CSV;

    if (given->format)
        input_format_find(&format, given->format);

    bool is_text = format == ROWS_TEXT;
    if (is_text && (given->quote || given->escape || given->escape_anywhere))
        return error_usage(err,
                           "--quote, --escape and --escape-anywhere are only for --format csv");
    if (is_text && (given->force_null.count || given->force_not_null.count))
        return error_usage(err, "--force-null and --force-not-null are only for --format csv");
    if (given->delimiter && strlen(given->delimiter) > LONGEST_DELIMITER)
        return error_usage(err, "the delimiter can have at most %d bytes", LONGEST_DELIMITER);
    *out = dialect_default(is_text ? ROWS_TEXT : ROWS_CSV);
    if (given->delimiter) {
        out->delimiter = given->delimiter[0];
        memcpy(out->delimiter_rest, given->delimiter + 1, strlen(given->delimiter));
    }
    if (given->quote)
        out->quote = out->escape = given->quote[0];
    if (given->escape || given->escape_anywhere)
        out->escape = (char)(given->escape ? given->escape[0] : '\\');
    if (nulls->count) {
        out->null = nulls->items[nulls->count - 1];
        out->other_nulls = nulls->items;
        out->other_null_count = nulls->count - 1;
    }
    out->escapes_anywhere = given->escape_anywhere;
    out->trims = given->trim;
    out->pads = given->pad_short_rows;
    out->doubts_quotes = !is_text && !given->quote;
    out->leads = data->leads;
    if (dialect_check(out, err))
        return -1;
    out->format = format;
    return 0;
}

/* The columns that an input fills, if nothing names them. */
static void list_input_columns(input_context *in)
{
    columns_all(&in->columns, in->rules.table);
    added_columns_leave_out(&in->columns, &in->added);
}

static int check_added_columns(const input_context *in, error *err)
{
    if (in->added.count && !in->columns.count && !in->sql)
        return error_usage(err, "--%s leaves no column of %s for the input", in->added.items->flag,
                           in->rules.table->name);
    for (size_t i = 0; i < in->columns.count; i++) {
        const added_column *added = added_columns_find(&in->added, in->columns.items[i]);

        if (added)
            return error_usage(err, "column \"%s\" is filled by --%s, so --columns can't name it",
                               added->column->name, added->flag);
    }
    return 0;
}

static int type_line_field(input_context *in, error *err)
{
    const added_column *last = in->added.count ? &in->added.items[in->added.count - 1] : NULL;

    return last && last->kind == ADDED_LINE && last->column->is_field
               ? expressions_declare_type(in->sql, in->memory, last->column, "bigint", false, err)
               : 0;
}

int input_context_start(input_context *in, const charset *session, const charset *chosen,
                        error *err)
{
    const load_options *given = &in->run->options->load;

    decompress_pool_init(&in->pool, in->run);
    if (decode_choose_charset(&in->charset, given, chosen ? chosen : session, err))
        return -1;
    in->rules.charset = in->charset == session ? NULL : in->charset;
    in->target.given = given;
    in->target.headers = &in->headers;
    in->target.columns = &in->columns;
    if (input_given_dialect(&in->dialect, given, in->charset, err) ||
        header_start(&in->headers, in->memory, in->rules.table, given, in->charset, err))
        return -1;
    if (in->sql)
        header_keep_ignored(&in->headers, in->memory, in->sql);
    if (added_columns_parse(&in->added, in->memory, given, err) ||
        added_columns_resolve(&in->added, in->rules.table, &in->chosen, err))
        return -1;
    list_input_columns(in);
    in->headers.listed = given->columns ? &in->columns : NULL;
    if (given->columns && columns_for_fields(&in->columns, in->rules.table, given->columns, err))
        return -1;
    if (check_added_columns(in, err) || type_line_field(in, err))
        return -1;
    return column_rules_resolve(&in->column_rules, in->memory, in->rules.table, given, err);
}

void input_context_free(input_context *in)
{
    stream_close(in->held.stream);
    decompress_pool_free(&in->pool);
    header_free(&in->headers);
    converter_close(&in->to_utf8);
    buffer_free(&in->preamble);
    buffer_free(&in->findings);
    buffer_free(&in->first.data);
    splitter_free(&in->split);
    input_list_close(&in->inputs);
}

static int open_stream(load_file *file, input_context *in, const input *from, error *err)
{
    file_format *found = &file->detected;
    int status = 0;

    *found = (file_format){.charset = in->charset, .dialect = in->dialect};
    if (in->held.stream) {
        found->stream = in->held.stream;
        found->compression = in->held.compression;
        found->decoded = in->held.decoded;
        if (dialect_names_fields(&in->held.dialect))
            found->dialect = in->held.dialect;
        in->held.stream = NULL;
    } else {
        status =
            decode_open(found, from, in->run->options, &in->to_utf8, in->run->stop_fds[0], err);
    }
    if (status == 0)
        stream_decode_ahead(found->stream, &in->pool.pool);
    file->stream = found->stream;
    found->stream = NULL;
    file->found.compression = found->compression;
    return status;
}

/* Leaves the cutter at the header, or else at the first row. */
static int find_start(load_file *file, input_context *in, error *err)
{
    const options *opts = in->run->options;
    file_format *found = &file->detected;
    sample s = {.in = file->stream, .split = &in->split};

    cutter_start(&file->cutter, file->stream, &in->dialect, options_record_limit(opts));

    uint64_t searched =
        opts->load.skip < SKIP_LINES_SEARCHED ? opts->load.skip : SKIP_LINES_SEARCHED;
    if (cutter_skip_lines(&file->cutter, opts->load.skip - searched, err) ||
        delimiter_check_skip(found, s, searched, &opts->load, err) ||
        cutter_skip_lines(&file->cutter, searched, err))
        return -1;

    uint64_t skipped = found->lines_above = file->cutter.line - 1;
    if (in->dialect.format == ROWS_CSV && delimiter_detect(found, &s, &in->target, err))
        return -1;
    file->cutter.dialect = found->dialect;
    file->skipped = found->rows_above;

    /* A ledger counts records from the top of the file. */
    file->cutter.record = found->rows_above;
    return cutter_skip_lines(&file->cutter, found->lines_above - skipped, err);
}

static int check_encoding(load_file *file, input_context *in, bool allows_some, error *err)
{
    sample s = {.in = file->stream, .split = &in->split};

    return decode_check(&s, &file->detected, file->cutter.line, allows_some, err);
}

/* A name that matches no column may only be in another encoding. */
static int explain_header(load_file *file, input_context *in, const row *header, error *err)
{
    error cause;

    if (header->raw && utf8_valid_length(header->raw, header->raw_length) < header->raw_length &&
        cutter_undo(&file->cutter, &in->first, &cause) == 0 &&
        check_encoding(file, in, false, &cause))
        *err = cause;
    return -1;
}

/* With constants, a rejected record's fields are no longer in the table's order, and need names. */
static void write_names(buffer *out, const column_list *columns, const dialect *d, arena *memory)
{
    size_t count = columns->count - d->added_count - d->adds_line;
    constant_field *names = arena_alloc(memory, count, sizeof *names);
    dialect named = *d;
    buffer line = {0};

    for (size_t i = 0; names && i < count; i++) {
        const column_info *column = columns->items[(count - d->constant_count + i) % count];

        names[i].name = column ? column->name : "-";
    }
    named.constants = names;
    named.constant_count = names ? count : 0;
    delimited_write_header(&line, "", 0, &named);
    if (line.length > dialect_delimiter_length(d))
        buffer_append(out, line.data, line.length - dialect_delimiter_length(d));
    buffer_putc(out, '\n');
    out->broken |= line.broken;
    buffer_free(&line);
}

/* What makes a file of some of these rows read as this one does, given the same flags. */
static void write_preamble(input_context *in, const load_file *file, const row *header)
{
    const load_options *given = &in->run->options->load;
    const file_format *found = &file->detected;
    bool is_detected = found->dialect.delimiter != in->dialect.delimiter;

    if (found->decoded)
        buffer_puts(&in->preamble, "\xef\xbb\xbf");
    for (uint64_t line = 0; line < given->skip && line < found->lines_above; line++)
        buffer_putc(&in->preamble, '\n');
    if (found->has_sep_line || (is_detected && (!found->has_header || given->columns)))
        buffer_printf(&in->preamble, "sep=%c\n", found->dialect.delimiter);
    if (found->has_header)
        delimited_write_header(&in->preamble, header->raw, header->raw_length,
                               &file->cutter.dialect);
    else if (file->cutter.dialect.constant_count)
        write_names(&in->preamble, &in->chosen, &file->cutter.dialect, in->memory);
}

/* A file with no header has every column but those that the folders below the user's have named. */
static void leave_out_path_columns(input_context *in, const path_fields *path)
{
    column_list *all = &in->columns;
    size_t kept = 0;

    if (in->headers.listed)
        return;
    list_input_columns(in);
    for (size_t i = 0; i < all->count; i++)
        if (!path_fields_fill(path, path->given_count, &in->headers, all->items[i]))
            all->items[kept++] = all->items[i];
    all->count = kept ? kept : all->count;
}

/* in->chosen has the columns of a record's own fields, and gets those of its constants. */
static int add_constants(load_file *file, input_context *in, bool is_named, error *err)
{
    file->detected.field_count = in->chosen.count;
    path_fields_apply(&in->chosen, &file->cutter.dialect, &file->path, &in->headers);
    for (size_t i = 0; in->rules.charset && i < file->path.count; i++) {
        const constant_field *part = &file->path.items[i];

        if (part->text && ascii_length(part->text, part->length) < part->length) {
            error_set(err, "the path's value for \"%s\" is not ASCII, so it can't join rows in %s",
                      part->name, in->rules.charset->name);
            return error_hint(err, "convert the files to UTF-8");
        }
    }
    if (added_columns_apply(&in->chosen, &file->cutter.dialect, &in->added, file->found.name,
                            in->charset->name, in->memory, err) ||
        (in->sql && expressions_check_columns(in->sql, &in->chosen, &in->added, err)))
        return -1;
    if (in->headers.unknown_count)
        file->unknown_names = arena_text(in->memory, buffer_text(&in->headers.unknown));
    return in->run->options->load.require_all_columns && is_named
               ? columns_require_all(&in->chosen, in->rules.table, err)
               : 0;
}

/* --header with --columns passes over any first record, and one with figures may be like a row. */
static bool could_be_repeated(input_context *in, const row *header)
{
    if (header->count > MAX_FIELDS || !row_filled_count(header))
        return false;
    for (size_t i = 0; i < header->count && in->run->options->load.columns; i++)
        if (fit_is_figure(&header->fields[i]))
            return header_judge(&in->headers, header) == HEADER_SURE;
    return true;
}

/* Reads as far as the first row of data, and settles all that is left of the file's format. */
static int read_start(known_header *header, load_file *file, input_context *in, error *err)
{
    const load_options *given = &in->run->options->load;
    file_format *found = &file->detected;
    sample s = {.in = file->stream, .split = &in->split};
    const column_list *own;
    row first = {0};

    leave_out_path_columns(in, &file->path);
    if (find_start(file, in, err))
        return -1;
    if (input_choose_columns(&own, &first, file, in, err))
        return explain_header(file, in, &first, err);
    if (own != &in->named) {
        buffer_clear(&in->headers.unknown);
        in->headers.unknown_count = 0;
    }
    in->chosen.count = own->count;
    memcpy((void *)in->chosen.items, (const void *)own->items, own->count * sizeof(void *));
    if (add_constants(file, in, found->has_header || given->columns, err)) {
        err->line = first.line;
        return -1;
    }
    if (given->rejects)
        write_preamble(in, file, &first);
    if (found->has_header && could_be_repeated(in, &first))
        known_header_init(header, in->memory, &first,
                          first.count - row_ends_with_delimiter(&first));

    bool header_has_one = found->has_header && first.count == found->field_count + 1 &&
                          row_ends_with_delimiter(&first);
    if (found->dialect.format == ROWS_CSV &&
        delimiter_detect_last_delimiter(found, &s, header_has_one, err))
        return -1;
    if (delimiter_detect_spaces(found, &s, found->has_header ? &first : NULL, given, err))
        return -1;
    file->cutter.dialect.skips_space = found->dialect.skips_space;
    file->cutter.dialect.width = found->field_count + found->has_last_delimiter;
    return check_encoding(file, in, given->rejects != NULL, err);
}

static int read_named_start(load_file *file, input_context *in, const input *from, error *err)
{
    const file_format *found = &file->detected;

    cutter_start(&file->cutter, file->stream, &found->dialect,
                 options_record_limit(in->run->options));
    buffer_clear(&in->headers.unknown);
    in->headers.unknown_count = 0;
    if (!in->headers.listed)
        list_input_columns(in);
    if (found->decoded)
        buffer_puts(&in->preamble, "\xef\xbb\xbf");
    if (found->dialect.format == ROWS_PARQUET
            ? parquet_fields_start(&in->chosen, file, in, from, err)
            : json_fields_start(&in->chosen, file, in, err))
        return -1;
    return add_constants(file, in, true, err);
}

static void add_finding(buffer *list, const char *text)
{
    buffer_printf(list, "%s%s", list->length ? ", " : "", text);
}

/* What a flag gave was not detected, and is left out. */
static void list_findings(load_file *file, input_context *in)
{
    const load_options *given = &in->run->options->load;
    const file_format *found = &file->detected;
    const char *name = delimiter_name(found->dialect.delimiter);
    buffer *list = &in->findings;

    buffer_clear(list);
    if (dialect_names_fields(&found->dialect) && !dialect_names_fields(&in->dialect))
        add_finding(list, found->dialect.format == ROWS_PARQUET ? "Parquet" : "JSON Lines");
    if (found->decoded && !given->encoding)
        add_finding(list, found->decoded);
    if (found->has_sep_line)
        add_finding(list, "sep= line");
    if (found->dialect.delimiter != in->dialect.delimiter && name) {
        add_finding(list, name);
        buffer_puts(list, " delimiter");
    }
    if (found->dialect.skips_space)
        add_finding(list, "space after each delimiter");
    if (found->has_last_delimiter)
        add_finding(list, "trailing delimiter");
    if (found->rows_above) {
        add_finding(list, "");
        buffer_printf(list, "%" PRIu64 " row%s above the header", found->rows_above,
                      found->rows_above == 1 ? "" : "s");
    }
    if (found->has_header && !given->header)
        add_finding(list, "header");
    if (list->length)
        file->found.detected = arena_text(in->memory, buffer_text(list));
}

static uint64_t hash_reading(const load_file *file, const column_list *columns)
{
    const file_format *found = &file->detected;
    const char *encoding = found->decoded ? found->decoded : found->charset->name;
    const char *names[MAX_FIELDS];
    dialect d = found->dialect;

    d.layout = file->cutter.dialect.layout;
    for (size_t i = 0; i < columns->count; i++)
        names[i] = columns->items[i] ? columns->items[i]->name : "";
    return input_format_of(&d)->hash(&d, found->has_last_delimiter, encoding, names,
                                     columns->count);
}

/* A rejected record names its fields, or else carries its constants' values, so they part no files.
 */
static void hash_constants(input_file *source)
{
    const dialect *d = &source->dialect;

    source->layout_key = dialect_names_fields(d) ? ROWS_JSON_LINES : source->seed;
    for (const constant_field *c = d->constants; c && c < d->constants + d->constant_count; c++)
        source->seed =
            cursor_hash(c->text ? c->text : "", c->text ? c->length + 1 : 0, source->seed);
    for (size_t i = 0; i < d->added_count; i++)
        source->seed = cursor_hash(d->added[i].text, d->added[i].length + 1, source->seed);
}

/* An input with no bytes, as Spark leaves for an empty partition, has no say in the columns. */
static int choose_plan(const copy_plan **out, load_file *file, input_context *in, bool is_empty,
                       error *err)
{
    const copy_plan *last = in->last_plan, *binding = in->binding_plan;
    const column_list *columns = &in->chosen;
    size_t count = file->detected.field_count;

    *out = last;
    if (!(last && last->field_count == count && count + last->constant_count == columns->count &&
          memcmp((const void *)last->fields, (const void *)columns->items,
                 columns->count * sizeof(void *)) == 0) &&
        plan_build(out, in->memory, &in->rules, columns->items, count, columns->count - count, err))
        return -1;
    if (!is_empty || !last)
        in->last_plan = *out;
    if (is_empty)
        return 0;
    if (binding && strcmp(binding->target, (*out)->target) != 0) {
        error_set(err,
                  "its columns differ from the earlier files', but %s takes a single statement%s",
                  binding->table->name, in->sql ? " for --expr or --where" : "");
        error_hint(err, "load files with different columns in separate commands%s",
                   file->detected.dialect.format == ROWS_JSON_LINES
                       ? "; or, if a missing key means NULL, name the columns with --columns"
                       : "");
        return error_at(err, file->found.name, 0);
    }
    if ((*out)->one_statement || (*out)->staging_bare_name || in->sql)
        in->binding_plan = *out;
    return 0;
}

static int make_source(load_file *file, input_context *in, const known_header *header, error *err)
{
    const stream *bytes = file->stream;
    bool is_empty = !file->parquet && bytes->ended && !bytes->position && !bytes->pending.length;
    const copy_plan *plan;

    if (choose_plan(&plan, file, in, is_empty, err))
        return -1;
    file->source = arena_alloc(in->memory, 1, sizeof *file->source);
    if (!file->source)
        return error_no_memory(err);
    file->source->name = file->found.name;
    file->source->dialect = file->cutter.dialect;
    file->source->plan = plan;
    file->source->header = *header;
    file->source->first_line = file->cutter.line;
    file->source->trusts_server = !in->run->options->dry_run;
    file->source->seed = hash_reading(file, &in->chosen);
    file->source->has_last_delimiter = file->detected.has_last_delimiter;
    if (in->run->options->load.rejects) {
        file->source->preamble =
            arena_slice(in->memory, buffer_text(&in->preamble), in->preamble.length);
        file->source->preamble_length = in->preamble.length;
    }
    return buffer_check(&in->preamble, err) ? -1 : arena_check(in->memory, err);
}

int load_file_open(load_file *out, input_context *in, const input *from, error *err)
{
    known_header header = {0};

    *out = (load_file){.found.name = from->name};
    if (open_stream(out, in, from, err))
        return -1;
    path_fields_parse(&out->path, in->memory, from, &out->detected.dialect);
    in->headers.allows_unused_rules = out->path.count > 0;
    buffer_clear(&in->preamble);
    if (dialect_names_fields(&out->detected.dialect) ? read_named_start(out, in, from, err)
                                                     : read_start(&header, out, in, err))
        return error_at(err, out->found.name, err->line);
    list_findings(out, in);
    out->preamble = out->stream->position;
    if (make_source(out, in, &header, err) || value_formats_decide(out, in, from, err))
        return -1;
    hash_constants(out->source);
    return 0;
}

/* The server would stop at the marker, and leave the rest out without a word. */
static int check_nothing_follows(load_file *file, error *err)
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

int load_file_next(batch *out, load_file *file, cut_limit limit, error *err)
{
    input_file *from = file->source;

    if (input_format_of(&from->dialect)->next_batch(out, &file->cutter, limit, err))
        return error_at(err, from->name, err->line);
    if (file->cutter.saw_marker && check_nothing_follows(file, err))
        return error_at(err, from->name, file->cutter.line);

    if (file->cutter.ended && out->records && !dialect_names_fields(&from->dialect))
        file->last_line = out->first_line + out->lines - 1;

    /* This is known by the end of the first batch, before any other thread has the source. */
    if (from->dialect.line_end != file->cutter.dialect.line_end)
        from->dialect.line_end = file->cutter.dialect.line_end;
    return 0;
}

void load_file_close(load_file *file)
{
    parquet_reader_close(file->parquet);
    stream_close(file->stream);
    file->parquet = NULL;
    file->stream = NULL;
}
