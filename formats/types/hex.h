/* Decodes hexadecimal, eight digits at a time. */
#ifndef PGHAUL_TYPES_HEX_H
#define PGHAUL_TYPES_HEX_H

#include "formats/base/bytes.h"
#include "formats/types/scan.h"

#define HEX_SCRATCH 4

/* The top bit of each byte says whether it is in the range. Every byte must be ASCII. */
static ALWAYS_INLINE uint64_t bytes_between(uint64_t word, unsigned first, unsigned last)
{
    return (word + EACH_BYTE(0x80 - first)) & ~(word + EACH_BYTE(0x7f - last));
}

/* Writes four bytes from a word made by load_word(). False unless it held only hex digits. */
static ALWAYS_INLINE bool hex_decode_word(char *out, uint64_t word)
{
    uint64_t digits = bytes_between(word, '0', '9');
    uint64_t letters = bytes_between(word | EACH_BYTE('a' - 'A'), 'a', 'f');
    uint64_t value = (word & EACH_BYTE(0x0f)) + 9 * ((letters >> 7) & EACH_BYTE(1));

    value = __builtin_bswap64(value);
    value = (value | value >> 4) & UINT64_C(0x00ff00ff00ff00ff);
    value = (value | value >> 8) & UINT64_C(0x0000ffff0000ffff);
    put_be32(out, (uint32_t)(value | value >> 16));
    return ((digits | letters) & ~word & EACH_BYTE(0x80)) == EACH_BYTE(0x80);
}

/* Writes half the text's length, and up to HEX_SCRATCH bytes after that. */
static inline bool hex_decode(char *out, span text)
{
    size_t length = span_length(text);
    size_t done = 0;

    if (length % 2 != 0)
        return false;
    for (; length - done >= 8; done += 8) {
        if (!hex_decode_word(out + done / 2, load_word(text.at + done)))
            return false;
    }

    /* Zeros stand in for whatever follows the text. */
    uint64_t beyond = UINT64_MAX << (8 * (length - done));
    uint64_t last = (load_word(text.at + done) & ~beyond) | (EACH_BYTE('0') & beyond);

    return hex_decode_word(out + done / 2, last);
}

#endif
