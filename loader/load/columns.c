#include "loader/load/columns.h"

#include <string.h>
#include <strings.h>

void columns_all(column_list *out, const table_info *table)
{
    out->count = 0;
    for (size_t i = 0; i < table->column_count; i++)
        if (!table->columns[i].generated)
            out->items[out->count++] = &table->columns[i];
}

bool columns_have(const column_list *list, size_t count, const column_info *column)
{
    for (size_t i = 0; i < count; i++)
        if (list->items[i] == column)
            return true;
    return false;
}

static int add_column(column_list *out, const table_info *table, const column_info *column,
                      const char *name, error *err)
{
    if (!column)
        return error_set(err, "%s has no column \"%s\"", table->name, name);
    if (column->generated)
        return error_set(err, "column \"%s\" is generated, and can't be loaded", column->name);
    if (columns_have(out, out->count, column))
        return error_set(err, "column \"%s\" is named twice", column->name);
    out->items[out->count++] = column;
    return 0;
}

/* The one column that differs from `name` only in letter case, or NULL. */
static const column_info *find_in_any_case(const table_info *table, const char *name)
{
    const column_info *found = NULL;

    for (size_t i = 0; i < table->column_count; i++) {
        if (strcasecmp(table->columns[i].name, name) != 0)
            continue;
        if (found)
            return NULL;
        found = &table->columns[i];
    }
    return found;
}

const char *columns_read_name(buffer *name, const char *at)
{
    buffer_clear(name);
    if (*at != '"') {
        for (; *at && *at != ','; at++)
            buffer_putc(name, (char)(*at >= 'A' && *at <= 'Z' ? *at | 0x20 : *at));
        while (name->length && name->data[name->length - 1] == ' ')
            name->length--;
        return at;
    }
    for (at++; *at; at++) {
        if (*at == '"' && *++at != '"')
            return at + strspn(at, " ");
        buffer_putc(name, *at);
    }
    return NULL;
}

int columns_from_list(column_list *out, const table_info *table, const char *text, error *err)
{
    buffer name = {0};
    int status = 0;

    out->count = 0;
    for (const char *at = text; status == 0; at++) {
        at += strspn(at, " ");
        bool is_quoted = *at == '"';

        at = columns_read_name(&name, at);
        if (!at || (*at && *at != ',') || name.length == 0) {
            status = error_usage(err, "--columns must be names with commas between them");
            break;
        }
        const column_info *column = table_find_column(table, buffer_text(&name));
        if (!column && !is_quoted)
            column = find_in_any_case(table, buffer_text(&name));
        status = add_column(out, table, column, buffer_text(&name), err);
        if (!*at)
            break;
    }
    buffer_free(&name);
    return status;
}
