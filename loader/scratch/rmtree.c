#include "loader/scratch/rmtree.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* Far deeper than a data directory, and shallow enough for any stack. */
enum {
    DEPTH_LIMIT = 64
};

static int unlink_entry(int parent, const char *name, int flags)
{
    return unlinkat(parent, name, flags) == 0 || errno == ENOENT ? 0 : errno;
}

/* Returns 0, or the errno of the first failure. */
static int remove_entry(int parent, const char *name, int depth)
{
    if (depth > DEPTH_LIMIT)
        return ELOOP;
    int fd = openat(parent, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    if (fd < 0)
        return unlink_entry(parent, name, 0);

    /* A physical drill makes pg_tblspc read-only. */
    fchmod(fd, 0700);

    DIR *directory = fdopendir(fd);
    int failure = directory ? 0 : errno;
    if (!directory) {
        close(fd);
        return failure;
    }
    for (const struct dirent *entry = readdir(directory); entry; entry = readdir(directory)) {
        if (strcmp(entry->d_name, ".") == 0 || strcmp(entry->d_name, "..") == 0)
            continue;
        int number = remove_entry(fd, entry->d_name, depth + 1);
        if (!failure)
            failure = number;
    }
    closedir(directory);
    return failure ? failure : unlink_entry(parent, name, AT_REMOVEDIR);
}

int tree_remove(const char *path, error *err)
{
    int number = remove_entry(AT_FDCWD, path, 0);

    return number ? error_system(err, number, "could not remove \"%s\"", path) : 0;
}
