/* Fractions for other programs to read, which printf() would write by the caller's locale. */
#ifndef PGHAUL_REPORT_DECIMAL_H
#define PGHAUL_REPORT_DECIMAL_H

#include <inttypes.h>

#include "formats/base/buffer.h"

/* Rounds to millionths, and drops trailing zeros. What isn't a sane measurement becomes 0. */
static inline void put_decimal(buffer *out, double value)
{
    uint64_t millionths = value > 0 && value < 1e12 ? (uint64_t)(value * 1e6 + 0.5) : 0;
    uint64_t fraction = millionths % 1000000;
    int places = 6;

    buffer_printf(out, "%" PRIu64, millionths / 1000000);
    for (; fraction && fraction % 10 == 0; fraction /= 10)
        places--;
    if (fraction)
        buffer_printf(out, ".%0*" PRIu64, places, fraction);
}

#endif
