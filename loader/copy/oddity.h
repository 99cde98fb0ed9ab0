/* What may be met in a source's rows, and is worth telling once. */
#ifndef PGHAUL_COPY_ODDITY_H
#define PGHAUL_COPY_ODDITY_H

#include "loader/pg/table.h"

typedef enum oddity {
    ODDITY_STRAY_QUOTE,
    ODDITY_QUOTED,      /* a value in quotes, which is odd only beside the one above */
    ODDITY_QUOTED_ROWS, /* the lines of a quoted value could be rows */
    ODDITY_REPEATED_HEADER,
    ODDITY_HEADER_AS_ROW, /* the only column is text, and has its own name as a value */
    ODDITY_DECLINED,      /* a value has made a batch go as text */

    /* A guess has changed a value. */
    ODDITY_DECIMAL_COMMA,
    ODDITY_THOUSANDS,
    ODDITY_DAY_FIRST,
    ODDITY_MONTH_FIRST,
    ODDITY_COUNT,
} oddity;

/* The first of its kind in a batch. The line is 0 if there was none. */
typedef struct sighting {
    uint64_t line;
    const column_info *column; /* or NULL */
} sighting;

static inline void oddity_note(sighting *all, oddity kind, uint64_t line, const column_info *column)
{
    if (!all[kind].line)
        all[kind] = (sighting){line, column};
}

#endif
