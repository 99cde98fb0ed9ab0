#include "formats/rows/classify.h"

#include <string.h>

/* One bit for each byte of `word` that equals `c`, lowest byte first. */
static uint64_t equal_bytes(uint64_t word, char c)
{
    const uint64_t low7 = 0x7f7f7f7f7f7f7f7f;
    uint64_t difference = word ^ (0x0101010101010101 * (uint64_t)(unsigned char)c);
    uint64_t zero = ~(((difference & low7) + low7) | difference | low7);

    return (zero * 0x0002040810204081) >> 56;
}

void classify_portable(byte_masks *out, const char *block, const byte_targets *targets)
{
    *out = (byte_masks){0};
    for (unsigned at = 0; at < BLOCK_SIZE; at += 8) {
        uint64_t word;

        memcpy(&word, block + at, sizeof word);
#if __BYTE_ORDER__ == __ORDER_BIG_ENDIAN__
        word = __builtin_bswap64(word);
#endif
        out->delimiter |= equal_bytes(word, targets->delimiter) << at;
        out->quote |= equal_bytes(word, targets->quote) << at;
        out->escape |= equal_bytes(word, targets->escape) << at;
        out->lf |= equal_bytes(word, '\n') << at;
        out->cr |= equal_bytes(word, '\r') << at;
        out->nul |= equal_bytes(word, '\0') << at;
    }
}

classify_fn classifier_at(size_t index)
{
    classify_fn usable[3];
    size_t count = 0;

#if defined(CLASSIFY_X86)
    if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("bmi") &&
        __builtin_cpu_supports("popcnt"))
        usable[count++] = classify_avx2;
    usable[count++] = classify_sse2;
#elif defined(CLASSIFY_NEON)
    usable[count++] = classify_neon;
#endif
    usable[count++] = classify_portable;
    return index < count ? usable[index] : NULL;
}
