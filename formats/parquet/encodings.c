#include "formats/parquet/encodings.h"

#include <inttypes.h>

#include "formats/base/bytes.h"

static bool take_bytes(span *out, span *rest, uint64_t length)
{
    if (length > span_length(*rest))
        return false;
    *out = (span){rest->at, rest->at + length};
    rest->at = out->end;
    return true;
}

static bool take_counted_bytes(span *out, span *rest)
{
    return take_bytes(out, rest, 4) && take_bytes(out, rest, (uint32_t)load_word(out->at));
}

/* Runs */

bool run_decoder_start(run_decoder *out, span *page, unsigned width)
{
    *out = (run_decoder){.width = width};
    return take_counted_bytes(&out->rest, page);
}

bool run_decoder_start_packed(run_decoder *out, span *page, unsigned width, uint64_t count)
{
    *out = (run_decoder){.width = width, .is_highest_first = true};
    return take_bytes(&out->rest, page, (count * width + 7) / 8);
}

/* Each number becomes a run of its own, which keeps this rare case out of run_decoder_next(). */
static bool refill_highest_first(run_decoder *runs)
{
    if (runs->bit + runs->width > 8 * span_length(runs->rest))
        return false;
    runs->value =
        (uint32_t)(__builtin_bswap64(load_word(runs->rest.at + runs->bit / 8)) << runs->bit % 8 >>
                   (64 - runs->width));
    runs->bit += runs->width;
    runs->left = 1;
    return true;
}

/* Some writers leave out the bytes of a last group's padding. */
bool run_decoder_refill(run_decoder *runs)
{
    uint64_t header;
    span bytes;

    if (runs->is_highest_first)
        return refill_highest_first(runs);
    while (!runs->left) {
        if (!scan_varint(&runs->rest, &header) || header > UINT32_MAX)
            return false;

        bool is_packed = header & 1;
        uint64_t size = is_packed ? header / 2 * runs->width : (runs->width + 7) / 8;
        if (is_packed && size > span_length(runs->rest))
            size = span_length(runs->rest);
        if (!take_bytes(&bytes, &runs->rest, size))
            return false;
        runs->left = !is_packed    ? header / 2
                     : runs->width ? 8 * size / runs->width
                                   : header / 2 * 8;
        runs->packed = is_packed ? bytes.at : NULL;
        runs->bit = 0;
        runs->value =
            is_packed ? 0 : (uint32_t)(load_word(bytes.at) & (((uint64_t)1 << 8 * size) - 1));
    }
    return true;
}

size_t run_decoder_read(uint32_t *out, size_t count, run_decoder *runs)
{
    size_t done = 0;

    while (done < count && (runs->left || run_decoder_refill(runs))) {
        const run_decoder run = *runs;
        size_t end = count - done < run.left ? count : done + (size_t)run.left;
        uint64_t mask = ((uint64_t)1 << run.width) - 1;

        runs->left -= end - done;
        runs->bit += run.packed ? (end - done) * run.width : 0;
        for (uint64_t bit = run.bit; run.packed && done < end; bit += run.width)
            out[done++] = (uint32_t)(load_word(run.packed + bit / 8) >> bit % 8 & mask);
        while (done < end)
            out[done++] = run.value;
    }
    return done;
}

/* Differences */

static bool delta_start(delta_decoder *out, span bytes)
{
    uint64_t block_size;

    *out = (delta_decoder){.rest = bytes};
    if (!scan_varint(&out->rest, &block_size) || !scan_varint(&out->rest, &out->miniblocks) ||
        !scan_varint(&out->rest, &out->left) || !scan_varint(&out->rest, &out->value) ||
        !out->miniblocks || block_size > UINT32_MAX || block_size % out->miniblocks)
        return false;
    out->value = from_zigzag(out->value);
    out->miniblock_size = block_size / out->miniblocks;
    return out->miniblock_size && out->miniblock_size % 8 == 0;
}

/* A last miniblock is padded to its full size, though not by every writer. */
static bool delta_enter_miniblock(delta_decoder *d)
{
    span bytes;

    if (!d->widths_left) {
        if (!scan_varint(&d->rest, &d->least_delta) || !take_bytes(&bytes, &d->rest, d->miniblocks))
            return false;
        d->least_delta = from_zigzag(d->least_delta);
        d->widths = bytes.at;
        d->widths_left = d->miniblocks;
    }
    d->widths_left--;
    d->width = (unsigned char)*d->widths++;
    d->in_miniblock = d->miniblock_size < d->left ? d->miniblock_size : d->left;
    d->packed = d->rest.at;
    d->bit = 0;
    return d->width <= 64 && (take_bytes(&bytes, &d->rest, d->miniblock_size / 8 * d->width) ||
                              take_bytes(&bytes, &d->rest, (d->in_miniblock * d->width + 7) / 8));
}

static bool delta_next(uint64_t *out, delta_decoder *d)
{
    if (!d->left || (d->has_begun && !d->in_miniblock && !delta_enter_miniblock(d)))
        return false;
    if (d->has_begun) {
        const char *at = d->packed + d->bit / 8;
        unsigned shift = d->bit % 8;
        uint64_t bits = load_word(at) >> shift | (uint64_t)(unsigned char)at[8] << 1
                                                                                << (63 - shift);

        d->value += d->least_delta + (d->width ? bits & UINT64_MAX >> (64 - d->width) : 0);
        d->bit += d->width;
        d->in_miniblock--;
    }
    d->has_begun = true;
    d->left--;
    *out = d->value;
    return true;
}

