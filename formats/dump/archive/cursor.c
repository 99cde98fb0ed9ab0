/* Moves through the blocks of a custom or tar archive, in a pipe or in a range of a file. */
#include "formats/dump/archive/private.h"

static int ran_out(const archive_cursor *cur, error *err)
{
    if (cur->is_clipped)
        return archive_damaged(err, "the data runs on into another entry's");
    return archive_cut_off(err);
}

int cursor_peek(const char **data, size_t *got, archive_cursor *cur, size_t size, error *err)
{
    size_t shown;

    if (stream_peek(data, &shown, cur->in, size, err) < 0)
        return -1;
    if (got)
        *got = shown;
    return shown < size ? ran_out(cur, err) : 0;
}

int cursor_read_left(size_t *got, archive_cursor *cur, char *into, size_t size, error *err)
{
    if (stream_read(got, cur->in, into, size < cur->left ? size : (size_t)cur->left, err) < 0) {
        *got = 0;
        return -1;
    }
    cur->left -= *got;
    return *got ? 0 : ran_out(cur, err);
}

int cursor_pass_left(archive_cursor *cur, error *err)
{
    while (cur->left) {
        const char *data;
        size_t got;

        if (cursor_peek(&data, &got, cur, cur->is_file ? 0 : 1, err) < 0)
            return -1;
        if (got == 0) {
            bool is_there = archive_jump_range(cur->in, cur->left);

            cur->left = 0;
            return is_there ? 0 : ran_out(cur, err);
        }
        if (got > cur->left)
            got = (size_t)cur->left;
        stream_skip(cur->in, got);
        cur->left -= got;
    }
    return 0;
}

int cursor_drain(archive_cursor *cur, error *err)
{
    const char *data;
    size_t got = 1;

    while (got && !cur->is_file) {
        if (stream_peek(&data, &got, cur->in, 1, err) < 0)
            return -1;
        stream_skip(cur->in, got);
    }
    return 0;
}

int cursor_fail(archive_cursor *cur, const error *err)
{
    cur->failure = *err;
    cur->failed = true;
    return -1;
}

static int check_place(const archive_cursor *cur, error *err)
{
    if (!cur->failed)
        return 0;
    *err = cur->failure;
    return -1;
}

/*
 * Uncompressed data has no checksum, so a length that was damaged to zero would pass for its end.
 * In a file, the next block's offset gives that away.
 */
static int leave_block(archive_cursor *cur, error *err)
{
    bool fills_range = cur->is_file && cur->in->position == cur->in->size;

    if (cur->is_clipped && !fills_range) {
        archive_damaged(err, "the data ends too soon");
        return cursor_fail(cur, err);
    }
    if (fills_range)
        cur->current->is_whole = true;
    cur->current = NULL;
    return 0;
}

int cursor_enter(archive_cursor *cur, error *err)
{
    archive_slot *slot = NULL;

    if (check_place(cur, err) < 0)
        return -1;
    cur->block_start = cur->in->position;
    if (cur->ar->layout->enter(&slot, cur, err) < 0)
        return cursor_fail(cur, err);
    cur->current = slot;
    return 0;
}

int cursor_next_blob(uint32_t *oid, archive_cursor *cur, error *err)
{
    const archive_layout *layout = cur->ar->layout;

    if (check_place(cur, err) < 0)
        return -1;
    if ((cur->in_piece && layout->pass(cur, err) < 0) || layout->next_blob(oid, cur, err) < 0)
        return cursor_fail(cur, err);
    return cur->in_piece ? 0 : leave_block(cur, err);
}

/* What was read before a failure is delivered, and the next call fails. */
int cursor_read(size_t *got, archive_cursor *cur, char *into, size_t size, error *err)
{
    *got = 0;
    if (!cur->failed && cur->in_piece) {
        if (cur->ar->layout->read(got, cur, into, size, err) < 0)
            cursor_fail(cur, err);
        else if (!cur->in_piece && !cur->current->is_blobs)
            leave_block(cur, err);
    }
    return *got ? 0 : check_place(cur, err);
}

int cursor_pass_block(archive_cursor *cur, error *err)
{
    uint32_t oid;

    if (check_place(cur, err) < 0)
        return -1;
    if (cur->current && !cur->current->is_blobs)
        return cur->ar->layout->pass(cur, err) < 0 ? cursor_fail(cur, err) : leave_block(cur, err);
    while (cur->current) {
        if (cursor_next_blob(&oid, cur, err) < 0)
            return -1;
    }
    return 0;
}
