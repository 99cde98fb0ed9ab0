#include "formats/base/name_map.h"

#include <string.h>
#include <xxhash.h>

#define FIRST_CAPACITY 16

typedef struct name_slot {
    const char *schema, *name; /* an empty slot has no name */
    void *value;
} name_slot;

/* The map is never more than half full, so the search ends. */
static name_slot *find_slot(const name_map *map, const char *schema, const char *name)
{
    uint64_t hash = XXH3_64bits_withSeed(name, strlen(name), XXH3_64bits(schema, strlen(schema)));

    for (;; hash++) {
        name_slot *slot = &map->slots[hash & (map->capacity - 1)];

        if (!slot->name || (strcmp(slot->name, name) == 0 && strcmp(slot->schema, schema) == 0))
            return slot;
    }
}

void *name_map_get(const name_map *map, const char *schema, const char *name)
{
    return map->count ? find_slot(map, schema ? schema : "", name)->value : NULL;
}

static bool grow(name_map *map, arena *memory)
{
    name_map larger = {NULL, map->capacity ? map->capacity * 2 : FIRST_CAPACITY, map->count};

    larger.slots = arena_alloc(memory, larger.capacity, sizeof *larger.slots);
    if (!larger.slots)
        return false;
    for (size_t i = 0; i < map->capacity; i++)
        if (map->slots[i].name)
            *find_slot(&larger, map->slots[i].schema, map->slots[i].name) = map->slots[i];
    *map = larger;
    return true;
}

void name_map_put(name_map *map, arena *memory, const char *schema, const char *name, void *value)
{
    if (map->count * 2 >= map->capacity && !grow(map, memory))
        return;

    name_slot *slot = find_slot(map, schema ? schema : "", name);
    if (!slot->name) {
        slot->schema = arena_text(memory, schema ? schema : "");
        slot->name = arena_text(memory, name);
        map->count++;
    }
    slot->value = value;
}
