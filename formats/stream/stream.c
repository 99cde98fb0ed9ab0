/* What every kind of stream shares: reading, looking ahead and giving back. */
#include "formats/stream/stream.h"

#include <poll.h>
#include <stdlib.h>
#include <string.h>

enum {
    PEEK_STEP = 128 * 1024,
    FILL_STEP = 16 * 1024 * 1024,
    POLL_STEP = 1024 * 1024,
    READ_COST = 256 /* what a read counts for besides its bytes, so that tiny ones add up too */
};

static size_t smaller(size_t a, size_t b)
{
    return a < b ? a : b;
}

static size_t pending_length(const stream *in)
{
    return in->pending.length - in->pending_at;
}

void stream_heed_stop(stream *in, int stop_fd)
{
    in->heeds_stop = stop_fd >= 0;
    in->stop_fd = stop_fd;
}

int stream_stop_fd(const stream *in)
{
    while (in && !in->heeds_stop)
        in = in->inner;
    return in ? in->stop_fd : -1;
}

/* A terminal or a named pipe can yield more after its end, so the end is remembered. */
static int read_source(size_t *got, stream *in, void *into, size_t size, error *err)
{
    *got = 0;
    if (in->ended)
        return 0;
    if (in->unpolled >= POLL_STEP) {
        if (poll(&(struct pollfd){.fd = stream_stop_fd(in), .events = POLLIN}, 1, 0) > 0)
            return error_stopped(err);
        in->unpolled = 0;
    }
    if (in->kind->read(got, in, into, size, err) < 0)
        return -1;
    in->unpolled += *got + READ_COST;
    in->ended = *got == 0;
    return 0;
}

int stream_read(size_t *got, stream *in, void *into, size_t size, error *err)
{
    *got = smaller(size, pending_length(in));
    if (*got) {
        memcpy(into, in->pending.data + in->pending_at, *got);
        in->pending_at += *got;
    } else if (size && read_source(got, in, into, size, err) < 0) {
        return -1;
    }
    in->position += *got;
    return 0;
}

int stream_fill(buffer *into, stream *in, size_t size, error *err)
{
    while (size) {
        /* Memory follows the bytes that arrive, since `size` may come from a damaged input. */
        size_t step = smaller(size, FILL_STEP);
        size_t got;

        if (!buffer_reserve(into, step))
            return error_no_memory(err);
        if (stream_read(&got, in, into->data + into->length, step, err) < 0)
            return -1;
        if (got == 0)
            break;
        into->length += got;
        size -= got;
    }
    return 0;
}

/* Never moves more bytes than were consumed, which keeps any series of peeks and skips linear. */
static void drop_consumed(stream *in)
{
    size_t kept = pending_length(in);

    if (in->pending_at == 0 || in->pending_at < kept)
        return;
    memcpy(in->pending.data, in->pending.data + in->pending_at, kept);
    in->pending.length = kept;
    in->pending_at = 0;
}

static int read_ahead(stream *in, error *err)
{
    buffer *pending = &in->pending;
    size_t got;

    drop_consumed(in);
    if (!buffer_reserve(pending, PEEK_STEP))
        return error_no_memory(err);
    if (read_source(&got, in, pending->data + pending->length, PEEK_STEP, err) < 0)
        return -1;
    pending->length += got;
    return 0;
}

int stream_peek(const char **data, size_t *got, stream *in, size_t size, error *err)
{
    static const char nothing[BUFFER_SLACK];
    int status = 0;

    while (status == 0 && pending_length(in) < size && !in->ended)
        status = read_ahead(in, err);
    *data = in->pending.data ? in->pending.data + in->pending_at : nothing;
    *got = pending_length(in);
    return status;
}

size_t stream_peek_arrived(const char **data, stream *in, size_t size)
{
    error ignored;
    size_t got;

    while (pending_length(in) < size && !in->ended &&
           (!in->kind->is_ready || in->kind->is_ready(in)) && read_ahead(in, &ignored) == 0)
        continue;
    stream_peek(data, &got, in, 0, &ignored);
    return got;
}

void stream_skip(stream *in, size_t size)
{
    in->pending_at += size;
    in->position += size;
}

/* Leaves `size` bytes or more in front of the pending ones; more, so that a series is linear. */
static bool make_headroom(stream *in, size_t size)
{
    size_t kept = pending_length(in);
    size_t headroom = size + kept / 2;

    if (headroom + kept > in->pending.length &&
        !buffer_reserve(&in->pending, headroom + kept - in->pending.length))
        return false;
    memmove(in->pending.data + headroom, in->pending.data + in->pending_at, kept);
    in->pending_at = headroom;
    in->pending.length = headroom + kept;
    return true;
}

int stream_unread(stream *in, const void *data, size_t size, error *err)
{
    if (size == 0)
        return 0;
    if (size > in->pending_at && !make_headroom(in, size))
        return error_no_memory(err);
    in->pending_at -= size;
    in->position -= size;
    /* `data` may be what a peek showed and a skip consumed. */
    memmove(in->pending.data + in->pending_at, data, size);
    return 0;
}

static const stream *origin(const stream *in)
{
    while (in->inner)
        in = in->inner;
    return in;
}

uint64_t stream_origin_position(const stream *in)
{
    return origin(in)->position;
}

uint64_t stream_origin_size(const stream *in)
{
    return origin(in)->size;
}

const file_version *stream_origin_version(const stream *in)
{
    return &origin(in)->version;
}

void stream_close(stream *in)
{
    while (in) {
        stream *inner = in->inner;

        if (in->kind->release)
            in->kind->release(in);
        buffer_free(&in->pending);
        free(in);
        in = inner;
    }
}
