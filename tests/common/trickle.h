/* A stream over memory that hands out a few bytes at a time, as a slow pipe does. */
#ifndef PGHAUL_TESTS_TRICKLE_H
#define PGHAUL_TESTS_TRICKLE_H

#include <stdlib.h>
#include <string.h>

#include "formats/stream/stream.h"

typedef struct trickle {
    stream base;
    const char *data;
    size_t length, at, step;
} trickle;

static inline int trickle_read(size_t *got, stream *in, void *into, size_t size, error *err)
{
    trickle *self = (trickle *)in;

    (void)err;
    *got = size < self->step ? size : self->step;
    if (*got > self->length - self->at)
        *got = self->length - self->at;
    if (*got)
        memcpy(into, self->data + self->at, *got);
    self->at += *got;
    return 0;
}

/* No read yields more than `piece` bytes; 0 is no limit. */
static inline stream *trickle_open(const void *data, size_t length, size_t piece)
{
    static const stream_kind kind = {.read = trickle_read};
    trickle *self = calloc(1, sizeof *self);

    if (!self)
        abort();
    *self = (trickle){{.kind = &kind}, data, length, .step = piece ? piece : SIZE_MAX};
    return &self->base;
}

static inline bool holds_bytes(const buffer *buf, const void *data, size_t length)
{
    return buf->length == length && (length == 0 || memcmp(buf->data, data, length) == 0);
}

/* The next of a repeatable series of numbers below `bound`. */
static inline size_t random_below(uint64_t *seed, size_t bound)
{
    *seed = *seed * 6364136223846793005 + 1442695040888963407;
    return (size_t)(*seed >> 33) % bound;
}

#endif
