#include "bench/workloads/fields.h"

#include <time.h>

enum {
    SECONDS_PER_DAY = 86400
};

uint64_t power_of_ten(unsigned exponent)
{
    uint64_t power = 1;

    while (exponent-- > 0)
        power *= 10;
    return power;
}

void field_digits(buffer *row, uint64_t value, unsigned width)
{
    char digits[20];
    size_t count = 0;

    do {
        digits[sizeof digits - ++count] = (char)('0' + value % 10);
        value /= 10;
    } while (value > 0 || count < width);
    buffer_append(row, digits + sizeof digits - count, count);
}

static void put_part(buffer *row, char before, uint64_t value, unsigned width)
{
    buffer_putc(row, before);
    field_digits(row, value, width);
}

void field_decimal(buffer *row, uint64_t value, unsigned places)
{
    uint64_t unit = power_of_ten(places);

    field_digits(row, value / unit, 1);
    put_part(row, '.', value % unit, places);
}

void field_date(buffer *row, uint64_t days)
{
    time_t midnight = (time_t)(days * SECONDS_PER_DAY);
    struct tm date = {0};

    gmtime_r(&midnight, &date);
    field_digits(row, (uint64_t)date.tm_year + 1900, 4);
    put_part(row, '-', (uint64_t)date.tm_mon + 1, 2);
    put_part(row, '-', (uint64_t)date.tm_mday, 2);
}

void field_timestamptz(buffer *row, uint64_t microseconds)
{
    uint64_t seconds = microseconds / 1000000, fraction = microseconds % 1000000;
    unsigned places = 6;

    field_date(row, seconds / SECONDS_PER_DAY);
    put_part(row, ' ', seconds / 3600 % 24, 2);
    put_part(row, ':', seconds / 60 % 60, 2);
    put_part(row, ':', seconds % 60, 2);
    if (fraction > 0) {
        for (; fraction % 10 == 0; places--)
            fraction /= 10;
        put_part(row, '.', fraction, places);
    }
    buffer_puts(row, "+00");
}
