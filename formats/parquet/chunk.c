#include "formats/parquet/chunk.h"

#include <inttypes.h>
#include <stdlib.h>
#include <zlib.h>

#include "formats/base/bytes.h"

enum {
    PAGE_DATA = 0,
    PAGE_DICTIONARY = 2,
    PAGE_DATA_V2 = 3,

    USUAL_HEADER = 256,
};

typedef struct page_header {
    int64_t type, unpacked_size, size, checksum;
    bool has_checksum;
    int64_t entries, encoding;
    int64_t definition_encoding, repetition_encoding; /* of version 1 */
    int64_t definition_size, repetition_size;         /* of version 2 */
    bool is_packed;
} page_header;

int chunk_fail_levels(error *err)
{
    return parquet_damaged(err, "a page's levels are not valid");
}

int chunk_fail_values(error *err)
{
    return parquet_damaged(err, "a page's values are too few, or not valid");
}

/* Headers */

/* `kind` is the header's field that has them. */
static void read_details(page_header *out, thrift *in, int64_t kind)
{
    int64_t *const first[] = {
        NULL, &out->entries, &out->encoding, &out->definition_encoding, &out->repetition_encoding,
        NULL, NULL};
    int64_t *const second[] = {NULL,
                               &out->entries,
                               NULL,
                               NULL,
                               &out->encoding,
                               &out->definition_size,
                               &out->repetition_size};
    int64_t last = kind == 7 ? 2 : 6;

    for (thrift_field f = {0}; thrift_next(&f, in);) {
        int64_t *number = f.id < 0 || f.id > last ? NULL : kind == 8 ? second[f.id] : first[f.id];

        if (number)
            *number = thrift_integer(in, &f);
        else if (kind == 8 && f.id == 7)
            out->is_packed = thrift_boolean(in, &f);
        else
            thrift_skip(in, &f);
    }
}

static void parse_header(page_header *out, thrift *in)
{
    int64_t *const numbers[] = {NULL, &out->type, &out->unpacked_size, &out->size, &out->checksum};

    *out = (page_header){
        .type = -1, .unpacked_size = -1, .size = -1, .entries = -1, .is_packed = true};
    for (thrift_field f = {0}; thrift_next(&f, in);) {
        out->has_checksum |= f.id == 4;
        if (f.id >= 1 && f.id <= 4)
            *numbers[f.id] = thrift_integer(in, &f);
        else if ((f.id == 5 || f.id == 7 || f.id == 8) && thrift_enter(in, &f))
            read_details(out, in, f.id);
        else
            thrift_skip(in, &f);
    }
}

/* Its length shows only when it is parsed, and statistics can make it long. */
static int read_header(page_header *out, chunk *c, error *err)
{
    for (size_t wanted = USUAL_HEADER; wanted <= PARQUET_LARGEST_PAGE_HEADER; wanted *= 16) {
        const char *data;
        size_t length;

        if (stream_peek(&data, &length, c->in, wanted, err))
            return -1;
        if (!length)
            return parquet_damaged(err, "a column has fewer values than the footer says");

        thrift in = {.rest = {data, data + length}};
        parse_header(out, &in);
        if (!in.has_failed && out->type >= 0 && out->size >= 0 && out->unpacked_size >= 0) {
            stream_skip(c->in, (size_t)(in.rest.at - data));
            return 0;
        }
        if (!in.is_short || length < wanted)
            break;
    }
    return parquet_damaged(err, "a page's header can't be read");
}

/* Pages */

static int read_body(span *out, const page_header *header, chunk *c, error *err)
{
    uint64_t limit = c->context->size_limit;
    size_t size = (size_t)header->size, length;

    if ((uint64_t)header->size > limit || (uint64_t)header->unpacked_size > limit) {
        error_set(err, "a page is larger than the limit of %" PRIu64 " bytes", limit);
        return error_hint(err, "if it is meant to be this large, raise --max-record-size");
    }
    if (stream_peek(&out->at, &length, c->in, size, err))
        return -1;
    if (length < size)
        return parquet_damaged(err, "a page is longer than its column's data");
    stream_skip(c->in, size);
    out->end = out->at + size;
    if (header->has_checksum &&
        crc32(0, (const Bytef *)out->at, (uInt)size) != (uint32_t)header->checksum)
        return parquet_damaged(err, "a page's checksum is wrong");
    return 0;
}

static int unpack(span *bytes, buffer *into, int64_t size, const chunk *c, error *err)
{
    if (page_decompress(into, (size_t)size, &c->context->codecs, c->codec, *bytes, err))
        return -1;
    *bytes = (span){into->data, into->data + into->length};
    return 0;
}

static int find_byte_arrays(chunk *c, uint32_t count, span bytes, error *err)
{
    span value;

    if (value_decoder_start(&c->values, ENCODING_PLAIN, c->leaf, bytes, err))
        return -1;
    if (!(c->dictionary_offsets = calloc((size_t)count + 1, sizeof(uint32_t))))
        return error_no_memory(err);
    for (uint32_t i = 0; i < count; i++) {
        if (!value_decoder_next(&value, &c->values))
            return chunk_fail_values(err);
        c->dictionary_offsets[i + 1] = (uint32_t)(value.end - bytes.at);
    }
    return 0;
}

