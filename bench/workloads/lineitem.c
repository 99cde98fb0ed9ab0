#include "bench/workloads/lineitem.h"

#include "bench/workloads/columns.h"
#include "bench/workloads/workload.h"
#include "formats/base/bytes.h"

enum {
    /* Orders come in cycles of seven, with one to seven lines. */
    CYCLE_ORDERS = 7,
    CYCLE_ROWS = 28,
    /* Days since 1970: 1992-01-01, 1998-08-02, and 1995-06-17, after which a line is still open. */
    FIRST_ORDER_DAY = 8035,
    LAST_ORDER_DAY = 10440,
    CURRENT_DAY = 9298,
    COMMENT_MIN = 10,
    COMMENT_MAX = 43,
};

/* Padded to the column's width, as COPY writes char(n). */
static const char *const instructions[] = {
    "DELIVER IN PERSON        ",
    "COLLECT COD              ",
    "TAKE BACK RETURN         ",
    "NONE                     ",
};
static const char *const modes[] = {
    "AIR       ", "REG AIR   ", "RAIL      ", "SHIP      ",
    "TRUCK     ", "MAIL      ", "FOB       ",
};

/* The order that a row belongs to, and its line in that order, both from 0. */
static uint64_t order_of(uint64_t *line, uint64_t index)
{
    uint64_t order = index / CYCLE_ROWS * CYCLE_ORDERS;

    *line = index % CYCLE_ROWS;
    for (uint64_t lines = 1; *line >= lines; lines++, order++)
        *line -= lines;
    return order;
}

uint64_t lineitem_order_count(uint64_t rows)
{
    uint64_t line;

    return order_of(&line, rows - 1) + 1;
}

uint64_t lineitem_order_key(uint64_t order)
{
    return order * 4 + 1;
}

uint64_t lineitem_order_day(uint64_t seed, uint64_t order)
{
    rng dice = rng_for(~seed, order);

    return rng_between(&dice, FIRST_ORDER_DAY, LAST_ORDER_DAY);
}

uint64_t lineitem_supplier(const stock *goods, uint64_t part, uint64_t choice)
{
    return (part + choice * (goods->suppliers / SUPPLIERS_PER_PART)) % goods->suppliers + 1;
}

void lineitem_write(buffer *out, const stock *goods, uint64_t seed, uint64_t index)
{
    rng dice = rng_for(seed, index);
    uint64_t line, order = order_of(&line, index), ordered = lineitem_order_day(seed, order);
    uint64_t shipped = ordered + rng_between(&dice, 1, 121);
    uint64_t received = shipped + rng_between(&dice, 1, 30);
    uint64_t quantity = rng_between(&dice, 1, 50);
    const char *returned = rng_between(&dice, 0, 1) ? "R" : "A";
    uint64_t part = rng_between(&dice, 1, goods->parts);

    column_integer(out, lineitem_order_key(order));
    column_integer(out, part);
    column_integer(out,
                   lineitem_supplier(goods, part, rng_between(&dice, 0, SUPPLIERS_PER_PART - 1)));
    column_integer(out, line + 1);
    column_hundredths(out, quantity * 100);
    column_hundredths(out, quantity * rng_between(&dice, 90000, 200000));
    column_hundredths(out, rng_between(&dice, 0, 10));
    column_hundredths(out, rng_between(&dice, 0, 8));
    column_text(out, received > CURRENT_DAY ? "N" : returned);
    column_text(out, shipped > CURRENT_DAY ? "O" : "F");
    column_date(out, shipped);
    column_date(out, ordered + rng_between(&dice, 30, 90));
    column_date(out, received);
    column_choice(out, &dice, instructions, COUNT_OF(instructions));
    column_choice(out, &dice, modes, COUNT_OF(modes));
    column_last_words(out, &dice, COMMENT_MIN, COMMENT_MAX);
}

static void write_lineitem(buffer *out, uint64_t seed, uint64_t index)
{
    lineitem_write(out, &(stock){.parts = 100000, .suppliers = 5000}, seed, index);
}

const workload lineitem_workload = {
    .name = "lineitem",
    .summary = "order lines as in TPC-H: integers, numerics, dates and text",
    .kind = WORKLOAD_LOAD,
    .schema = LINEITEM_SCHEMA("lineitem"),
    .rows = 3000000,
    .write_row = write_lineitem,
};
