/*
 * Gives a row's numbers, dates and NULLs their plain spelling, by what was decided for each column
 * of its file. A value that the decision doesn't settle is refused here, and never left to the
 * server.
 */
#ifndef PGHAUL_COPY_NORMALIZE_H
#define PGHAUL_COPY_NORMALIZE_H

#include <stdatomic.h>

#include "formats/rows/splitter.h"
#include "formats/types/time_format.h"
#include "loader/copy/oddity.h"

/* Values are strays if they are fewer than one in so many. */
#define STRAY_RATIO 20

/* Ledgers hold hashes of these numbers, so new ones go at the end. */
typedef enum reading {
    READ_PLAIN_NUMBER, /* no mark was shown: it is a point, but 1,234 is refused */
    READ_POINT,
    READ_COMMA,
    READ_CLEAR_NUMBER, /* either mark is likely, so 1,234 and 1.234 are both refused */
    READ_PLAIN_DATE,   /* no order was shown, so 03/04/2024 is refused */
    READ_YMD,
    READ_DMY,
    READ_MDY,
    READ_SERVER_DATE, /* all but a bare number is left to the server */
    READ_FORMAT,
    READ_AS_IS,
} reading;

static inline bool reads_dates(reading how)
{
    return how >= READ_PLAIN_DATE && how <= READ_SERVER_DATE;
}

/* What the flags say of one column. */
typedef struct column_rule {
    bool force_null, force_not_null;
    time_format format;    /* its text is NULL if there is none */
    unsigned format_parts; /* that the column's type stores */
} column_rule;

/* How one batch's values bear on a guess. */
typedef struct guess_counts {
    uint64_t support, against;
    uint64_t
        doubtful;  /* values like 1.234, which the guess reads otherwise than the server would */
    uint64_t line; /* of the last that was either */
} guess_counts;

/* The same for all the batches so far. */
typedef struct guess_totals {
    _Atomic uint64_t support, against, doubtful;
    uint64_t sampled;    /* the support that the guess was made on */
    bool must_outnumber; /* the doubtful values, since nothing else in the file bears it out */
} guess_totals;

typedef struct value_format {
    const column_info *info;
    size_t field;
    reading reading;
    column_rule rule;
    bool is_integer;
    bool is_guess;        /* the user has not said how the column is written */
    bool refuses_groups;  /* fractions have three digits here, so 1,234 is no more than a typing
                             error */
    bool empty_is_null;   /* if it is in quotes */
    guess_totals *totals; /* or NULL, if no row can overturn the reading */
} value_format;

/*
 * The first `eager_count` columns are normalized in every row. In the others, whatever a binary
 * encoder accepts is right as it stands, so a clean file that goes as binary pays nothing.
 */
typedef struct value_formats {
    const value_format *columns;
    size_t count, eager_count;
    bool is_latin;           /* as number_examine() has it */
    bool passes_short_years; /* the user has set the server's DateStyle with --set */
    reading server_order;
} value_formats;

/* One for each thread. A zeroed one is ready for normalize_begin_batch(). */
typedef struct normalizer {
    const value_formats *all;
    splitter *split; /* whose fields it changes */
    sighting *oddities;
    buffer tallies; /* a guess_counts for each column, and a spare one */
    const row *row;
    bool is_tallied;
    buffer room; /* for the row's new texts */
} normalizer;

int normalize_begin_batch(normalizer *work, const value_formats *all, splitter *split,
                          sighting *oddities, error *err);

/* A row that has been seen before is not tallied again. */
int normalize_begin_row(normalizer *work, const row *r, bool is_tallied, error *err);

/* Does the columns from `first` up to `end`, each at most once. An error has only its column. */
int normalize_fields(normalizer *work, size_t first, size_t end, error *err);

void normalizer_free(normalizer *work);

/* Applies --force-null and --force-not-null. */
void normalize_force_nulls(field *value, const column_rule *rule, const splitter *split);

/* Says that a value has two readings, and which flag chooses. */
int normalize_fail_ambiguous(const field *value, bool is_date, error *err);

#endif
