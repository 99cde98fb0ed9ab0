/*
 * Reads the input as a Parquet file, into columns of types that its first byte chooses. Its records
 * must not depend on the size of a batch, and each must be JSON when it is rejected.
 */
#include <stdlib.h>

#include "formats/json/syntax.h"
#include "formats/parquet/reader.h"
#include "formats/types/output.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

enum {
    MOST_COLUMNS = 32,
    MOST_ROWS = 2000,
    SIZE_LIMIT = 1 << 16,
};

static const uint32_t oids[] = {25,   16,   17,   20,   21,   23,   700, 701,
                                1082, 1083, 1114, 1184, 1700, 2950, 3802};

static void require(bool condition)
{
    if (!condition)
        abort();
}

static int open_part(stream **out, const input *in, uint64_t offset, uint64_t length, int stop_fd,
                     error *err)
{
    (void)stop_fd;
    require(offset <= in->identity.size && length <= in->identity.size - offset);
    return stream_open_memory(out, (const char *)in->source + offset, (size_t)length, err);
}

static void check_rows(const batch *rows, const dialect *d)
{
    static splitter split;
    const parquet_layout *layout = d->layout;
    buffer text = {0};
    uint64_t count = 0;
    json_token all;
    error err;
    row r;

    require(parquet_format.start_rows(&split, rows, d, &err) == 0);
    for (; parquet_format.next_row(&r, &split); count++) {
        for (size_t i = 0; i < r.count; i++)
            if (r.fields[i].kind == FIELD_BINARY)
                output_binary(&text, layout->targets[i].type, r.fields[i].text, r.fields[i].length,
                              false);
        buffer_clear(&text);
        parquet_format.write_reject(&text, r.raw, r.raw_length, d);
        require(json_scan_document(
                    &all, &(json_scanner){.at = text.data, .end = text.data + text.length}) ||
                r.fault != FAULT_NONE);
    }
    require(count == rows->records);
    buffer_free(&text);
}

static void choose_targets(field_target *targets, type_tree (*types)[2], size_t *columns,
                           size_t count, size_t choice)
{
    for (size_t i = 0; i < count; i++, choice += 7) {
        uint32_t oid = oids[choice % COUNT_OF(oids)];
        bool is_array = choice / COUNT_OF(oids) % 3 == 0;

        columns[i] = i;
        types[i][0] = type_tree_of_scalar(&(type_identity){.oid = oid}, -1);
        types[i][1] = (type_tree){
            .kind = TYPE_ARRAY, .encode = compound_decline, .parts = types[i], .part_count = 1};
        targets[i] = (field_target){.name = "name",
                                    .type = &types[i][is_array],
                                    .is_array = is_array,
                                    .is_json = oid == 3802,
                                    .is_text = oid == 25 && !is_array};
    }
}

/* Returns whether it got as far as MOST_ROWS, or the end. */
static bool read_file(buffer *records, const input *in, size_t choice, uint64_t batch_rows)
{
    field_target targets[MOST_COLUMNS];
    type_tree types[MOST_COLUMNS][2];
    size_t columns[MOST_COLUMNS];
    parquet_layout layout = {targets, 0};
    dialect d = {.format = ROWS_PARQUET, .null = "", .layout = &layout};
    parquet_reader *reader;
    batch rows = {0};
    error err;
    bool is_good = parquet_reader_open(&reader, in, SIZE_LIMIT, -1, &err) == 0;

    if (is_good) {
        size_t count = parquet_reader_footer(reader)->root.child_count;

        layout.count = count < MOST_COLUMNS ? count : MOST_COLUMNS;
        choose_targets(targets, types, columns, layout.count, choice);
        is_good = count && parquet_reader_select(reader, columns, &layout, NULL, &err) == 0;
    }
    for (uint64_t done = 0; is_good && done < MOST_ROWS; done += batch_rows) {
        rows.records = 0;
        is_good = parquet_reader_next(&rows, reader, (cut_limit){.records = batch_rows}, &err) == 0;
        if (!is_good || !rows.records)
            break;
        check_rows(&rows, &d);
        buffer_append(records, rows.data.data, rows.data.length);
    }
    parquet_reader_close(reader);
    buffer_free(&rows.data);
    return is_good;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const input_kind kind = {.open = open_part};
    buffer one = {0}, other = {0};

    if (size < 2)
        return 0;

    input in = {.name = "fuzz",
                .can_seek = true,
                .identity.size = size - 1,
                .kind = &kind,
                .source = (void *)(data + 1)};
    bool is_good = read_file(&one, &in, data[0], MOST_ROWS);
    require(read_file(&other, &in, data[0], 8) == is_good);
    require(!is_good || (one.length == other.length &&
                         (!one.length || memcmp(one.data, other.data, one.length) == 0)));
    buffer_free(&one);
    buffer_free(&other);
    return 0;
}
