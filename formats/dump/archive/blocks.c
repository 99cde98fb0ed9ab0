/*
 * Finds an entry's block in a custom or tar archive. A pipe has one cursor, the walk, which is lent
 * to whatever data is open. In a file, each open entry has a cursor of its own over just its block,
 * and the places of the blocks come from the table of contents or from a walk at the start.
 */
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "formats/dump/archive/private.h"

/* The walk */

static int refuse_twin(archive_cursor *walk, error *err)
{
    archive_damaged(err, "an entry's data is there twice");
    return cursor_fail(walk, err);
}

/* Goes on to the next block, if there is one. */
static int walk_on(archive_cursor *walk, error *err)
{
    if (cursor_pass_block(walk, err) < 0 || cursor_enter(walk, err) < 0)
        return -1;
    if (!walk->current)
        return 0;
    if (walk->current->is_met)
        return refuse_twin(walk, err);
    walk->current->is_met = true;
    return 0;
}

static archive_slot *first_unmet(const archive *ar)
{
    for (size_t i = 0; i < ar->header.entry_count; i++) {
        if (ar->slots[i].entry->has_data && !ar->slots[i].is_met)
            return &ar->slots[i];
    }
    return NULL;
}

/* Why the walk, which is over, never came to an entry's block. */
static int explain_absence(const archive *ar, const archive_slot *slot, error *err)
{
    const archive_cursor *walk = &ar->walk;

    if (!walk->failed && ar->header.format == ARCHIVE_TAR)
        return archive_damaged(err, "it has no member with this entry's data");
    if (!walk->failed)
        return archive_cut_off(err);
    *err = walk->failure;
    if (walk->current && walk->current != slot && !err->detail[0] && err->kind == ERROR_FAILED) {
        archive_blame(err, walk->current->entry);
        error_detail(err, "this is at %s, which comes earlier", err->object);
    }
    return -1;
}

/* Stops in the wanted block, which may be NULL, or at the end, or at a failure. */
static void walk_to(archive *ar, const archive_slot *wanted)
{
    archive_cursor *walk = &ar->walk;
    error kept_by_cursor;

    while (!walk->failed && !ar->walk_has_ended && !(wanted && wanted->is_met)) {
        if (walk_on(walk, &kept_by_cursor) == 0)
            ar->walk_has_ended = !walk->current;
    }
}

static int refuse_if_lent(const archive *ar, error *err)
{
    if (!ar->walk_is_lent)
        return 0;
    return error_set(err, "the archive is read in one pass, and other data of it is still open");
}

static int borrow_walk(archive_cursor **out, archive *ar, const archive_slot *slot, error *err)
{
    if (refuse_if_lent(ar, err) < 0)
        return -1;
    if (slot->is_met) {
        error_set(err, "the data has already been passed, and the input can't be read again");
        error_detail(err, "the archive's data is not in the order in which it is wanted");
        return error_hint(err, "restore from an uncompressed file, not from a pipe");
    }
    walk_to(ar, slot);
    if (!slot->is_met)
        return explain_absence(ar, slot, err);
    ar->walk_is_lent = true;
    *out = &ar->walk;
    return 0;
}

static int finish_walk(archive *ar, error *err)
{
    const archive_cursor *walk = &ar->walk;

    if (refuse_if_lent(ar, err) < 0)
        return -1;
    walk_to(ar, NULL);

    const archive_slot *missing = walk->current ? walk->current : first_unmet(ar);
    if (!missing && !walk->failed)
        return 0;
    explain_absence(ar, missing, err);
    return missing ? archive_blame(err, missing->entry) : -1;
}

/* Places in a file */

/* A failure is no failure to open: it waits in the walk, for the entries that it has cost. */
static int scan_blocks(archive *ar, error *err)
{
    archive_cursor *walk = &ar->walk;
    uint64_t size = ar->header.size > ar->data_start ? ar->header.size - ar->data_start : 0;
    error kept_by_cursor;

    if (archive_open_range(&walk->in, ar, ar->fd, ar->data_start, size, RANGE_SKIM, err) < 0)
        return -1;
    walk->is_file = true;
    while (walk_on(walk, &kept_by_cursor) == 0 && walk->current) {
        archive_slot *slot = walk->current;
        bool is_whole = cursor_pass_block(walk, &kept_by_cursor) == 0;

        slot->offset = ar->data_start + walk->block_start;
        slot->entry->stored_size = (is_whole ? walk->in->position : size) - walk->block_start;
    }
    ar->walk_has_ended = true;
    return 0;
}

