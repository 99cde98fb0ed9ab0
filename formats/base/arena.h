/*
 * Memory for many small things that are all freed together. A zeroed arena is ready for use.
 *
 * A failed allocation sets `broken`. The string functions then return "", so a caller copies a
 * whole structure and checks once.
 */
#ifndef PGHAUL_BASE_ARENA_H
#define PGHAUL_BASE_ARENA_H

#include <stdbool.h>
#include <stddef.h>

#include "formats/base/error.h"

typedef struct arena {
    struct arena_block *blocks;
    bool broken;
} arena;

/* Zeroed memory for `count` items, or NULL. */
void *arena_alloc(arena *pool, size_t count, size_t size);

/*
 * Returns an array with room for item number `count`: `items` itself, or a larger copy, or NULL.
 * `items` must be NULL or come from this function, called for every count so far.
 */
void *arena_extend(arena *pool, void *items, size_t count, size_t size);

/* A copy of `text`, or NULL for NULL. */
const char *arena_text(arena *pool, const char *text);
const char *arena_slice(arena *pool, const char *text, size_t length);
const char *arena_printf(arena *pool, const char *format, ...) PRINTF_LIKE(2, 3);

/* Fails with "out of memory" if the arena is broken. */
int arena_check(const arena *pool, error *err);
void arena_free(arena *pool);

#endif
