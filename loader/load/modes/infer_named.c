#include "loader/load/modes/infer_named.h"

#include "formats/json/json_lines.h"
#include "formats/parquet/reader.h"
#include "formats/types/infer.h"
#include "loader/load/detect/named_format.h"

#define BATCH_BYTES ((uint64_t)256 * 1024)
#define SAMPLE_BYTES ((uint64_t)8 * 1024 * 1024)

/* Parquet */

static int take_schema(inferred_column *columns, column_namer *namer, const parquet_node *root,
                       error *err)
{
    for (size_t i = 0; i < root->child_count; i++) {
        const parquet_node *node = &root->children[i];
        size_t index;

        if (infer_name_field(&index, namer, node->name, i, true, err))
            return -1;
        if (index == NO_COLUMN)
            continue;

        /* A string is no JSON here, as it is in JSON Lines, so only text holds it and a struct. */
        const char *type = parquet_type_name(namer->memory, node),
                   *before = columns[index].declared;
        if (node->type == LOGICAL_STRING || (before && strcmp(before, "text") == 0))
            columns[index].declared = "text";
        else
            inferred_column_declare(&columns[index], type);
    }
    return 0;
}

static int infer_parquet(inferred_column *columns, column_namer *namer, const input *from,
                         error *err)
{
    const run *r = namer->run;
    parquet_reader *reader;
    int status =
        parquet_reader_open(&reader, from, options_record_limit(r->options), r->stop_fds[0], err) ||
        take_schema(columns, namer, &parquet_reader_footer(reader)->root, err);

    parquet_reader_close(reader);
    return status ? -1 : 0;
}

/* JSON Lines */

typedef struct json_inferrer {
    inferred_column *columns;
    column_namer *namer;
    bool is_sample;
    name_map keys; /* to a column, or to this inferrer for none */
    size_t key_count;
    arena memory;
    buffer room;
} json_inferrer;

/* The first of `types` that it can be read as in the server's own spelling, or else text. */
static const char *name_string_type(span text, unsigned types)
{
    unsigned readings = infer_readings(text.at, span_length(text));

    if (!(readings & (READS_PLAIN | READS_UUID | READS_BOOLEAN)))
        return "text";
    return infer_type_name(readings & types);
}

static const char *name_json_type(const json_token *value, const inferred_column *column)
{
    span text = value->text;

    switch (value->kind) {
    case JSON_KIND_NULL:
        return NULL;
    case JSON_KIND_BOOLEAN:
        return "boolean";
    case JSON_KIND_NUMBER:
        return infer_readings(text.at, span_length(text)) & READS_BIGINT ? "bigint" : "numeric";
    case JSON_KIND_STRING:
        if (column->declared && strcmp(column->declared, "text") == 0)
            return NULL;
        return name_string_type((span){text.at + 1, text.end - 1},
                                READS_DATE | READS_TIMESTAMP | READS_TIMESTAMPTZ | READS_UUID);
    default:
        return "jsonb";
    }
}

static int take_member(json_inferrer *j, const json_token *key, const json_token *value, error *err)
{
    const char *name = json_lines_key(&j->room, key);
    void *found = name ? name_map_get(&j->keys, NULL, name) : j;

    if (!found) {
        size_t index;

        if (infer_name_field(&index, j->namer, name, j->key_count, true, err))
            return -1;
        found = index == NO_COLUMN ? (void *)j : &j->columns[index];
        if (j->key_count++ < MAX_FIELDS)
            name_map_put(&j->keys, &j->memory, NULL, name, found);
    }
    if (found == j)
        return 0;

    inferred_column *column = found;
    inferred_column_declare(column, name_json_type(value, column));
    column->is_declared_by_sample |= j->is_sample;
    column->has_fraction |=
        value->kind == JSON_KIND_NUMBER && memchr(value->text.at, '.', span_length(value->text));
    return 0;
}

/* A line that is no object is left for the load to report, and has no say. */
static int take_lines(json_inferrer *j, const batch *lines, error *err)
{
    span rest = {lines->data.data, lines->data.data + lines->data.length}, line;
    json_token key, value;

    for (uint64_t number = lines->first_line; json_lines_next(&line, &rest); number++) {
        json_scanner scan = {.at = line.at, .end = line.end}, check = scan;

        if (!json_scan_document(&value, &check))
            continue;
        while (json_scan_member(&key, &value, &scan)) {
            if (take_member(j, &key, &value, err)) {
                err->line = number;
                return -1;
            }
        }
    }
    return buffer_check(&j->room, err) ? -1 : arena_check(&j->memory, err);
}

static int read_lines(json_inferrer *j, batch *lines, const file_format *file, error *err)
{
    run *r = j->namer->run;
    cutter cut;

    cutter_start(&cut, file->stream, &file->dialect, options_record_limit(r->options));
    do {
        if (run_is_stopping(r))
            return error_stopped(err);
        if (json_lines_format.next_batch(
                lines, &cut, (cut_limit){.bytes = j->is_sample ? SAMPLE_BYTES : BATCH_BYTES},
                err) ||
            (lines->records && take_lines(j, lines, err)))
            return -1;
    } while (lines->records && !j->is_sample);
    return j->is_sample ? cutter_undo(&cut, lines, err) : 0;
}

int infer_named_file(inferred_column *columns, column_namer *namer, const file_format *file,
                     const input *from, bool can_reread, error *err)
{
    json_inferrer j = {.columns = columns, .namer = namer, .is_sample = !can_reread};
    batch lines = {0};

    if (file->dialect.format == ROWS_PARQUET)
        return infer_parquet(columns, namer, named_format_input(file->stream, from), err);
    if (namer->given->json_column) {
        inferred_column_declare(columns, "jsonb");
        return 0;
    }
    namer->inferred->is_from_sample |= j.is_sample;

    int status = read_lines(&j, &lines, file, err);
    buffer_free(&lines.data);
    buffer_free(&j.room);
    arena_free(&j.memory);
    return status;
}

/* Paths */

int infer_path_fields(inferred_column *columns, column_namer *namer, const input *from,
                      const dialect *d, error *err)
{
    arena memory = {0};
    path_fields path;
    int status = 0;

    path_fields_parse(&path, &memory, from, d);
    for (size_t i = 0, index; status == 0 && !memory.broken && i < path.count; i++) {
        const constant_field *part = &path.items[i];

        status = infer_name_field(&index, namer, part->name, i, false, err);
        if (status == 0 && index != NO_COLUMN && part->text && !columns[index].is_from_files)
            inferred_column_declare(
                &columns[index],
                name_string_type((span){part->text, part->text + part->length}, READS_TYPES));
    }
    if (status == 0)
        status = arena_check(&memory, err);
    arena_free(&memory);
    return status;
}

/* Flags */

int infer_added_columns(inferred_column *columns, column_namer *namer, error *err)
{
    added_columns all;

    if (added_columns_parse(&all, namer->memory, namer->given, err))
        return -1;
    for (const added_column *item = all.items; item < all.items + all.count; item++) {
        const char *type = item->kind == ADDED_LINE ? "bigint" : "text";

        if (infer_name_added(namer, item->flag, item->name, err))
            return -1;
        if (item->kind == ADDED_VALUE && *item->text)
            type = name_string_type((span){item->text, strchr(item->text, '\0')}, READS_TYPES);
        inferred_column_declare(&columns[namer->inferred->count - 1], type);
    }
    return 0;
}
