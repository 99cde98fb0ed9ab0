/* Visits everything under a directory. */
#ifndef PGHAUL_SCRATCH_TREE_H
#define PGHAUL_SCRATCH_TREE_H

#include <sys/stat.h>

#include "formats/base/error.h"

/* `name` is the end of `path`, after the root and its slash. */
typedef int (*tree_visitor)(void *context, const char *path, const char *name,
                            const struct stat *status, error *err);

/* A directory comes before its entries. No link below the root is followed. */
int tree_walk(const char *root, tree_visitor visit, void *context, error *err);

/* The bytes in its regular files, as far as they can be counted while it changes. */
uint64_t tree_size(const char *root);

#endif
