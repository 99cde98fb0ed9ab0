/* One leaf's pages in one row group, read in order as entries: two levels, and perhaps a value. */
#ifndef PGHAUL_PARQUET_CHUNK_H
#define PGHAUL_PARQUET_CHUNK_H

#include "formats/parquet/compression.h"
#include "formats/parquet/encodings.h"
#include "formats/parquet/footer.h"

#define PARQUET_LARGEST_PAGE_HEADER ((size_t)16 * 1024 * 1024)
#define PARQUET_MOST_DICTIONARY_VALUES (1 << 24)

/* What all the chunks of a file share. It doesn't change while any is being read. */
typedef struct chunk_context {
    const input *in;
    int stop_fd;
    page_codecs codecs;
    uint64_t size_limit; /* of a page, packed or not, and of a value */
} chunk_context;

typedef struct chunk {
    /* The entry at which it stands, after chunk_advance(). Past the last, both are 0. */
    uint32_t definition, repetition;
    bool has_entry;

    const parquet_node *leaf;
    const chunk_context *context;
    stream *in;
    int64_t codec;
    uint64_t later_entries; /* in the pages after this one */
    uint64_t page_entries;  /* that are left */
    buffer page;
    run_decoder definitions, repetitions;
    value_decoder values;

    buffer dictionary_page;
    uint32_t dictionary_size;
    uint32_t *dictionary_offsets; /* of byte arrays; other values are found by their width */
} chunk;

/* Reads nothing yet. Whatever the outcome, the caller closes *out, which starts zeroed. */
int chunk_open(chunk *out, const parquet_node *leaf, const chunk_place *place,
               const chunk_context *context, error *err);
void chunk_close(chunk *c);

/* For the functions below. */
int chunk_next_page(chunk *c, error *err);
int chunk_fail_levels(error *err);
int chunk_fail_values(error *err);

/* Moves to the next entry, or the first. A value that the last one had must have been taken. */
static ALWAYS_INLINE int chunk_advance(chunk *c, error *err)
{
    c->definition = c->repetition = 0;
    if (__builtin_expect(!c->page_entries, 0) && chunk_next_page(c, err))
        return -1;
    c->has_entry = c->page_entries > 0;
    if (!c->has_entry)
        return 0;
    c->page_entries--;
    if ((c->leaf->definition && !run_decoder_next(&c->definition, &c->definitions)) ||
        (c->leaf->repetition && !run_decoder_next(&c->repetition, &c->repetitions)) ||
        c->definition > c->leaf->definition || c->repetition > c->leaf->repetition)
        return chunk_fail_levels(err);
    return 0;
}

/* Takes the value of an entry that is fully defined. It is valid until the chunk advances. */
int chunk_take_value(span *out, chunk *c, error *err);

/* `index` is below the dictionary's size. */
span chunk_dictionary_value(const chunk *c, uint32_t index);

#endif
