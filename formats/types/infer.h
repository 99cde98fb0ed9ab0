/*
 * Chooses a column's type from its values. A value has a type only if storing it loses nothing
 * that could matter: 007, +49 and a run of 20 digits are text, though the server reads them all.
 */
#ifndef PGHAUL_TYPES_INFER_H
#define PGHAUL_TYPES_INFER_H

#include <stdbool.h>
#include <stddef.h>

/* A set of these says how a value can be read. A column's set is what all its values share. */
enum {
    READS_BIGINT = 1 << 0,
    READS_NUMERIC = 1 << 1,
    READS_BOOLEAN = 1 << 2,
    READS_DATE = 1 << 3,
    READS_TIMESTAMP = 1 << 4,
    READS_TIMESTAMPTZ = 1 << 5,
    READS_UUID = 1 << 6,
    READS_TYPES = (1 << 7) - 1,

    READS_PLAIN = 1 << 7, /* as the server spells it */
    READS_POINT = 1 << 8, /* 1,234.5 */
    READS_COMMA = 1 << 9, /* 1.234,5 */
    READS_DMY = 1 << 10,
    READS_MDY = 1 << 11,
    READS_YMD = 1 << 12,

    READS_ANY = (1 << 13) - 1, /* a column with no values */
};

/* The text is followed by ENCODE_OVERREAD readable bytes. */
unsigned infer_readings(const char *text, size_t length);

/* What --decimal and --date-order leave of READS_ANY. Either may be NULL. */
unsigned infer_allowed(const char *decimal, const char *date_order);

/* Whether a column's set still has a type, and a spelling if that type needs one. */
bool infer_is_possible(unsigned readings);

/* One type and one spelling out of a column's set, or 0 for text, as where two spellings fit. */
unsigned infer_choose(unsigned readings, unsigned allowed);

const char *infer_type_name(unsigned choice);

#endif
