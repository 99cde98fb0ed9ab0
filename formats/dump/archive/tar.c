/*
 * The tar format's blocks. toc.dat is the first member, and a table's block is the member that its
 * entry names. The block of a "BLOBS" entry is a member for each large object and then their list.
 * Only that list names the entry, so the blocks are matched to the entries by their order, and the
 * list confirms it.
 */
#include <string.h>

#include "formats/dump/archive/private.h"

/* Places in a member's header. */
enum {
    NAME_LENGTH = 100,
    SIZE_AT = 124,
    SIZE_LENGTH = 12,
    CHECKSUM_AT = 148,
    CHECKSUM_LENGTH = 8,
    TYPE_AT = 156
};

#define BASE_256_MARK 0x80
#define LARGEST_MEMBER (UINT64_C(1) << 62)
#define UNPACK_HINT "if it holds a dump, save it as a file of its own, and name that file"

typedef struct tar_member {
    char name[NAME_LENGTH + 1];
    uint64_t size;
    bool is_file;
    bool is_end; /* the header is all zeros */
} tar_member;

static bool parse_octal(uint64_t *out, const char *field, size_t length)
{
    size_t at = 0, digits = 0;

    *out = 0;
    while (at < length && field[at] == ' ')
        at++;
    for (; at < length && field[at] >= '0' && field[at] <= '7'; at++, digits++)
        *out = *out << 3 | (uint64_t)(field[at] - '0');
    return digits && (at == length || field[at] == ' ' || field[at] == '\0');
}

/* A size of 8 GiB or more doesn't fit in octal, and is written in binary. */
static bool parse_size(uint64_t *out, const char *field)
{
    if ((unsigned char)field[0] != BASE_256_MARK)
        return parse_octal(out, field, SIZE_LENGTH);
    *out = 0;
    for (size_t i = 1; i < SIZE_LENGTH; i++) {
        if (*out >= LARGEST_MEMBER >> 8)
            return false;
        *out = *out << 8 | (unsigned char)field[i];
    }
    return true;
}

bool archive_is_tar_header(const char *block)
{
    uint64_t sum = CHECKSUM_LENGTH * ' ', recorded;

    for (size_t i = 0; i < TAR_BLOCK; i++) {
        if (i < CHECKSUM_AT || i >= CHECKSUM_AT + CHECKSUM_LENGTH)
            sum += (unsigned char)block[i];
    }
    return parse_octal(&recorded, block + CHECKSUM_AT, CHECKSUM_LENGTH) && recorded == sum;
}

static int peek_member(tar_member *out, archive_cursor *cur, error *err)
{
    static const char zeros[TAR_BLOCK];
    const char *block;

    *out = (tar_member){0};
    if (cursor_peek(&block, NULL, cur, TAR_BLOCK, err) < 0)
        return -1;
    out->is_end = memcmp(block, zeros, TAR_BLOCK) == 0;
    if (out->is_end)
        return 0;
    if (!archive_is_tar_header(block))
        return archive_damaged(err, "the checksum of a tar header does not match");
    if (!parse_size(&out->size, block + SIZE_AT))
        return archive_damaged(err, "the size in a tar header is not valid");
    memcpy(out->name, block, NAME_LENGTH);
    out->is_file = block[TYPE_AT] == '0' || block[TYPE_AT] == '\0';
    return 0;
}

static void enter_member(archive_cursor *cur, const tar_member *next)
{
    stream_skip(cur->in, TAR_BLOCK);
    cur->left = next->size;
    cur->padding = (size_t)((TAR_BLOCK - next->size % TAR_BLOCK) % TAR_BLOCK);
    cur->in_piece = true;
}

static int tar_pass(archive_cursor *cur, error *err)
{
    cur->left += cur->padding;
    cur->padding = 0;
    if (cursor_pass_left(cur, err) < 0)
        return -1;
    cur->in_piece = false;
    return 0;
}

static int tar_read(size_t *got, archive_cursor *cur, char *into, size_t size, error *err)
{
    *got = 0;
    return cur->left ? cursor_read_left(got, cur, into, size, err) : tar_pass(cur, err);
}

/* What is between `prefix` and `suffix` in a file's name, or NULL. */
static const char *name_between(size_t *length, const tar_member *file, const char *prefix,
                                const char *suffix)
{
    size_t whole = strlen(file->name), before = strlen(prefix), after = strlen(suffix);

    if (!file->is_file || whole < before + after || memcmp(file->name, prefix, before) != 0 ||
        strcmp(file->name + whole - after, suffix) != 0)
        return NULL;
    *length = whole - before - after;
    return file->name + before;
}

static bool is_blob(uint32_t *oid, const tar_member *file)
{
    size_t length;
    const char *digits = name_between(&length, file, "blob_", ".dat");

    return digits && archive_parse_number(oid, digits, length) && *oid != 0;
}

static bool begins_blobs(const tar_member *file)
{
    size_t length;
    uint32_t oid;

    return is_blob(&oid, file) || name_between(&length, file, "blobs", ".toc");
}

