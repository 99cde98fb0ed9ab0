/* A query's plan on one line, with nothing in it that changes when only the data does. */
#ifndef PGHAUL_DRILL_PLAN_SHAPE_H
#define PGHAUL_DRILL_PLAN_SHAPE_H

#include "formats/base/buffer.h"

/*
 * Appends the likes of `Aggregate(Index Scan on orders using orders_day)`, for the output of
 * EXPLAIN (FORMAT JSON). False if that isn't a plan.
 */
bool plan_shape(buffer *out, const char *explained);

#endif
