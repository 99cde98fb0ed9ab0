/* Workloads of lineitem as a warehouse meets it: from vendors, and into tables with more to them.
 */
#include "bench/workloads/etl.h"

#include <inttypes.h>

#include "bench/workloads/lineitem.h"
#include "bench/workloads/workload.h"

/* The last field, a comment, may hold commas and points of its own. It has no semicolon. */
#define PLAIN_FIELDS 15

void etl_write_plain(buffer *out, uint64_t seed, uint64_t index)
{
    lineitem_workload.write_row(out, seed, index);
}

void etl_write_european(buffer *out, uint64_t seed, uint64_t index)
{
    size_t at = out->length;

    etl_write_plain(out, seed, index);
    for (int fields = 0; fields < PLAIN_FIELDS && at < out->length; at++) {
        fields += out->data[at] == ',';
        if (out->data[at] == ',' || out->data[at] == '.')
            out->data[at] = out->data[at] == ',' ? ';' : ',';
    }
}

const workload vendor_workload = {
    .name = "vendor",
    .summary = "lineitem, with semicolons and decimal commas, and in 3,000 files",
    .kind = WORKLOAD_VENDOR,
    .schema = LINEITEM_SCHEMA("vendor"),
    .rows = 3000000,
    .write_row = etl_write_plain,
};

const workload indexed_workload = {
    .name = "indexed",
    .summary = "lineitem, into a table with a primary key and two more indexes",
    .kind = WORKLOAD_INDEXED,
    .schema = LINEITEM_SCHEMA(
        "indexed") "ALTER TABLE indexed ADD PRIMARY KEY (l_orderkey, l_linenumber);\n"
                   "CREATE INDEX ON indexed (l_partkey, l_suppkey);\n"
                   "CREATE INDEX ON indexed (l_shipdate);\n",
    .rows = 3000000,
    .write_row = etl_write_plain,
};

const workload upsert_workload = {
    .name = "upsert",
    .summary = "lineitem, into a table that has half of its primary keys",
    .kind = WORKLOAD_UPSERT,
    .schema = LINEITEM_SCHEMA(
        "upsert") "ALTER TABLE upsert ADD PRIMARY KEY (l_orderkey, l_linenumber);\n",
    .rows = 1000000,
    .write_row = etl_write_plain,
};

/* The values are those that pghaul gives to the rows of its standard input. */
static void write_with_lineage(buffer *out, uint64_t seed, uint64_t index)
{
    etl_write_plain(out, seed, index);
    out->length -= out->length > 0;
    buffer_printf(out, ",17,stdin,%" PRIu64 "\n", index + 1);
}

const workload lineage_workload = {
    .name = "lineage",
    .summary = "lineitem, with a batch number, a file's name and a line number",
    .kind = WORKLOAD_LINEAGE,
    .schema = LINEITEM_SCHEMA(
        "lineage") "ALTER TABLE lineage ADD batch integer, ADD source text, ADD line bigint;\n",
    .rows = 3000000,
    .write_row = write_with_lineage,
};

const workload partitioned_workload = {
    .name = "partitioned",
    .summary = "lineitem, into 100 partitions by the day of shipping",
    .kind = WORKLOAD_PARTITIONED,
    .schema = LINEITEM_SCHEMA(
        "model") "CREATE TABLE partitioned (LIKE model) PARTITION BY RANGE (l_shipdate);\n"
                 "DROP TABLE model;\n"
                 "DO $$ BEGIN FOR n IN 0..99 LOOP EXECUTE format(\n"
                 "    'CREATE TABLE partition%s PARTITION OF partitioned FOR VALUES FROM (%L) TO "
                 "(%L)',\n"
                 "    n, date '1992-01-01' + 26 * n, date '1992-01-01' + 26 * (n + 1));\n"
                 "END LOOP; END $$;\n",
    .rows = 3000000,
    .write_row = etl_write_plain,
};
