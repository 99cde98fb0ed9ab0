/* Tells whether a regular file still has the content that it had. */
#ifndef PGHAUL_STREAM_VERSION_H
#define PGHAUL_STREAM_VERSION_H

#include <stdbool.h>
#include <stdint.h>
#include <sys/stat.h>

#include "formats/base/error.h"

/*
 * The time of the last change of status is left out, since a rename, a new link or a chmod moves it
 * and leaves the content alone. The version of anything but a regular file is all zeros.
 */
typedef struct file_version {
    bool is_regular;
    uint64_t device, inode, size;
    struct timespec modified;
} file_version;

file_version file_version_of(const struct stat *status);

/* Fails, saying what became of the file, unless the two are the same. */
int file_version_compare(const file_version *before, const file_version *now, error *err);

/*
 * The same for an open file. A write sets the file's time before its bytes can be read, so a check
 * after a read vouches for what that read gave.
 */
int file_version_check(const file_version *before, int fd, error *err);

#endif
