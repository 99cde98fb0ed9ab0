/* Readings from a fleet of devices, in time order. */
#include "bench/workloads/fields.h"
#include "bench/workloads/random.h"
#include "bench/workloads/workload.h"

/* 2024-01-01, in microseconds since 1970. */
#define FIRST_MOMENT UINT64_C(1704067200000000)

enum {
    DEVICES = 10000,
    MICROSECONDS_PER_ROW = 250000,
};

static void put_uuid(buffer *out, rng *dice)
{
    /* Version 4; `y` holds the variant. */
    char text[] = "xxxxxxxx-xxxx-4xxx-yxxx-xxxxxxxxxxxx";

    for (char *c = text; *c; c++) {
        if (*c == 'x')
            *c = "0123456789abcdef"[rng_next(dice) % 16];
        else if (*c == 'y')
            *c = "89ab"[rng_next(dice) % 4];
    }
    buffer_puts(out, text);
}

/* A computed double, printed in full: 15 to 17 significant digits, `whole` before the point. */
static void put_long_float(buffer *out, rng *dice, unsigned whole)
{
    static const unsigned lengths[] = {15, 16, 16, 16, 16, 16, 17, 17, 17, 17};
    unsigned digits = lengths[rng_between(dice, 0, 9)];
    uint64_t leading = rng_between(dice, power_of_ten(digits - 2), power_of_ten(digits - 1) - 1);

    field_decimal(out, leading * 10 + rng_between(dice, 1, 9), digits - whole);
}

static void write_metrics(buffer *out, uint64_t seed, uint64_t index)
{
    rng dice = rng_for(seed, index);
    rng device = rng_for(~seed, rng_between(&dice, 1, DEVICES));
    uint64_t jitter = rng_between(&dice, 0, MICROSECONDS_PER_ROW - 1);

    field_timestamptz(out, FIRST_MOMENT + index * MICROSECONDS_PER_ROW + jitter);
    buffer_putc(out, ',');
    put_uuid(out, &device);
    buffer_putc(out, ',');
    field_digits(out, rng_between(&dice, 0, 9999999999), 1);
    buffer_putc(out, ',');
    put_long_float(out, &dice, 2);
    buffer_putc(out, ',');
    put_long_float(out, &dice, 2);
    buffer_putc(out, ',');
    put_long_float(out, &dice, 1);
    buffer_putc(out, ',');
    put_long_float(out, &dice, 3);
    buffer_puts(out, rng_between(&dice, 0, 4) ? "," : ",-");
    field_decimal(out, rng_between(&dice, 1, 4500), 2);
    buffer_putc(out, ',');
    field_decimal(out, rng_between(&dice, 9500, 10500), 1);
    buffer_putc(out, ',');
    field_digits(out, rng_between(&dice, 0, 999), 1);
    buffer_puts(out, rng_between(&dice, 0, 19) ? ",t\n" : ",f\n");
}

const workload metrics_workload = {
    .name = "metrics",
    .summary = "device readings: timestamptz, uuid, integers, floats and bool",
    .kind = WORKLOAD_LOAD,
    .schema = "CREATE TABLE metrics (\n"
              "    taken_at timestamptz NOT NULL,\n"
              "    device uuid NOT NULL,\n"
              "    bytes_sent bigint,\n"
              "    cpu float8,\n"
              "    memory float8,\n"
              "    load float8,\n"
              "    latency float8,\n"
              "    temperature float8,\n"
              "    pressure float8,\n"
              "    sessions integer,\n"
              "    healthy boolean\n"
              ");\n",
    .rows = 2000000,
    .write_row = write_metrics,
};
