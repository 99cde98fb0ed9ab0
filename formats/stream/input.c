#include "formats/stream/input.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

bool input_is_stdin(const char *path)
{
    return strcmp(path, "-") == 0;
}

bool input_is_descriptor(const char *path)
{
    return input_is_stdin(path) || strcmp(path, "/dev/stdin") == 0 ||
           strstr(path, "/dev/fd/") == path;
}

const char *input_name(const char *path)
{
    return input_is_stdin(path) ? "stdin" : path;
}

int input_stat(struct stat *out, const char *path)
{
    return input_is_stdin(path) ? fstat(STDIN_FILENO, out) : stat(path, out);
}

int input_examine(input *out, const char *path, error *err)
{
    struct stat status;

    *out = (input){.path = path, .name = input_name(path)};
    if (input_stat(&status, path) || (!input_is_stdin(path) && access(path, R_OK)))
        return error_system(err, errno, "could not open \"%s\"", out->name);
    if (S_ISDIR(status.st_mode))
        out->type = INPUT_DIRECTORY;
    if (S_ISREG(status.st_mode))
        out->type = INPUT_FILE;

    /* On some systems, opening a descriptor's name shares its offset. */
    out->can_reopen = out->type == INPUT_FILE && !input_is_descriptor(path);
    out->identity = file_version_of(&status);
    return 0;
}

int input_read_at(size_t *got, const input *in, void *into, size_t size, uint64_t offset,
                  error *err)
{
    int fd = open(in->path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    ssize_t count = fd < 0 ? -1 : 1;

    for (*got = 0; count > 0 && *got<size; *got += count> 0 ? (size_t)count : 0)
        count = pread(fd, (char *)into + *got, size - *got, (off_t)(offset + *got));

    int status = count < 0 ? error_system(err, errno, "could not read \"%s\"", in->name)
                           : file_version_check(&in->identity, fd, err);
    if (fd >= 0)
        close(fd);
    return status;
}

bool input_can_reopen(const char *path)
{
    input in;
    error ignored;

    return input_examine(&in, path, &ignored) == 0 && in.can_reopen;
}

bool input_is(const char *path, input_type type)
{
    input in;
    error ignored;

    return input_examine(&in, path, &ignored) == 0 && in.type == type;
}

int64_t input_mark(const char *path)
{
    return input_is_stdin(path) && input_is(path, INPUT_FILE) ? lseek(STDIN_FILENO, 0, SEEK_CUR)
                                                              : -1;
}

int input_rewind(int64_t mark, error *err)
{
    if (mark >= 0 && lseek(STDIN_FILENO, (off_t)mark, SEEK_SET) < 0)
        return error_system(err, errno, "could not go back in standard input");
    return 0;
}
