#include "loader/load/modes/infer_computed.h"

#include <string.h>

#include "loader/load/modes/compute.h"
#include "loader/load/modes/infer_names.h"

/* The fields that are ignored but read have to be inferred too, and are taken out afterwards. */
static void split_ignored(text_list *unread, text_list *read, const input_context *in)
{
    const text_list *ignored = &in->run->options->load.ignored_columns;

    for (size_t i = 0; i < ignored->count; i++)
        text_list_add(expressions_read_ignored(in->sql, in->memory, ignored->items[i]) ? read
                                                                                       : unread,
                      in->memory, ignored->items[i]);
}

/* *out is the table's count of columns if there is none of that name. */
static int find_place(size_t *out, const char **name, const inferred_table *table,
                      const expression *item, arena *memory, error *err)
{
    buffer own = {0};
    const char *rest = columns_read_name(&own, item->name + strspn(item->name, " "));

    *name = arena_text(memory, buffer_text(&own));
    buffer_free(&own);
    for (*out = 0; *out < table->count && names_compare(table->names[*out], *name) > LIKE_BUT_CASE;)
        ++*out;
    return !rest || *rest || !**name ? error_usage(err, "--expr takes one column") : 0;
}

/* The fields, as the load will show them to the SQL. One that is to be no column has no type left.
 */
static int describe_fields(copy_plan *out, inferred_table *table, const text_list *ignored,
                           const input_context *in, error *err)
{
    column_info *fields = arena_alloc(in->memory, table->count + 1, sizeof *fields);

    *out = (copy_plan){.columns = arena_alloc(in->memory, table->count + 1, sizeof *out->columns),
                       .column_count = table->count};
    if (arena_check(in->memory, err))
        return -1;
    for (size_t i = 0; i < table->count; i++) {
        fields[i] = (column_info){.name = table->names[i], .type_name = table->types[i]};
        out->columns[i].info = &fields[i];
        if (names_find_alike(ignored, table->names[i])) {
            const char *spelling = expressions_find_name(in->sql, table->names[i]);

            fields[i].name = spelling ? spelling : table->names[i];
            fields[i].is_field = true;
            table->types[i] = NULL;
        }
    }
    for (size_t i = 0, place; i < in->sql->count; i++) {
        const char *name;

        if (find_place(&place, &name, table, &in->sql->items[i], in->memory, err))
            return -1;
        fields[place].is_field = true;
    }
    for (size_t i = 0; i < table->count; i++) {
        if (fields[i].is_field && !table->is_from_parquet)
            fields[i].type_name = "text";
        if (fields[i].is_field)
            table->choices[i] = 0;
    }
    return 0;
}

static int add_expression(inferred_table *table, const expression *item, const copy_plan *fields,
                          arena *memory, pg_conn *conn, error *err)
{
    const char *name;
    size_t place;

    if (find_place(&place, &name, table, item, memory, err))
        return -1;
    if (place == MOST_COLUMNS)
        return error_set(err, "a table can have at most %d columns", MOST_COLUMNS);
    if (place == table->count)
        table->names[table->count++] = name;
    return compute_find_type(&table->types[place], memory, item, fields, conn, err);
}

static void drop_untyped(inferred_table *table)
{
    size_t kept = 0;

    for (size_t i = 0; i < table->count; i++) {
        unsigned choice = table->choices[i];

        table->choices[i] = 0;
        if (!table->types[i])
            continue;
        table->names[kept] = table->names[i];
        table->types[kept] = table->types[i];
        table->choices[kept++] = choice;
    }
    table->count = kept;
}

int infer_computed_table(inferred_table *out, input_context *in, const charset *assumed,
                         pg_conn *conn, error *err)
{
    load_options given = in->run->options->load;
    text_list ignored = {0};
    copy_plan fields;

    given.header |= header_is_implied(&given);
    given.ignored_columns = (text_list){0};
    split_ignored(&given.ignored_columns, &ignored, in);
    if (infer_table(out, in, &given, assumed, err) ||
        describe_fields(&fields, out, &ignored, in, err))
        return -1;
    for (size_t i = 0; i < in->sql->count; i++)
        if (add_expression(out, &in->sql->items[i], &fields, in->memory, conn, err))
            return -1;
    drop_untyped(out);
    return 0;
}
