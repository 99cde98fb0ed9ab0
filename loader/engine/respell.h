/*
 * Gives a row's numbers and dates their plain spelling, by what was decided for each column of its
 * file. A value that the decision doesn't settle is refused here, and never left to the server.
 */
#ifndef PGHAUL_ENGINE_RESPELL_H
#define PGHAUL_ENGINE_RESPELL_H

#include "formats/rows/splitter.h"
#include "loader/pg/table.h"

typedef enum reading {
    READ_PLAIN_NUMBER, /* no mark was shown: it is a point, but 1,234 is refused */
    READ_POINT,
    READ_COMMA,
    READ_CLEAR_NUMBER, /* either mark is likely, so 1,234 and 1.234 are both refused */
    READ_PLAIN_DATE,   /* no order was shown */
    READ_YMD,
    READ_DMY,
    READ_MDY,
} reading;

static inline bool reads_dates(reading how)
{
    return how >= READ_PLAIN_DATE;
}

typedef struct spelling {
    const column_info *info;
    size_t field;
    reading reading;
} spelling;

/*
 * The first `eager_count` columns are respelled in every row. In the others, whatever a binary
 * encoder accepts is right as it stands, so a clean file that goes as binary pays nothing.
 */
typedef struct spellings {
    const spelling *columns;
    size_t count, eager_count;
    bool is_latin;           /* as number_examine() has it */
    bool passes_short_years; /* the user has set the server's DateStyle */
} spellings;

/* The room that one row's new spellings need. */
size_t respell_room(const spellings *all, const row *r);

/*
 * Does the columns from `first` up to `end`, each at most once for a row. New texts go to `room`,
 * which must have the space reserved. An error has its column, but no place.
 */
int respell_fields(field *fields, buffer *room, const spellings *all, size_t first, size_t end,
                   error *err);

/* Says that a value has two readings, and which flag chooses. */
int respell_fail_ambiguous(const field *value, bool is_date, error *err);

#endif
