#include "loader/load/input/path_fields.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#define HIVE_NULL "__HIVE_DEFAULT_PARTITION__"

/* Writers escape with %XX what a file's name can't hold. Anything else stays as it is. */
static const char *unescape(arena *memory, const char *at, const char *end)
{
    char *text = arena_alloc(memory, (size_t)(end - at) + BUFFER_SLACK, 1);

    for (char *out = text; out && at < end; out++) {
        bool is_escape = end - at >= 3 && *at == '%' && isxdigit((unsigned char)at[1]) &&
                         isxdigit((unsigned char)at[2]) && (at[1] != '0' || at[2] != '0');

        *out = (char)(is_escape ? strtol((char[]){at[1], at[2], '\0'}, NULL, 16) : *at);
        at += is_escape ? 3 : 1;
    }
    return text ? text : "";
}

/* Of two folders with one key, the inner counts. */
static void add_field(path_fields *all, arena *memory, constant_field found, bool is_given)
{
    for (size_t i = 0; i < all->count; i++) {
        if (strcmp(all->items[i].name, found.name) == 0) {
            all->items[i] = found;
            return;
        }
    }

    constant_field *items = arena_extend(memory, all->items, all->count, sizeof *items);
    if (!items)
        return;
    items[all->count++] = found;
    all->items = items;
    all->given_count += is_given;
}

/* Whether the rest of a path, from a slash on, goes back out of the folder before it. */
static bool leads_out(const char *rest)
{
    int depth = 0;

    for (const char *end; depth >= 0 && (end = strchr(rest + 1, '/')); rest = end)
        depth +=
            strncmp(rest, "/../", 4) == 0 ? -1 : end > rest + 1 && strncmp(rest, "/./", 3) != 0;
    return depth < 0;
}

void path_fields_parse(path_fields *out, arena *memory, const input *from, const dialect *d)
{
    *out = (path_fields){0};
    if (!from->root_length && !dialect_names_fields(d))
        return;
    for (const char *at = from->name, *end; (end = strchr(at, '/')); at = end + 1) {
        const char *equals = memchr(at, '=', (size_t)(end - at));

        if (!equals || equals == at || leads_out(end))
            continue;

        const char *text = unescape(memory, equals + 1, end);
        bool is_null = strcmp(text, HIVE_NULL) == 0;
        add_field(out, memory,
                  (constant_field){unescape(memory, at, equals), is_null ? NULL : text,
                                   is_null ? 0 : strlen(text)},
                  !from->root_length || at < from->name + from->root_length);
    }
}

const constant_field *path_fields_fill(const path_fields *all, size_t first, const header_reader *h,
                                       const column_info *column)
{
    bool is_ignored;

    for (size_t i = first; i < all->count; i++)
        if (header_match_name(&is_ignored, h, all->items[i].name) == column)
            return &all->items[i];
    return NULL;
}

void path_fields_apply(column_list *list, dialect *d, path_fields *all, header_reader *h)
{
    size_t kept = 0;

    for (size_t i = 0; i < all->count && list->count < MAX_FIELDS; i++) {
        bool is_ignored;
        const column_info *column = header_match_name(&is_ignored, h, all->items[i].name);

        if (!column && !is_ignored && i >= all->given_count)
            columns_list_name(&h->unknown, &h->unknown_count, all->items[i].name);
        if (!column || column->generated || columns_have(list, list->count, column))
            continue;
        list->items[list->count++] = column;
        all->items[kept++] = all->items[i];
    }
    d->constants = all->items;
    d->constant_count = all->count = kept;
}