static int compare_offsets(const void *a, const void *b)
{
    uint64_t first = (*(archive_slot *const *)a)->offset;
    uint64_t second = (*(archive_slot *const *)b)->offset;

    return (first > second) - (first < second);
}

/* A block reaches to the next one, or to the end of the file. */
static int measure_blocks(archive *ar, error *err)
{
    ar->by_offset = arena_alloc(&ar->memory, ar->header.entry_count, sizeof(archive_slot *));
    if (!ar->by_offset)
        return error_no_memory(err);
    for (size_t i = 0; i < ar->header.entry_count; i++) {
        if (ar->slots[i].entry->has_data)
            ar->by_offset[ar->block_count++] = &ar->slots[i];
    }
    qsort(ar->by_offset, ar->block_count, sizeof(archive_slot *), compare_offsets);

    uint64_t end = ar->header.size, start = end;
    for (size_t i = ar->block_count; i-- > 0;) {
        archive_slot *slot = ar->by_offset[i];

        if (slot->offset < start) {
            end = start;
            start = slot->offset;
        }
        slot->entry->stored_size = slot->offset < end ? end - slot->offset : 0;
    }
    return 0;
}

static bool has_all_offsets(const archive *ar)
{
    bool has_any = false;

    for (size_t i = 0; i < ar->header.entry_count; i++) {
        if (ar->slots[i].entry->has_data && !ar->slots[i].has_offset)
            return false;
        has_any = has_any || ar->slots[i].entry->has_data;
    }
    return has_any;
}

static void release_cursor(archive_cursor *cur)
{
    if (cur && cur == &cur->ar->walk) {
        cur->ar->walk_is_lent = false;
    } else if (cur) {
        stream_close(cur->in);
        free(cur);
    }
}

static int enter_own_block(archive_cursor *cur, const archive_slot *slot, range_use use, error *err)
{
    const archive *ar = cur->ar;
    uint64_t size = slot->entry->stored_size;

    if (size == 0)
        return archive_cut_off(err);
    if (archive_open_range(&cur->in, ar, ar->fd, slot->offset, size, use, err) < 0)
        return -1;
    cur->is_file = true;
    cur->is_clipped = slot->offset + size < ar->header.size;
    cur->next_blobs = (size_t)(slot - ar->slots);
    if (cursor_enter(cur, err) < 0)
        return -1;
    return cur->current == slot ? 0 : archive_damaged(err, "the data is not where its entry says");
}

/* The cursor is inside the slot's block, at its start. The caller releases it, even on failure. */
static int acquire_cursor(archive_cursor **out, archive *ar, const archive_slot *slot,
                          range_use use, error *err)
{
    *out = NULL;
    if (!ar->header.is_seekable)
        return borrow_walk(out, ar, slot, err);
    if (!ar->by_offset && !slot->is_met)
        return explain_absence(ar, slot, err);

    *out = calloc(1, sizeof **out);
    if (!*out)
        return error_no_memory(err);
    (*out)->ar = ar;
    return enter_own_block(*out, slot, use, err);
}

/* A block that another follows isn't cut, so only the file's last one has to be gone through. */
static int check_block(archive *ar, const archive_slot *slot, error *err)
{
    archive_cursor *cur;
    int status = acquire_cursor(&cur, ar, slot, RANGE_SKIM, err);

    if (status == 0 && cur && !cur->is_clipped)
        status = cursor_pass_block(cur, err);
    if (status < 0)
        archive_blame(err, slot->entry);
    else if (cur && !cur->is_clipped && !slot->is_whole)
        status = archive_damaged(err, "it has bytes that are no entry's data");
    release_cursor(cur);
    return status;
}

/* Where a look costs a round trip, only what could hide a cut is looked at. */
static bool needs_check(const archive *ar, const archive_slot *slot)
{
    uint64_t size = slot->entry->stored_size;

    if (slot->is_whole)
        return false;
    return !ar->source.kind || size == 0 ||
           (slot->offset + size == ar->header.size && !slot->is_handed_out);
}

