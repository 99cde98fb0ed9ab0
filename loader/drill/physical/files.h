/* Reads and writes whole files, for a physical drill. */
#ifndef PGHAUL_DRILL_PHYSICAL_FILES_H
#define PGHAUL_DRILL_PHYSICAL_FILES_H

#include "formats/base/arena.h"
#include "formats/stream/stream.h"

static inline const char *file_in(arena *memory, const char *directory, const char *name)
{
    return arena_printf(memory, "%s/%s", directory, name);
}

/* What may follow the name of a tar file or a WAL segment: nothing, or its compression's suffix. */
#define FILE_SUFFIX_COUNT ((size_t)6)
extern const char *const file_suffixes[FILE_SUFFIX_COUNT];
bool file_is_suffix(const char *text);

/* A link exists even if it leads nowhere. */
bool file_exists(arena *memory, const char *directory, const char *name);

/* Appends the file to `out`. */
int file_read(buffer *out, const char *path, error *err);

/* Puts a new file in the place of whatever has that name. */
int file_replace(const char *path, const char *text, error *err);

typedef void (*block_observer)(void *context, const char *data, size_t length);

/* Writes the rest of `in` to `fd`, unless that is -1, and shows each block to any `observe`. */
int file_copy(int fd, stream *in, block_observer observe, void *context, error *err);

#endif
