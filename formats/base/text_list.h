/* Strings in an arena. A zeroed list is empty. */
#ifndef PGHAUL_BASE_TEXT_LIST_H
#define PGHAUL_BASE_TEXT_LIST_H

#include <string.h>

#include "formats/base/arena.h"

typedef struct text_list {
    const char **items;
    size_t count;
} text_list;

/* Keeps `text` itself, not a copy. Running out of memory breaks the arena. */
static inline void text_list_add(text_list *list, arena *memory, const char *text)
{
    const char **items = arena_extend(memory, (void *)list->items, list->count, sizeof *items);

    if (items) {
        items[list->count++] = text;
        list->items = items;
    }
}

static inline bool text_list_has(const text_list *list, const char *text)
{
    for (size_t i = 0; i < list->count; i++)
        if (strcmp(list->items[i], text) == 0)
            return true;
    return false;
}

#endif
