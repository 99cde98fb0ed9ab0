#include "loader/job/paths.h"

#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "formats/base/buffer.h"
#include "formats/base/bytes.h"
#include "loader/remote/url.h"
#include "loader/run/input_paths.h"

static bool is_dash(const char *path)
{
    return strcmp(path, "-") == 0;
}

/* A terminal or /dev/null can be both read and written. */
static int check_output(const char *what, const char *path, const options *opts, error *err)
{
    struct stat file, output;

    if (!path || is_dash(path) || stat(path, &file) < 0 || S_ISCHR(file.st_mode))
        return 0;
    if (inputs_include(opts, &file))
        return error_usage(err, "the %s \"%s\" would overwrite an input", what, path);
    if (opts->nagios && fstat(STDOUT_FILENO, &output) == 0 && is_same_file(&file, &output))
        return error_usage(err, "the %s \"%s\" is standard output, which --nagios needs", what,
                           path);
    return 0;
}

/* Either may not exist yet. */
static int check_apart(const char *flag, const char *path, const char *other_flag,
                       const char *other, error *err)
{
    struct stat a, b;

    if (!path || !other || is_dash(other))
        return 0;
    if (strcmp(path, other) == 0 ||
        (stat(path, &a) == 0 && stat(other, &b) == 0 && is_same_file(&a, &b)))
        return error_usage(err, "--%s and --%s name the same file, \"%s\"", flag, other_flag, path);
    return 0;
}

static int check_unshared(const char *flag, const char *path, const options *opts, error *err)
{
    buffer log = {0};

    for (size_t i = 0; i < opts->reports.count; i++)
        if (check_apart(flag, path, "report", opts->reports.items[i], err))
            return -1;
    if (opts->load.rejects)
        buffer_printf(&log, "%s.log", opts->load.rejects);

    int status = buffer_check(&log, err) ||
                 check_apart(flag, path, "rejects", opts->load.rejects, err) ||
                 check_apart(flag, path, "rejects", buffer_text(&log), err) ||
                 check_apart(flag, path, "file", opts->restore.file, err);
    buffer_free(&log);
    return status ? -1 : 0;
}

/* Opening it as a file would fail too, but with its signature in the message. */
static int refuse_url(const char *flag, const char *path, error *err)
{
    return path && url_is_remote(path)
               ? error_usage(err, "--%s takes a local file, not a URL", flag)
               : 0;
}

static int refuse_urls(const char *flag, const text_list *paths, error *err)
{
    for (size_t i = 0; i < paths->count; i++)
        if (refuse_url(flag, paths->items[i], err))
            return -1;
    return 0;
}

int paths_check_local(const options *opts, error *err)
{
    const char *const files[][2] = {
        {"rejects", opts->load.rejects},
        {"history", opts->history},
        {"prometheus", opts->prometheus},
        {"file", opts->restore.file},
        {"ready-file", opts->restore.ready_file},
        {"use-list", opts->restore.dump.use_list},
        {"after-schema", opts->restore.after_schema},
        {"globals", opts->drill.globals},
        {"before", opts->drill.before},
        {"after", opts->drill.after},
    };

    for (size_t i = 0; i < COUNT_OF(files); i++)
        if (refuse_url(files[i][0], files[i][1], err))
            return -1;
    return refuse_urls("report", &opts->reports, err) ||
                   refuse_urls("filter", &opts->restore.filters, err) ||
                   refuse_urls("check", &opts->drill.checks, err)
               ? -1
               : 0;
}

int paths_check(const options *opts, error *err)
{
    for (size_t i = 0; i < opts->reports.count; i++)
        if (check_output("report", opts->reports.items[i], opts, err))
            return -1;
    if (check_output("history", opts->history, opts, err) ||
        check_output("metrics file", opts->prometheus, opts, err) ||
        (opts->nagios && check_output("script", opts->restore.file, opts, err)) ||
        check_output("ready file", opts->restore.ready_file, opts, err) ||
        check_unshared("ready-file", opts->restore.ready_file, opts, err) ||
        check_apart("ready-file", opts->restore.ready_file, "history", opts->history, err) ||
        check_apart("ready-file", opts->restore.ready_file, "prometheus", opts->prometheus, err) ||
        check_unshared("history", opts->history, opts, err) ||
        check_unshared("prometheus", opts->prometheus, opts, err))
        return -1;
    return check_apart("history", opts->history, "prometheus", opts->prometheus, err);
}
