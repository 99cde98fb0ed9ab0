/*
 * A COPY names its columns before its first row, and JSON Lines has no header. So it takes every
 * column, since a missing key is NULL; but not one that NULL would rob of a value that it has
 * anyway, unless a key in the file's first lines names it. Such a value is a default, the row that
 * an upsert updates, or a part of the path.
 */
#include <string.h>

#include "formats/json/json_lines.h"
#include "loader/load/input/named_fields.h"

#define SAMPLE_LINES 1000
#define SAMPLE_BYTES ((uint64_t)16 * 1024 * 1024)

#define FROM_PATH (JSON_NO_FIELD - 1)

typedef struct json_fields {
    json_layout layout; /* first, so that a pointer to it is one to the whole */
    const header_reader *headers;
    const added_columns *added;
    name_map known;   /* from a key of the first lines to its column, or to this if it has none */
    size_t *field_of; /* for each of the table's columns */
} json_fields;

static int fail_unknown(const header_reader *h, const char *key, error *err)
{
    error_set(err, "%s has no column \"%s\"", h->table->name, key);
    return error_hint(err, "leave the key out with --ignore-column, or give it a column with --map "
                           "FROM=TO; --ignore-unknown-columns leaves out all such keys");
}

static int find_field(size_t *out, const json_layout *self, const char *key, error *err)
{
    const json_fields *all = (const json_fields *)self;
    const header_reader *h = all->headers;
    const void *known = name_map_get(&all->known, NULL, key);
    bool is_ignored = known == all;
    const column_info *column = is_ignored ? NULL
                                : known    ? known
                                           : header_match_name(&is_ignored, h, key);

    *out = column ? all->field_of[column - h->table->columns] : JSON_NO_FIELD;
    if (*out < FROM_PATH || is_ignored || (h->listed && *out != FROM_PATH) ||
        (!column && h->ignores_unknown))
        return 0;
    if (!column)
        return fail_unknown(h, key, err);
    if (column->generated)
        return error_set(err, "column \"%s\" is generated, and can't be loaded", column->name);

    const added_column *added = added_columns_find(all->added, column);
    if (added)
        return error_set(err, "column \"%s\" is filled by --%s, but this line has a key for it",
                         column->name, added->flag);
    if (all->field_of[column - h->table->columns] == FROM_PATH)
        return error_set(err,
                         "column \"%s\" is filled from the path, but this line has a key for it",
                         column->name);
    error_set(err,
              "column \"%s\" is not being loaded, since the first lines have no key for it, "
              "but this one has",
              column->name);
    return error_hint(err, "name the columns to load with --columns");
}

static void add_keys(text_list *keys, name_map *seen, span line, buffer *room, arena *memory)
{
    json_scanner scan = {.at = line.at, .end = line.end};
    size_t known = keys->count;
    json_token key, value;

    while (keys->count < MAX_FIELDS && json_scan_member(&key, &value, &scan)) {
        const char *name = json_lines_key(room, &key);

        if (!name || name_map_get(seen, NULL, name))
            continue;
        name_map_put(seen, memory, NULL, name, seen);
        text_list_add(keys, memory, arena_text(memory, name));
    }

    /* A damaged line spoils only itself. */
    for (; scan.fault && keys->count > known; keys->count--)
        name_map_put(seen, memory, NULL, keys->items[keys->count - 1], NULL);
}

static int sample_keys(text_list *keys, arena *memory, load_file *file, input_context *in,
                       error *err)
{
    const buffer *text = &in->first.data;
    name_map seen = {0};
    buffer room = {0};
    span line;

    if (json_lines_format.next_batch(&in->first, &file->cutter,
                                     (cut_limit){SAMPLE_LINES, SAMPLE_BYTES}, err))
        return -1;
    for (span rest = {text->data, text->length ? text->data + text->length : text->data};
         json_lines_next(&line, &rest);)
        add_keys(keys, &seen, line, &room, memory);
    memory->broken |= room.broken;
    buffer_free(&room);
    return arena_check(memory, err) ? -1 : cutter_undo(&file->cutter, &in->first, err);
}

