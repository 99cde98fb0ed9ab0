/* A stream over a part of a regular file, or of an input that has a kind. */
#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

#include "formats/dump/archive/private.h"

enum {
    LARGEST_READ = 1024 * 1024 * 1024, /* some systems refuse more than INT_MAX */
    SHORT_FETCH = 1024 * 1024,         /* takes less time than a round trip */
    FIRST_FETCH = 32 * 1024,           /* of a skim, after a jump */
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

    const input *source; /* in the place of `fd`, or NULL */
    stream *fetched;     /* a part of the source, of `step` bytes at most, that is at `offset` */
} range_stream;

static void drop_fetched(range_stream *range)
{
    stream_close(range->fetched);
    range->fetched = NULL;
}

static int source_read(size_t *got, stream *in, void *into, size_t size, error *err)
{
    range_stream *range = (range_stream *)in;

    *got = 0;
    if (range->left == 0)
        return 0;
    if (range->fetched && range->fetched->position == range->fetched->size)
        drop_fetched(range);
    if (!range->fetched) {
        size_t step = range->step < FIRST_FETCH ? FIRST_FETCH : range->step;
        uint64_t length = step < LARGEST_READ && step < range->left ? step : range->left;

        if (input_open_range(&range->fetched, range->source, range->offset, length,
                             stream_stop_fd(in), err) < 0)
            return -1;
        range->step = step < LARGEST_READ / 8 ? step * 8 : LARGEST_READ;
    }
    if (stream_read(got, range->fetched, into, size, err) < 0)
        return -1;
    if (*got == 0)
        return archive_cut_off(err);
    range->offset += *got;
    range->left -= *got;
    return 0;
}

/* A jump within what has been asked for already is cheaper to read through than a new request. */
static void jump_in_source(range_stream *range, uint64_t jump)
{
    stream *fetched = range->fetched;
    error left_to_next_read;
    char scrap[LONG_JUMP];
    size_t got = 1;

    if (!fetched)
        return;
    if (jump <= SHORT_FETCH && jump < fetched->size - fetched->position) {
        while (jump && got &&
               stream_read(&got, fetched, scrap, jump < sizeof scrap ? (size_t)jump : sizeof scrap,
                           &left_to_next_read) == 0)
            jump -= got;
    }
    if (jump > SHORT_FETCH)
        range->step = FIRST_FETCH;
    if (jump)
        drop_fetched(range);
}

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
    range_stream *range = (range_stream *)in;

    drop_fetched(range);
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
    static const stream_kind source_kind = {.read = source_read, .release = range_release};
    range_stream *range = calloc(1, sizeof *range);

    *out = NULL;
    if (!range) {
        if (use == RANGE_OWNED)
            close(fd);
        return error_no_memory(err);
    }
    range->source = ar->source.kind ? &ar->source : NULL;
    range->base.kind = range->source ? &source_kind : &kind;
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
    if (range->source)
        jump_in_source(range, jump);
    else if (jump >= LONG_JUMP)
        range->step = TAR_BLOCK;
    return jump == size;
}
