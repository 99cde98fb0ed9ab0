/* The encoders behind type_find_codec(). Each keeps the contract of types.h. */
#ifndef PGHAUL_TYPES_ENCODERS_H
#define PGHAUL_TYPES_ENCODERS_H

#include "formats/types/types.h"

/* The server's ranges, in days from 2000-01-01. An end is the first day that is out of range. */
#define FIRST_DAY (-2451545)        /* 4714-11-24 BC */
#define DATE_END_DAY 2145031949     /* 5874898-01-01 */
#define TIMESTAMP_END_DAY 106751983 /* 294277-01-01 */

typedef ptrdiff_t encoder_function(char *out, const char *text, size_t length,
                                   const type_context *context);

typedef bool appender_function(buffer *out, const char *text, size_t length,
                               const type_context *context);

encoder_function encode_bool;
encoder_function encode_int2, encode_int4, encode_int8, encode_oid;
encoder_function encode_float4, encode_float8;
encoder_function encode_numeric;
encoder_function encode_text, encode_bpchar, encode_jsonb, encode_name, encode_char;
encoder_function encode_date, encode_time, encode_timestamp, encode_timestamptz;
encoder_function encode_timetz, encode_interval;
encoder_function encode_inet, encode_cidr, encode_macaddr, encode_macaddr8;
encoder_function encode_bit, encode_varbit;
encoder_function encode_uuid;
encoder_function encode_bytea;
encoder_function encode_point;
encoder_function encode_tsvector;

/* The numeric `magnitude` / 10^`scale`. It declines more than 13 to 16 digits. */
ptrdiff_t encode_scaled_numeric(char *out, uint64_t magnitude, bool is_negative, int scale);

appender_function append_xml, append_ltree;
appender_function append_hstore;
appender_function append_vector, append_halfvec;
appender_function append_geometry;

#endif
