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

static int begin_columns(table_inferrer *dr, error *err)
{
    const inferred_table *d = dr->inferred;
    column_info *named = arena_alloc(dr->memory, d->count + 1, sizeof *named);
    table_info table = {.name = dr->given->table, .columns = named, .column_count = d->count};

    if (dr->columns)
        return 0;
    dr->columns = calloc(d->count + 1, sizeof *dr->columns);
    if (!named || !dr->columns)
        return error_no_memory(err);
    for (size_t i = 0; i < d->count; i++) {
        named[i].name = d->names[i];
        inferred_column_init(&dr->columns[i]);
    }
    return column_rules_resolve(&dr->rules, dr->memory, &table, dr->given, err);
}

/* A record that is no row is left for the load to report. */
static void take_values(table_inferrer *dr, const row *r, const dialect *d)
{
    size_t count = dr->namer.field_count;

    if (r->fault != FAULT_NONE || r->count > MAX_FIELDS ||
        (r->count != count && (r->count != count + 1 || r->fields[count].length)) ||
        (count > 1 && d->format == ROWS_CSV && row_is_empty(r, d)) ||
        known_header_match(&dr->namer.header, r) != REPEAT_NONE)
        return;
    for (size_t i = 0; i < count; i++) {
        size_t index = dr->namer.columns[i];
        field value = r->fields[i];

        if (index == NO_COLUMN)
            continue;

        const column_rule *rule = &dr->rules[index];
        normalize_force_nulls(&value, rule, &dr->split);
        if (field_is_quoted_empty(&value, r, d) && !rule->force_not_null)
            example_keep(&dr->columns[index].quoted_empty, (span){value.text, value.text}, r->line);
        else
            inferred_column_add(&dr->columns[index], &value, rule, r->line);
    }
}

static int take_batch(table_inferrer *dr, const dialect *d, error *err)
{
    row r;

    if (splitter_start(&dr->split, &dr->batch, d, NULL, err))
        return -1;
    while (splitter_next(&r, &dr->split)) {
        bool is_header = false;

        if (dr->awaits_first && infer_name_fields(&is_header, &dr->namer, &r, err)) {
            err->line = r.line;
            return -1;
        }
        if (dr->awaits_first && begin_columns(dr, err))
            return -1;
        dr->awaits_first = false;
        if (!is_header)
            take_values(dr, &r, d);
    }
    return 0;
}

static int read_whole(table_inferrer *dr, const file_format *file, error *err)
{
    cutter cut;

    cutter_start(&cut, file->stream, &file->dialect, options_record_limit(dr->run->options));
    if (cutter_skip_lines(&cut, file->lines_above, err))
        return -1;
    for (;;) {
        if (run_is_stopping(dr->run))
            return error_stopped(err);
        if (cutter_next(&dr->batch, &cut, (cut_limit){.bytes = BATCH_BYTES}, err))
            return -1;
        if (!dr->batch.records)
            return 0;
        if (take_batch(dr, &cut.dialect, err))
            return -1;
    }
}

static int read_sample(table_inferrer *dr, const file_format *file, error *err)
{
    dr->inferred->is_from_sample = true;
    buffer_free(&dr->batch.data);
    if (file_format_sample(&dr->batch, file, SAMPLE_BYTES, err))
        return -1;
    return dr->batch.records ? take_batch(dr, &file->dialect, err) : 0;
}

/* A later pipe isn't read ahead of its turn: one writer may be filling the pipes one by one. */
static int read_input(table_inferrer *dr, file_format *held, const char *path,
                      const charset *assumed, error *err)
{
    int64_t start = input_mark(path);
    bool can_reread = start >= 0 || input_can_reopen(path);
    file_format own = {0};
    file_format *file = can_reread ? &own : held;

    if (!file) {
        dr->inferred->is_from_sample = true;
        return 0;
    }
    dr->namer.file = file;
    dr->awaits_first = true;

    int status = file_format_open(file, path, dr->run->options, assumed, dr->run->stop_fds[0], err);
    if (status == 0 && (can_reread ? read_whole(dr, file, err) : read_sample(dr, file, err)))
        status = error_at(err, input_name(path), err->line);
    dr->found_semicolons |= file->dialect.delimiter == ';' && !dr->given->delimiter;
    dr->namer.file = NULL;
    stream_close(own.stream);
    return status ? -1 : input_rewind(start, err);
}

int infer_table(inferred_table *out, input_context *in, const charset *assumed, error *err)
{
    arena *memory = in->memory;
    run *r = in->run;
    const text_list *paths = &r->options->inputs;

    *out = (inferred_table){.names = arena_alloc(memory, MOST_COLUMNS, sizeof *out->names),
                            .types = arena_alloc(memory, MOST_COLUMNS, sizeof *out->types),
                            .choices = arena_alloc(memory, MOST_COLUMNS, sizeof *out->choices)};
    table_inferrer *dr = memory->broken ? NULL : calloc(1, sizeof *dr);
    if (!dr)
        return error_no_memory(err);
    dr->inferred = out;
    dr->memory = memory;
    dr->run = r;
    dr->given = &r->options->load;
    dr->namer = (column_namer){.inferred = out, .memory = memory, .run = r, .given = dr->given};

    int status = dr->given->columns ? infer_name_listed(&dr->namer, err) : 0;
    for (size_t i = 0; status == 0 && i < paths->count; i++)
        status = read_input(dr, i ? NULL : &in->held, paths->items[i], assumed, err);
    if (status == 0 && out->count == 0)
        status = error_set(err, "the input has no columns to make a table of");
    if (status == 0)
        status = begin_columns(dr, err) ? -1 : arena_check(memory, err);
    if (column_namer_finish(&dr->namer, status ? &(error){0} : err))
        status = -1;
    if (status == 0)
        infer_choose_types(out, dr->columns, dr->rules, dr->found_semicolons, in);
    free(dr->columns);
    buffer_free(&dr->batch.data);
    splitter_free(&dr->split);
    free(dr);
    return status;
}
