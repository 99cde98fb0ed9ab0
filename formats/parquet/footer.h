/* The end of a Parquet file, which has its schema and says where each row group's columns are. */
#ifndef PGHAUL_PARQUET_FOOTER_H
#define PGHAUL_PARQUET_FOOTER_H

#include "formats/parquet/schema.h"
#include "formats/stream/input.h"

#define PARQUET_MAGIC "PAR1"
#define PARQUET_LARGEST_FOOTER ((uint64_t)256 * 1000 * 1000)

/* One leaf's pages in one row group. */
typedef struct chunk_place {
    uint64_t offset, size, unpacked_size;
    uint64_t entries;
    int64_t codec;
    const char *obstacle; /* why it can't be read, or NULL */
} chunk_place;

typedef struct parquet_footer {
    parquet_node root;
    uint64_t rows;
    size_t groups_left;

    arena memory;
    buffer bytes;
    thrift groups;     /* the next row group, which is parsed only when it is wanted */
    uint64_t data_end; /* where the footer begins */
} parquet_footer;

/* Checks all of it. Whatever the outcome, the caller frees *out, which starts zeroed. */
int parquet_footer_read(parquet_footer *out, const input *in, int stop_fd, error *err);

/* While there are groups left, gives the next one's rows, and a place for each leaf. */
int parquet_footer_next_group(uint64_t *rows, chunk_place *places, parquet_footer *footer,
                              error *err);

void parquet_footer_free(parquet_footer *footer);

#endif
