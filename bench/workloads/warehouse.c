/* A database shaped like TPC-H's: a few large tables, with their keys and indexes. */
#include "bench/workloads/columns.h"
#include "bench/workloads/fields.h"
#include "bench/workloads/lineitem.h"
#include "bench/workloads/workload.h"
#include "formats/base/bytes.h"

enum {
    REGIONS = 5,
    NATIONS = 25,
    /* Rows of lineitem for each row of these, as in TPC-H. */
    LINES_PER_PART = 30,
    LINES_PER_SUPPLIER = 600,
    LINES_PER_CUSTOMER = 40,
};

typedef struct warehouse {
    uint64_t seed, customers;
    stock goods;
} warehouse;

typedef struct warehouse_table {
    const char *name;
    uint64_t rows;
    void (*write_row)(buffer *out, const warehouse *house, rng *dice, uint64_t index);
} warehouse_table;

static const char schema[] =
    "CREATE TABLE region (\n"
    "    r_regionkey integer NOT NULL, r_name char(25) NOT NULL, r_comment varchar(152));\n"
    "CREATE TABLE nation (\n"
    "    n_nationkey integer NOT NULL, n_name char(25) NOT NULL, n_regionkey integer NOT NULL,\n"
    "    n_comment varchar(152));\n"
    "CREATE TABLE supplier (\n"
    "    s_suppkey integer NOT NULL, s_name char(25) NOT NULL, s_address varchar(40) NOT NULL,\n"
    "    s_nationkey integer NOT NULL, s_phone char(15) NOT NULL,\n"
    "    s_acctbal numeric(15,2) NOT NULL, s_comment varchar(101) NOT NULL);\n"
    "CREATE TABLE customer (\n"
    "    c_custkey integer NOT NULL, c_name varchar(25) NOT NULL, c_address varchar(40) NOT NULL,\n"
    "    c_nationkey integer NOT NULL, c_phone char(15) NOT NULL,\n"
    "    c_acctbal numeric(15,2) NOT NULL, c_mktsegment char(10) NOT NULL,\n"
    "    c_comment varchar(117) NOT NULL);\n"
    "CREATE TABLE part (\n"
    "    p_partkey integer NOT NULL, p_name varchar(55) NOT NULL, p_mfgr char(25) NOT NULL,\n"
    "    p_brand char(10) NOT NULL, p_type varchar(25) NOT NULL, p_size integer NOT NULL,\n"
    "    p_container char(10) NOT NULL, p_retailprice numeric(15,2) NOT NULL,\n"
    "    p_comment varchar(23) NOT NULL);\n"
    "CREATE TABLE partsupp (\n"
    "    ps_partkey integer NOT NULL, ps_suppkey integer NOT NULL, ps_availqty integer NOT NULL,\n"
    "    ps_supplycost numeric(15,2) NOT NULL, ps_comment varchar(199) NOT NULL);\n"
    "CREATE TABLE orders (\n"
    "    o_orderkey bigint NOT NULL, o_custkey integer NOT NULL, o_orderstatus char(1) NOT NULL,\n"
    "    o_totalprice numeric(15,2) NOT NULL, o_orderdate date NOT NULL,\n"
    "    o_orderpriority char(15) NOT NULL, o_clerk char(15) NOT NULL,\n"
    "    o_shippriority integer NOT NULL, o_comment varchar(79) NOT NULL);\n";

