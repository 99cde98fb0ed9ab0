/*
 * Saves round trips to an archive that isn't in the file system. Small tables are restored in about
 * the order of their entries, so opening one fetches the small ones near it, each only once.
 */
#include "formats/dump/archive/private.h"

enum {
    SMALL_BYTES = 256 * 1024,
    GROUP_SLOTS = 64 /* the slot's own group is fetched, and the next */
};

static bool claim(archive_slot *slot)
{
    return slot->entry->has_data && !slot->is_blobs && slot->entry->stored_size <= SMALL_BYTES &&
           !atomic_exchange(&slot->is_prefetched, true);
}

void archive_prefetch_near(archive *ar, const archive_slot *wanted)
{
    size_t first = (size_t)(wanted - ar->slots) / GROUP_SLOTS * GROUP_SLOTS;
    uint64_t start = 0, end = 0; /* blocks that follow each other take one request */

    if (!ar->source.kind || !ar->header.is_seekable)
        return;
    for (size_t i = first; i < first + 2 * GROUP_SLOTS && i < ar->header.entry_count; i++) {
        archive_slot *slot = &ar->slots[i];

        if (!claim(slot))
            continue;
        if (slot->member) {
            input_prefetch(slot->member, 0, slot->entry->stored_size);
            continue;
        }
        if (slot->offset != end) {
            input_prefetch(&ar->source, start, end - start);
            start = slot->offset;
        }
        end = slot->offset + slot->entry->stored_size;
    }
    input_prefetch(&ar->source, start, end - start);
}
