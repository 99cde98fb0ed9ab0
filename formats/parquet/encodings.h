/*
 * Parquet's encodings of levels and values. They are read one at a time, so memory never follows a
 * count that a page declares. A function returns false for bytes that are damaged or too few. All
 * bytes are followed by BUFFER_SLACK readable ones.
 */
#ifndef PGHAUL_PARQUET_ENCODINGS_H
#define PGHAUL_PARQUET_ENCODINGS_H

#include "formats/base/buffer.h"
#include "formats/parquet/schema.h"

enum {
    ENCODING_PLAIN = 0,
    ENCODING_PLAIN_DICTIONARY = 2,
    ENCODING_RLE,
    ENCODING_BIT_PACKED,
    ENCODING_DELTA_BINARY_PACKED,
    ENCODING_DELTA_LENGTH_BYTE_ARRAY,
    ENCODING_DELTA_BYTE_ARRAY,
    ENCODING_RLE_DICTIONARY,
    ENCODING_BYTE_STREAM_SPLIT,
    ENCODING_ALP,
};

/* Small numbers, in runs that either repeat one or pack several, lowest bit first. */
typedef struct run_decoder {
    span rest;
    unsigned width;     /* in bits, up to 32 */
    uint64_t left;      /* of the current run */
    const char *packed; /* that run's bytes, or NULL if it repeats `value` */
    uint64_t bit;
    uint32_t value;
    bool is_highest_first; /* the old encoding BIT_PACKED, which is one run */
} run_decoder;

/* Starts on bytes that begin with their length, and passes them. */
bool run_decoder_start(run_decoder *out, span *page, unsigned width);

/* The same for `count` numbers in BIT_PACKED. */
bool run_decoder_start_packed(run_decoder *out, span *page, unsigned width, uint64_t count);

bool run_decoder_refill(run_decoder *runs);

static ALWAYS_INLINE bool run_decoder_next(uint32_t *out, run_decoder *runs)
{
    if (__builtin_expect(!runs->left, 0) && !run_decoder_refill(runs))
        return false;
    runs->left--;
    *out = runs->value;
    if (runs->packed) {
        *out = (uint32_t)(load_word(runs->packed + runs->bit / 8) >> runs->bit % 8 &
                          (((uint64_t)1 << runs->width) - 1));
        runs->bit += runs->width;
    }
    return true;
}

/* The same for many. Returns how many there were. */
size_t run_decoder_read(uint32_t *out, size_t count, run_decoder *runs);

/* Integers as differences, in blocks that each have several miniblocks of one width. */
typedef struct delta_decoder {
    span rest;
    uint64_t left, value, least_delta;
    uint64_t miniblocks, miniblock_size;
    const char *widths; /* of the block's miniblocks that are still to come */
    uint64_t widths_left, in_miniblock;
    const char *packed;
    uint64_t bit;
    unsigned width;
    bool has_begun;
} delta_decoder;

/* A zeroed one is ready for value_decoder_start(). */
typedef struct value_decoder {
    int64_t encoding;
    const parquet_node *leaf;
    span rest;
    run_decoder runs; /* of booleans, or of a dictionary's indexes */
    delta_decoder numbers, prefixes;
    size_t index;
    buffer value; /* the last one, where it had to be put together */
} value_decoder;

/* Fails, by name, for an encoding that pghaul doesn't have or that the type can't have. */
int value_decoder_start(value_decoder *out, int64_t encoding, const parquet_node *leaf, span bytes,
                        error *err);

/* Gives a value as PLAIN has it, without any length, and a boolean as a byte. Not for an index. */
bool value_decoder_next(span *out, value_decoder *values);

static inline bool value_decoder_has_indexes(const value_decoder *values)
{
    return values->encoding == ENCODING_RLE_DICTIONARY;
}

#endif
