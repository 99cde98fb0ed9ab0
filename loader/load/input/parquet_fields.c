#include <stdlib.h>

#include "formats/parquet/reader.h"
#include "loader/load/detect/named_format.h"
#include "loader/load/input/named_fields.h"

static int match_columns(input_context *in, const parquet_node *root, error *err)
{
    const char **names = (const char **)calloc(root->child_count + 1, sizeof(const char *));

    if (!names)
        return error_no_memory(err);
    for (size_t i = 0; i < root->child_count; i++)
        names[i] = root->children[i].name;

    int status = named_fields_match(in, names, root->child_count, err);
    free((void *)names);
    return status;
}

static int check_listed(const column_list *found, const load_file *file, input_context *in,
                        error *err)
{
    const column_list *listed = in->headers.listed;

    for (size_t i = 0; listed && i < listed->count; i++) {
        const column_info *column = listed->items[i];

        if (column && !columns_have(found, found->count, column) &&
            !path_fields_fill(&file->path, 0, &in->headers, column))
            return error_set(err, "--columns names \"%s\", which is not in the file", column->name);
    }
    return found->count ? 0 : error_set(err, "the file has no column to load");
}

/* The columns are read in the table's order, so that a record can be sent as it is. */
int parquet_fields_start(column_list *out, load_file *file, input_context *in, const input *from,
                         error *err)
{
    const table_info *table = in->rules.table;
    const run *r = in->run;

    if (parquet_reader_open(&file->parquet, named_format_input(file->stream, from),
                            options_record_limit(r->options), r->stop_fds[0], err))
        return -1;

    const parquet_node *root = &parquet_reader_footer(file->parquet)->root;
    if (match_columns(in, root, err))
        return -1;

    parquet_layout *layout = arena_alloc(in->memory, 1, sizeof *layout);
    field_target *targets = arena_alloc(in->memory, in->named.count + 1, sizeof *targets);
    size_t *numbers = arena_alloc(in->memory, in->named.count + 1, sizeof *numbers);
    if (arena_check(in->memory, err))
        return -1;
    out->count = 0;
    for (const column_info *column = table->columns; column < table->columns + table->column_count;
         column++) {
        size_t i = 0;

        while (i < in->named.count && in->named.items[i] != column)
            i++;
        if (i == in->named.count)
            continue;
        if (column->is_field &&
            expressions_declare_type(in->sql, in->memory, column,
                                     parquet_type_name(in->memory, &root->children[i]),
                                     in->binding_plan != NULL, err))
            return -1;
        if (in->column_rules[column - table->columns].format.text &&
            root->children[i].type >= LOGICAL_DATE && root->children[i].type <= LOGICAL_TIMESTAMP)
            return error_usage(err,
                               "--column-format names \"%s\", which has dates or times already",
                               column->name);
        numbers[out->count] = i;
        targets[out->count] =
            named_fields_target(in, column, arena_text(in->memory, root->children[i].name));
        out->items[out->count++] = column;
    }
    *layout = (parquet_layout){targets, out->count};
    file->cutter.dialect.layout = layout;
    file->cutter.reader = file->parquet;
    return check_listed(out, file, in, err)
               ? -1
               : parquet_reader_select(file->parquet, numbers, layout, &in->pool.pool, err);
}
