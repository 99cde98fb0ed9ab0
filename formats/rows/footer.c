#include "formats/rows/footer.h"

#include <inttypes.h>
#include <stdlib.h>

#include "formats/rows/lines.h"

#define READ_SIZE ((size_t)64 * 1024)

typedef struct footer_stream {
    stream base;
    uint64_t lines, limit;
    buffer held;
    size_t at, footer; /* in `held`: the next byte to deliver, and the first that may be footer */
    bool is_drained;
} footer_stream;

static bool begins_line(const char *text, size_t at)
{
    return text[at - 1] == '\n' || (text[at - 1] == '\r' && text[at] != '\n');
}

/* More input can only move the footer's start forward, so what comes before it is data. */
static void find_footer(footer_stream *self)
{
    const char *text = self->held.data;
    size_t at = length_before_blanks(text, self->held.length);
    uint64_t found = 1;

    for (size_t blank = at + 1; blank < self->held.length; blank++)
        found += begins_line(text, blank);
    for (; at && !(begins_line(text, at) && found >= self->lines); at--)
        found += begins_line(text, at);
    self->footer = at;
}

static int read_more(footer_stream *self, error *err)
{
    buffer *held = &self->held;

    held->length -= self->at;
    if (self->at)
        memmove(held->data, held->data + self->at, held->length);
    self->at = self->footer = 0;
    if (held->length > self->limit) {
        error_set(err,
                  "the lines that could be the footer are longer than the limit of %" PRIu64
                  " bytes",
                  self->limit);
        return error_hint(err, "if they are meant to be this long, raise --max-record-size");
    }

    /* Reads grow with what is held, which is searched again after each. */
    size_t wanted = 2 * held->length + READ_SIZE;
    if (stream_fill(held, self->base.inner, wanted - held->length, err))
        return -1;
    self->is_drained = held->length < wanted;
    find_footer(self);
    return 0;
}

static int footer_read(size_t *got, stream *in, void *into, size_t size, error *err)
{
    footer_stream *self = (footer_stream *)in;

    *got = 0;
    while (self->at == self->footer && !self->is_drained)
        if (read_more(self, err))
            return -1;
    *got = self->footer - self->at < size ? self->footer - self->at : size;
    if (*got)
        memcpy(into, self->held.data + self->at, *got);
    self->at += *got;
    return 0;
}

static void footer_release(stream *in)
{
    buffer_free(&((footer_stream *)in)->held);
}

static const stream_kind footer_kind = {.read = footer_read, .release = footer_release};

int footer_drop(stream **in, uint64_t lines, uint64_t limit, error *err)
{
    if (lines == 0)
        return 0;

    footer_stream *self = calloc(1, sizeof *self);
    if (!self)
        return error_no_memory(err);
    *self = (footer_stream){
        .base = {.kind = &footer_kind, .inner = *in}, .lines = lines, .limit = limit};
    *in = &self->base;
    return 0;
}
