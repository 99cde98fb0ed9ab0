/* Appends values to a generated row, spelled as the server's COPY TO spells them. */
#ifndef PGHAUL_BENCH_WORKLOADS_FIELDS_H
#define PGHAUL_BENCH_WORKLOADS_FIELDS_H

#include <stdint.h>

#include "formats/base/buffer.h"

/* At least `width` digits, which is at most 20, with zeros in front. */
void field_digits(buffer *row, uint64_t value, unsigned width);

/* `value` divided by ten to the power of `places`. */
void field_decimal(buffer *row, uint64_t value, unsigned places);

/* The date so many days after 1970-01-01. */
void field_date(buffer *row, uint64_t days);

/* The moment so many microseconds after 1970-01-01, in UTC, with its offset. */
void field_timestamptz(buffer *row, uint64_t microseconds);

uint64_t power_of_ten(unsigned exponent);

#endif
