#include "loader/job/reports.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

typedef struct report_file {
    const char *path;
    int fd; /* -1 for "-", which goes out as a message */
    bool created;
    bool regular;
} report_file;

static bool is_dash(const char *path)
{
    return strcmp(path, "-") == 0;
}

/* Compares files, not names, so that no link or redirection can hide an input. */
static bool is_input(const struct stat *report, const text_list *inputs)
{
    if (S_ISCHR(report->st_mode))
        return false;
    for (size_t i = 0; i < inputs->count; i++) {
        const char *path = inputs->items[i];
        struct stat input;

        if ((is_dash(path) ? fstat(STDIN_FILENO, &input) : stat(path, &input)) == 0 &&
            input.st_dev == report->st_dev && input.st_ino == report->st_ino)
            return true;
    }
    return false;
}

static int cannot_write(const report_file *file, int number, error *err)
{
    error_system(err, number, "could not write the report \"%s\"", file->path);
    err->kind = ERROR_USAGE;
    return -1;
}

static int open_file(report_file *file, const text_list *inputs, error *err)
{
    /* Without O_NONBLOCK, a named pipe that nobody reads would hang the job. */
    const int flags = O_WRONLY | O_CREAT | O_NONBLOCK | O_NOCTTY | O_CLOEXEC;
    struct stat status;

    file->fd = open(file->path, flags | O_EXCL, 0666);
    file->created = file->fd >= 0;
    if (file->fd < 0 && errno == EEXIST)
        file->fd = open(file->path, flags, 0666);
    if (file->fd < 0 || fstat(file->fd, &status) < 0)
        return cannot_write(file, errno, err);
    if (is_input(&status, inputs))
        return error_usage(err, "the report \"%s\" would overwrite an input", file->path);
    file->regular = S_ISREG(status.st_mode);
    return 0;
}

static int open_files(reports *all, const options *opts, error *err)
{
    for (size_t i = 0; i < opts->reports.count; i++) {
        report_file *file = &all->files[all->count++];

        *file = (report_file){.path = opts->reports.items[i], .fd = -1};
        if (!is_dash(file->path) && open_file(file, &opts->inputs, err) < 0)
            return -1;
    }
    /* Emptied now, so that an earlier run's report can't pass for that of a run that was killed. */
    for (size_t i = 0; i < all->count; i++) {
        if (all->files[i].regular && ftruncate(all->files[i].fd, 0) < 0)
            return cannot_write(&all->files[i], errno, err);
    }
    return 0;
}

static void abandon(reports *all)
{
    for (size_t i = 0; i < all->count; i++) {
        if (all->files[i].fd >= 0)
            close(all->files[i].fd);
        if (all->files[i].created)
            unlink(all->files[i].path);
    }
    free(all->files);
    *all = (reports){0};
}

int reports_open(reports *out, const options *opts, error *err)
{
    *out = (reports){0};
    if (opts->reports.count == 0)
        return 0;
    out->files = calloc(opts->reports.count, sizeof *out->files);
    if (!out->files)
        return error_no_memory(err);
    if (open_files(out, opts, err) < 0) {
        abandon(out);
        return -1;
    }
    return 0;
}

/* Returns 0 or an errno value. */
static int write_all(int fd, const char *data, size_t length)
{
    while (length) {
        ssize_t count = write(fd, data, length);

        if (count >= 0) {
            data += count;
            length -= (size_t)count;
        } else if (errno == EAGAIN) {
            poll(&(struct pollfd){.fd = fd, .events = POLLOUT}, 1, -1);
        } else if (errno != EINTR) {
            return errno;
        }
    }
    return 0;
}

static int write_and_close(report_file *file, const buffer *json, error *err)
{
    int number = write_all(file->fd, json->data, json->length);

    if (close(file->fd) < 0 && number == 0)
        number = errno;
    file->fd = -1;
    file->created = false;
    return number ? cannot_write(file, number, err) : 0;
}

static int render(buffer *json, run *r, error *err)
{
    int status = result_to_json(json, run_lock(r), err);

    run_unlock(r);
    buffer_putc(json, '\n');
    if (status < 0 || buffer_check(json, err) < 0)
        return error_set(err, "could not make the report: %s", err->message);
    return 0;
}

/* The run's status stands: calling a committed load a failure would invite loading it twice. */
void reports_finish(reports *all, run *r)
{
    buffer json = {0};
    error err;

    if (all->count && render(&json, r, &err) < 0) {
        run_report(r, "warning", &err);
    } else {
        for (size_t i = 0; i < all->count; i++) {
            if (all->files[i].fd < 0)
                run_output(r, buffer_text(&json));
            else if (write_and_close(&all->files[i], &json, &err) < 0)
                run_report(r, "warning", &err);
        }
    }
    buffer_free(&json);
    abandon(all);
}
