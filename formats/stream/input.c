#include "formats/stream/input.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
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
    out->can_seek = out->can_reopen = out->type == INPUT_FILE && !input_is_descriptor(path);
    out->identity = file_version_of(&status);
    return 0;
}

static int read_file_at(size_t *got, const input *in, void *into, size_t size, uint64_t offset,
                        error *err)
{
    struct stat now;
    int fd = open(in->path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    ssize_t count = fd < 0 ? -1 : 1;

    for (*got = 0; count > 0 && *got<size; *got += count> 0 ? (size_t)count : 0)
        count = pread(fd, (char *)into + *got, size - *got, (off_t)(offset + *got));

    int status;
    if (count < 0 || fstat(fd, &now) < 0) {
        status = error_system(err, errno, "could not read \"%s\"", in->name);
    } else {
        file_version version = file_version_of(&now);

        status = file_version_compare(&in->identity, &version, err);
    }
    if (fd >= 0)
        close(fd);
    return status;
}

int input_read_at(size_t *got, const input *in, void *into, size_t size, uint64_t offset,
                  error *err)
{
    stream *range = NULL;

    if (!in->kind)
        return read_file_at(got, in, into, size, offset, err);

    int status = input_open_range(&range, in, offset, size, -1, err);
    *got = 0;
    for (size_t count = 1; status == 0 && count; *got += count)
        status = stream_read(&count, range, (char *)into + *got, size - *got, err);
    stream_close(range);
    return status;
}

/* It keeps no descriptor between reads, since thousands may be open at once. */
typedef struct file_range {
    stream base;
    const input *in;
    uint64_t offset, left;
} file_range;

static int read_range(size_t *got, stream *in, void *into, size_t size, error *err)
{
    file_range *range = (file_range *)in;

    *got = 0;
    if (range->left &&
        read_file_at(got, range->in, into, size < range->left ? size : (size_t)range->left,
                     range->offset, err))
        return -1;
    range->offset += *got;
    range->left -= *got;
    return 0;
}

int input_open_range(stream **out, const input *in, uint64_t offset, uint64_t length, int stop_fd,
                     error *err)
{
    static const stream_kind kind = {.read = read_range};

    *out = NULL;
    if (in->kind)
        return in->kind->open(out, in, offset, length, stop_fd, err);

    file_range *range = calloc(1, sizeof *range);
    if (!range)
        return error_no_memory(err);
    *range = (file_range){{.kind = &kind, .version = in->identity}, in, offset, length};
    stream_heed_stop(&range->base, stop_fd);
    *out = &range->base;
    return 0;
}

int input_open(stream **out, const input *in, int stop_fd, error *err)
{
    return in->kind ? input_open_range(out, in, 0, INPUT_WHOLE, stop_fd, err)
                    : stream_open_file(out, in->path, stop_fd, err);
}

void input_prefetch(const input *in, uint64_t offset, uint64_t length)
{
    if (length && in->kind && in->kind->prefetch)
        in->kind->prefetch(in, offset, length);
}

static int compare_member(const void *name, const void *member)
{
    const input *in = member;

    return strcmp(name, in->name + in->root_length);
}

const input *input_member(const input *directory, const char *name)
{
    if (!directory->member_count)
        return NULL;
    return bsearch(name, directory->members, directory->member_count, sizeof(input),
                   compare_member);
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
