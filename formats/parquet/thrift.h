/*
 * Thrift's compact protocol, as far as Parquet's footer and page headers need it. After a fault
 * every call gives zero or false, so a caller reads a whole structure and checks once.
 */
#ifndef PGHAUL_PARQUET_THRIFT_H
#define PGHAUL_PARQUET_THRIFT_H

#include "formats/types/scan.h"

typedef struct thrift {
    span rest;
    bool has_failed;
    bool is_short; /* the fault was the end of the bytes */
} thrift;

/* Zero it before a structure's first field. */
typedef struct thrift_field {
    int64_t id;
    int type;
} thrift_field;

/* Moves to a structure's next field, whose value must then be read or skipped. False at its end. */
bool thrift_next(thrift_field *field, thrift *in);

/* These fail for a field of another type. */
bool thrift_boolean(thrift *in, const thrift_field *field);
int64_t thrift_integer(thrift *in, const thrift_field *field);
span thrift_bytes(thrift *in, const thrift_field *field);
bool thrift_enter(thrift *in, const thrift_field *field);

/* Enters a list of structures, and returns how many follow. There is a byte at least for each. */
size_t thrift_list(thrift *in, const thrift_field *field);

void thrift_skip(thrift *in, const thrift_field *field);

/* An unsigned number in groups of seven bits, lowest first. Parquet's encodings have them too. */
static inline bool scan_varint(span *text, uint64_t *out)
{
    *out = 0;
    for (int shift = 0; shift < 64 && text->at < text->end; shift += 7) {
        *out |= (uint64_t)(*text->at & 0x7f) << shift;
        if (!(*text->at++ & 0x80))
            return true;
    }
    return false;
}

/* The sign is in the lowest bit. */
static inline uint64_t from_zigzag(uint64_t value)
{
    return value >> 1 ^ -(value & 1);
}

#endif
