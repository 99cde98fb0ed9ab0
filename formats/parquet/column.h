/* One column of one row group, as a cell for each row. Nested values are put together here. */
#ifndef PGHAUL_PARQUET_COLUMN_H
#define PGHAUL_PARQUET_COLUMN_H

#include "formats/parquet/chunk.h"
#include "formats/parquet/record.h"
#include "formats/parquet/value.h"

#define BLOCK_ENTRIES 256

/* The entries of a column that is a leaf are decoded many at a time. */
typedef struct entry_block {
    size_t entry, count;
    size_t value; /* counts the entries that aren't null, as the last two arrays do */
    bool has_nulls;
    uint32_t definitions[BLOCK_ENTRIES], indexes[BLOCK_ENTRIES], cells[BLOCK_ENTRIES];
} entry_block;

/* One thread uses it at a time. */
typedef struct column_reader {
    const parquet_node *node;
    const field_target *target;
    chunk *chunks; /* one for each of the node's leaves */
    uint64_t rows_left;
    bool has_begun;

    leaf_encoder encode; /* of the leaf, or of a list's items; or NULL */
    uint32_t *cell_of;   /* for each value of the dictionary: 0, or 1 more than its place below */
    buffer cells;        /* of those that have been used */
    buffer scratch;
    bool copies_strings;
    entry_block block;
} column_reader;

/* `places` has all the file's leaves. Whatever the outcome, the caller closes *out. */
int column_reader_open(column_reader *out, const parquet_node *node, const field_target *target,
                       uint64_t rows, const chunk_place *places, const chunk_context *context,
                       error *err);

/* Appends cells until there are `size` bytes of them or no more rows. A failure leaves good ones.
 */
int column_reader_read(buffer *out, column_reader *column, size_t size, error *err);

/* Accepts a zeroed reader. */
void column_reader_close(column_reader *column);

#endif
