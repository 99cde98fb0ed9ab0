/* Visits to a web server: arrays, intervals, addresses, and local times with no offset. */
#include <inttypes.h>

#include "bench/workloads/columns.h"
#include "bench/workloads/fields.h"
#include "bench/workloads/workload.h"
#include "formats/base/bytes.h"

enum {
    FIRST_DAY = 19723, /* 2024-01-01 */
    DAYS = 731,
    SECONDS_PER_DAY = 86400,
};

static void put_clock(buffer *out, uint64_t seconds)
{
    field_digits(out, seconds / 3600, 2);
    buffer_putc(out, ':');
    field_digits(out, seconds / 60 % 60, 2);
    buffer_putc(out, ':');
    field_digits(out, seconds % 60, 2);
}

static void put_milliseconds(buffer *out, rng *dice)
{
    buffer_putc(out, '.');
    field_digits(out, rng_between(dice, 0, 999), 3);
    buffer_putc(out, ',');
}

/* Any time of any day, so a few fall in the hours that the clocks skip or repeat. */
static void column_local_time(buffer *out, rng *dice)
{
    field_date(out, FIRST_DAY + rng_between(dice, 0, DAYS - 1));
    buffer_putc(out, ' ');
    put_clock(out, rng_between(dice, 0, SECONDS_PER_DAY - 1));
    put_milliseconds(out, dice);
}

/* NULL for a first visit. */
static void column_absence(buffer *out, rng *dice)
{
    if (rng_between(dice, 0, 3)) {
        uint64_t days = rng_between(dice, 0, 45);

        if (days > 0)
            buffer_printf(out, "%" PRIu64 " %s ", days, days == 1 ? "day" : "days");
        put_clock(out, rng_between(dice, 0, SECONDS_PER_DAY - 1));
    }
    buffer_putc(out, ',');
}

static void column_address(buffer *out, rng *dice)
{
    uint64_t bits = rng_next(dice);

    if (rng_between(dice, 0, 3))
        buffer_printf(out, "10.%u.%u.%u,", (uint8_t)bits, (uint8_t)(bits >> 8),
                      (uint8_t)(bits >> 16));
    else
        buffer_printf(out, "2001:db8:%x:%x::%x,", (uint16_t)bits, (uint16_t)(bits >> 16),
                      (uint16_t)(bits >> 32));
}

static void put_page(buffer *out, rng *dice)
{
    field_digits(out, rng_between(dice, 1, 250000), 1);
}

static void put_tag(buffer *out, rng *dice)
{
    static const char *const tags[] = {
        "mobile", "desktop", "search", "newsletter",          "returning",
        "cart",   "paid",    "de-DE",  "\"\"spring sale\"\"", "\"\"signed in\"\"",
    };

    buffer_puts(out, tags[rng_between(dice, 0, COUNT_OF(tags) - 1)]);
}

static void put_timing(buffer *out, rng *dice)
{
    if (rng_between(dice, 0, 49))
        field_decimal(out, rng_between(dice, 50, 30000), 1);
    else
        buffer_puts(out, "NULL");
}

static void put_array(buffer *out, rng *dice, uint64_t count, void (*put)(buffer *, rng *))
{
    buffer_puts(out, "\"{");
    for (uint64_t i = 0; i < count; i++) {
        if (i > 0)
            buffer_putc(out, ',');
        put(out, dice);
    }
    buffer_puts(out, "}\"");
}

static void write_visit(buffer *out, uint64_t seed, uint64_t index)
{
    rng dice = rng_for(seed, index);
    uint64_t pages = rng_between(&dice, 1, 8);

    column_integer(out, index + 1);
    column_local_time(out, &dice);
    put_clock(out, rng_between(&dice, 0, 5400));
    put_milliseconds(out, &dice);
    column_absence(out, &dice);
    column_address(out, &dice);
    put_array(out, &dice, pages, put_page);
    buffer_putc(out, ',');
    put_array(out, &dice, pages, put_timing);
    buffer_putc(out, ',');
    put_array(out, &dice, rng_between(&dice, 0, 4), put_tag);
    buffer_putc(out, '\n');
}

const workload visits_workload = {
    .name = "visits",
    .summary = "web visits: arrays, interval, inet and timestamptz with no offset",
    .kind = WORKLOAD_SHAPE,
    .schema = "CREATE TABLE visits (\n"
              "    id bigint NOT NULL,\n"
              "    started_at timestamptz NOT NULL,\n"
              "    duration interval,\n"
              "    absence interval,\n"
              "    client inet,\n"
              "    pages integer[],\n"
              "    timings float8[],\n"
              "    tags text[]\n"
              ");\n",
    .time_zone = "Europe/Berlin",
    .rows = 2000000,
    .write_row = write_visit,
};
