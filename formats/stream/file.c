/* A stream over a file, a pipe or standard input. */
#ifndef _GNU_SOURCE
#define _GNU_SOURCE /* NOLINT: the C library shows F_SETPIPE_SZ only under this name */
#endif

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "formats/stream/input.h"
#include "formats/stream/stream.h"

enum {
    PIPE_CAPACITY = 1024 * 1024,
    LARGEST_READ = 1024 * 1024 * 1024 /* some systems refuse more than INT_MAX */
};

typedef struct file_stream {
    stream base;
    int fd;
    bool owns_fd;
    bool may_wait;
    bool failed;
    error failure; /* kept, since a socket tells it only once, and a file's time can be set back */
} file_stream;

/*
 * A named pipe that has yet to meet its writer reads as empty, but isn't ready for poll(). So a
 * read that may wait always polls first.
 */
static int wait_for_input(const file_stream *file, error *err)
{
    struct pollfd fds[] = {{.fd = file->fd, .events = POLLIN},
                           {.fd = file->base.stop_fd, .events = POLLIN}};

    while (poll(fds, 2, -1) < 0) {
        if (errno != EINTR)
            return error_system(err, errno, "could not wait for input");
    }
    return fds[1].revents ? error_stopped(err) : 0;
}

static int file_read(size_t *got, stream *in, void *into, size_t size, error *err)
{
    file_stream *file = (file_stream *)in;

    while (!file->failed) {
        if (file->may_wait && wait_for_input(file, err) < 0)
            return -1;

        ssize_t count = read(file->fd, into, size < LARGEST_READ ? size : LARGEST_READ);
        if (count >= 0) {
            file->failed = file_version_check(&in->version, file->fd, &file->failure) < 0;
            if (file->failed)
                break;
            *got = (size_t)count;
            return 0;
        }
        if (errno != EINTR && !(errno == EAGAIN && file->may_wait)) {
            error_system(&file->failure, errno, "could not read the input");
            file->failed = true;
        }
    }
    *err = file->failure;
    return -1;
}

static bool file_is_ready(stream *in)
{
    const file_stream *file = (file_stream *)in;

    return !file->may_wait || poll(&(struct pollfd){.fd = file->fd, .events = POLLIN}, 1, 0) > 0;
}

static void file_release(stream *in)
{
    const file_stream *file = (file_stream *)in;

    if (file->owns_fd)
        close(file->fd);
}

/* These are only advice: reading is correct whether or not the system takes it. */
static void tune(int fd, mode_t mode)
{
#ifdef POSIX_FADV_SEQUENTIAL
    if (S_ISREG(mode))
        (void)posix_fadvise(fd, 0, 0, POSIX_FADV_SEQUENTIAL);
#endif
#ifdef F_SETPIPE_SZ
    /* A larger pipe lets its writer run on while the reader is busy with a batch. */
    if (S_ISFIFO(mode) && fcntl(fd, F_GETPIPE_SZ) < PIPE_CAPACITY)
        (void)fcntl(fd, F_SETPIPE_SZ, PIPE_CAPACITY);
#endif
    (void)fd;
    (void)mode;
}

static int examine(file_stream *file, const char *path, error *err)
{
    struct stat status;

    if (fstat(file->fd, &status) < 0)
        return error_system(err, errno, "could not examine \"%s\"", path);
    if (S_ISDIR(status.st_mode))
        return error_set(err, "\"%s\" is a directory, not a file", path);

    file->base.version = file_version_of(&status);
    file->may_wait = !S_ISREG(status.st_mode);
    if (S_ISREG(status.st_mode)) {
        /* Someone may have read a part of standard input already. */
        off_t start = lseek(file->fd, 0, SEEK_CUR);
        if (start >= 0 && start < status.st_size)
            file->base.size = (uint64_t)(status.st_size - start);
    }
    tune(file->fd, status.st_mode);
    return 0;
}

static int open_path(file_stream *file, const char *path, error *err)
{
    do {
        file->fd = open(path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    } while (file->fd < 0 && errno == EINTR);
    if (file->fd < 0)
        return error_system(err, errno, "could not open \"%s\"", path);
    file->owns_fd = true;
    return 0;
}

int stream_open_file(stream **out, const char *path, int stop_fd, error *err)
{
    static const stream_kind kind = {
        .read = file_read, .release = file_release, .is_ready = file_is_ready};
    file_stream *file = calloc(1, sizeof *file);

    *out = NULL;
    if (!file)
        return error_no_memory(err);
    file->base.kind = &kind;
    file->fd = STDIN_FILENO;
    stream_heed_stop(&file->base, stop_fd);
    if ((!input_is_stdin(path) && open_path(file, path, err) < 0) || examine(file, path, err) < 0) {
        stream_close(&file->base);
        return -1;
    }
    *out = &file->base;
    return 0;
}
