#include "loader/history/stats.h"

#include <math.h>
#include <stdlib.h>

/* One over the third quartile of the standard normal distribution. */
#define NORMAL_SCALE 1.4826

static int compare(const void *one, const void *other)
{
    double a = *(const double *)one, b = *(const double *)other;

    return (a > b) - (a < b);
}

double stats_median(double *values, size_t count)
{
    qsort(values, count, sizeof *values, compare);
    return (values[(count - 1) / 2] + values[count / 2]) / 2;
}

double stats_deviation(double *values, size_t count, double median)
{
    for (size_t i = 0; i < count; i++)
        values[i] = fabs(values[i] - median);
    return NORMAL_SCALE * stats_median(values, count);
}

stats_line stats_fit(const double *x, const double *y, size_t count, double *scratch)
{
    stats_line line = {0};
    double n = (double)count, rises = 0;
    size_t pairs = 0;

    for (size_t i = 0; i < count; i++) {
        for (size_t j = i + 1; j < count; j++) {
            if (x[i] == x[j])
                continue;

            double slope = (y[j] - y[i]) / (x[j] - x[i]);
            scratch[pairs++] = slope;
            rises += (slope > 0) - (slope < 0);
        }
    }
    if (pairs == 0)
        return line;
    line.slope = stats_median(scratch, pairs);
    for (size_t i = 0; i < count; i++)
        scratch[i] = y[i] - line.slope * x[i];
    line.intercept = stats_median(scratch, count);

    /* The variance is that of values with no ties. Ties would lower it, so this errs on caution. */
    line.score = rises > 0 ? (rises - 1) / sqrt(n * (n - 1) * (2 * n + 5) / 18) : 0;
    return line;
}