static int enter_blobs(archive_slot **out, archive_cursor *cur, error *err)
{
    const archive *ar = cur->ar;

    while (cur->next_blobs < ar->header.entry_count) {
        archive_slot *slot = &ar->slots[cur->next_blobs++];

        if (slot->is_blobs && slot->entry->has_data) {
            cur->blob_digest = 0;
            *out = slot;
            return 0;
        }
    }
    return archive_damaged(err, "it has large objects that belong to no entry");
}

/* Two headers of zeros end the archive. Whatever follows them only fills a tape's record. */
static int pass_end(archive_cursor *cur, error *err)
{
    tar_member second;

    stream_skip(cur->in, TAR_BLOCK);
    if (peek_member(&second, cur, err) < 0)
        return -1;
    if (!second.is_end)
        return archive_damaged(err, "a tar header is blank");
    return cursor_drain(cur, err);
}

/* Members that are no entry's, such as restore.sql, are passed over. */
static int tar_enter(archive_slot **out, archive_cursor *cur, error *err)
{
    for (;;) {
        tar_member next;

        cur->block_start = cur->in->position;
        if (peek_member(&next, cur, err) < 0)
            return -1;
        if (next.is_end)
            return pass_end(cur, err);
        if (begins_blobs(&next))
            return enter_blobs(out, cur, err);

        enter_member(cur, &next);
        *out = next.is_file ? name_map_get(&cur->ar->members, NULL, next.name) : NULL;
        if (*out)
            return 0;
        if (tar_pass(cur, err) < 0)
            return -1;
    }
}

/* Stands for a series of OIDs, of which there may be too many to keep. */
static uint64_t add_to_digest(uint64_t digest, uint32_t oid)
{
    return (digest + oid) * UINT64_C(0x9e3779b97f4a7c15);
}

static int check_blob_list(archive_cursor *cur, error *err)
{
    uint64_t digest = 0;

    while (cur->left) {
        size_t size = cur->left < ARCHIVE_NAME_SIZE ? (size_t)cur->left : ARCHIVE_NAME_SIZE, length;
        char file[ARCHIVE_NAME_SIZE];
        const char *text;
        uint32_t oid;

        if (cursor_peek(&text, NULL, cur, size, err) < 0 ||
            archive_parse_listed_blob(&oid, file, &length, text, size, err) < 0)
            return -1;
        if (length == 0)
            break;
        digest = add_to_digest(digest, oid);
        stream_skip(cur->in, length);
        cur->left -= length;
    }
    if (cur->left || digest != cur->blob_digest)
        return archive_damaged(err, "its large objects are not the ones that it lists");
    return tar_pass(cur, err);
}

static int tar_next_blob(uint32_t *oid, archive_cursor *cur, error *err)
{
    char list[ARCHIVE_NAME_SIZE];
    tar_member next;

    if (peek_member(&next, cur, err) < 0)
        return -1;
    enter_member(cur, &next);
    if (is_blob(oid, &next)) {
        cur->blob_digest = add_to_digest(cur->blob_digest, *oid);
        return 0;
    }
    archive_name_blob_list(list, cur->ar, cur->current);
    if (!next.is_file || strcmp(next.name, list) != 0)
        return archive_damaged(err, "its large objects are not followed by \"%s\"", list);
    return check_blob_list(cur, err);
}

const archive_layout archive_tar_layout = {
    .enter = tar_enter,
    .next_blob = tar_next_blob,
    .read = tar_read,
    .pass = tar_pass,
};

static int index_members(archive *ar, error *err)
{
    for (size_t i = 0; i < ar->header.entry_count; i++) {
        archive_slot *slot = &ar->slots[i];

        if (!slot->entry->has_data || slot->is_blobs)
            continue;
        if (name_map_get(&ar->members, NULL, slot->file)) {
            archive_damaged(err, "two entries have their data in \"%s\"", slot->file);
            return archive_blame(err, slot->entry);
        }
        name_map_put(&ar->members, &ar->memory, NULL, slot->file, slot);
    }
    return arena_check(&ar->memory, err);
}

int archive_read_tar_toc(archive *ar, error *err)
{
    archive_cursor *cur = &ar->walk;
    tar_member first;

    if (peek_member(&first, cur, err) < 0)
        return -1;
    if (!first.is_file || strcmp(first.name, ARCHIVE_TOC_FILE) != 0) {
        error_set(err, "the input is a tar file, but not a pg_dump archive");
        error_detail(err, "its first member is \"%s\", not \"" ARCHIVE_TOC_FILE "\"", first.name);
        return error_hint(err, UNPACK_HINT);
    }
    enter_member(cur, &first);

    uint64_t end = cur->in->position + first.size;
    if (archive_read_toc(ar, cur->in, end, err) < 0)
        return -1;
    if (cur->in->position != end)
        return archive_damaged(err, "its table of contents has more than its count of entries");
    if (ar->header.compression) {
        error_set(err, "the input is a tar file of a directory archive");
        return error_hint(err, UNPACK_HINT);
    }

    /* A cut in the padding leaves the table of contents whole, so the archive still opens. */
    cur->left = 0;
    if (tar_pass(cur, err) < 0)
        cursor_fail(cur, err);
    return index_members(ar, err);
}
