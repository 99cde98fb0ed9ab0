#include "loader/drill/physical/crc32c.h"

#include <pthread.h>
#include <string.h>

#define POLYNOMIAL 0x82f63b78u

/* tables[n][b] is what the byte b adds to the sum when n more bytes follow it. */
static uint32_t tables[8][256];

static void fill_tables(void)
{
    for (uint32_t byte = 0; byte < 256; byte++) {
        uint32_t sum = byte;

        for (size_t step = 1; step <= 64; step++) {
            sum = sum >> 1 ^ (sum & 1 ? POLYNOMIAL : 0);
            if (step % 8 == 0)
                tables[step / 8 - 1][byte] = sum;
        }
    }
}

static uint32_t by_tables(uint32_t sum, const unsigned char *at, size_t length)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;

    pthread_once(&once, fill_tables);
    for (; length >= 8; length -= 8, at += 8)
        sum = tables[7][(sum ^ at[0]) & 0xff] ^ tables[6][(sum >> 8 ^ at[1]) & 0xff] ^
              tables[5][(sum >> 16 ^ at[2]) & 0xff] ^ tables[4][sum >> 24 ^ at[3]] ^
              tables[3][at[4]] ^ tables[2][at[5]] ^ tables[1][at[6]] ^ tables[0][at[7]];
    for (; length; length--)
        sum = sum >> 8 ^ tables[0][(sum ^ *at++) & 0xff];
    return sum;
}

#ifdef __x86_64__
__attribute__((target("sse4.2"))) static uint32_t by_processor(uint64_t sum, const char *at,
                                                               size_t words)
{
    for (uint64_t word; words; words--, at += sizeof word) {
        memcpy(&word, at, sizeof word);
        sum = __builtin_ia32_crc32di(sum, word);
    }
    return (uint32_t)sum;
}
#endif

uint32_t crc32c_extend(uint32_t sum, const void *data, size_t length)
{
    size_t done = 0;

    sum = ~sum;
#ifdef __x86_64__
    /* The tables get the last few words too, so that every test covers both ways. */
    if (__builtin_cpu_supports("sse4.2")) {
        done = length - length % 64;
        sum = by_processor(sum, data, done / 8);
    }
#endif
    return ~by_tables(sum, (const unsigned char *)data + done, length - done);
}
