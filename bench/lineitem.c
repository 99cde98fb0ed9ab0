/* Rows shaped like TPC-H's lineitem table. They are not those of its own generator. */
#include <string.h>

#include "bench/fields.h"
#include "bench/random.h"
#include "bench/workload.h"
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

/* The word with a comma makes about one comment in ten need quotes. */
static const char *const words[] = {
    "crates", "pallets", "parcels", "invoices", "drums",   "cartons", "orders", "returns",
    "arrive", "wait",    "travel",  "settle",   "stack",   "depart",  "clear",  "rest",
    "early",  "late,",   "gently",  "promptly", "heavy",   "sealed",  "urgent", "spare",
    "beside", "under",   "after",   "the",      "against", "dock.",   "near",   "ledger",
    "at",     "yard",    "fragile", "partial",  "in",      "transit", "among",  "weekly",
};

static const char *pick(rng *dice, const char *const *choices, size_t count)
{
    return choices[rng_between(dice, 0, count - 1)];
}

static void put_comment(buffer *out, rng *dice)
{
    size_t wanted = (size_t)rng_between(dice, COMMENT_MIN, COMMENT_MAX);
    char text[COMMENT_MAX];

    for (size_t length = 0; length < wanted;) {
        for (const char *c = pick(dice, words, COUNT_OF(words)); *c && length < wanted; c++)
            text[length++] = *c;
        if (length < wanted)
            text[length++] = ' ';
    }

    const char *quote = memchr(text, ',', wanted) ? "\"" : "";
    buffer_puts(out, quote);
    buffer_append(out, text, wanted);
    buffer_puts(out, quote);
}

static void put_integer(buffer *out, uint64_t value)
{
    field_digits(out, value, 1);
    buffer_putc(out, ',');
}

static void put_hundredths(buffer *out, uint64_t value)
{
    field_decimal(out, value, 2);
    buffer_putc(out, ',');
}

static void put_date(buffer *out, uint64_t day)
{
    field_date(out, day);
    buffer_putc(out, ',');
}

static void put_text(buffer *out, const char *text)
{
    buffer_puts(out, text);
    buffer_putc(out, ',');
}

static void write_lineitem(buffer *out, uint64_t seed, uint64_t index)
{
    uint64_t order = index / CYCLE_ROWS * CYCLE_ORDERS, line = index % CYCLE_ROWS;

    for (uint64_t lines = 1; line >= lines; lines++, order++)
        line -= lines;

    rng dice = rng_for(seed, index), order_dice = rng_for(~seed, order);
    uint64_t ordered = rng_between(&order_dice, FIRST_ORDER_DAY, LAST_ORDER_DAY);
    uint64_t shipped = ordered + rng_between(&dice, 1, 121);
    uint64_t received = shipped + rng_between(&dice, 1, 30);
    uint64_t quantity = rng_between(&dice, 1, 50);
    const char *returned = rng_between(&dice, 0, 1) ? "R" : "A";

    put_integer(out, order * 4 + 1);
    put_integer(out, rng_between(&dice, 1, 100000));
    put_integer(out, rng_between(&dice, 1, 5000));
    put_integer(out, line + 1);
    put_hundredths(out, quantity * 100);
    put_hundredths(out, quantity * rng_between(&dice, 90000, 200000));
    put_hundredths(out, rng_between(&dice, 0, 10));
    put_hundredths(out, rng_between(&dice, 0, 8));
    put_text(out, received > CURRENT_DAY ? "N" : returned);
    put_text(out, shipped > CURRENT_DAY ? "O" : "F");
    put_date(out, shipped);
    put_date(out, ordered + rng_between(&dice, 30, 90));
    put_date(out, received);
    put_text(out, pick(&dice, instructions, COUNT_OF(instructions)));
    put_text(out, pick(&dice, modes, COUNT_OF(modes)));
    put_comment(out, &dice);
    buffer_putc(out, '\n');
}

const workload lineitem_workload = {
    .name = "lineitem",
    .summary = "order lines as in TPC-H: integers, numerics, dates and text",
    .schema = "CREATE TABLE lineitem (\n"
              "    l_orderkey bigint NOT NULL,\n"
              "    l_partkey integer NOT NULL,\n"
              "    l_suppkey integer NOT NULL,\n"
              "    l_linenumber integer NOT NULL,\n"
              "    l_quantity numeric(15,2) NOT NULL,\n"
              "    l_extendedprice numeric(15,2) NOT NULL,\n"
              "    l_discount numeric(15,2) NOT NULL,\n"
              "    l_tax numeric(15,2) NOT NULL,\n"
              "    l_returnflag char(1) NOT NULL,\n"
              "    l_linestatus char(1) NOT NULL,\n"
              "    l_shipdate date NOT NULL,\n"
              "    l_commitdate date NOT NULL,\n"
              "    l_receiptdate date NOT NULL,\n"
              "    l_shipinstruct char(25) NOT NULL,\n"
              "    l_shipmode char(10) NOT NULL,\n"
              "    l_comment varchar(44) NOT NULL\n"
              ");\n",
    .rows = 3000000,
    .write_row = write_lineitem,
};
