/*
 * The custom format's blocks. Each begins with its kind and its entry's id. A piece is a run of
 * chunks, each a length and that many bytes, up to a length of zero. Among large objects each piece
 * follows its OID, and an OID of zero ends the block.
 */
#include <inttypes.h>
#include <string.h>

#include "formats/dump/archive/private.h"

enum {
    BLOCK_TABLE = 1,
    BLOCK_BLOBS = 3,
    DIRECT_READ = 64 * 1024 /* a chunk with this much to go is read straight into its place */
};

static size_t integer_length(const archive_cursor *cur)
{
    return 1 + (size_t)cur->ar->header.integer_size;
}

static int take_integer(int64_t *out, archive_cursor *cur, const char *what, error *err)
{
    size_t length = integer_length(cur);
    const char *data;

    if (cursor_peek(&data, NULL, cur, length, err) < 0)
        return -1;
    if (!archive_decode_integer(out, data, length - 1))
        return archive_damaged(err, "%s is not valid", what);
    stream_skip(cur->in, length);
    return 0;
}

/*
 * pg_dump goes back to write the table of contents again, with offsets. Where the seek only seems
 * to work, as in append mode or on a Windows pipe, the copy lands after the last block.
 */
static int pass_second_toc(archive_cursor *cur, error *err)
{
    size_t length = integer_length(cur), got;
    const char *data;
    int64_t count;

    if (stream_peek(&data, &got, cur->in, length, err) < 0)
        return -1;
    if (got < length || !archive_decode_integer(&count, data, length - 1) ||
        count != (int64_t)cur->ar->header.entry_count)
        return archive_damaged(err, "it has bytes that are no entry's data");
    return cursor_drain(cur, err);
}

static int custom_enter(archive_slot **out, archive_cursor *cur, error *err)
{
    const char *data;
    size_t got;
    int64_t id = 0;

    if (stream_peek(&data, &got, cur->in, 1, err) < 0)
        return -1;
    if (got == 0)
        return 0;

    char kind = data[0];
    if (kind != BLOCK_TABLE && kind != BLOCK_BLOBS)
        return pass_second_toc(cur, err);
    stream_skip(cur->in, 1);
    if (take_integer(&id, cur, "the id of a block", err) < 0)
        return -1;

    archive_slot *slot = archive_find_slot(cur->ar, id);
    if (!slot || !slot->entry->has_data || slot->is_blobs != (kind == BLOCK_BLOBS))
        return archive_damaged(err, "the block with the id %" PRId64 " fits no entry", id);
    cur->in_piece = !slot->is_blobs;
    *out = slot;
    return 0;
}

/* The upper half of the OIDs is written as negative numbers. */
static int custom_next_blob(uint32_t *oid, archive_cursor *cur, error *err)
{
    int64_t number = 0;

    if (take_integer(&number, cur, "the OID of a large object", err) < 0)
        return -1;
    *oid = (uint32_t)number;
    cur->in_piece = *oid != 0;
    return 0;
}

/*
 * Consumes the chunks in what has been peeked, and copies up to `size` bytes of them unless `into`
 * is NULL. An uncompressed table has a chunk for each row, so this loop calls nothing else.
 */
static int take_chunks(size_t *got, archive_cursor *cur, char *into, size_t size, error *err)
{
    const size_t header = integer_length(cur);
    const char *start;
    size_t shown, taken = 0, left = (size_t)cur->left;
    int64_t length = 1;

    *got = 0;
    if (cursor_peek(&start, &shown, cur, left ? 1 : header, err) < 0)
        return -1;

    const char *at = start, *end = start + shown;
    while (taken < size && (size_t)(end - at) >= (left ? 1 : header)) {
        if (left == 0) {
            if (!archive_decode_integer(&length, at, header - 1))
                length = -1;
            at += header;
            if (length <= 0)
                break;
            left = (size_t)length;
        }
        size_t step = left < (size_t)(end - at) ? left : (size_t)(end - at);
        if (step > size - taken)
            step = size - taken;
        if (into)
            memcpy(into + taken, at, step);
        at += step;
        taken += step;
        left -= step;
    }
    stream_skip(cur->in, (size_t)(at - start));
    cur->left = left;
    cur->in_piece = length != 0;
    *got = taken;
    return length < 0 ? archive_damaged(err, "the length of a chunk is not valid") : 0;
}

static int custom_read(size_t *got, archive_cursor *cur, char *into, size_t size, error *err)
{
    *got = 0;
    while (*got == 0 && cur->in_piece) {
        if (cur->left >= DIRECT_READ && size >= DIRECT_READ)
            return cursor_read_left(got, cur, into, size, err);
        if (take_chunks(got, cur, into, size, err) < 0)
            return -1;
    }
    return 0;
}

static int custom_pass(archive_cursor *cur, error *err)
{
    size_t got;

    while (cur->in_piece) {
        if (cursor_pass_left(cur, err) < 0 || take_chunks(&got, cur, NULL, SIZE_MAX, err) < 0)
            return -1;
    }
    return 0;
}

const archive_layout archive_custom_layout = {
    .enter = custom_enter,
    .next_blob = custom_next_blob,
    .read = custom_read,
    .pass = custom_pass,
};
