/*
 * Where each row of a COPY came from. The server's errors count rows from the start of the COPY,
 * and a user needs the file and the line.
 */
#ifndef PGHAUL_COPY_LINE_MAP_H
#define PGHAUL_COPY_LINE_MAP_H

#include <stdio.h>

#include "formats/base/buffer.h"

/* From `row` on, until the next run, rows follow each other line by line. */
typedef struct line_run {
    uint64_t row; /* from 0 */
    uint64_t line;
    const char *file;
} line_run;

/* A zeroed map is empty. */
typedef struct line_map {
    buffer runs;
    FILE *spill; /* earlier runs, so that memory doesn't grow with the length of a COPY */
    bool lost;
} line_map;

/* Runs must come in the order of their rows. */
void line_map_add(line_map *map, line_run run);

/* False if the answer isn't known. Once asked, a map takes no more runs until it is cleared. */
bool line_map_find(line_run *out, line_map *map, uint64_t row);

void line_map_clear(line_map *map);
void line_map_free(line_map *map);

#endif
