/*
 * Times in a format that the user names: a count since an epoch, or a pattern as for strptime().
 * That function isn't used, since it follows the locale, has no %f, and finds a date in 2024131.
 */
#ifndef PGHAUL_TYPES_TIME_FORMAT_H
#define PGHAUL_TYPES_TIME_FORMAT_H

#include "formats/base/error.h"
#include "formats/types/scan.h"

/* The most that time_format_rewrite() writes. */
#define TIME_FORMAT_LONGEST 40

typedef enum time_part {
    TIME_DATE = 1,
    TIME_OF_DAY = 2,
    TIME_ZONE = 4,
} time_part;

typedef struct time_format {
    const char *text;               /* as the user gave it; borrowed */
    const struct time_count *count; /* or NULL for a pattern */
    unsigned parts;                 /* that a value has */
    char decimal;                   /* the only decimal mark of a count, or 0 */
} time_format;

/* A failure is a usage error. */
int time_format_parse(time_format *out, const char *text, error *err);

/* Writes the `wanted` parts as ISO 8601 has them. Returns the end, or NULL if it doesn't fit. */
char *time_format_rewrite(char *out, const time_format *format, span value, unsigned wanted);

#endif
