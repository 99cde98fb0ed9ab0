#include "loader/load/modes/infer_table.h"

#include <stdlib.h>
#include <string.h>

#include "loader/load/input/reader.h"
#include "loader/load/modes/infer_named.h"

enum {
    SAMPLE_BYTES = 8 * 1024 * 1024,
    BATCH_BYTES = 256 * 1024,
};

typedef struct table_inferrer {
    inferred_table *inferred;
    arena *memory;
    run *run;
    const load_options *given;

    column_namer namer;
    inferred_column columns[MOST_COLUMNS];
    const column_rule *rules; /* for the first `ruled` of them */
    size_t ruled;
    row_format *formats; /* of each input */
    bool awaits_first, found_semicolons;

    batch batch;
    splitter split;
} table_inferrer;

/* Applies the flags to the columns that have their names so far. */
static int begin_columns(table_inferrer *inferrer, error *err)
{
    const inferred_table *d = inferrer->inferred;

    if (inferrer->rules && inferrer->ruled == d->count)
        return 0;

    column_info *named = arena_alloc(inferrer->memory, d->count + 1, sizeof *named);
    table_info table = {.name = inferrer->given->table, .columns = named, .column_count = d->count};
    if (!named)
        return error_no_memory(err);
    for (size_t i = 0; i < d->count; i++)
        named[i].name = d->names[i];
    inferrer->ruled = d->count;
    return column_rules_resolve(&inferrer->rules, inferrer->memory, &table, inferrer->given, err);
}

/* A record that is no row is left for the load to report. */
static void take_values(table_inferrer *inferrer, const row *r, const dialect *d)
{
    size_t count = inferrer->namer.field_count;

    if (r->fault != FAULT_NONE || r->count > MAX_FIELDS ||
        (r->count != count && (r->count != count + 1 || r->fields[count].length)) ||
        input_format_skips(input_format_of(d), r, d, count) ||
        known_header_match(&inferrer->namer.header, r) != REPEAT_NONE)
        return;
    for (size_t i = 0; i < count; i++) {
        size_t index = inferrer->namer.columns[i];
        field value = r->fields[i];

        if (index == NO_COLUMN)
            continue;

        const column_rule *rule = &inferrer->rules[index];
        normalize_force_nulls(&value, rule, &inferrer->split);
        if (field_is_quoted_empty(&value, r, d) && !rule->force_not_null)
            example_keep(&inferrer->columns[index].quoted_empty, (span){value.text, value.text},
                         r->line);
        else
            inferred_column_add(&inferrer->columns[index], &value, rule, r->line);
    }
}

static int take_batch(table_inferrer *inferrer, const dialect *d, error *err)
{
    const input_format *format = input_format_of(d);
    row r;

    if (format->start_rows(&inferrer->split, &inferrer->batch, d, err))
        return -1;
    while (format->next_row(&r, &inferrer->split)) {
        bool is_header = false;

        if (inferrer->awaits_first && infer_name_fields(&is_header, &inferrer->namer, &r, err)) {
            err->line = r.line;
            return -1;
        }
        if (inferrer->awaits_first && begin_columns(inferrer, err))
            return -1;
        inferrer->awaits_first = false;
        if (!is_header)
            take_values(inferrer, &r, d);
    }
    return 0;
}

static int read_whole(table_inferrer *inferrer, const file_format *file, error *err)
{
    cutter cut;

    cutter_start(&cut, file->stream, &file->dialect, options_record_limit(inferrer->run->options));
    if (cutter_skip_lines(&cut, file->lines_above, err))
        return -1;
    for (;;) {
        if (run_is_stopping(inferrer->run))
            return error_stopped(err);
        if (input_format_of(&cut.dialect)
                ->next_batch(&inferrer->batch, &cut, (cut_limit){.bytes = BATCH_BYTES}, err))
            return -1;
        if (!inferrer->batch.records)
            return 0;
        if (take_batch(inferrer, &cut.dialect, err))
            return -1;
    }
}

static int read_sample(table_inferrer *inferrer, const file_format *file, error *err)
{
    inferrer->inferred->is_from_sample = true;
    buffer_free(&inferrer->batch.data);
    if (file_format_sample(&inferrer->batch, file, SAMPLE_BYTES, err))
        return -1;
    return inferrer->batch.records ? take_batch(inferrer, &file->dialect, err) : 0;
}

