#include "loader/history/append.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "formats/base/buffer.h"
#include "formats/base/clock.h"
#include "formats/base/folder.h"
#include "formats/base/write_all.h"

#define LOCK_WAIT_SECONDS 10
#define LOCK_RETRY_MS 5

static int cannot_write(const char *path, int number, error *err)
{
    return error_system(err, number, "could not write the history \"%s\"", path);
}

static int open_history(int *fd, bool *created, const char *path, error *err)
{
    const int flags = O_RDWR | O_APPEND | O_CREAT | O_NONBLOCK | O_NOCTTY | O_CLOEXEC;
    struct stat status;

    *fd = open(path, flags | O_EXCL, 0666);
    *created = *fd >= 0;
    if (*fd < 0 && errno == EEXIST)
        *fd = open(path, flags, 0666);
    if (*fd < 0)
        return cannot_write(path, errno, err);
    if (fstat(*fd, &status) == 0 && S_ISREG(status.st_mode))
        return 0;
    close(*fd);
    return error_set(err, "the history \"%s\" is not a regular file", path);
}

int history_prepare(bool *created, const char *path, error *err)
{
    int fd;

    if (open_history(&fd, created, path, err) < 0)
        return -1;
    close(fd);
    return 0;
}

/* flock() and not fcntl(), whose locks don't keep out the process's other threads. */
static bool take_lock(int fd)
{
    double deadline = clock_now() + LOCK_WAIT_SECONDS;

    while (flock(fd, LOCK_EX | LOCK_NB) < 0) {
        if ((errno != EWOULDBLOCK && errno != EINTR) || clock_now() > deadline)
            return false;
        poll(NULL, 0, LOCK_RETRY_MS);
    }
    return true;
}

static bool ends_a_line(int fd, off_t size)
{
    char last;

    return size == 0 || (pread(fd, &last, 1, size - 1) == 1 && last == '\n');
}

/*
 * Returns 0 or an errno value. Where there is no lock to be had, the run is still recorded, by one
 * write that starts with a newline: the reader passes over blank lines.
 */
static int append_line(int fd, const buffer *between_newlines, const char *path)
{
    bool is_locked = take_lock(fd);
    struct stat status;

    if (fstat(fd, &status) < 0)
        return errno;
    if (status.st_size == 0)
        folder_flush(path);

    size_t done = is_locked && ends_a_line(fd, status.st_size) ? 1 : 0;
    if (!write_all(fd, between_newlines->data + done, between_newlines->length - done))
        return errno;
    return fsync(fd) < 0 ? errno : 0;
}

/* The path is opened anew, since the file may have been rotated during a long run. */
int history_append(const char *path, const char *json, error *err)
{
    buffer line = {0};
    bool created;
    int fd;

    if (strchr(json, '\n'))
        return error_set(err, "a run in a history must be one line");
    buffer_printf(&line, "\n%s\n", json);

    int status = buffer_check(&line, err) < 0 ? -1 : open_history(&fd, &created, path, err);
    if (status == 0) {
        int number = append_line(fd, &line, path);

        if (close(fd) < 0 && number == 0)
            number = errno;
        status = number ? cannot_write(path, number, err) : 0;
    }
    buffer_free(&line);
    return status;
}
