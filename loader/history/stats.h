/* Statistics that a few wild values can't move. */
#ifndef PGHAUL_HISTORY_STATS_H
#define PGHAUL_HISTORY_STATS_H

#include <stddef.h>

/* Sorts the values, of which there is at least one. */
double stats_median(double *values, size_t count);

/* The median absolute deviation, scaled to match a normal standard deviation. Spoils the values. */
double stats_deviation(double *values, size_t count, double median);

typedef struct stats_line {
    double slope, intercept;
    double score; /* in standard deviations: how far the rise is beyond what chance gives */
} stats_line;

/* Theil and Sen's line, with Mann and Kendall's score. `scratch` has room for count^2 values. */
stats_line stats_fit(const double *x, const double *y, size_t count, double *scratch);

#endif