/* Starts on the numbers at the start of `bytes`, and passes them, which takes a walk. */
static bool delta_start_and_pass(delta_decoder *out, span *bytes)
{
    if (!delta_start(out, *bytes))
        return false;

    delta_decoder ahead = *out;
    for (ahead.left -= ahead.left > 0; ahead.left; ahead.left -= ahead.in_miniblock)
        if (!delta_enter_miniblock(&ahead))
            return false;
    *bytes = ahead.rest;
    return true;
}

/* Values */

static bool suits_type(int64_t encoding, physical_type type)
{
    switch (encoding) {
    case ENCODING_RLE:
        return type == PHYSICAL_BOOLEAN;
    case ENCODING_DELTA_BINARY_PACKED:
        return type == PHYSICAL_INT32 || type == PHYSICAL_INT64;
    case ENCODING_DELTA_LENGTH_BYTE_ARRAY:
    case ENCODING_DELTA_BYTE_ARRAY:
        return type == PHYSICAL_BYTE_ARRAY || type == PHYSICAL_FIXED;
    case ENCODING_BYTE_STREAM_SPLIT:
        return type != PHYSICAL_BOOLEAN && type != PHYSICAL_BYTE_ARRAY;
    default:
        return encoding == ENCODING_PLAIN || encoding == ENCODING_RLE_DICTIONARY;
    }
}

static bool start_values(value_decoder *d)
{
    switch (d->encoding) {
    case ENCODING_RLE_DICTIONARY:
        d->runs = (run_decoder){{d->rest.at + 1, d->rest.end}, .width = (unsigned char)*d->rest.at};
        return d->runs.width <= 32;
    case ENCODING_RLE:
        return run_decoder_start(&d->runs, &d->rest, 1);
    case ENCODING_DELTA_BINARY_PACKED:
        return delta_start(&d->numbers, d->rest);
    case ENCODING_DELTA_BYTE_ARRAY:
        return delta_start_and_pass(&d->prefixes, &d->rest) &&
               delta_start_and_pass(&d->numbers, &d->rest);
    case ENCODING_DELTA_LENGTH_BYTE_ARRAY:
        return delta_start_and_pass(&d->numbers, &d->rest);
    case ENCODING_BYTE_STREAM_SPLIT:
        return span_length(d->rest) % d->leaf->width == 0 &&
               buffer_reserve(&d->value, d->leaf->width);
    default:
        return true;
    }
}

/* A page of nulls may have no bytes for its values. Old writers carry a prefix over from page to
 * page. */
int value_decoder_start(value_decoder *out, int64_t encoding, const parquet_node *leaf, span bytes,
                        error *err)
{
    if (encoding == ENCODING_PLAIN_DICTIONARY)
        encoding = ENCODING_RLE_DICTIONARY;
    if (encoding == ENCODING_ALP)
        return error_set(err, "the column has the encoding ALP, which pghaul does not read");
    if (!suits_type(encoding, leaf->physical))
        return error_set(err,
                         "the column has the encoding %" PRId64 ", which is not known for its type",
                         encoding);
    *out = (value_decoder){.encoding = encoding, .leaf = leaf, .rest = bytes, .value = out->value};
    if (!buffer_reserve(&out->value, sizeof(uint64_t)))
        return error_no_memory(err);
    if (bytes.at == bytes.end || start_values(out))
        return 0;
    return buffer_check(&out->value, err) ? -1
                                          : parquet_damaged(err, "a page's values can't be read");
}

static bool give_number(span *out, value_decoder *d, uint64_t number)
{
    put_be64(d->value.data, __builtin_bswap64(number));
    *out = (span){d->value.data, d->value.data + d->leaf->width};
    return true;
}

static bool next_plain(span *out, value_decoder *d)
{
    if (d->leaf->physical == PHYSICAL_BYTE_ARRAY)
        return take_counted_bytes(out, &d->rest);
    if (d->leaf->physical != PHYSICAL_BOOLEAN)
        return take_bytes(out, &d->rest, d->leaf->width);

    size_t bit = d->index++;
    return bit / 8 < span_length(d->rest) &&
           give_number(out, d, (unsigned char)d->rest.at[bit / 8] >> bit % 8 & 1);
}

/* The first bytes of all the values come first, then their second bytes, and so on. */
static bool next_split(span *out, value_decoder *d)
{
    size_t width = d->leaf->width, count = span_length(d->rest) / width;

    if (d->index == count)
        return false;
    for (size_t i = 0; i < width; i++)
        d->value.data[i] = d->rest.at[i * count + d->index];
    d->index++;
    *out = (span){d->value.data, d->value.data + width};
    return true;
}

static bool next_byte_array(span *out, value_decoder *d)
{
    uint64_t length, prefix;

    if (!delta_next(&length, &d->numbers) || !take_bytes(out, &d->rest, (uint32_t)length))
        return false;
    if (d->encoding == ENCODING_DELTA_BYTE_ARRAY) {
        if (!delta_next(&prefix, &d->prefixes) || (uint32_t)prefix > d->value.length)
            return false;
        d->value.length = (uint32_t)prefix;
        buffer_append(&d->value, out->at, span_length(*out));
        *out = (span){d->value.data, d->value.data + d->value.length};
    }
    return !d->value.broken && (!d->leaf->width || span_length(*out) == d->leaf->width);
}

bool value_decoder_next(span *out, value_decoder *values)
{
    uint64_t number;
    uint32_t bit;

    switch (values->encoding) {
    case ENCODING_PLAIN:
        return next_plain(out, values);
    case ENCODING_RLE:
        return run_decoder_next(&bit, &values->runs) && bit <= 1 && give_number(out, values, bit);
    case ENCODING_DELTA_BINARY_PACKED:
        return delta_next(&number, &values->numbers) && give_number(out, values, number);
    case ENCODING_BYTE_STREAM_SPLIT:
        return next_split(out, values);
    default:
        return next_byte_array(out, values);
    }
}
