#include "loader/ledger/fingerprint.h"

#include <inttypes.h>

#include "formats/stream/input.h"
#include "loader/ledger/resume_cursor.h"
#include "loader/run/input_list.h"
#include "loader/run/run_input.h"

#define END_BYTES 16384

/* Names are escaped, so none has a per cent sign before a space. */
#define SEPARATOR " % "

static bool hash_file(uint64_t *hash, const input *in)
{
    error ignored;
    char bytes[END_BYTES];

    if (!in->can_seek)
        return false;

    uint64_t size = in->identity.size;
    uint64_t starts[] = {0, size > END_BYTES ? size - END_BYTES : 0};
    for (size_t i = 0, got; i < 2; i++) {
        if (input_read_at(&got, in, bytes, sizeof bytes, starts[i], &ignored))
            return false;
        *hash = cursor_hash(bytes, got, *hash + size);
    }
    return true;
}

/* A listed object's identity has its ETag, which says more than its ends, and takes no request. */
static bool hash_folder(uint64_t *hash, run *r, const char *path)
{
    input_list files;

    input_list_open_path(&files, r, path);

    bool is_known = !files.has_failed;
    for (size_t i = 0; is_known && i < files.count; i++) {
        const input *file = &files.items[i];
        const char *name = file->name + file->root_length;

        name += *name == '/';
        *hash = cursor_hash(name, strlen(name), *hash + file->identity.size);
        if (file->kind)
            *hash += file->identity.inode;
        else
            is_known = hash_file(hash, file);
    }
    input_list_close(&files);
    return is_known;
}

static bool hash_path(uint64_t *hash, arena *memory, run *r, const char *path)
{
    input in, local;
    error ignored;

    if (input_is_descriptor(path) || run_input(&in, r, path, &ignored))
        return false;
    if (in.type != INPUT_DIRECTORY)
        return hash_file(hash, &in);

    const input *toc = input_member(&in, "toc.dat");
    if (!in.kind && input_examine(&local, arena_printf(memory, "%s/toc.dat", path), &ignored) == 0)
        toc = &local;
    return toc ? hash_file(hash, toc) : hash_folder(hash, r, path);
}

const char *fingerprint_add(arena *memory, run *r, const char *name, const text_list *paths)
{
    uint64_t hash = 0;

    for (size_t i = 0; i < paths->count; i++)
        if (!hash_path(&hash, memory, r, paths->items[i]))
            return name;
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
