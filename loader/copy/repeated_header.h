/* Finds a file's header again among its rows, where files have been joined end to end. */
#ifndef PGHAUL_COPY_REPEATED_HEADER_H
#define PGHAUL_COPY_REPEATED_HEADER_H

#include "formats/base/arena.h"
#include "formats/rows/splitter.h"

/* A zeroed one matches no row. */
typedef struct known_header {
    field *names; /* trimmed */
    size_t count;
    size_t probe;            /* the one field that is looked at in every row */
    const uint64_t *lengths; /* for each first byte, a bit for each length that a name has */
    bool is_exact;           /* its names are single letters, as values could well be */
} known_header;

typedef enum header_repeat {
    REPEAT_NONE,
    REPEAT_SAME,
    REPEAT_REORDERED,
} header_repeat;

/* Copies the first `count` names into `memory`, which breaks if it runs out. */
void known_header_init(known_header *out, arena *memory, const row *header, size_t count);

header_repeat known_header_compare(const known_header *header, const row *r);

static inline size_t known_header_slot(const field *value)
{
    return value->length ? (unsigned char)(value->text[0] | 0x20) : 0;
}

/* Letter case in ASCII, spaces around a name, and a byte-order mark make no difference. */
static inline header_repeat known_header_match(const known_header *header, const row *r)
{
    if (!header->count || r->count < header->count)
        return REPEAT_NONE;

    const field *value = &r->fields[header->probe];
    if (!(header->lengths[known_header_slot(value)] >> (value->length % 64) & 1))
        return REPEAT_NONE;
    return known_header_compare(header, r);
}

#endif
