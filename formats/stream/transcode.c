#include "formats/stream/transcode.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#define CHUNK_SIZE 8192

typedef struct transcoder {
    stream base;
    converter own, *using;
    size_t at, length; /* the part of `chunk` that is still to be read */
    bool is_flushed;
    char chunk[CHUNK_SIZE];
} transcoder;

bool converter_open(converter *c, const char *from)
{
    if (c->from && strcmp(c->from, from) == 0) {
        iconv(c->handle, NULL, NULL, NULL, NULL);
        return true;
    }
    converter_close(c);

    /* A suffix such as //IGNORE would drop characters without a word. */
    if (strchr(from, '/'))
        return false;
    c->handle = iconv_open("UTF-8", from);
    c->from = (intptr_t)c->handle == -1 ? NULL : from;
    return c->from != NULL;
}

void converter_close(converter *c)
{
    if (c->from)
        iconv_close(c->handle);
    c->from = NULL;
}

void converter_append(buffer *out, converter *c, const char *text, size_t length)
{
    char *in = (char *)text;
    size_t room = 4 * length;

    if (c->from && buffer_reserve(out, room)) {
        char *to = out->data + out->length;

        iconv(c->handle, &in, &length, &to, &room);
        iconv(c->handle, NULL, NULL, &to, &room);
        out->length = (size_t)(to - out->data);
    }
    buffer_append(out, in, length);
}

static int fail_bad_character(const transcoder *t, error *err)
{
    error_set(err, "the bytes at offset %" PRIu64 " are not a character in %s",
              t->base.inner->position, t->using->from);
    return error_hint(err, "the file is damaged, or needs another --encoding");
}

static int fail_cut_character(const transcoder *t, error *err)
{
    error_set(err, "the input ends in the middle of a %s character", t->using->from);
    return error_hint(err, "the file is cut off, or needs another --encoding");
}

/* Leaves the chunk empty only at the end. Bad bytes stay unread, so they fail every later call. */
static int convert_chunk(transcoder *t, error *err)
{
    size_t wanted = 1;

    t->at = t->length = 0;
    while (t->length == 0 && !t->is_flushed) {
        const char *data;
        size_t length;
        char *to = t->chunk;
        size_t room = sizeof t->chunk;

        if (stream_peek(&data, &length, t->base.inner, wanted, err))
            return -1;
        if (length && length < wanted)
            return fail_cut_character(t, err);

        char *in = (char *)data;
        size_t left = length;
        bool failed = iconv(t->using->handle, length ? &in : NULL, &left, &to, &room) == (size_t)-1;
        bool is_bad = failed && errno == EILSEQ;

        stream_skip(t->base.inner, length - left);
        t->length = sizeof t->chunk - room;
        t->is_flushed = length == 0;
        if (is_bad && t->length == 0)
            return fail_bad_character(t, err);
        wanted = left + 1;
    }
    return 0;
}

static int transcoder_read(size_t *got, stream *in, void *into, size_t size, error *err)
{
    transcoder *t = (transcoder *)in;

    if (t->at == t->length && convert_chunk(t, err))
        return -1;
    *got = size < t->length - t->at ? size : t->length - t->at;
    memcpy(into, t->chunk + t->at, *got);
    t->at += *got;
    return 0;
}

static void transcoder_release(stream *in)
{
    transcoder *t = (transcoder *)in;

    t->using->is_lent = false;
    converter_close(&t->own);
}

int stream_transcode(stream **in, const char *from, converter *shared, error *err)
{
    static const stream_kind kind = {.read = transcoder_read, .release = transcoder_release};
    transcoder *t = calloc(1, sizeof *t);

    if (!t)
        return error_no_memory(err);
    t->base.kind = &kind;
    t->base.inner = *in;
    t->using = shared && !shared->is_lent ? shared : &t->own;
    t->using->is_lent = true;
    *in = &t->base;
    if (!converter_open(t->using, from))
        return error_set(err, "this system's iconv can't read %s", from);
    return 0;
}
