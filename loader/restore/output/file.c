#include "loader/restore/output/file.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "loader/run/input_paths.h"

#define DRAIN_SIZE (128 * 1024)
#define READER_WAIT_MS 50

static int cannot_write(const output_file *file, error *err)
{
    return error_system(err, errno, "could not write to %s", file->name);
}

/* A named pipe can't be opened until it has a reader. */
static int open_path(output_file *file, const char *path, error *err)
{
    struct pollfd stop = {.fd = file->run->stop_fds[0], .events = POLLIN};
    struct stat status;

    while ((file->fd = open(path, O_WRONLY | O_CREAT | O_NONBLOCK | O_NOCTTY | O_CLOEXEC, 0666)) <
           0) {
        if (errno != ENXIO || stat(path, &status) < 0 || !S_ISFIFO(status.st_mode))
            return cannot_write(file, err);
        if (poll(&stop, 1, READER_WAIT_MS) > 0)
            return error_stopped(err);
    }
    return 0;
}

static int examine(output_file *file, bool is_own, error *err)
{
    struct stat status;

    if (fstat(file->fd, &status) < 0)
        return cannot_write(file, err);

    bool is_regular = S_ISREG(status.st_mode);
    if ((is_regular || S_ISFIFO(status.st_mode)) && inputs_include(file->run->options, &status))
        return error_usage(err, "writing to %s would overwrite an input", file->name);
    if (is_own && is_regular && ftruncate(file->fd, 0) < 0)
        return cannot_write(file, err);
    file->may_block = !is_own && !is_regular;
    return 0;
}

int output_file_open(output_file *out, run *r, error *err)
{
    const char *path = r->options->restore.file;
    bool is_own = path && strcmp(path, "-") != 0;

    *out = (output_file){.run = r, .name = is_own ? path : "standard output"};
    /* Closing a copy of the descriptor reports a late failure, and leaves the original open. */
    if (!is_own && (out->fd = fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0)) < 0)
        return cannot_write(out, err);
    if (is_own && open_path(out, path, err))
        return -1;
    if (examine(out, is_own, err) == 0)
        return 0;
    close(out->fd);
    return -1;
}

/* Standard output is shared, so it stays blocking, and gets only what poll() finds room for. */
static int write_pending(output_file *file, error *err)
{
    struct pollfd waits[] = {{.fd = file->fd, .events = POLLOUT},
                             {.fd = file->run->stop_fds[0], .events = POLLIN}};
    size_t length = file->pending.length;

    if (buffer_check(&file->pending, err))
        return -1;
    file->pending.length = 0;
    for (size_t done = 0; done < length;) {
        size_t size = file->may_block && length - done > PIPE_BUF ? PIPE_BUF : length - done;
        ssize_t count = poll(waits, 2, -1);

        if (count > 0 && waits[1].revents)
            return error_stopped(err);
        if (count > 0)
            count = write(file->fd, file->pending.data + done, size);
        if (count >= 0)
            done += (size_t)count;
        else if (errno != EINTR && errno != EAGAIN)
            return cannot_write(file, err);
    }
    return 0;
}

int output_file_drain(output_file *file, error *err)
{
    if (run_is_stopping(file->run))
        return error_stopped(err);
    return file->pending.length < DRAIN_SIZE ? buffer_check(&file->pending, err)
                                             : write_pending(file, err);
}

int output_file_close(output_file *file, int status, error *err)
{
    error later;

    if (write_pending(file, status ? &later : err))
        status = -1;
    if (close(file->fd) < 0 && status == 0)
        status = cannot_write(file, err);
    buffer_free(&file->pending);
    return status;
}
