/* A count and a checksum of rows that don't depend on their order. A zeroed digest has no rows. */
#ifndef PGHAUL_VERIFY_ROW_CHECKSUM_H
#define PGHAUL_VERIFY_ROW_CHECKSUM_H

#include <stdbool.h>
#include <stdint.h>
#include <xxhash.h>

/* The checksum is a sum, not an XOR, so that two equal rows don't cancel out. */
typedef struct row_checksum {
    uint64_t rows;
    uint64_t high, low;
} row_checksum;

static inline void row_checksum_add(row_checksum *to, row_checksum more)
{
    to->rows += more.rows;
    to->low += more.low;
    to->high += more.high + (to->low < more.low);
}

/* `row` is without its line ending. */
static inline row_checksum row_checksum_of_row(const char *row, size_t length)
{
    XXH128_hash_t hash = XXH3_128bits(row, length);

    return (row_checksum){.rows = 1, .high = hash.high64, .low = hash.low64};
}

static inline bool row_checksum_equals(row_checksum a, row_checksum b)
{
    return a.rows == b.rows && a.high == b.high && a.low == b.low;
}

#endif
