/*
 * Parquet as an input format. The reader turns columns into records that can be read by themselves:
 * a cell for each wanted column, which is a header of four bytes and then the value. Ledgers hold
 * hashes of these records, so a value must keep the cell that it has.
 */
#ifndef PGHAUL_PARQUET_RECORD_H
#define PGHAUL_PARQUET_RECORD_H

#include "formats/base/bytes.h"
#include "formats/rows/input_format.h"
#include "formats/types/scan.h"
#include "formats/types/target.h"

typedef enum cell_kind {
    CELL_NULL,
    CELL_BINARY, /* in the binary form of its column's type */
    CELL_TEXT,
    CELL_JSON,     /* a nested value */
    CELL_WITH_NUL, /* a text that PostgreSQL can't store */
    CELL_INVALID,  /* some text for what is no value of its Parquet type */
} cell_kind;

#define CELL_HEADER_SIZE 4
#define CELL_KIND_BITS 3
#define LARGEST_CELL (UINT32_MAX >> CELL_KIND_BITS)

static ALWAYS_INLINE void cell_put_header(char *cell, cell_kind kind, size_t length)
{
    put_be32(cell, __builtin_bswap32((uint32_t)length << CELL_KIND_BITS | kind));
}

static ALWAYS_INLINE cell_kind cell_get_kind(const char *cell)
{
    return (cell_kind)(cell[0] & ((1 << CELL_KIND_BITS) - 1));
}

/* Of its value. */
static ALWAYS_INLINE size_t cell_get_length(const char *cell)
{
    return (uint32_t)load_word(cell) >> CELL_KIND_BITS;
}

/* Copies a cell to where there is room for it and BUFFER_SLACK. Most need no call. */
static ALWAYS_INLINE void cell_copy(char *out, const char *cell, size_t size)
{
    if (size <= 32)
        memcpy(out, cell, 32);
    else
        memcpy(out, cell, size);
}

/* A dialect's layout. */
typedef struct parquet_layout {
    const field_target *targets;
    size_t count;
} parquet_layout;

/* Its cutter's `reader` is a parquet_reader. */
extern const input_format parquet_format;

#endif
