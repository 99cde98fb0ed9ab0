/*
 * The inputs that a load's paths stand for: a file is one, and a folder, a prefix, a zip file or a
 * tar file is all the files in it.
 */
#ifndef PGHAUL_RUN_INPUT_LIST_H
#define PGHAUL_RUN_INPUT_LIST_H

#include "formats/stream/input.h"
#include "loader/run/run.h"

/* A zeroed list is empty. It doesn't change once it is open. */
typedef struct input_list {
    input *items; /* in the order of the paths, and within a folder in that of their names' bytes */
    size_t count;
    text_list unloaded; /* for --tables: folders and hidden files that may have given no item */
    arena memory;
    struct opened_packed *packed; /* the zip and tar files whose members are among the items */
    bool has_failed;
    error failure;
} input_list;

/* A path that can't be listed is no error yet, since a run whose --id is finished needs no input.
 */
void input_list_open(input_list *out, run *r);

/* The same for just one path. */
void input_list_open_path(input_list *out, run *r, const char *path);

/* Only while the list is being opened. */
int input_list_add(input_list *list, const input *found, error *err);

/* Fails if a path could not be listed. */
int input_list_check(const input_list *list, error *err);

/* Whether a folder's load passes over a file or subfolder of this name, such as _SUCCESS. */
bool input_list_hides(const char *name);

/* Accepts a zeroed list. */
void input_list_close(input_list *list);

#endif
