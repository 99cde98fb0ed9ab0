/* A stream over bytes in memory. */
#include <stdlib.h>
#include <string.h>

#include "formats/stream/stream.h"

typedef struct memory_stream {
    stream base;
    const char *next;
    size_t left;
} memory_stream;

static int memory_read(size_t *got, stream *in, void *into, size_t size, error *err)
{
    memory_stream *memory = (memory_stream *)in;

    (void)err;
    *got = size < memory->left ? size : memory->left;
    if (*got) {
        memcpy(into, memory->next, *got);
        memory->next += *got;
        memory->left -= *got;
    }
    return 0;
}

int stream_open_memory(stream **out, const void *data, size_t length, error *err)
{
    static const stream_kind kind = {.read = memory_read};
    memory_stream *memory = calloc(1, sizeof *memory);

    *out = NULL;
    if (!memory)
        return error_no_memory(err);
    memory->base.kind = &kind;
    memory->base.size = length;
    memory->next = data;
    memory->left = length;
    *out = &memory->base;
    return 0;
}
