#include "loader/remote/whole_stream.h"

#include <stdlib.h>
#include <string.h>

typedef struct whole_stream {
    stream base;
    http_transfer *transfer;
    buffer block;
    size_t used;
} whole_stream;

static int whole_read(size_t *got, stream *in, void *into, size_t size, error *err)
{
    whole_stream *self = (whole_stream *)in;

    if (self->used == self->block.length) {
        self->used = 0;
        if (http_take(&self->block, self->transfer, in->stop_fd, err))
            return -1;
    }

    size_t left = self->block.length - self->used;
    *got = size < left ? size : left;
    if (*got)
        memcpy(into, self->block.data + self->used, *got);
    self->used += *got;
    return 0;
}

static bool whole_is_ready(stream *in)
{
    whole_stream *self = (whole_stream *)in;

    return self->used < self->block.length || http_is_ready(self->transfer);
}

static void whole_release(stream *in)
{
    whole_stream *self = (whole_stream *)in;

    http_release(self->transfer);
    buffer_free(&self->block);
}

int whole_stream_open(stream **out, http_client *client, const http_request *request, int stop_fd,
                      error *err)
{
    static const stream_kind kind = {whole_read, whole_release, whole_is_ready};
    whole_stream *self = calloc(1, sizeof *self);

    *out = NULL;
    if (!self || !(self->transfer = http_start(client, request))) {
        free(self);
        return error_no_memory(err);
    }
    self->base.kind = &kind;
    stream_heed_stop(&self->base, stop_fd);
    *out = &self->base;
    return 0;
}
