#include "formats/parquet/footer.h"

#include <inttypes.h>
#include <stdlib.h>

#include "formats/base/bytes.h"

enum {
    MAGIC_SIZE = 4,
    TRAILER_SIZE = 4 + MAGIC_SIZE, /* the footer's length comes first */
    FIRST_READ = 64 * 1024,        /* most footers fit, which saves a round trip */

    /* Old versions of parquet-mr leave the dictionary page's header out of a chunk's size. */
    UNCOUNTED_HEADER = 100,
};

static int fail_encrypted(error *err)
{
    error_set(err, "the input is an encrypted Parquet file, which pghaul does not load");
    return error_hint(err, "write it again without encryption");
}

static int read_range(buffer *out, const input *in, uint64_t offset, uint64_t length, int stop_fd,
                      error *err)
{
    stream *range = NULL;

    buffer_clear(out);

    int status = input_open_range(&range, in, offset, length, stop_fd, err) ||
                 stream_fill(out, range, (size_t)length, err);
    stream_close(range);
    if (status == 0 && out->length < length)
        return error_set(err, "the file became shorter while it was being read");
    return status ? -1 : 0;
}

/* Leaves `groups` on all of the footer. */
static int fetch(parquet_footer *out, const input *in, int stop_fd, error *err)
{
    uint64_t size = in->identity.size, first = size < FIRST_READ ? size : FIRST_READ;
    buffer *bytes = &out->bytes;

    if (read_range(bytes, in, size - first, first, stop_fd, err))
        return -1;

    bool has_room = size >= MAGIC_SIZE + TRAILER_SIZE;
    const char *trailer = has_room ? bytes->data + bytes->length - TRAILER_SIZE : NULL;
    if (trailer && memcmp(trailer + 4, "PARE", MAGIC_SIZE) == 0)
        return fail_encrypted(err);
    if (!trailer || memcmp(trailer + 4, PARQUET_MAGIC, MAGIC_SIZE) != 0) {
        error_set(err, "the Parquet file is cut off: it doesn't end with a footer");
        return error_hint(err, "check that the program that wrote it, or copied it, has finished");
    }

    uint64_t length = (uint32_t)load_word(trailer);
    if (length > size - MAGIC_SIZE - TRAILER_SIZE)
        return parquet_damaged(err, "its footer is longer than the file");
    if (length > PARQUET_LARGEST_FOOTER)
        return error_set(err,
                         "the Parquet file's footer is larger than the limit of %" PRIu64 " bytes",
                         PARQUET_LARGEST_FOOTER);
    if (length + TRAILER_SIZE > bytes->length &&
        read_range(bytes, in, size - length - TRAILER_SIZE, length + TRAILER_SIZE, stop_fd, err))
        return -1;
    trailer = bytes->data + bytes->length - TRAILER_SIZE;
    out->groups = (thrift){.rest = {trailer - length, trailer}};
    out->data_end = size - TRAILER_SIZE - length;
    return 0;
}

/* A dictionary's offset is 0 or missing with some writers, though there is one. */
static void read_chunk_metadata(chunk_place *out, thrift *in, uint64_t data_end)
{
    int64_t numbers[12] = {0};

    for (thrift_field f = {0}; thrift_next(&f, in);) {
        if ((f.id >= 4 && f.id <= 7) || f.id == 9 || f.id == 11)
            numbers[f.id] = thrift_integer(in, &f);
        else
            thrift_skip(in, &f);
    }
    out->codec = numbers[4];
    out->entries = (uint64_t)numbers[5];
    out->unpacked_size = (uint64_t)numbers[6];
    out->size = (uint64_t)numbers[7];
    out->offset =
        (uint64_t)(numbers[11] > 0 && numbers[11] < numbers[9] ? numbers[11] : numbers[9]);
    if (out->offset < MAGIC_SIZE || out->offset > data_end || out->size > data_end - out->offset)
        return;
    out->size += UNCOUNTED_HEADER;
    if (out->size > data_end - out->offset)
        out->size = data_end - out->offset;
    out->obstacle = NULL;
}

static void read_chunk(chunk_place *out, thrift *in, uint64_t data_end)
{
    bool is_elsewhere = false;

    *out = (chunk_place){.obstacle = "the file is damaged, and its data is not inside it"};
    for (thrift_field f = {0}; thrift_next(&f, in);) {
        if (f.id == 1)
            is_elsewhere = span_length(thrift_bytes(in, &f)) > 0;
        else if (f.id == 3 && thrift_enter(in, &f))
            read_chunk_metadata(out, in, data_end);
        else
            thrift_skip(in, &f);
    }
    if (is_elsewhere)
        out->obstacle = "its data is in another file, which this one only describes";
}