static const char keys[] =
    "ALTER TABLE region ADD PRIMARY KEY (r_regionkey);\n"
    "ALTER TABLE nation ADD PRIMARY KEY (n_nationkey);\n"
    "ALTER TABLE supplier ADD PRIMARY KEY (s_suppkey);\n"
    "ALTER TABLE customer ADD PRIMARY KEY (c_custkey);\n"
    "ALTER TABLE part ADD PRIMARY KEY (p_partkey);\n"
    "ALTER TABLE partsupp ADD PRIMARY KEY (ps_partkey, ps_suppkey);\n"
    "ALTER TABLE orders ADD PRIMARY KEY (o_orderkey);\n"
    "ALTER TABLE lineitem ADD PRIMARY KEY (l_orderkey, l_linenumber);\n"
    "CREATE INDEX ON lineitem (l_partkey, l_suppkey);\n"
    "CREATE INDEX ON lineitem (l_shipdate);\n"
    "CREATE INDEX ON orders (o_custkey);\n"
    "CREATE INDEX ON orders (o_orderdate);\n"
    "ALTER TABLE nation ADD FOREIGN KEY (n_regionkey) REFERENCES region;\n"
    "ALTER TABLE supplier ADD FOREIGN KEY (s_nationkey) REFERENCES nation;\n"
    "ALTER TABLE customer ADD FOREIGN KEY (c_nationkey) REFERENCES nation;\n"
    "ALTER TABLE partsupp ADD FOREIGN KEY (ps_partkey) REFERENCES part;\n"
    "ALTER TABLE partsupp ADD FOREIGN KEY (ps_suppkey) REFERENCES supplier;\n"
    "ALTER TABLE orders ADD FOREIGN KEY (o_custkey) REFERENCES customer;\n"
    "ALTER TABLE lineitem ADD FOREIGN KEY (l_orderkey) REFERENCES orders;\n"
    "ALTER TABLE lineitem ADD FOREIGN KEY (l_partkey, l_suppkey) REFERENCES partsupp;\n";

static const char *const segments[] = {"RETAIL", "BUILDING", "TRANSPORT", "FARMING", "MACHINERY"};
static const char *const containers[] = {"SM BOX", "LG BOX", "MED BAG", "JUMBO JAR", "WRAP PACK"};
static const char *const statuses[] = {"F", "O", "P"};
static const char *const priorities[] = {"1-URGENT", "2-HIGH", "3-MEDIUM", "4-NONE", "5-LOW"};

static void put_numbered(buffer *out, const char *prefix, uint64_t number, unsigned width)
{
    buffer_puts(out, prefix);
    field_digits(out, number, width);
    buffer_putc(out, ',');
}

/* The columns that suppliers and customers share. */
static void put_company(buffer *out, rng *dice, const char *kind, uint64_t key)
{
    uint64_t nation = rng_between(dice, 0, NATIONS - 1);

    column_integer(out, key);
    put_numbered(out, kind, key, 9);
    column_words(out, dice, 10, 40);
    column_integer(out, nation);
    field_digits(out, nation + 10, 2);
    put_numbered(out, "-", rng_between(dice, 0, power_of_ten(12) - 1), 12);
    column_hundredths(out, rng_between(dice, 0, 999999));
}

static void write_region(buffer *out, const warehouse *house, rng *dice, uint64_t index)
{
    (void)house;
    column_integer(out, index);
    put_numbered(out, "Region#", index, 1);
    column_last_words(out, dice, 31, 115);
}

static void write_nation(buffer *out, const warehouse *house, rng *dice, uint64_t index)
{
    (void)house;
    column_integer(out, index);
    put_numbered(out, "Nation#", index, 2);
    column_integer(out, index % REGIONS);
    column_last_words(out, dice, 31, 114);
}

static void write_supplier(buffer *out, const warehouse *house, rng *dice, uint64_t index)
{
    (void)house;
    put_company(out, dice, "Supplier#", index + 1);
    column_last_words(out, dice, 25, 100);
}

static void write_customer(buffer *out, const warehouse *house, rng *dice, uint64_t index)
{
    (void)house;
    put_company(out, dice, "Customer#", index + 1);
    column_choice(out, dice, segments, COUNT_OF(segments));
    column_last_words(out, dice, 29, 116);
}

static void write_part(buffer *out, const warehouse *house, rng *dice, uint64_t index)
{
    (void)house;
    column_integer(out, index + 1);
    column_words(out, dice, 22, 44);
    put_numbered(out, "Manufacturer#", rng_between(dice, 1, 5), 1);
    put_numbered(out, "Brand#", rng_between(dice, 11, 55), 2);
    column_words(out, dice, 16, 25);
    column_integer(out, rng_between(dice, 1, 50));
    column_choice(out, dice, containers, COUNT_OF(containers));
    column_hundredths(out, rng_between(dice, 90000, 200000));
    column_last_words(out, dice, 5, 22);
}

