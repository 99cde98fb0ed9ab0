/* The one change most likely to shorten a run. It never gives up durability. */
#ifndef PGHAUL_REPORT_ADVICE_H
#define PGHAUL_REPORT_ADVICE_H

#include "loader/report/result.h"

typedef struct advice {
    const char *kind;     /* a word for programs; "none" where there is nothing to recommend */
    const char *change;   /* what to do, or why there is nothing, in sentences */
    const char *evidence; /* the measurement behind it; may hold names from the input */
} advice;

/* No part is NULL. The strings come from `memory`, which the caller checks. */
advice result_advise(const result *res, arena *memory);

#endif