int parquet_footer_next_group(uint64_t *rows, chunk_place *places, parquet_footer *footer,
                              error *err)
{
    thrift *in = &footer->groups;
    size_t count = 0;
    int64_t found = -1;

    for (thrift_field f = {0}; thrift_next(&f, in);) {
        if (f.id == 1) {
            count = thrift_list(in, &f);
            in->has_failed |= count != footer->root.leaf_count;
            for (size_t i = 0; i < count && !in->has_failed; i++)
                read_chunk(&places[i], in, footer->data_end);
        } else if (f.id == 3) {
            found = thrift_integer(in, &f);
        } else {
            thrift_skip(in, &f);
        }
    }
    footer->groups_left--;
    *rows = (uint64_t)found;
    return in->has_failed || found < 0 || count != footer->root.leaf_count
               ? parquet_damaged(err, "its list of row groups can't be read")
               : 0;
}

/*
 * Where files of one shape are joined, the last footer describes the first file's data. What lies
 * after that data is then longer than it, and has the place where two files meet.
 */
static int check_not_joined(const parquet_footer *footer, uint64_t used, const input *in,
                            int stop_fd, error *err)
{
    uint64_t unused = footer->data_end - used, most = 2 * footer->bytes.length + FIRST_READ;
    buffer bytes = {0};

    if (unused < used || unused <= UNCOUNTED_HEADER)
        return 0;

    int status = read_range(&bytes, in, used, unused < most ? unused : most, stop_fd, err);
    for (size_t at = 0; status == 0 && at + 2 * (size_t)MAGIC_SIZE <= bytes.length; at++)
        if (memcmp(bytes.data + at, PARQUET_MAGIC PARQUET_MAGIC, 2 * (size_t)MAGIC_SIZE) == 0) {
            error_set(err, "the input is several Parquet files, joined end to end");
            status = error_hint(err, "name each of them as an input");
        }
    buffer_free(&bytes);
    return status;
}

static void allow_infinities(parquet_node *node)
{
    node->has_infinities = true;
    for (size_t i = 0; i < node->child_count; i++)
        allow_infinities(&node->children[i]);
}

/* Also gives where the last chunk ends, at the least. Some writers leave the file's own count at 0.
 */
static int count_rows(uint64_t *used, parquet_footer *footer, int64_t declared, error *err)
{
    parquet_footer copy = *footer;
    chunk_place *places = calloc(footer->root.leaf_count + 1, sizeof *places);
    int status = 0;

    if (!places)
        return error_no_memory(err);
    for (uint64_t rows; status == 0 && copy.groups_left; footer->rows += rows) {
        status = parquet_footer_next_group(&rows, places, &copy, err);
        for (const chunk_place *p = places; status == 0 && p < places + footer->root.leaf_count;
             p++)
            if (!p->obstacle && p->offset + p->size > *used + UNCOUNTED_HEADER)
                *used = p->offset + p->size - UNCOUNTED_HEADER;
        if (status == 0 && rows > INT64_MAX - footer->rows)
            status = parquet_damaged(err, "its row groups have too many rows");
    }
    free(places);
    if (status == 0 && declared && (uint64_t)declared != footer->rows)
        return parquet_damaged(err, "its row groups don't add up to its count of rows");
    return status;
}

int parquet_footer_read(parquet_footer *out, const input *in, int stop_fd, error *err)
{
    bool has_groups = false;
    int64_t declared = 0;
    uint64_t used = 0;
    span writer = {0};

    if (fetch(out, in, stop_fd, err))
        return -1;

    thrift all = out->groups;
    for (thrift_field f = {0}; thrift_next(&f, &all);) {
        if (f.id == 8)
            return fail_encrypted(err);
        if (f.id == 2 && !out->root.children) {
            if (parquet_read_schema(&out->root, &out->memory, &all, thrift_list(&all, &f), err))
                return -1;
        } else if (f.id == 6) {
            writer = thrift_bytes(&all, &f);
        } else if (f.id == 3) {
            declared = thrift_integer(&all, &f);
        } else {
            if (f.id == 4) {
                out->groups = all;
                out->groups_left = thrift_list(&out->groups, &f);
                has_groups = !out->groups.has_failed;
            }
            thrift_skip(&all, &f);
        }
    }
    if (all.has_failed || !out->root.children || !has_groups)
        return parquet_damaged(err, "its footer can't be read");
    if (scan_literal(&writer, "DuckDB"))
        allow_infinities(&out->root);
    return count_rows(&used, out, declared, err) ? -1
                                                 : check_not_joined(out, used, in, stop_fd, err);
}

void parquet_footer_free(parquet_footer *footer)
{
    arena_free(&footer->memory);
    buffer_free(&footer->bytes);
}