static int read_file(table_inferrer *inferrer, const file_format *file, const input *from,
                     bool can_reread, error *err)
{
    if (dialect_names_fields(&file->dialect))
        return infer_named_file(inferrer->columns, &inferrer->namer, file, from, can_reread, err);
    return can_reread ? read_whole(inferrer, file, err) : read_sample(inferrer, file, err);
}

static int read_paths(table_inferrer *inferrer, const input_list *inputs, error *err)
{
    for (inferred_column *c = inferrer->columns; c < inferrer->columns + MOST_COLUMNS; c++)
        c->is_from_files = c->values || c->declared;
    for (size_t i = 0; i < inputs->count; i++)
        if (infer_path_fields(inferrer->columns, &inferrer->namer, &inputs->items[i],
                              &(dialect){.format = inferrer->formats[i]}, err))
            return error_at(err, inputs->items[i].name, 0);
    return 0;
}

/* A later pipe isn't read ahead of its turn: one writer may be filling the pipes one by one. */
static int read_input(table_inferrer *inferrer, row_format *format, file_format *held,
                      const input *from, const charset *assumed, error *err)
{
    int64_t start = from->kind ? -1 : input_mark(from->path);
    bool can_reread = start >= 0 || from->can_reopen;
    file_format own = {0};
    file_format *file = can_reread ? &own : held;

    if (!file) {
        inferrer->inferred->is_from_sample = true;
        return 0;
    }
    inferrer->namer.file = file;
    inferrer->awaits_first = true;

    int status = file_format_open(file, from, inferrer->run->options, assumed,
                                  inferrer->run->stop_fds[0], err);
    *format = file->dialect.format;
    if (status == 0 && read_file(inferrer, file, from, can_reread, err))
        status = error_at(err, from->name, err->line);
    inferrer->found_semicolons |= file_format_found_semicolons(file, inferrer->given);
    inferrer->namer.file = NULL;
    stream_close(own.stream);
    return status ? -1 : input_rewind(start, err);
}

int infer_table(inferred_table *out, input_context *in, const load_options *given,
                const charset *assumed, error *err)
{
    arena *memory = in->memory;
    run *r = in->run;
    const input_list *inputs = &in->inputs;

    if (input_list_check(inputs, err))
        return -1;
    *out = (inferred_table){.names = arena_alloc(memory, MOST_COLUMNS, sizeof *out->names),
                            .types = arena_alloc(memory, MOST_COLUMNS, sizeof *out->types),
                            .choices = arena_alloc(memory, MAX_FIELDS, sizeof *out->choices)};
    row_format *formats = arena_alloc(memory, inputs->count, sizeof *formats);
    table_inferrer *inferrer = memory->broken ? NULL : calloc(1, sizeof *inferrer);
    if (!inferrer)
        return error_no_memory(err);
    inferrer->inferred = out;
    inferrer->memory = memory;
    inferrer->formats = formats;
    for (size_t i = 0; i < MOST_COLUMNS; i++)
        inferred_column_init(&inferrer->columns[i]);
    inferrer->run = r;
    inferrer->given = given;
    inferrer->namer =
        (column_namer){.inferred = out, .memory = memory, .run = r, .given = inferrer->given};

    int status = inferrer->given->columns || inferrer->given->json_column
                     ? infer_name_listed(&inferrer->namer, err)
                     : 0;
    for (size_t i = 0; status == 0 && i < inputs->count; i++)
        status = read_input(inferrer, &formats[i], i ? NULL : &in->held, &inputs->items[i], assumed,
                            err);
    out->is_from_parquet = inputs->count && formats[0] == ROWS_PARQUET;
    if (status == 0 && out->count == 0)
        status = error_set(err, "the input has no columns to make a table of");
    if (status == 0)
        status = read_paths(inferrer, inputs, err) ||
                         infer_added_columns(inferrer->columns, &inferrer->namer, err) ||
                         begin_columns(inferrer, err)
                     ? -1
                     : arena_check(memory, err);
    if (column_namer_finish(&inferrer->namer, status ? &(error){0} : err))
        status = -1;
    if (status == 0)
        infer_choose_types(out, inferrer->columns, inferrer->rules, inferrer->found_semicolons, in);
    buffer_free(&inferrer->batch.data);
    splitter_free(&inferrer->split);
    free(inferrer);
    return status;
}
