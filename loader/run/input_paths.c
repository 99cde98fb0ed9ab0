#include "loader/run/input_paths.h"

#include <dirent.h>
#include <fcntl.h>
#include <string.h>

#include "formats/stream/input.h"

bool is_same_file(const struct stat *one, const struct stat *other)
{
    return one->st_dev == other->st_dev && one->st_ino == other->st_ino;
}

/* pg_dump's files have .dat or .toc in their names. Others may be kept beside them. */
static bool is_in_archive(const struct stat *file, const char *path)
{
    DIR *directory = opendir(path);
    bool found = false;

    for (struct dirent *item; directory && !found && (item = readdir(directory));) {
        struct stat member;

        found = (strstr(item->d_name, ".dat") || strstr(item->d_name, ".toc")) &&
                fstatat(dirfd(directory), item->d_name, &member, 0) == 0 &&
                is_same_file(file, &member);
    }
    if (directory)
        closedir(directory);
    return found;
}

static bool is_read_from(const struct stat *file, const char *path)
{
    struct stat status;

    if (!path || input_stat(&status, path) < 0)
        return false;
    return S_ISDIR(status.st_mode) ? is_in_archive(file, path) : is_same_file(file, &status);
}

static bool is_among(const struct stat *file, const text_list *paths)
{
    for (size_t i = 0; i < paths->count; i++)
        if (is_read_from(file, paths->items[i]))
            return true;
    return false;
}

bool inputs_include(const options *opts, const struct stat *file)
{
    return is_among(file, &opts->inputs) || is_among(file, &opts->restore.filters) ||
           is_among(file, &opts->drill.checks) || is_read_from(file, opts->restore.dump.use_list) ||
           is_read_from(file, opts->restore.after_schema) ||
           is_read_from(file, opts->drill.globals) || is_read_from(file, opts->drill.before) ||
           is_read_from(file, opts->drill.after);
}
