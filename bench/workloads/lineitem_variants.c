/* The workloads `compressed` and `tiny`: lineitem, delivered otherwise than in one plain file. */
#include "bench/workloads/lineitem.h"
#include "bench/workloads/workload.h"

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

const workload tiny_workload = {
    .name = "tiny",
    .summary = "lineitem, raced as a file of 10 rows that is loaded over and over",
    .kind = WORKLOAD_TINY,
    .schema = LINEITEM_SCHEMA("tiny"),
    .rows = 2000,
    .file_rows = 10,
    .write_row = write_row,
};
