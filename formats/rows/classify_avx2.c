#include "formats/rows/classify.h"

#ifdef CLASSIFY_X86
#include <immintrin.h>

#define AVX2 __attribute__((target("avx2")))

AVX2 static inline uint64_t equal(__m256i low, __m256i high, char c)
{
    __m256i wanted = _mm256_set1_epi8(c);
    uint64_t first = (uint32_t)_mm256_movemask_epi8(_mm256_cmpeq_epi8(low, wanted));
    uint64_t second = (uint32_t)_mm256_movemask_epi8(_mm256_cmpeq_epi8(high, wanted));

    return first | second << 32;
}

AVX2 void classify_avx2(byte_masks *out, const char *block, const byte_targets *targets)
{
    __m256i low = _mm256_loadu_si256((const void *)block);
    __m256i high = _mm256_loadu_si256((const void *)(block + 32));
    byte_targets wanted = *targets;

    out->delimiter = equal(low, high, wanted.delimiter);
    out->quote = equal(low, high, wanted.quote);
    out->escape = equal(low, high, wanted.escape);
    out->lf = equal(low, high, '\n');
    out->cr = equal(low, high, '\r');
    out->nul = equal(low, high, '\0');
}
#endif
