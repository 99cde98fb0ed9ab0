#include "loader/ledger/fingerprint.h"

#include <inttypes.h>

#include "formats/stream/input.h"
#include "loader/ledger/resume_cursor.h"

#define END_BYTES 16384

/* Names are escaped, so none has a per cent sign before a space. */
#define SEPARATOR " % "

static bool hash_file(uint64_t *hash, const char *path)
{
    input in;
    error ignored;
    char bytes[END_BYTES];

    if (input_examine(&in, path, &ignored) || !in.can_reopen)
        return false;

    uint64_t size = in.identity.size;
    uint64_t starts[] = {0, size > END_BYTES ? size - END_BYTES : 0};
    for (size_t i = 0, got; i < 2; i++) {
        if (input_read_at(&got, &in, bytes, sizeof bytes, starts[i], &ignored))
            return false;
        *hash = cursor_hash(bytes, got, *hash + size);
    }
    return true;
}

const char *fingerprint_add(arena *memory, const char *name, const text_list *paths)
{
    uint64_t hash = 0;

    for (size_t i = 0; i < paths->count; i++) {
        const char *path = paths->items[i];

        if (input_is_descriptor(path) ||
            (!hash_file(&hash, path) &&
             !hash_file(&hash, arena_printf(memory, "%s/toc.dat", path))))
            return name;
    }
    return arena_printf(memory, "%s%s%016" PRIx64, name, SEPARATOR, hash);
}

size_t fingerprint_name_length(const char *text)
{
    const char *end = strstr(text, SEPARATOR);

    return end ? (size_t)(end - text) : strlen(text);
}

bool fingerprints_agree(const char *one, const char *other)
{
    size_t length = fingerprint_name_length(one), other_length = fingerprint_name_length(other);

    if (one[length] && other[other_length])
        return strcmp(one + length, other + other_length) == 0;
    return length == other_length && memcmp(one, other, length) == 0;
}
