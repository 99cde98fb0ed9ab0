#include "formats/base/arena.h"

#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    FIRST_BLOCK = 1024,
    LARGEST_BLOCK = 256 * 1024
};

struct arena_block {
    struct arena_block *older;
    size_t used;
    size_t size;
    max_align_t data[];
};

static bool add_block(arena *pool, size_t bytes)
{
    size_t size = pool->blocks ? pool->blocks->size * 2 : FIRST_BLOCK;

    if (size > LARGEST_BLOCK)
        size = LARGEST_BLOCK;
    if (size < bytes)
        size = bytes;

    struct arena_block *block = calloc(1, sizeof *block + size);
    if (!block)
        return false;
    block->older = pool->blocks;
    block->size = size;
    pool->blocks = block;
    return true;
}

void *arena_alloc(arena *pool, size_t count, size_t size)
{
    const size_t align = _Alignof(max_align_t);

    if (size && count > SIZE_MAX / 4 / size) {
        pool->broken = true;
        return NULL;
    }
    size_t bytes = (count * size + align - 1) / align * align;
    bool fits = pool->blocks && bytes <= pool->blocks->size - pool->blocks->used;
    if (!fits && !add_block(pool, bytes)) {
        pool->broken = true;
        return NULL;
    }
    void *memory = (char *)pool->blocks->data + pool->blocks->used;
    pool->blocks->used += bytes;
    return memory;
}

void *arena_extend(arena *pool, void *items, size_t count, size_t size)
{
    /* The capacity is always a power of two, so the count alone tells when the array is full. */
    if (count & (count - 1))
        return items;

    void *larger = arena_alloc(pool, count ? count * 2 : 1, size);
    if (larger && count)
        memcpy(larger, items, count * size);
    return larger;
}

const char *arena_slice(arena *pool, const char *text, size_t length)
{
    char *copy = arena_alloc(pool, length + 1, 1);

    if (!copy)
        return "";
    if (length)
        memcpy(copy, text, length);
    return copy;
}

const char *arena_text(arena *pool, const char *text)
{
    return text ? arena_slice(pool, text, strlen(text)) : NULL;
}

const char *arena_printf(arena *pool, const char *format, ...)
{
    va_list args;

    va_start(args, format);
    size_t size = (size_t)vsnprintf(NULL, 0, format, args) + 1;
    va_end(args);

    char *text = size ? arena_alloc(pool, size, 1) : NULL;
    if (!text) {
        pool->broken = true;
        return "";
    }
    va_start(args, format);
    vsnprintf(text, size, format, args);
    va_end(args);
    return text;
}

int arena_check(const arena *pool, error *err)
{
    return pool->broken ? error_no_memory(err) : 0;
}

void arena_free(arena *pool)
{
    while (pool->blocks) {
        struct arena_block *block = pool->blocks;
        pool->blocks = block->older;
        free(block);
    }
    pool->broken = false;
}
