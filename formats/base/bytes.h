/* Small things about bytes, such as big-endian integers at any alignment. */
#ifndef PGHAUL_BASE_BYTES_H
#define PGHAUL_BASE_BYTES_H

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

#if __BYTE_ORDER__ == __ORDER_BIG_ENDIAN__
#define TO_BIG_ENDIAN(bits, value) (value)
#else
#define TO_BIG_ENDIAN(bits, value) __builtin_bswap##bits(value)
#endif

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

static inline void put_be16(void *out, uint16_t value)
{
    value = TO_BIG_ENDIAN(16, value);
    memcpy(out, &value, sizeof value);
}

static inline void put_be32(void *out, uint32_t value)
{
    value = TO_BIG_ENDIAN(32, value);
    memcpy(out, &value, sizeof value);
}

static inline void put_be64(void *out, uint64_t value)
{
    value = TO_BIG_ENDIAN(64, value);
    memcpy(out, &value, sizeof value);
}

static inline uint32_t get_be32(const void *data)
{
    uint32_t value;

    memcpy(&value, data, sizeof value);
    return TO_BIG_ENDIAN(32, value);
}

/* Unlike isdigit(), this takes any char. */
static inline bool is_digit(char c)
{
    return c >= '0' && c <= '9';
}

#endif
