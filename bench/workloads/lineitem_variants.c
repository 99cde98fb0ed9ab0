/* The workloads `compressed`, `formats` and `tiny`: lineitem, delivered otherwise than in one plain
 * file. */
#include "bench/workloads/lineitem.h"
#include "bench/workloads/workload.h"
#include "formats/base/bytes.h"

static void write_row(buffer *out, uint64_t seed, uint64_t index)
{
    lineitem_workload.write_row(out, seed, index);
}

const workload compressed_workload = {
    .name = "compressed",
    .summary = "lineitem, from gzip, lz4 and zstd files",
    .kind = WORKLOAD_COMPRESSED,
    .schema = LINEITEM_SCHEMA("compressed"),
    .rows = 3000000,
    .write_row = write_row,
};

/* The last field, a comment, needs no escapes, and has quotes already if it has a comma. */
void lineitem_write_json(buffer *out, uint64_t seed, uint64_t index)
{
    static const char *const keys[] = {"orderkey",    "partkey",       "suppkey",  "linenumber",
                                       "quantity",    "extendedprice", "discount", "tax",
                                       "returnflag",  "linestatus",    "shipdate", "commitdate",
                                       "receiptdate", "shipinstruct",  "shipmode", "comment"};
    const size_t numbers = 8;
    buffer line = {0};

    write_row(&line, seed, index);

    const char *at = buffer_text(&line);
    for (size_t i = 0; i < COUNT_OF(keys) && !line.broken; i++) {
        int length = (int)strcspn(at, i + 1 < COUNT_OF(keys) ? "," : "\n");
        const char *quote = i < numbers || *at == '"' ? "" : "\"";

        buffer_printf(out, "%c\"l_%s\":%s%.*s%s", i ? ',' : '{', keys[i], quote, length, at, quote);
        at += length + 1;
    }
    buffer_puts(out, "}\n");
    out->broken |= line.broken;
    buffer_free(&line);
}

const workload formats_workload = {
    .name = "formats",
    .summary = "lineitem, as CSV, JSON Lines and Parquet",
    .kind = WORKLOAD_FORMATS,
    .schema = LINEITEM_SCHEMA("formats"),
    .rows = 3000000,
    .write_row = write_row,
};

const workload tiny_workload = {
    .name = "tiny",
    .summary = "lineitem, raced as a file of 10 rows that is loaded over and over",
    .kind = WORKLOAD_TINY,
    .schema = LINEITEM_SCHEMA("tiny"),
    .rows = 2000,
    .file_rows = 10,
    .write_row = write_row,
};
