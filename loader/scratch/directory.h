/*
 * A private directory of plain files, for as long as a run needs them. Its owner holds a lock on
 * it, so one whose lock is free was left by a killed run, and is removed when the next is made.
 */
#ifndef PGHAUL_SCRATCH_DIRECTORY_H
#define PGHAUL_SCRATCH_DIRECTORY_H

#include "formats/base/error.h"

/* A zeroed one has not been made. */
typedef struct scratch_directory {
    char *path;
    int fd;
} scratch_directory;

int scratch_directory_create(scratch_directory *out, const char *parent, error *err);

/* Makes a new file, for the caller to write and close. A name with a slash is refused. */
int scratch_directory_add(int *fd, const scratch_directory *directory, const char *name,
                          error *err);

/* Zeroes `directory`, even on failure. */
int scratch_directory_remove(scratch_directory *directory, error *err);

#endif
