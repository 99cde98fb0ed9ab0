/* The folders named KEY=VALUE in a file's path, as Hive and Spark write them, which fill columns.
 */
#ifndef PGHAUL_LOAD_INPUT_PATH_FIELDS_H
#define PGHAUL_LOAD_INPUT_PATH_FIELDS_H

#include "formats/stream/input.h"
#include "loader/load/input/header.h"

typedef struct path_fields {
    constant_field *items; /* in the path's order, with no key twice */
    size_t count;
    size_t given_count; /* how many of the first are in the part of the path that the user wrote */
} path_fields;

/* A file of CSV or text has none unless it was found in a folder. The caller checks `memory`. */
void path_fields_parse(path_fields *out, arena *memory, const input *from, const dialect *d);

/* The field for that column, among those from number `first` on; or NULL. */
const constant_field *path_fields_fill(const path_fields *all, size_t first, const header_reader *h,
                                       const column_info *column);

/*
 * Makes those whose columns the list lacks the dialect's constants, and adds their columns to the
 * list. Keys that have no column join the reader's unknown names, unless the user wrote them.
 */
void path_fields_apply(column_list *list, dialect *d, path_fields *all, header_reader *h);

#endif
