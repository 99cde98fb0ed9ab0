/*
 * Parquet as an input format. The reader turns columns into records that can be read by themselves.
 * A record is a tuple of a binary COPY: a count, and a cell for each wanted column. But a value
 * that has no binary form yet is marked so in the top bits of its length. Ledgers hold hashes of
 * these records, so a value must keep the cell that it has.
 */
#ifndef PGHAUL_PARQUET_RECORD_H
#define PGHAUL_PARQUET_RECORD_H

#include "formats/base/bytes.h"
#include "formats/rows/input_format.h"
#include "formats/types/scan.h"
#include "formats/types/target.h"

typedef enum cell_kind {
    CELL_BINARY, /* in the binary form of its column's type */
    CELL_TEXT,
    CELL_JSON,     /* a nested value */
    CELL_WITH_NUL, /* a text that PostgreSQL can't store */
    CELL_INVALID,  /* some text for what is no value of its Parquet type */
    CELL_NULL = 7, /* its length is -1, as in COPY */
} cell_kind;

#define RECORD_HEADER_SIZE 2
#define CELL_HEADER_SIZE 4
#define CELL_LENGTH_BITS 29
#define SHORT_CELL 32
#define LARGEST_CELL ((UINT32_C(1) << CELL_LENGTH_BITS) - 1)

static ALWAYS_INLINE void cell_put_header(char *cell, cell_kind kind, size_t length)
{
    put_be32(cell, kind == CELL_NULL ? UINT32_MAX
                                     : (uint32_t)kind << CELL_LENGTH_BITS | (uint32_t)length);
}

static ALWAYS_INLINE cell_kind cell_get_kind(const char *cell)
{
    return (cell_kind)(get_be32(cell) >> CELL_LENGTH_BITS);
}

/* Of its value. */
static ALWAYS_INLINE size_t cell_get_length(const char *cell)
{
    uint32_t header = get_be32(cell);

    return header == UINT32_MAX ? 0 : header & LARGEST_CELL;
}

/* Copies a cell to where there is room for it and BUFFER_SLACK. Most need no call. */
static ALWAYS_INLINE void cell_copy(char *out, const char *cell, size_t size)
{
    if (size <= SHORT_CELL)
        memcpy(out, cell, SHORT_CELL);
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
