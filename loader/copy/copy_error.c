#include "loader/copy/copy_error.h"

#include <stdlib.h>
#include <string.h>

#include "loader/pg/citus.h"
#include "loader/pg/sqlstate.h"

/*
 * The context ends with a line such as `COPY t, line 5, column x: "value"`, which the server may
 * have translated. Every language keeps the table, the number and the column in that order.
 */
static const char *after_table_name(const char *context, const char *table)
{
    size_t length = strlen(table);

    for (const char *at = strstr(context, "COPY "); at; at = strstr(at + 1, "COPY "))
        if ((at == context || at[-1] == '\n') && strncmp(at + 5, table, length) == 0)
            return at + 5 + length;

    const char *line = strstr(context, "COPY");
    while (line && line > context && line[-1] != '\n')
        line--;
    const char *name = line ? strstr(line, table) : NULL;
    return name ? name + length : NULL;
}

/* `text` is what follows the row's number. The longest name that ends the phrase wins. */
static void name_column(error *err, const char *text, const copy_plan *plan)
{
    size_t longest = 0;

    if (*text == ':')
        return;
    for (size_t i = 0; i < plan->column_count; i++) {
        const char *name = plan->columns[i].info->name;
        size_t length = strlen(name);
        const char *phrase_end = text + strcspn(text, ":");

        for (const char *at = strstr(text, name); at && at <= phrase_end; at = strstr(at + 1, name))
            if (at > text && at[-1] == ' ' && strchr(":", at[length]) && length > longest) {
                longest = length;
                error_column(err, name);
            }
    }
}

/* A key's detail begins `Key (a, b)=(`. */
static void name_key_columns(error *err)
{
    const char *open = strchr(err->detail, '(');
    const char *close = open ? strstr(open, ")=(") : NULL;

    if (!close || !sqlstate_in_class(err->sqlstate, SQLCLASS_CONSTRAINT) ||
        sqlstate_is(err, SQLSTATE_CHECK_VIOLATION))
        return;
    if (open[1] == '"' && memchr(open + 2, '"', (size_t)(close - open - 1)) == close - 1) {
        open++;
        close--;
    }
    snprintf(err->column, sizeof err->column, "%.*s", (int)(close - open - 1), open + 1);
}

/* The detail ends with the failing row, in parentheses. Our own values have no commas. */
static void cut_own_values(error *err, const copy_plan *plan)
{
    char *end = strrchr(err->detail, ')');

    if (!sqlstate_is(err, SQLSTATE_NOT_NULL) && !sqlstate_is(err, SQLSTATE_CHECK_VIOLATION))
        return;
    for (int left = plan->is_numbered + plan->keeps_record; end && left; left--) {
        char *comma = end;

        while (comma > err->detail && *comma != ',')
            comma--;
        if (*comma != ',' || strlen(end) > strlen(")."))
            return;
        end = memmove(comma, end, strlen(end) + 1);
    }
}

void copy_error_hide_staging_table(error *err, const copy_plan *plan)
{
    char message[sizeof err->message];
    const char *at = strstr(err->message, plan->staging_bare_name);

    if (!at)
        return;
    cut_own_values(err, plan);
    snprintf(message, sizeof message, "%.*s%s%s", (int)(at - err->message), err->message,
             plan->table->bare_name, at + strlen(plan->staging_bare_name));
    memcpy(err->message, message, sizeof message);
}

uint64_t copy_error_row(error *err, const char *context, const copy_plan *plan)
{
    const char *at = after_table_name(context, plan->staging_bare_name ? plan->staging_bare_name
                                                                       : plan->table->bare_name);
    char *end = NULL;
    uint64_t number = 0;

    if (plan->table->is_distributed && !plan->staging_bare_name && !citus_mend_error(err, context))
        at = NULL;
    if (at) {
        at += strcspn(at, "0123456789\n");
        if (*at != '\n')
            number = strtoull(at, &end, 10);
    }
    if (plan->staging_bare_name)
        copy_error_hide_staging_table(err, plan);
    if (number && !err->column[0])
        name_column(err, end, plan);
    if (!err->column[0])
        name_key_columns(err);
    return number;
}

void copy_error_locate(error *err, const char *context, const copy_plan *plan, line_map *lines,
                       uint64_t rows)
{
    uint64_t number = copy_error_row(err, context, plan);
    line_run first;
    line_run last;

    if (number > 0 && number <= rows) {
        if (line_map_find(&first, lines, number - 1))
            error_at(err, first.file, first.line);
    } else if (rows > 0 && line_map_find(&first, lines, 0) &&
               line_map_find(&last, lines, rows - 1) && first.file == last.file) {
        /* Foreign keys and AFTER triggers are checked when the COPY ends, and name no row. */
        error_at(err, first.file, rows == 1 ? first.line : 0);
    }
}

static void convert_part(char *part, size_t size, const charset *from)
{
    buffer text = {0};

    charset_append_utf8(&text, from, part, strlen(part));
    if (!text.broken)
        snprintf(part, size, "%s", buffer_text(&text));
    buffer_free(&text);
}

void copy_error_to_utf8(error *err, const charset *from)
{
    convert_part(err->message, sizeof err->message, from);
    convert_part(err->detail, sizeof err->detail, from);
    convert_part(err->hint, sizeof err->hint, from);
    convert_part(err->object, sizeof err->object, from);
    convert_part(err->column, sizeof err->column, from);
}