static void write_partsupp(buffer *out, const warehouse *house, rng *dice, uint64_t index)
{
    uint64_t part = index / SUPPLIERS_PER_PART + 1;

    column_integer(out, part);
    column_integer(out, lineitem_supplier(&house->goods, part, index % SUPPLIERS_PER_PART));
    column_integer(out, rng_between(dice, 1, 9999));
    column_hundredths(out, rng_between(dice, 100, 100000));
    column_last_words(out, dice, 49, 198);
}

static void write_order(buffer *out, const warehouse *house, rng *dice, uint64_t index)
{
    column_integer(out, lineitem_order_key(index));
    column_integer(out, rng_between(dice, 1, house->customers));
    column_choice(out, dice, statuses, COUNT_OF(statuses));
    column_hundredths(out, rng_between(dice, 90000, 30000000));
    column_date(out, lineitem_order_day(house->seed, index));
    column_choice(out, dice, priorities, COUNT_OF(priorities));
    put_numbered(out, "Clerk#", rng_between(dice, 1, 1000), 9);
    column_integer(out, 0);
    column_last_words(out, dice, 19, 78);
}

static void write_line(buffer *out, const warehouse *house, rng *dice, uint64_t index)
{
    (void)dice;
    lineitem_write(out, &house->goods, house->seed, index);
}

static int write_table(output_text *out, const warehouse *house, const warehouse_table *table,
                       uint64_t seed, error *err)
{
    buffer_printf(&out->text, "COPY %s FROM stdin (FORMAT csv);\n", table->name);
    for (uint64_t index = 0; index < table->rows; index++) {
        rng dice = rng_for(seed, index);

        table->write_row(&out->text, house, &dice, index);
        if (output_spill(out, err) < 0)
            return -1;
    }
    buffer_puts(&out->text, "\\.\n");
    return 0;
}

/* The keys are integers, and the smallest warehouse still needs a part's several suppliers. */
static uint64_t share_of(uint64_t lines, uint64_t lines_each)
{
    uint64_t rows = lines / lines_each;

    if (rows < SUPPLIERS_PER_PART)
        return SUPPLIERS_PER_PART;
    return rows < INT32_MAX ? rows : INT32_MAX;
}

static int write_warehouse(output_text *out, const workload_rows *size, bool with_rows, error *err)
{
    const warehouse house = {
        .seed = size->seed,
        .customers = share_of(size->end, LINES_PER_CUSTOMER),
        .goods.parts = share_of(size->end, LINES_PER_PART),
        .goods.suppliers = share_of(size->end, LINES_PER_SUPPLIER),
    };
    const warehouse_table tables[] = {
        {"region", REGIONS, write_region},
        {"nation", NATIONS, write_nation},
        {"supplier", house.goods.suppliers, write_supplier},
        {"customer", house.customers, write_customer},
        {"part", house.goods.parts, write_part},
        {"partsupp", house.goods.parts * SUPPLIERS_PER_PART, write_partsupp},
        {"orders", lineitem_order_count(size->end), write_order},
        {"lineitem", size->end, write_line},
    };
    rng seeds = {size->seed};

    buffer_puts(&out->text, schema);
    buffer_puts(&out->text, lineitem_workload.schema);
    for (size_t i = 0; with_rows && i < COUNT_OF(tables); i++)
        if (write_table(out, &house, &tables[i], rng_next(&seeds), err) < 0)
            return -1;
    buffer_puts(&out->text, keys);
    return 0;
}

const workload warehouse_workload = {
    .name = "warehouse",
    .summary = "order lines, with TPC-H's seven other tables, keys and indexes",
    .kind = WORKLOAD_RESTORE,
    .rows = 3000000,
    .write_script = write_warehouse,
};

const workload tpch_files_workload = {
    .name = "tpch-files",
    .summary = "rows as in warehouse, loaded from a CSV file for each table",
    .kind = WORKLOAD_TABLES,
    .rows = 1000000,
    .write_script = write_warehouse,
};