static bool is_loaded(const column_info *column, bool has_key, const input_context *in)
{
    const column_list *listed = in->headers.listed;

    if (column->generated || (!has_key && added_columns_find(&in->added, column)))
        return false;
    if (listed)
        return columns_have(listed, listed->count, column);

    /* Were it NULL in every row, a slip in the SQL would go unnoticed. */
    if (column->is_field)
        return has_key || (in->binding_plan && plan_has_column(in->binding_plan, column));
    return has_key || !(column->has_default || in->run->options->load.on_conflict ||
                        in->run->options->load.require_all_columns);
}

static int lay_out(column_list *out, json_fields *all, const text_list *keys, load_file *file,
                   input_context *in, error *err)
{
    const table_info *table = in->rules.table;
    bool has_fallbacks = false, has_any_key = false;
    field_target *targets = arena_alloc(in->memory, table->column_count + 1, sizeof *targets);

    all->field_of = arena_alloc(in->memory, table->column_count + 1, sizeof *all->field_of);
    if (arena_check(in->memory, err))
        return -1;
    for (size_t i = 0; i < keys->count; i++)
        name_map_put(&all->known, in->memory, NULL, keys->items[i],
                     in->named.items[i] ? (void *)in->named.items[i] : all);
    for (size_t i = 0; table->columns && i < table->column_count; i++) {
        const column_info *column = &table->columns[i];
        size_t key = 0;

        while (key < keys->count && in->named.items[key] != column)
            key++;

        const constant_field *part = path_fields_fill(&file->path, 0, &in->headers, column);
        bool has_key = key < keys->count;
        all->field_of[i] = part && !has_key                 ? FROM_PATH
                           : is_loaded(column, has_key, in) ? out->count
                                                            : JSON_NO_FIELD;
        if (all->field_of[i] != out->count)
            continue;
        targets[out->count] = named_fields_target(
            in, column, has_key ? arena_text(in->memory, keys->items[key]) : column->name);
        targets[out->count].missing = part ? part->text : NULL;
        has_fallbacks |= part != NULL;
        has_any_key |= has_key;
        out->items[out->count++] = column;
    }
    all->layout = (json_layout){targets, out->count, find_field, has_fallbacks};
    if (in->sql && in->first.records && !keys->count && !in->binding_plan && !in->headers.listed) {
        error_set(err, "the first lines have no keys for the SQL to read");
        return error_hint(err, "in JSON Lines, each line is one object, and ends with a line feed");
    }
    if (in->first.records && (!out->count || (keys->count && !has_any_key)))
        return error_set(err, "the first lines have no key for a column to load");
    return arena_check(in->memory, err);
}

/* The one column that can be loaded, if that is json or jsonb and no key names it. */
static const column_info *find_lone_column(const text_list *keys, const input_context *in)
{
    const column_info *column = in->columns.count == 1 ? in->columns.items[0] : NULL;
    field_target target = column ? named_fields_target(in, column, "") : (field_target){0};
    bool is_ignored;

    if (!target.is_json || target.is_array || !keys->count ||
        header_is_implied(&in->run->options->load))
        return NULL;
    for (size_t i = 0; i < keys->count; i++)
        if (header_match_name(&is_ignored, &in->headers, keys->items[i]) == column)
            return NULL;
    return column;
}

static int match_keys(column_list *out, json_fields *all, load_file *file, input_context *in,
                      error *err)
{
    text_list keys = {0};
    arena memory = {0};
    int status = sample_keys(&keys, &memory, file, in, err);

    if (status == 0 && (out->items[0] = find_lone_column(&keys, in))) {
        out->count = 1;
    } else if (status == 0) {
        in->headers.allows_unused_rules = true;
        status = named_fields_match(in, keys.items, keys.count, err) ||
                 lay_out(out, all, &keys, file, in, err);
    }
    arena_free(&memory);
    return status ? -1 : 0;
}

int json_fields_start(column_list *out, load_file *file, input_context *in, error *err)
{
    const char *whole = in->run->options->load.json_column;
    json_fields *all = arena_alloc(in->memory, 1, sizeof *all);

    if (!all)
        return error_no_memory(err);
    *all = (json_fields){.layout.count = 1, .headers = &in->headers, .added = &in->added};
    file->cutter.dialect.layout = all;
    out->count = 0;
    if (!whole)
        return match_keys(out, all, file, in, err);
    return columns_from_name(out, in->rules.table, "json-column", whole, err);
}
