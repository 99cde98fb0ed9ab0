#include "formats/stream/spool.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#define COPY_STEP ((size_t)1024 * 1024)

/* The stream that owns the file has no bytes left. One for a range has no `copy`. */
typedef struct spool {
    stream base;
    input copy;
    int fd;
    uint64_t offset, left;
} spool;

static int read_part(size_t *got, stream *in, void *into, size_t size, error *err)
{
    spool *part = (spool *)in;
    ssize_t count =
        pread(part->fd, into, size < part->left ? size : (size_t)part->left, (off_t)part->offset);

    if (count < 0)
        return error_system(err, errno, "could not read a temporary file");
    *got = (size_t)count;
    part->offset += *got;
    part->left -= *got;
    return 0;
}

static void close_file(stream *in)
{
    close(((spool *)in)->fd);
}

static const stream_kind owner_kind = {.read = read_part, .release = close_file};

static int open_part(stream **out, const input *in, uint64_t offset, uint64_t length, int stop_fd,
                     error *err)
{
    static const stream_kind kind = {.read = read_part};
    spool *part = calloc(1, sizeof *part);

    if (!part)
        return error_no_memory(err);
    *part = (spool){.base.kind = &kind,
                    .fd = ((const spool *)in->source)->fd,
                    .offset = offset,
                    .left = length};
    stream_heed_stop(&part->base, stop_fd);
    *out = &part->base;
    return 0;
}

static int copy_all(uint64_t *size, int fd, stream *in, const char *folder, error *err)
{
    for (;;) {
        const char *data;
        size_t length;

        if (stream_peek(&data, &length, in, COPY_STEP, err))
            return -1;
        if (!length)
            return 0;

        ssize_t count = write(fd, data, length);
        if (count < 0) {
            error_system(err, errno, "could not copy the input into \"%s\"", folder);
            return error_hint(err, "name a folder with more room in TMPDIR");
        }
        stream_skip(in, (size_t)count);
        *size += (uint64_t)count;
    }
}

int stream_spool(stream **in, const char *name, error *err)
{
    static const input_kind kind = {.open = open_part};
    const char *folder = getenv("TMPDIR");
    spool *owner = calloc(1, sizeof *owner);
    buffer path = {0};

    folder = folder && *folder ? folder : "/tmp";
    buffer_printf(&path, "%s/pghaul-input-XXXXXX", folder);

    char *file = buffer_take(&path);
    int fd = owner && file ? mkstemp(file) : -1;
    if (fd < 0) {
        error_system(err, errno, "could not create a file in \"%s\"", folder);
        free(file);
        free(owner);
        return -1;
    }
    unlink(file);
    free(file);
    fcntl(fd, F_SETFD, FD_CLOEXEC);
    *owner =
        (spool){.base = {.kind = &owner_kind, .version = *stream_origin_version(*in)}, .fd = fd};
    owner->copy = (input){.path = name,
                          .name = name,
                          .type = INPUT_FILE,
                          .can_seek = true,
                          .kind = &kind,
                          .source = owner};

    int status = copy_all(&owner->copy.identity.size, fd, *in, folder, err);
    owner->base.size = stream_origin_position(*in);
    stream_close(*in);
    *in = &owner->base;
    return status;
}

const input *stream_spooled(const stream *in)
{
    return in->kind == &owner_kind ? &((const spool *)in)->copy : NULL;
}