static int take_dictionary(chunk *c, const page_header *header, span bytes, error *err)
{
    size_t width = c->leaf->width;
    uint64_t bits = c->leaf->physical == PHYSICAL_BOOLEAN ? 1 : 8 * (width ? width : 4);

    if (header->entries > PARQUET_MOST_DICTIONARY_VALUES)
        return error_set(err, "a dictionary has more than the limit of %d values",
                         PARQUET_MOST_DICTIONARY_VALUES);
    if (c->dictionary_page.data || header->entries < 0 ||
        (uint64_t)header->entries * bits > 8 * (uint64_t)header->unpacked_size ||
        (header->encoding != ENCODING_PLAIN && header->encoding != ENCODING_PLAIN_DICTIONARY))
        return parquet_damaged(err, "a dictionary is not valid");
    if (unpack(&bytes, &c->dictionary_page, header->unpacked_size, c, err) ||
        (!width && find_byte_arrays(c, (uint32_t)header->entries, bytes, err)))
        return -1;
    c->dictionary_size = (uint32_t)header->entries;
    return 0;
}

span chunk_dictionary_value(const chunk *c, uint32_t index)
{
    static const char booleans[2 + BUFFER_SLACK] = {0, 1};
    const char *page = c->dictionary_page.data;
    size_t width = c->leaf->width;

    if (!width)
        return (span){page + c->dictionary_offsets[index] + 4,
                      page + c->dictionary_offsets[index + 1]};

    const char *value = c->leaf->physical == PHYSICAL_BOOLEAN
                            ? booleans + (page[index / 8] >> index % 8 & 1)
                            : page + index * width;
    return (span){value, value + width};
}

static unsigned count_bits(uint32_t level)
{
    return level ? 32 - (unsigned)__builtin_clz(level) : 0;
}

static bool start_levels(run_decoder *out, span *page, uint32_t most, int64_t encoding,
                         int64_t entries)
{
    if (!most)
        return true;
    if (encoding == ENCODING_BIT_PACKED)
        return run_decoder_start_packed(out, page, count_bits(most), (uint64_t)entries);
    return encoding == ENCODING_RLE && run_decoder_start(out, page, count_bits(most));
}

/* All of it is compressed, and the levels say their own lengths. */
static int start_first_version(span *bytes, chunk *c, const page_header *header, error *err)
{
    if (c->codec != CODEC_UNCOMPRESSED && unpack(bytes, &c->page, header->unpacked_size, c, err))
        return -1;
    return start_levels(&c->repetitions, bytes, c->leaf->repetition, header->repetition_encoding,
                        header->entries) &&
                   start_levels(&c->definitions, bytes, c->leaf->definition,
                                header->definition_encoding, header->entries)
               ? 0
               : chunk_fail_levels(err);
}

/* Only the values are compressed. */
static int start_second_version(span *bytes, chunk *c, const page_header *header, error *err)
{
    int64_t room = header->size < header->unpacked_size ? header->size : header->unpacked_size;

    if (header->repetition_size < 0 || header->definition_size < 0 ||
        header->repetition_size > room || header->definition_size > room - header->repetition_size)
        return chunk_fail_levels(err);

    const char *middle = bytes->at + header->repetition_size;
    c->repetitions = (run_decoder){{bytes->at, middle}, .width = count_bits(c->leaf->repetition)};
    bytes->at = middle + header->definition_size;
    c->definitions = (run_decoder){{middle, bytes->at}, .width = count_bits(c->leaf->definition)};
    if (c->codec == CODEC_UNCOMPRESSED || !header->is_packed)
        return 0;
    return unpack(bytes, &c->page,
                  header->unpacked_size - header->repetition_size - header->definition_size, c,
                  err);
}

static int take_data(chunk *c, const page_header *header, span bytes, error *err)
{
    if (header->entries < 0 || header->entries > INT32_MAX ||
        (uint64_t)header->entries > c->later_entries)
        return parquet_damaged(err, "a column has more values than the footer says");
    if ((header->type == PAGE_DATA ? start_first_version : start_second_version)(&bytes, c, header,
                                                                                 err) ||
        value_decoder_start(&c->values, header->encoding, c->leaf, bytes, err))
        return -1;
    c->page_entries = (uint64_t)header->entries;
    c->later_entries -= c->page_entries;
    return 0;
}

/* A page of another kind has no values, and is passed over. */
int chunk_next_page(chunk *c, error *err)
{
    while (!c->page_entries && c->later_entries) {
        page_header header = {0};
        span bytes = {0};

        if (read_header(&header, c, err) || read_body(&bytes, &header, c, err) ||
            (header.type == PAGE_DICTIONARY && take_dictionary(c, &header, bytes, err)) ||
            ((header.type == PAGE_DATA || header.type == PAGE_DATA_V2) &&
             take_data(c, &header, bytes, err)))
            return -1;
    }
    return 0;
}

int chunk_take_value(span *out, chunk *c, error *err)
{
    uint32_t index = 0;

    if (!value_decoder_has_indexes(&c->values))
        return value_decoder_next(out, &c->values) ? 0 : chunk_fail_values(err);
    if (!run_decoder_next(&index, &c->values.runs) || index >= c->dictionary_size)
        return chunk_fail_values(err);
    *out = chunk_dictionary_value(c, index);
    return 0;
}

int chunk_open(chunk *out, const parquet_node *leaf, const chunk_place *place,
               const chunk_context *context, error *err)
{
    *out = (chunk){
        .leaf = leaf, .context = context, .codec = place->codec, .later_entries = place->entries};
    if (place->obstacle)
        return error_set(err, "the column can't be read: %s", place->obstacle);
    return input_open_range(&out->in, context->in, place->offset, place->size, context->stop_fd,
                            err);
}

void chunk_close(chunk *c)
{
    stream_close(c->in);
    buffer_free(&c->page);
    buffer_free(&c->values.value);
    buffer_free(&c->dictionary_page);
    free(c->dictionary_offsets);
}
