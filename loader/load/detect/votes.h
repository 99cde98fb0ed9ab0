/*
 * Weighs what a column's values show of its decimal mark or its date order. A value with one
 * reading (1,5 or 25/03/2024) is evidence for how to read those with two (1,234 or 03/04/2024), but
 * a few such values are more likely typing errors. docs/load.md has the rules.
 */
#ifndef PGHAUL_LOAD_DETECT_VOTES_H
#define PGHAUL_LOAD_DETECT_VOTES_H

#include "loader/copy/normalize.h"

/* The two sides that a value can take: a point or the day first, and a comma or the month first. */
enum {
    SIDE_NONE = -1,
    SIDE_POINT,
    SIDE_COMMA,
    SIDE_DAY = SIDE_POINT,
    SIDE_MONTH = SIDE_COMMA
};

#define EXAMPLE_LENGTH 40

typedef struct example {
    uint64_t line; /* 0 if there was none */
    char text[EXAMPLE_LENGTH];
    uint32_t length;
} example;

/* Keeps the value, unless there is an example already. */
void example_keep(example *out, span text, uint64_t line);

/* A zeroed one, given its family, is ready. The pairs are by side. */
typedef struct votes {
    type_family family;
    uint64_t values;
    uint64_t clear[2];        /* values with one reading */
    uint64_t grouped[2];      /* those of them that use the other mark for thousands */
    uint64_t three_places[2]; /* those of them with three digits after the mark */
    uint64_t lone[2];         /* values with two: 1.234 and 1,234. Dates use the first. */
    uint64_t clear_separators, lone_separators; /* of dates: a bit for each that was seen */
    example first_clear[2], first_lone[2];
    bool has_groups, has_year_first, has_symmetric;
} votes;

void votes_add(votes *column, span text, uint64_t line, bool is_latin);

/* What the columns of a file show, each by its own values. */
typedef struct file_votes {
    bool is_semicolon_found; /* as spreadsheets write where the decimal mark is a comma */
    uint64_t points, commas; /* the evidence of the columns that have taken each side */
    uint64_t orders[2];      /* the same for dates, by side */
} file_votes;

void file_votes_add(file_votes *file, const votes *column);

/* Whether the file gives a reason to doubt that 1.234 means what it does in SQL. */
bool file_doubts_points(const file_votes *file);

typedef struct vote_result {
    reading reading;
    const example *question; /* if the column can't be read: a value with two readings */
    bool is_settled;         /* more of the file would hardly change it */
    bool refuses_groups, must_outnumber; /* as normalize.h has them */
    uint64_t support;
} vote_result;

vote_result votes_weigh(const votes *column, const file_votes *file);

#endif
