/*
 * Dates as people write them: 25.03.2024 and 3/25/2024 and 2024/03/25, with or without a time.
 * The plain form is ISO 8601's. All of these may read ENCODE_OVERREAD bytes after the text.
 */
#ifndef PGHAUL_TYPES_DATE_FORMAT_H
#define PGHAUL_TYPES_DATE_FORMAT_H

#include "formats/types/scan.h"

/* The plain form is at most this much longer. */
#define DATE_GROWTH 3

/* What a value shows of its order. */
typedef enum date_pattern {
    DATE_OTHER,       /* the server reads it, or refuses it, whatever its DateStyle: 8 Jan 1999 */
    DATE_YEAR_FIRST,  /* 2024/03/04 */
    DATE_DAY_FIRST,   /* 25/03/2024 */
    DATE_MONTH_FIRST, /* 03/25/2024 */
    DATE_SYMMETRIC,   /* 03/03/2024 */
    DATE_AMBIGUOUS,   /* 03/04/2024 */
    DATE_SHORT_YEAR,  /* 25/03/24 and 25-Mar-24 and 240325 */
    DATE_INVALID,     /* 25/25/2024 */
    DATE_BARE_NUMBER, /* 1704100101, in which the server would find the year 170410 */
    DATE_PATTERNS,
} date_pattern;

typedef struct date_parts {
    span before, after; /* such as a weekday, and a time */
    span numbers[3];
    size_t count; /* of those numbers */
} date_parts;

date_pattern date_examine(date_parts *out, span text);

/*
 * Writes a date that has one of the five shapes from DATE_YEAR_FIRST on, and returns its end.
 * `is_day_first` matters only where the year is last.
 */
char *date_rewrite(char *out, const date_parts *parts, bool is_day_first);

/*
 * Copies a DATE_SHORT_YEAR with its year in full, from 1970 to 2069 as the server has it. Returns
 * the end, or NULL if no year can be in that place.
 */
char *date_expand_year(char *out, span text, const date_parts *parts, bool is_year_first);

/* Whether it begins with a year and a hyphen. */
static ALWAYS_INLINE bool date_looks_plain(const char *text, size_t length)
{
    return length >= 10 && text[4] == '-' &&
           (uint32_t)mark_non_digits(load_word(text) ^ EACH_BYTE('0')) == 0;
}

#endif
