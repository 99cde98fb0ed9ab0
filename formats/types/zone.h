/* What is known of a time zone: the stretches of local time in which each time is one instant. */
#ifndef PGHAUL_TYPES_ZONE_H
#define PGHAUL_TYPES_ZONE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef struct zone_period {
    int64_t start, end; /* local microseconds from 2000-01-01; the end is not part of it */
    int32_t offset;     /* seconds east of Greenwich */
} zone_period;

/* The periods are in order, and don't overlap. A zeroed zone knows nothing. */
typedef struct time_zone {
    const zone_period *periods;
    size_t count;
} time_zone;

/* False for a time that the clocks skipped or repeated, or that is beyond what is known. */
static inline bool zone_find_offset(int32_t *out, const time_zone *zone, int64_t local)
{
    const zone_period *period = zone->periods;

    if (zone->count == 0)
        return false;
    for (size_t left = zone->count; left > 1; left -= left / 2)
        period += period[left / 2].start <= local ? left / 2 : 0;
    *out = period->offset;
    return local >= period->start && local < period->end;
}

#endif
