#include "loader/copy/line_map.h"

#include <string.h>

#define SPILL_AT ((size_t)1024 * 1024)

void line_map_add(line_map *map, line_run run)
{
    if (map->runs.length >= SPILL_AT) {
        if (!map->spill && !map->lost)
            map->spill = tmpfile();
        if (!map->spill || fwrite(map->runs.data, map->runs.length, 1, map->spill) != 1)
            map->lost = true;
        map->runs.length = 0;
    }
    buffer_append(&map->runs, &run, sizeof run);
}

bool line_map_find(line_run *out, line_map *map, uint64_t row)
{
    line_run run;

    *out = (line_run){0};
    if (map->lost || map->runs.broken || (map->spill && fseek(map->spill, 0, SEEK_SET)))
        return false;
    while (map->spill && fread(&run, sizeof run, 1, map->spill) == 1 && run.row <= row)
        *out = run;
    for (size_t at = 0; at < map->runs.length; at += sizeof run) {
        memcpy(&run, map->runs.data + at, sizeof run);
        if (run.row <= row)
            *out = run;
    }
    out->line += row - out->row;
    out->row = row;
    return out->file && !(map->spill && ferror(map->spill));
}

void line_map_clear(line_map *map)
{
    if (map->spill)
        fclose(map->spill);
    map->spill = NULL;
    map->lost = false;
    buffer_clear(&map->runs);
}

void line_map_free(line_map *map)
{
    line_map_clear(map);
    buffer_free(&map->runs);
}
