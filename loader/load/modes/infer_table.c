#include "loader/load/modes/infer_table.h"

#include <stdlib.h>
#include <string.h>

#include "loader/load/input/reader.h"
#include "loader/load/modes/infer_names.h"
#include "loader/load/modes/infer_types.h"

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
    inferred_column *columns; /* with `rules`, NULL until the columns have their names */
    const column_rule *rules;
    bool awaits_first, found_semicolons;

    batch batch;
    splitter split;
} table_inferrer;

static int begin_columns(table_inferrer *inferrer, error *err)
{
    const inferred_table *d = inferrer->inferred;
    column_info *named = arena_alloc(inferrer->memory, d->count + 1, sizeof *named);
    table_info table = {.name = inferrer->given->table, .columns = named, .column_count = d->count};

    if (inferrer->columns)
        return 0;
    inferrer->columns = calloc(d->count + 1, sizeof *inferrer->columns);
    if (!named || !inferrer->columns)
        return error_no_memory(err);
    for (size_t i = 0; i < d->count; i++) {
        named[i].name = d->names[i];
        inferred_column_init(&inferrer->columns[i]);
    }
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

/* A later pipe isn't read ahead of its turn: one writer may be filling the pipes one by one. */
static int read_input(table_inferrer *inferrer, file_format *held, const input *from,
                      const charset *assumed, error *err)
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
    if (status == 0 &&
        (can_reread ? read_whole(inferrer, file, err) : read_sample(inferrer, file, err)))
        status = error_at(err, from->name, err->line);
    inferrer->found_semicolons |= file_format_found_semicolons(file, inferrer->given);
    inferrer->namer.file = NULL;
    stream_close(own.stream);
    return status ? -1 : input_rewind(start, err);
}

int infer_table(inferred_table *out, input_context *in, const charset *assumed, error *err)
{
    arena *memory = in->memory;
    run *r = in->run;
    const input_list *inputs = &in->inputs;

    if (input_list_check(inputs, err))
        return -1;
    *out = (inferred_table){.names = arena_alloc(memory, MOST_COLUMNS, sizeof *out->names),
                            .types = arena_alloc(memory, MOST_COLUMNS, sizeof *out->types),
                            .choices = arena_alloc(memory, MOST_COLUMNS, sizeof *out->choices)};
    table_inferrer *inferrer = memory->broken ? NULL : calloc(1, sizeof *inferrer);
    if (!inferrer)
        return error_no_memory(err);
    inferrer->inferred = out;
    inferrer->memory = memory;
    inferrer->run = r;
    inferrer->given = &r->options->load;
    inferrer->namer =
        (column_namer){.inferred = out, .memory = memory, .run = r, .given = inferrer->given};

    int status = inferrer->given->columns ? infer_name_listed(&inferrer->namer, err) : 0;
    for (size_t i = 0; status == 0 && i < inputs->count; i++)
        status = read_input(inferrer, i ? NULL : &in->held, &inputs->items[i], assumed, err);
    if (status == 0 && out->count == 0)
        status = error_set(err, "the input has no columns to make a table of");
    if (status == 0)
        status = begin_columns(inferrer, err) ? -1 : arena_check(memory, err);
    if (column_namer_finish(&inferrer->namer, status ? &(error){0} : err))
        status = -1;
    if (status == 0)
        infer_choose_types(out, inferrer->columns, inferrer->rules, inferrer->found_semicolons, in);
    free(inferrer->columns);
    buffer_free(&inferrer->batch.data);
    splitter_free(&inferrer->split);
    free(inferrer);
    return status;
}
