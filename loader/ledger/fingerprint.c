#include "loader/ledger/fingerprint.h"

#include <fcntl.h>
#include <inttypes.h>
#include <sys/stat.h>
#include <unistd.h>

#include "loader/ledger/resume_cursor.h"

#define END_BYTES 16384

/* Names are escaped, so none has a per cent sign before a space. */
#define SEPARATOR " % "

static bool hash_file(uint64_t *hash, const char *path)
{
    struct stat status;
    char bytes[END_BYTES];

    if (stat(path, &status) || !S_ISREG(status.st_mode))
        return false;

    int fd = open(path, O_RDONLY | O_CLOEXEC);
    off_t starts[] = {0, status.st_size > END_BYTES ? status.st_size - END_BYTES : 0};
    ssize_t got = 0;

    if (fd < 0)
        return false;
    for (size_t i = 0; i < 2 && (got = pread(fd, bytes, sizeof bytes, starts[i])) >= 0; i++)
        *hash = cursor_hash(bytes, (size_t)got, *hash + (uint64_t)status.st_size);
    close(fd);
    return got >= 0;
}

const char *fingerprint_add(arena *memory, const char *name, const text_list *paths)
{
    uint64_t hash = 0;

    for (size_t i = 0; i < paths->count; i++) {
        const char *path = paths->items[i];

        if (strcmp(path, "-") == 0 || strncmp(path, "/dev/", 5) == 0 ||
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
