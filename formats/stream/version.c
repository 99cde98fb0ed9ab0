#include "formats/stream/version.h"

#include <errno.h>
#include <inttypes.h>

#include "formats/base/portable.h"

file_version file_version_of(const struct stat *status)
{
    if (!S_ISREG(status->st_mode))
        return (file_version){0};
    return (file_version){.is_regular = true,
                          .device = (uint64_t)status->st_dev,
                          .inode = (uint64_t)status->st_ino,
                          .size = (uint64_t)status->st_size,
                          .modified = modified_at(status)};
}

/* A file that has grown may have been rewritten too, and is at best unfinished. */
static int compare_content(const file_version *before, const file_version *now, error *err)
{
    if (now->size == before->size && now->modified.tv_sec == before->modified.tv_sec &&
        now->modified.tv_nsec == before->modified.tv_nsec)
        return 0;
    error_set(err, "the file changed while it was being read");
    if (now->size == before->size)
        error_detail(err, "it has the same size, but another modification time");
    else
        error_detail(err, "it had %" PRIu64 " bytes, and now has %" PRIu64, before->size,
                     now->size);
    return error_hint(err, "wait until the program that writes it has finished");
}

int file_version_compare(const file_version *before, const file_version *now, error *err)
{
    if (now->device == before->device && now->inode == before->inode)
        return compare_content(before, now, err);
    error_set(err, "the file changed while it was being read");
    return error_detail(err, "another file took its name between two readings");
}

int file_version_check(const file_version *before, int fd, error *err)
{
    struct stat status;

    if (!before->is_regular)
        return 0;
    if (fstat(fd, &status) < 0)
        return error_system(err, errno, "could not examine the input");

    file_version now = file_version_of(&status);
    return compare_content(before, &now, err);
}
