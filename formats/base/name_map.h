/* A hash table from a name, or a schema and a name, to a pointer. A zeroed map is empty. */
#ifndef PGHAUL_BASE_NAME_MAP_H
#define PGHAUL_BASE_NAME_MAP_H

#include "formats/base/arena.h"

typedef struct name_map {
    struct name_slot *slots;
    size_t capacity, count;
} name_map;

/* `schema` may be NULL, which is the same as "". Returns NULL for a name that isn't there. */
void *name_map_get(const name_map *map, const char *schema, const char *name);

/* The names are copied into `memory`, which holds the map too. It breaks if it runs out. */
void name_map_put(name_map *map, arena *memory, const char *schema, const char *name, void *value);

#endif
