/*
 * Writes values as texts that the server reads back as the same values, whatever its DateStyle and
 * whatever the locale. Days count from 2000-01-01, as the server's do.
 */
#ifndef PGHAUL_TYPES_OUTPUT_H
#define PGHAUL_TYPES_OUTPUT_H

#include "formats/types/compound.h"

/* The bytes before the first element, in the binary form of an array of one dimension, or a vector.
 */
#define ARRAY_START_SIZE 20
#define VECTOR_START_SIZE 4

void output_unsigned(buffer *out, uint64_t value);
void output_integer(buffer *out, int64_t value);

/* With the fewest digits that give the value back. In JSON, NaN and the infinities are strings. */
void output_float4(buffer *out, float value, bool as_json);
void output_float8(buffer *out, double value, bool as_json);

/* The last `scale` of the digits are the fraction. There may be fewer than that. */
void output_decimal(buffer *out, const char *digits, size_t count, bool is_negative, size_t scale);

void output_date(buffer *out, int64_t day);
void output_time(buffer *out, int64_t nanoseconds);

/* `as_json` spells it as to_jsonb() does, without the quotes. */
void output_timestamp(buffer *out, int64_t day, int64_t nanoseconds, bool is_utc, bool as_json);

void output_uuid(buffer *out, const char *bytes);
void output_hex(buffer *out, const char *bytes, size_t length);

/*
 * The text, or the JSON, of a value's binary form, which is trusted. The type is a boolean, an
 * integer, a float, a finite numeric, a date, a time, a timestamp, a uuid or a bytea; an array of
 * one dimension of any of those but the last; or a vector.
 */
void output_binary(buffer *out, const type_tree *type, const char *data, size_t length,
                   bool as_json);

/* Rounds down, where C's division rounds towards zero. *rest is never negative. */
static inline int64_t divide_down(int64_t *rest, int64_t value, int64_t divisor)
{
    bool is_below = value % divisor < 0;

    *rest = value % divisor + (is_below ? divisor : 0);
    return value / divisor - is_below;
}

#endif
