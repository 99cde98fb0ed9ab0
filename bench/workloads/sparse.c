/* A flattened export of 200 columns, of which a row fills about one in ten. */
#include "bench/workloads/columns.h"
#include "bench/workloads/fields.h"
#include "bench/workloads/workload.h"
#include "formats/base/bytes.h"

enum {
    COLUMNS = 200,
    TYPES = 10,
    FIRST_DAY = 18262, /* 2020-01-01 */
    LAST_DAY = 20088,
    SECONDS_PER_DAY = 86400,
};

/* In the order of put_value(). */
#define GROUP(n)                                                                                   \
    "    id" #n " bigint, count" #n " integer, note" #n " text, price" #n " numeric(12,2),\n"      \
    "    day" #n " date, flag" #n " boolean, ratio" #n " float8, seen" #n " timestamptz,\n"        \
    "    state" #n " varchar(16), rank" #n " smallint"
#define FIVE_GROUPS(n)                                                                             \
    GROUP(n##1) ",\n" GROUP(n##2) ",\n" GROUP(n##3) ",\n" GROUP(n##4) ",\n" GROUP(n##5)

static void put_value(buffer *out, rng *dice, unsigned type)
{
    static const char *const flags[] = {"t", "f"};
    static const char *const states[] = {"new", "active", "on hold", "closed", "unknown"};

    switch (type) {
    case 0:
        column_integer(out, rng_between(dice, 1, 9999999999));
        break;
    case 1:
        column_integer(out, rng_between(dice, 0, 50000));
        break;
    case 2:
        column_words(out, dice, 5, 60);
        break;
    case 3:
        column_hundredths(out, rng_between(dice, 1, 2000000));
        break;
    case 4:
        column_date(out, rng_between(dice, FIRST_DAY, LAST_DAY));
        break;
    case 5:
        column_choice(out, dice, flags, COUNT_OF(flags));
        break;
    case 6:
        field_decimal(out, rng_between(dice, 0, 9999999), 6);
        buffer_putc(out, ',');
        break;
    case 7:
        field_timestamptz(out, 1000000 * rng_between(dice, (uint64_t)FIRST_DAY * SECONDS_PER_DAY,
                                                     (uint64_t)LAST_DAY * SECONDS_PER_DAY));
        buffer_putc(out, ',');
        break;
    case 8:
        column_choice(out, dice, states, COUNT_OF(states));
        break;
    default:
        column_integer(out, rng_between(dice, 1, 100));
    }
}

/* The first columns are always filled, and later ones ever more rarely. */
static void write_sparse(buffer *out, uint64_t seed, uint64_t index)
{
    rng dice = rng_for(seed, index);

    column_integer(out, index + 1);
    for (unsigned column = 1; column < COLUMNS; column++) {
        if (rng_between(&dice, 0, column) < 4)
            put_value(out, &dice, column % TYPES);
        else
            buffer_putc(out, ',');
    }
    if (!out->broken)
        out->data[out->length - 1] = '\n';
}

const workload sparse_workload = {
    .name = "sparse",
    .summary = "rows of 200 columns of ten types, nine in ten of them NULL",
    .kind = WORKLOAD_SHAPE,
    /* clang-format off */
    .schema = "CREATE TABLE sparse (\n"
              FIVE_GROUPS(1) ",\n" FIVE_GROUPS(2) ",\n" FIVE_GROUPS(3) ",\n" FIVE_GROUPS(4) "\n"
              ");\n",
    /* clang-format on */
    .rows = 1000000,
    .write_row = write_sparse,
};
