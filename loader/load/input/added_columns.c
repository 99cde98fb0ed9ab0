#include "loader/load/input/added_columns.h"

#include <string.h>

#include "formats/stream/utf8.h"

static const char *copy_with_slack(arena *memory, const char *text)
{
    size_t size = strlen(text) + 1;
    char *copy = arena_alloc(memory, size + BUFFER_SLACK, 1);

    return copy ? memcpy(copy, text, size) : "";
}

int added_columns_parse(added_columns *out, arena *memory, const load_options *given, error *err)
{
    *out = (added_columns){arena_alloc(memory, given->values.count + 2, sizeof *out->items), 0};
    if (!out->items)
        return error_no_memory(err);
    for (size_t i = 0; i < given->values.count; i++) {
        const char *pair = given->values.items[i];
        size_t length = strcspn(pair, "=");

        out->items[out->count++] =
            (added_column){.kind = ADDED_VALUE,
                           .flag = "value",
                           .name = arena_slice(memory, pair, length),
                           .text = copy_with_slack(memory, pair + length + 1)};
    }
    if (given->file_column)
        out->items[out->count++] =
            (added_column){.kind = ADDED_FILE, .flag = "file-column", .name = given->file_column};
    if (given->line_column)
        out->items[out->count++] =
            (added_column){.kind = ADDED_LINE, .flag = "line-column", .name = given->line_column};
    return arena_check(memory, err);
}

int added_columns_resolve(added_columns *all, const table_info *table, column_list *scratch,
                          error *err)
{
    for (added_column *item = all->items; item < all->items + all->count; item++) {
        if (columns_from_name(scratch, table, item->flag, item->name, err))
            return -1;

        const added_column *other = added_columns_find(all, scratch->items[0]);
        if (other)
            return error_usage(err, "column \"%s\" is filled by --%s, and again by --%s",
                               other->column->name, other->flag, item->flag);
        item->column = scratch->items[0];
    }
    return 0;
}

const added_column *added_columns_find(const added_columns *all, const column_info *column)
{
    for (size_t i = 0; column && i < all->count; i++)
        if (all->items[i].column == column)
            return &all->items[i];
    return NULL;
}

void added_columns_leave_out(column_list *list, const added_columns *all)
{
    size_t kept = 0;

    for (size_t i = 0; i < list->count; i++)
        if (!added_columns_find(all, list->items[i]))
            list->items[kept++] = list->items[i];
    list->count = kept;
}

/* A value is sent among the file's own bytes, and is read in their character set. */
static int check_charset(const added_column *item, const char *text, const char *encoding,
                         error *err)
{
    size_t length = strlen(text);

    if (ascii_length(text, length) == length || strcmp(encoding, "UTF8") == 0 ||
        strcmp(encoding, "SQL_ASCII") == 0)
        return 0;
    error_set(err, "the text of --%s for \"%s\" is not ASCII, so it can't join rows in %s",
              item->flag, item->column->name, encoding);
    return error_hint(err, "convert the files to UTF-8");
}

int added_columns_apply(column_list *list, dialect *d, const added_columns *all, const char *file,
                        const char *encoding, arena *memory, error *err)
{
    if (!all->count)
        return 0;
    if (list->count + all->count > MAX_FIELDS)
        return error_set(err, "the input has more than %zu fields", MAX_FIELDS - all->count);

    constant_field *fields = arena_alloc(memory, all->count, sizeof *fields);
    if (!fields)
        return error_no_memory(err);
    d->added = fields;
    for (const added_column *item = all->items; item < all->items + all->count; item++) {
        if (columns_have(list, list->count, item->column)) {
            error_set(err, "column \"%s\" is filled by --%s, but the input has it too",
                      item->column->name, item->flag);
            return error_hint(err, "leave the input's field out with --ignore-column");
        }
        list->items[list->count++] = item->column;
        if (item->kind == ADDED_LINE) {
            d->adds_line = true;
            continue;
        }

        const char *text = item->kind == ADDED_FILE ? copy_with_slack(memory, file) : item->text;
        if (check_charset(item, text, encoding, err))
            return -1;
        fields[d->added_count++] = (constant_field){item->column->name, text, strlen(text)};
    }
    return arena_check(memory, err);
}
