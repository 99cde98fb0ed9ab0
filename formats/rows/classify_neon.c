#include "formats/rows/classify.h"

#ifdef CLASSIFY_NEON
#include <arm_neon.h>

/* NEON has no movemask: each match keeps its own bit, and pairwise sums gather them. */
static inline uint64_t equal(const uint8x16_t bytes[4], char c)
{
    const uint8x16_t bits = vreinterpretq_u8_u64(vdupq_n_u64(0x8040201008040201));
    uint8x16_t wanted = vdupq_n_u8((uint8_t)c);
    uint8x16_t found[4];

    for (size_t i = 0; i < 4; i++)
        found[i] = vandq_u8(vceqq_u8(bytes[i], wanted), bits);
    uint8x16_t sums = vpaddq_u8(vpaddq_u8(found[0], found[1]), vpaddq_u8(found[2], found[3]));
    return vgetq_lane_u64(vreinterpretq_u64_u8(vpaddq_u8(sums, sums)), 0);
}

void classify_neon(byte_masks *out, const char *block, const byte_targets *targets)
{
    byte_targets wanted = *targets;
    uint8x16_t bytes[4];

    for (size_t i = 0; i < 4; i++)
        bytes[i] = vld1q_u8((const uint8_t *)block + 16 * i);
    out->delimiter = equal(bytes, wanted.delimiter);
    out->quote = equal(bytes, wanted.quote);
    out->escape = equal(bytes, wanted.escape);
    out->lf = equal(bytes, '\n');
    out->cr = equal(bytes, '\r');
    out->nul = equal(bytes, '\0');
}
#endif
