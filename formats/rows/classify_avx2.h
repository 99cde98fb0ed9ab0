/* The AVX2 code, inline, for a loop that can't afford a call for each block. */
#ifndef PGHAUL_ROWS_CLASSIFY_AVX2_H
#define PGHAUL_ROWS_CLASSIFY_AVX2_H

#include "formats/rows/classify.h"

#ifdef CLASSIFY_X86
#include <immintrin.h>
#include <stdbool.h>

/* No processor has AVX2 and BMI without LZCNT, which not every compiler can ask about. */
#define AVX2 __attribute__((target("avx2,bmi,lzcnt,popcnt")))

AVX2 static inline uint64_t avx2_equal(__m256i low, __m256i high, char c)
{
    __m256i wanted = _mm256_set1_epi8(c);
    uint64_t first = (uint32_t)_mm256_movemask_epi8(_mm256_cmpeq_epi8(low, wanted));
    uint64_t second = (uint32_t)_mm256_movemask_epi8(_mm256_cmpeq_epi8(high, wanted));

    return first | second << 32;
}

AVX2 static inline __m256i avx2_either(__m256i low, __m256i high, char c)
{
    __m256i wanted = _mm256_set1_epi8(c);

    return _mm256_or_si256(_mm256_cmpeq_epi8(low, wanted), _mm256_cmpeq_epi8(high, wanted));
}

AVX2 static inline void classify_avx2_inline(byte_masks *out, const char *block,
                                             const byte_targets *targets)
{
    __m256i low = _mm256_loadu_si256((const void *)block);
    __m256i high = _mm256_loadu_si256((const void *)(block + 32));
    byte_targets wanted = *targets;

    out->delimiter = avx2_equal(low, high, wanted.delimiter);
    out->quote = avx2_equal(low, high, wanted.quote);
    out->escape = avx2_equal(low, high, wanted.escape);
    out->lf = avx2_equal(low, high, '\n');
    out->cr = avx2_equal(low, high, '\r');
    out->nul = avx2_equal(low, high, '\0');
}

/* Finds the block's LFs. True if it has no CR, and neither of the two bytes. */
AVX2 static inline bool avx2_is_quiet(uint64_t *lf, const char *block, char first, char second)
{
    __m256i low = _mm256_loadu_si256((const void *)block);
    __m256i high = _mm256_loadu_si256((const void *)(block + 32));
    __m256i found = _mm256_or_si256(avx2_either(low, high, first), avx2_either(low, high, second));

    *lf = avx2_equal(low, high, '\n');
    return !_mm256_movemask_epi8(_mm256_or_si256(found, avx2_either(low, high, '\r')));
}
#endif

#endif
