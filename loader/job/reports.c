#include "loader/job/reports.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <sys/stat.h>
#include <unistd.h>

#include "loader/history/append.h"
#include "loader/job/paths.h"
#include "loader/job/prometheus_file.h"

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

static int cannot_write(const report_file *file, int number, error *err)
{
    error_system(err, number, "could not write the report \"%s\"", file->path);
    err->kind = ERROR_USAGE;
    return -1;
}

static int open_file(report_file *file, error *err)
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
    file->regular = S_ISREG(status.st_mode);
    return 0;
}

static int open_files(reports *all, const options *opts, error *err)
{
    for (size_t i = 0; i < opts->reports.count; i++) {
        report_file *file = &all->files[all->count++];

        *file = (report_file){.path = opts->reports.items[i], .fd = -1};
        if (!is_dash(file->path) && open_file(file, err) < 0)
            return -1;
    }
    return 0;
}

static int try_monitoring(bool *created_history, const options *opts, error *err)
{
    if ((opts->history && history_prepare(created_history, opts->history, err) < 0) ||
        (opts->prometheus && textfile_check(opts->prometheus, err) < 0)) {
        err->kind = ERROR_USAGE;
        return -1;
    }
    return 0;
}

/* An earlier run's report must not pass for that of a run that was killed. */
static int empty_files(reports *all, error *err)
{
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

/* Another process may have added its run meanwhile. */
static void remove_if_empty(const char *path)
{
    struct stat status;

    if (stat(path, &status) == 0 && status.st_size == 0)
        unlink(path);
}

int reports_open(reports *out, const options *opts, error *err)
{
    bool created_history = false;

    *out = (reports){.files = calloc(opts->reports.count + 1, sizeof *out->files)};
    if (!out->files)
        return error_no_memory(err);
    if (paths_check_local(opts, err) || open_files(out, opts, err) ||
        try_monitoring(&created_history, opts, err) || paths_check(opts, err) ||
        empty_files(out, err)) {
        if (created_history)
            remove_if_empty(opts->history);
        abandon(out);
        return -1;
    }
    out->history = opts->history;
    out->prometheus = opts->prometheus;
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

static int write_and_close(report_file *file, const buffer *text, error *err)
{
    int number = write_all(file->fd, text->data, text->length);

    if (close(file->fd) < 0 && number == 0)
        number = errno;
    file->fd = -1;
    file->created = false;
    return number ? cannot_write(file, number, err) : 0;
}

static bool is_html(const char *path)
{
    const char *suffix = strrchr(path, '.');

    return suffix && (strcasecmp(suffix, ".html") == 0 || strcasecmp(suffix, ".htm") == 0);
}

static int write_report(report_file *file, views *made, run *r, error *err)
{
    const buffer *view;
    buffer line = {0};

    if (is_html(file->path))
        return views_get(&view, made, VIEW_HTML, err) ? -1 : write_and_close(file, view, err);
    if (views_get(&view, made, VIEW_JSON, err))
        return -1;
    buffer_append(&line, view->data, view->length);
    buffer_putc(&line, '\n');

    int status = buffer_check(&line, err);
    if (status == 0 && file->fd < 0)
        run_output(r, buffer_text(&line));
    else if (status == 0)
        status = write_and_close(file, &line, err);
    buffer_free(&line);
    return status;
}

/*
 * The run's status stands: calling a committed load a failure would invite loading it twice. The
 * reports come last, since one may be a pipe that its reader lets fill.
 */
void reports_finish(reports *all, views *made, run *r)
{
    const buffer *view;
    error err;

    if (all->history &&
        (views_get(&view, made, VIEW_JSON, &err) || history_append(all->history, view->data, &err)))
        run_report(r, "warning", &err);
    if (all->prometheus && (views_get(&view, made, VIEW_PROMETHEUS, &err) ||
                            textfile_replace(all->prometheus, view, &err)))
        run_report(r, "warning", &err);
    for (size_t i = 0; i < all->count; i++)
        if (write_report(&all->files[i], made, r, &err))
            run_report(r, "warning", &err);
    abandon(all);
}
