#include "loader/job/prometheus_file.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "formats/base/write_all.h"

/* The collector runs as a user of its own, whatever the umask here. */
#define READABLE_BY_ALL 0644

/* node_exporter reads only names that end in .prom. */
#define DRAFT_NAME ".pghaul-XXXXXX"

typedef struct temp_file {
    char target[PATH_MAX]; /* where a link leads, since a rename would replace the link itself */
    char path[PATH_MAX + sizeof DRAFT_NAME];
    int fd;
} temp_file;

static int cannot_write(const char *path, int number, error *err)
{
    return error_system(err, number, "could not write the metrics file \"%s\"", path);
}

static int open_temp_file(temp_file *d, const char *path, error *err)
{
    struct stat status;
    bool exists = stat(path, &status) == 0;

    d->fd = -1;
    if (!exists && errno != ENOENT)
        return cannot_write(path, errno, err);
    if (exists && !S_ISREG(status.st_mode))
        return error_set(err, "the metrics file \"%s\" is not a regular file", path);
    if (!realpath(path, d->target))
        snprintf(d->target, sizeof d->target, "%s", path);

    const char *slash = strrchr(d->target, '/');
    snprintf(d->path, sizeof d->path, "%.*s" DRAFT_NAME, slash ? (int)(slash + 1 - d->target) : 0,
             d->target);
    d->fd = mkstemp(d->path);
    if (d->fd < 0) {
        cannot_write(path, errno, err);
        return error_hint(err, "it is replaced by renaming, so its directory must be writable");
    }
    fcntl(d->fd, F_SETFD, FD_CLOEXEC);
    return 0;
}

int textfile_check(const char *path, error *err)
{
    temp_file d;

    if (open_temp_file(&d, path, err) < 0)
        return -1;
    close(d.fd);
    unlink(d.path);
    return 0;
}

/* Returns 0 or an errno value. */
static int fill(int fd, const buffer *contents)
{
    if (!write_all(fd, contents->data, contents->length))
        return errno;
    return fchmod(fd, READABLE_BY_ALL) < 0 || fsync(fd) < 0 ? errno : 0;
}

int textfile_replace(const char *path, const buffer *contents, error *err)
{
    temp_file d;

    if (open_temp_file(&d, path, err) < 0)
        return -1;

    int number = fill(d.fd, contents);
    if (close(d.fd) < 0 && number == 0)
        number = errno;
    if (number == 0 && rename(d.path, d.target) < 0)
        number = errno;
    if (number == 0)
        return 0;
    unlink(d.path);
    return cannot_write(path, number, err);
}
