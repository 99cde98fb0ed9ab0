/* A stream over a part of a regular file. */
#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

#include "formats/dump/archive/private.h"

enum {
    LARGEST_READ = 1024 * 1024 * 1024, /* some systems refuse more than INT_MAX */
    LONG_JUMP = 16 * 1024              /* a shorter one saves less than its system call costs */
};

/*
 * A skim reads one header's worth after a long jump, and twice as much each time after that. So it
 * reads next to nothing of large chunks and members, and makes few calls for a run of small ones.
 */
typedef struct range_stream {
    stream base;
    int fd;
    bool owns_fd;
    uint64_t offset, left;
    size_t step; /* the most that the next read asks for */
} range_stream;

static int range_read(size_t *got, stream *in, void *into, size_t size, error *err)
{
    range_stream *range = (range_stream *)in;
    ssize_t count;

    *got = 0;
    if (size > range->step)
        size = range->step;
    if (size > range->left)
        size = (size_t)range->left;
    if (size == 0)
        return 0;
    do {
        count = pread(range->fd, into, size, (off_t)range->offset);
    } while (count < 0 && errno == EINTR);
    if (count < 0)
        return error_system(err, errno, "could not read the archive");
    if (count == 0) {
        archive_cut_off(err);
        return error_detail(err, "its file has become shorter since it was opened");
    }
    if (file_version_check(&in->version, range->fd, err) < 0)
        return -1;
    *got = (size_t)count;
    range->offset += *got;
    range->left -= *got;
    if (range->step < LARGEST_READ)
        range->step *= 2;
    return 0;
}

static void range_release(stream *in)
{
    const range_stream *range = (range_stream *)in;

    if (range->owns_fd)
        close(range->fd);
}

/* A directory's file is held to what it is when it is opened, and to the size that was listed. */
static int take_own_version(range_stream *range, error *err)
{
    struct stat status;

    if (fstat(range->fd, &status) < 0)
        return error_system(err, errno, "could not examine the archive");
    range->base.version = file_version_of(&status);
    if (range->base.version.size > range->left)
        range->base.version.size = range->left;
    return 0;
}

int archive_open_range(stream **out, const archive *ar, int fd, uint64_t offset, uint64_t size,
                       range_use use, error *err)
{
    static const stream_kind kind = {.read = range_read, .release = range_release};
    range_stream *range = calloc(1, sizeof *range);

    *out = NULL;
    if (!range) {
        if (use == RANGE_OWNED)
            close(fd);
        return error_no_memory(err);
    }
    range->base.kind = &kind;
    range->base.size = range->left = size;
    range->fd = fd;
    range->owns_fd = use == RANGE_OWNED;
    range->offset = offset;
    range->step = use == RANGE_SKIM ? TAR_BLOCK : LARGEST_READ;
    range->base.version = ar->version;
    stream_heed_stop(&range->base, ar->stop_fd);
    if (use == RANGE_OWNED && take_own_version(range, err) < 0) {
        stream_close(&range->base);
        return -1;
    }
    *out = &range->base;
    return 0;
}

bool archive_jump_range(stream *in, uint64_t size)
{
    range_stream *range = (range_stream *)in;
    uint64_t jump = size < range->left ? size : range->left;

    range->offset += jump;
    range->left -= jump;
    in->position += jump;
    if (jump >= LONG_JUMP)
        range->step = TAR_BLOCK;
    return jump == size;
}
