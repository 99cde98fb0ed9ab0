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

static int add_column(column_list *out, const table_info *table, const column_info *column,
                      const char *name, error *err)
{
    if (!column)
        return error_set(err, "%s has no column \"%s\"", table->name, name);
    if (column->generated)
        return error_set(err, "column \"%s\" is generated, and can't be loaded", column->name);
    for (size_t i = 0; i < out->count; i++)
        if (out->items[i] == column)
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

/* Reads one name of a list, and returns what follows it, or NULL if a quote is left open. */
static const char *read_name(buffer *name, const char *at)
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

        at = read_name(&name, at);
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

/* Leaves the field's text in `name`. */
static const column_info *match_field(buffer *name, const table_info *table, const field *value,
                                      const charset *from)
{
    const char *text = value->text;
    size_t length = value->length;

    buffer_clear(name);
    charset_append_utf8(name, from, text, length);

    const column_info *column = table_find_column(table, buffer_text(name));
    if (column)
        return column;
    for (; length && (*text == ' ' || *text == '\t'); length--)
        text++;
    while (length && (text[length - 1] == ' ' || text[length - 1] == '\t'))
        length--;
    buffer_clear(name);
    charset_append_utf8(name, from, text, length);
    column = table_find_column(table, buffer_text(name));
    return column ? column : find_in_any_case(table, buffer_text(name));
}

int columns_from_header(column_list *out, const table_info *table, const row *header,
                        const charset *from, error *err)
{
    buffer name = {0};
    int status = header->fault == FAULT_NONE ? 0 : row_explain_fault(header, err);

    /* A header of more than MAX_FIELDS names must have a wrong one before that. */
    out->count = 0;
    for (size_t i = 0; status == 0 && i < header->count; i++) {
        const column_info *column = match_field(&name, table, &header->fields[i], from);

        status = add_column(out, table, column, buffer_text(&name), err);
    }
    buffer_free(&name);
    return status;
}

first_record columns_judge(const table_info *table, const row *first, const charset *from)
{
    buffer name = {0};
    size_t names = 0;
    bool has_value = false;

    if (first->fault != FAULT_NONE || first->count > MAX_FIELDS)
        return FIRST_IS_DATA;
    for (size_t i = 0; i < first->count; i++) {
        if (match_field(&name, table, &first->fields[i], from))
            names++;
        else if (first->fields[i].kind == FIELD_NULL || strspn(buffer_text(&name), "+-0123456789"))
            has_value = true;
    }
    buffer_free(&name);
    if (names == first->count)
        return FIRST_IS_HEADER;
    return names * 2 >= first->count && !has_value ? FIRST_IS_UNCLEAR : FIRST_IS_DATA;
}
