#include "loader/scratch/directory.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "formats/base/buffer.h"

#define PREFIX "pghaul-unpacked-"
#define TEMPLATE PREFIX "XXXXXX"
#define OPEN_FLAGS (O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC)

/* Follows no link and enters no subdirectory. Returns whether there was a file. */
static bool remove_files(int fd)
{
    int own = openat(fd, ".", OPEN_FLAGS);
    DIR *listing = own < 0 ? NULL : fdopendir(own);
    bool had_file = false;

    if (!listing) {
        if (own >= 0)
            close(own);
        return false;
    }
    for (const struct dirent *entry; (entry = readdir(listing));)
        if (strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0)
            had_file |= unlinkat(fd, entry->d_name, 0) == 0;
    closedir(listing);
    return had_file;
}

/*
 * This takes only a directory that has our name, owner and mode, and whose lock is free. An empty
 * one stays, since its owner may be about to lock it.
 */
static void remove_abandoned(const char *parent)
{
    DIR *listing = opendir(parent);

    if (!listing)
        return;
    for (const struct dirent *entry; (entry = readdir(listing));) {
        struct stat status;

        if (strlen(entry->d_name) != strlen(TEMPLATE) ||
            strncmp(entry->d_name, PREFIX, strlen(PREFIX)) != 0)
            continue;

        int fd = openat(dirfd(listing), entry->d_name, OPEN_FLAGS);
        if (fd < 0)
            continue;
        if (fstat(fd, &status) == 0 && status.st_uid == geteuid() && !(status.st_mode & 077) &&
            flock(fd, LOCK_EX | LOCK_NB) == 0 && remove_files(fd))
            unlinkat(dirfd(listing), entry->d_name, AT_REMOVEDIR);
        close(fd);
    }
    closedir(listing);
}

int scratch_directory_create(scratch_directory *out, const char *parent, error *err)
{
    buffer name = {0};

    remove_abandoned(parent);
    buffer_printf(&name, "%s/" TEMPLATE, parent);

    char *path = buffer_take(&name);
    if (!path)
        return error_no_memory(err);

    bool is_made = mkdtemp(path) != NULL;
    int fd = is_made ? open(path, OPEN_FLAGS) : -1;
    if (fd < 0) {
        error_system(err, errno, "could not create a directory in \"%s\"", parent);
        if (is_made)
            rmdir(path);
        free(path);
        return -1;
    }

    /* Where the file system has no locks, no other run can take the lock either. */
    while (flock(fd, LOCK_EX) < 0 && errno == EINTR)
        continue;
    *out = (scratch_directory){path, fd};
    return 0;
}

int scratch_directory_add(int *fd, const scratch_directory *directory, const char *name, error *err)
{
    if (strchr(name, '/'))
        return error_set(err, "\"%s\" is not a plain file name", name);
    *fd = openat(directory->fd, name, O_WRONLY | O_CREAT | O_EXCL | O_NOFOLLOW | O_CLOEXEC, 0600);
    return *fd < 0 ? error_system(err, errno, "could not create \"%s/%s\"", directory->path, name)
                   : 0;
}

int scratch_directory_remove(scratch_directory *directory, error *err)
{
    if (!directory->path)
        return 0;
    remove_files(directory->fd);

    int status = rmdir(directory->path) < 0
                     ? error_system(err, errno, "could not remove \"%s\"", directory->path)
                     : 0;
    close(directory->fd);
    free(directory->path);
    *directory = (scratch_directory){0};
    return status;
}
