/* A database of many small tables, whose restore is all statements and hardly any data. */
#include <inttypes.h>

#include "bench/workloads/columns.h"
#include "bench/workloads/workload.h"

#define TABLE "t%05" PRIu64

enum {
    TABLE_ROWS = 50,
    /* Tables come in chains, in which all but the first refer to the one before. */
    CHAIN_TABLES = 10,
    /* Days since 1970: 2020-01-01 and 2024-12-31. */
    FIRST_DAY = 18262,
    LAST_DAY = 20088,
};

static void put_table(buffer *out, uint64_t table)
{
    buffer_printf(out,
                  "CREATE TABLE " TABLE " (\n"
                  "    id serial PRIMARY KEY, parent integer NOT NULL, amount numeric(12,2),\n"
                  "    created date, note text);\n",
                  table);
}

static void put_rows(buffer *out, uint64_t table, const workload_rows *size)
{
    const uint64_t first = table * TABLE_ROWS;

    /* The sequence gives the ids, so that it too has a state to restore. */
    buffer_printf(out, "COPY " TABLE " (parent, amount, created, note) FROM stdin (FORMAT csv);\n",
                  table);
    for (uint64_t index = first; index < first + TABLE_ROWS && index < size->end; index++) {
        rng dice = rng_for(size->seed, index);

        column_integer(out, rng_between(&dice, 1, TABLE_ROWS));
        column_hundredths(out, rng_between(&dice, 0, 9999999));
        column_date(out, rng_between(&dice, FIRST_DAY, LAST_DAY));
        column_last_words(out, &dice, 10, 60);
    }
    buffer_puts(out, "\\.\n");
}

static void put_keys(buffer *out, uint64_t table)
{
    buffer_printf(out, "CREATE INDEX ON " TABLE " (parent);\n", table);
    if (table % CHAIN_TABLES > 0)
        buffer_printf(out, "ALTER TABLE " TABLE " ADD FOREIGN KEY (parent) REFERENCES " TABLE ";\n",
                      table, table - 1);
}

static int write_many(output_text *out, const workload_rows *size, bool with_rows, error *err)
{
    for (uint64_t table = 0; table * TABLE_ROWS < size->end; table++) {
        put_table(&out->text, table);
        if (with_rows)
            put_rows(&out->text, table, size);
        put_keys(&out->text, table);
        if (output_spill(out, err) < 0)
            return -1;
    }
    return 0;
}

const workload many_workload = {
    .name = "many",
    .summary = "rows in tables of 50, with serial keys, indexes and foreign keys",
    .kind = WORKLOAD_RESTORE,
    .rows = UINT64_C(3000) * TABLE_ROWS,
    .write_script = write_many,
};

const workload latency_workload = {
    .name = "latency",
    .summary = "rows as in many, restored over a round trip of 20 ms",
    .kind = WORKLOAD_DISTANT_RESTORE,
    .rows = UINT64_C(300) * TABLE_ROWS,
    .write_script = write_many,
};

const workload many_files_workload = {
    .name = "many-files",
    .summary = "rows as in many, loaded from a CSV file for each table",
    .kind = WORKLOAD_TABLES,
    .rows = UINT64_C(1000) * TABLE_ROWS,
    .write_script = write_many,
};
