#include "loader/drill/physical/files.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "formats/base/write_all.h"

#define BLOCK_BYTES ((size_t)256 * 1024)

const char *const file_suffixes[FILE_SUFFIX_COUNT] = {"", ".gz", ".zst", ".lz4", ".xz", ".bz2"};

bool file_is_suffix(const char *text)
{
    for (size_t i = 0; i < FILE_SUFFIX_COUNT; i++)
        if (strcmp(text, file_suffixes[i]) == 0)
            return true;
    return false;
}

bool file_exists(arena *memory, const char *directory, const char *name)
{
    struct stat status;

    return lstat(file_in(memory, directory, name), &status) == 0;
}

int file_read(buffer *out, const char *path, error *err)
{
    stream *in = NULL;
    int status = stream_open_file(&in, path, -1, err);

    for (size_t before = SIZE_MAX; status == 0 && out->length != before;) {
        before = out->length;
        status = stream_fill(out, in, BLOCK_BYTES, err);
    }
    stream_close(in);
    return status;
}

static int write_block(int fd, const char *data, size_t length, error *err)
{
    if (write_all(fd, data, length))
        return 0;
    error_system(err, errno, "could not write in the scratch directory");
    return error_hint(err, "choose a larger disk with --scratch-dir");
}

int file_replace(const char *path, const char *text, error *err)
{
    unlink(path);

    int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (fd < 0)
        return error_system(err, errno, "could not create \"%s\"", path);

    int status = write_block(fd, text, strlen(text), err);
    close(fd);
    return status;
}

int file_copy(int fd, stream *in, block_observer observe, void *context, error *err)
{
    char *block = malloc(BLOCK_BYTES);
    int status = block ? 0 : error_no_memory(err);
    size_t got;

    while (status == 0 && (status = stream_read(&got, in, block, BLOCK_BYTES, err)) == 0 && got) {
        if (observe)
            observe(context, block, got);
        if (fd >= 0)
            status = write_block(fd, block, got, err);
    }
    free(block);
    return status;
}
