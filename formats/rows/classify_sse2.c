#include "formats/rows/classify.h"

#ifdef CLASSIFY_X86
#include <emmintrin.h>

static inline uint64_t equal(__m128i bytes, char c)
{
    return (uint32_t)_mm_movemask_epi8(_mm_cmpeq_epi8(bytes, _mm_set1_epi8(c)));
}

void classify_sse2(byte_masks *out, const char *block, const byte_targets *targets)
{
    byte_masks found = {0};

    for (unsigned at = 0; at < BLOCK_SIZE; at += 16) {
        __m128i bytes = _mm_loadu_si128((const void *)(block + at));

        found.delimiter |= equal(bytes, targets->delimiter) << at;
        found.quote |= equal(bytes, targets->quote) << at;
        found.escape |= equal(bytes, targets->escape) << at;
        found.lf |= equal(bytes, '\n') << at;
        found.cr |= equal(bytes, '\r') << at;
        found.nul |= equal(bytes, '\0') << at;
    }
    *out = found;
}
#endif
