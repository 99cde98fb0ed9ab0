#include "bench/sweep/output.h"

#include <errno.h>
#include <fcntl.h>
#include <strings.h>
#include <sys/stat.h>
#include <unistd.h>

#include "bench/sweep/views.h"
#include "loader/history/append.h"
#include "loader/run/input_paths.h"

static int as_usage(error *err)
{
    err->kind = ERROR_USAGE;
    return -1;
}

/* A pipe won't do: an input is read more than once. */
static int check_input(const char *path, error *err)
{
    struct stat file;

    if (!path)
        return 0;
    if (stat(path, &file) < 0 || access(path, R_OK) < 0)
        return error_system(err, errno, "could not read \"%s\"", path);
    return S_ISREG(file.st_mode) ? 0 : error_set(err, "\"%s\" is not a regular file", path);
}

static bool name_one_file(const char *one, const char *other)
{
    struct stat a, b;

    return one && other && stat(one, &a) == 0 && stat(other, &b) == 0 && S_ISREG(a.st_mode) &&
           is_same_file(&a, &b);
}

static int check_apart(const sweep_arguments *args, const char *path, const char *also, error *err)
{
    if (name_one_file(path, args->file) || name_one_file(path, args->schema_file) ||
        name_one_file(path, also))
        return error_set(err, "\"%s\" is named for two purposes, and would be damaged", path);
    return 0;
}

static int check_report(const sweep_arguments *args, const char *path, error *err)
{
    if (sweep_is(path, "-"))
        return 0;

    int fd = open(path, O_WRONLY | O_CREAT | O_NONBLOCK | O_CLOEXEC, 0666);
    if (fd < 0)
        return error_system(err, errno, "could not create \"%s\"", path);
    close(fd);
    return check_apart(args, path, args->history, err);
}

int sweep_output_check(const sweep *s, error *err)
{
    const sweep_arguments *args = &s->args->sweep;
    bool created;

    if (check_input(args->file, err) < 0 || check_input(args->schema_file, err) < 0)
        return as_usage(err);
    if (args->history && (check_apart(args, args->history, NULL, err) < 0 ||
                          history_prepare(&created, args->history, err) < 0))
        return as_usage(err);
    for (size_t i = 0; i < args->reports.count; i++)
        if (check_report(args, args->reports.items[i], err) < 0)
            return as_usage(err);
    return 0;
}

static int write_file(const char *path, buffer *contents, error *err)
{
    FILE *file = sweep_is(path, "-") ? stdout : fopen(path, "w");

    if (!file)
        return error_system(err, errno, "could not create \"%s\"", path);

    bool failed = fputs(buffer_text(contents), file) < 0;
    if ((file == stdout ? fflush(file) : fclose(file)) != 0 || failed)
        return error_system(err, errno, "could not write \"%s\"", path);
    return 0;
}

static int write_report(sweep *s, const char *path, const error *failure, error *err)
{
    const char *suffix = strrchr(path, '.');
    bool is_page = suffix && strcasecmp(suffix, ".html") == 0;
    buffer text = {0};
    int status = (is_page ? sweep_to_html : sweep_to_json)(&text, s, failure, err);

    if (!is_page)
        buffer_putc(&text, '\n');
    if (status == 0 && (status = buffer_check(&text, err)) == 0)
        status = write_file(path, &text, err);
    buffer_free(&text);
    return status;
}

int sweep_output_write(sweep *s, const error *failure, error *err)
{
    const sweep_arguments *args = &s->args->sweep;
    bool prints = !failure, failed = false;
    buffer text = {0};

    if (args->history)
        failed = sweep_to_json(&text, s, failure, err) < 0 ||
                 history_append(args->history, buffer_text(&text), err) < 0;
    for (size_t i = 0; i < args->reports.count; i++) {
        prints &= !sweep_is(args->reports.items[i], "-");
        failed |= write_report(s, args->reports.items[i], failure, err) < 0;
    }
    buffer_clear(&text);
    if (prints)
        failed |= sweep_to_text(&text, s, err) < 0 || write_file("-", &text, err) < 0;
    buffer_free(&text);
    return failed ? -1 : 0;
}