static int finish_blocks(archive *ar, error *err)
{
    if (!ar->by_offset)
        return finish_walk(ar, err);
    for (size_t i = 0; i < ar->block_count; i++) {
        if (needs_check(ar, ar->by_offset[i]) && check_block(ar, ar->by_offset[i], err) < 0)
            return -1;
    }
    if (ar->by_offset[0]->offset != ar->data_start)
        return archive_damaged(err, "its data does not begin where its table of contents ends");
    return 0;
}

/* Pieces as streams */

/*
 * The cursor's input may be shared, and so can't be this stream's inner one. That is a counter,
 * which is never read: it is there to give stream_origin_position() the stored bytes that have gone
 * by.
 */
typedef struct piece_stream {
    stream base;
    archive_cursor *cursor;
    bool owns_cursor;
    uint64_t origin; /* what is taken from the input's own origin position */
} piece_stream;

static int piece_read(size_t *got, stream *in, void *into, size_t size, error *err)
{
    const piece_stream *piece = (piece_stream *)in;
    int status = cursor_read(got, piece->cursor, into, size, err);

    in->inner->position = stream_origin_position(piece->cursor->in) - piece->origin;
    return status;
}

static void piece_release(stream *in)
{
    const piece_stream *piece = (piece_stream *)in;

    if (piece->owns_cursor)
        release_cursor(piece->cursor);
}

/* A table's piece takes the cursor over, if this succeeds. */
static int open_piece(stream **out, archive_cursor *cur, const archive_slot *slot, error *err)
{
    static const stream_kind kind = {.read = piece_read, .release = piece_release}, counter_kind;
    piece_stream *piece = calloc(1, sizeof *piece);
    stream *counter = calloc(1, sizeof *counter);

    if (!piece || !counter) {
        free(piece);
        free(counter);
        error_no_memory(err);
        return -1;
    }
    *counter =
        (stream){.kind = &counter_kind, .size = slot->is_blobs ? 0 : slot->entry->stored_size};
    piece->base.kind = &kind;
    piece->base.inner = counter;
    piece->cursor = cur;
    piece->owns_cursor = !slot->is_blobs;
    if (slot->is_blobs || !cur->is_file)
        piece->origin = stream_origin_position(cur->in);
    *out = &piece->base;
    return 0;
}

/* What the header calls gzip is a bare zlib stream here. */
static int decompress(stream **in, const archive *ar, error *err)
{
    const char *name = ar->header.compression;

    return name ? stream_decompress_as(in, strcmp(name, "gzip") == 0 ? "zlib" : name, err) : 0;
}

static int open_data(stream **out, archive *ar, archive_slot *slot, error *err)
{
    archive_cursor *cur;

    if (acquire_cursor(&cur, ar, slot, RANGE_READ, err) < 0 || !cur ||
        open_piece(out, cur, slot, err) < 0) {
        release_cursor(cur);
        return -1;
    }
    return decompress(out, ar, err);
}

static int open_blobs(archive_blobs *blobs, error *err)
{
    return acquire_cursor(&blobs->cursor, blobs->ar, blobs->slot, RANGE_READ, err);
}

static int next_blob(uint32_t *oid, stream **content, archive_blobs *blobs, error *err)
{
    archive_cursor *cur = blobs->cursor;

    if (cursor_next_blob(oid, cur, err) < 0)
        return -1;
    if (!cur->in_piece)
        return 0;
    return open_piece(content, cur, blobs->slot, err) < 0 ? -1 : decompress(content, cur->ar, err);
}

static void close_blobs(archive_blobs *blobs)
{
    release_cursor(blobs->cursor);
}

int archive_attach_blocks(archive *ar, error *err)
{
    static const archive_store store = {open_data, open_blobs, next_blob, close_blobs,
                                        finish_blocks};
    struct stat status;

    ar->store = &store;
    ar->data_start = ar->walk.in->position;
    if (ar->source.kind) {
        /* Finding a custom archive's blocks would fetch all of it, so one pass is faster. */
        if (ar->header.format == ARCHIVE_CUSTOM && !has_all_offsets(ar))
            return 0;
        ar->header.size = ar->source.identity.size;
    } else {
        if (ar->fd < 0)
            return 0;
        if (fstat(ar->fd, &status) < 0)
            return error_system(err, errno, "could not examine the archive");
        ar->header.size = (uint64_t)status.st_size;
    }
    ar->header.is_seekable = true;
    stream_close(ar->walk.in);
    ar->walk.in = NULL;
    return has_all_offsets(ar) ? measure_blocks(ar, err) : scan_blocks(ar, err);
}
