/* Powers of ten in binary, for rounding decimal numbers to floats. */
#ifndef PGHAUL_TYPES_POWERS_H
#define PGHAUL_TYPES_POWERS_H

#include <stdint.h>

/* Beyond these, a number of up to 19 digits is zero or infinite as a float8. */
#define POWER_MIN (-342)
#define POWER_MAX 308

/* From 10^0 up to this one, 128 bits hold the whole significand. */
#define POWER_MAX_EXACT 55

typedef struct wide {
    uint64_t high;
    uint64_t low;
} wide;

/* The leading 128 bits of each power, cut off and not rounded. A unit test recomputes them. */
extern const wide power_significands[POWER_MAX - POWER_MIN + 1];

/* floor(log2(10^power)). The offset keeps the dividend positive, so that division rounds down. */
static inline int power_binary_exponent(int power)
{
    const int log2_of_ten = 217706, unit = 1 << 16, offset = 2048;

    return (int)((unsigned)(power * log2_of_ten + offset * unit) / (unsigned)unit) - offset;
}

#endif
