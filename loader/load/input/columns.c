#include "loader/load/input/columns.h"

#include <string.h>
#include <strings.h>

#define LONGEST_LIST 800

void columns_all(column_list *out, const table_info *table)
{
    out->count = 0;
    for (size_t i = 0; i < table->column_count; i++)
        if (!table->columns[i].generated && !table->columns[i].is_optional)
            out->items[out->count++] = &table->columns[i];
}

bool columns_have(const column_list *list, size_t count, const column_info *column)
{
    for (size_t i = 0; i < count; i++)
        if (list->items[i] == column)
            return true;
    return false;
}

void columns_list_name(buffer *names, size_t *count, const char *name)
{
    bool is_full = names->length && names->data[names->length - 1] == '.';

    if (names->length + strlen(name) < LONGEST_LIST && !is_full)
        buffer_printf(names, "%s\"%s\"", *count ? ", " : "", name);
    else if (!is_full)
        buffer_puts(names, *count ? ", ..." : "...");
    ++*count;
}

int columns_fail_unknown(const table_info *table, buffer *names, size_t count, error *err)
{
    return error_set(err, "%s has no column%s %s", table->name, count == 1 ? "" : "s",
                     buffer_text(names));
}

int columns_require_all(const column_list *list, const table_info *table, error *err)
{
    buffer names = {0};
    size_t count = 0;

    for (const column_info *c = table->columns; c < table->columns + table->column_count; c++)
        if (!c->generated && !c->is_field && !columns_have(list, list->count, c))
            columns_list_name(&names, &count, c->name);
    if (count) {
        error_set(err, "the input has no field for column%s %s", count == 1 ? "" : "s",
                  buffer_text(&names));
        error_detail(err, "--require-all-columns asks for every column of %s", table->name);
    }
    buffer_free(&names);
    return count ? -1 : 0;
}

static int add_column(column_list *out, const column_info *column, error *err)
{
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

static int read_list(column_list *out, const table_info *table, const char *flag, const char *text,
                     bool allows_gaps, error *err)
{
    buffer name = {0}, unknown = {0};
    size_t unknown_count = 0;
    int status = 0;

    out->count = 0;
    for (const char *at = text; status == 0; at++) {
        at += strspn(at, " ");
        bool is_quoted = *at == '"';

        at = columns_read_name(&name, at);
        if (!at || (*at && *at != ',') || name.length == 0 || out->count == MAX_FIELDS) {
            status = error_usage(err, "--%s must be names with commas between them", flag);
            break;
        }
        const column_info *column = table_find_column(table, buffer_text(&name));
        if (!column && !is_quoted)
            column = find_in_any_case(table, buffer_text(&name));
        if (column)
            status = add_column(out, column, err);
        else if (allows_gaps && !is_quoted && strcmp(buffer_text(&name), "-") == 0)
            out->items[out->count++] = NULL;
        else
            columns_list_name(&unknown, &unknown_count, buffer_text(&name));
        if (!*at)
            break;
    }
    if (status == 0 && unknown_count) {
        status = columns_fail_unknown(table, &unknown, unknown_count, err);
        if (allows_gaps)
            error_hint(err, "to leave a field out, write - for it in --columns");
        else
            error_detail(err, "it is named in --%s", flag);
    }
    buffer_free(&name);
    buffer_free(&unknown);
    return status;
}

int columns_from_list(column_list *out, const table_info *table, const char *flag, const char *text,
                      error *err)
{
    return read_list(out, table, flag, text, false, err);
}

int columns_from_name(column_list *out, const table_info *table, const char *flag, const char *text,
                      error *err)
{
    if (columns_from_list(out, table, flag, text, err))
        return -1;
    return out->count == 1 ? 0 : error_usage(err, "--%s takes one column", flag);
}

int columns_for_fields(column_list *out, const table_info *table, const char *text, error *err)
{
    if (read_list(out, table, "columns", text, true, err))
        return -1;
    for (size_t i = 0; i < out->count; i++)
        if (out->items[i])
            return 0;
    return error_usage(err, "--columns leaves no field to load");
}
