/* Finds the bytes that give a record its shape, 64 at a time. One file per instruction set. */
#ifndef PGHAUL_ROWS_CLASSIFY_H
#define PGHAUL_ROWS_CLASSIFY_H

#include <stddef.h>
#include <stdint.h>

#define BLOCK_SIZE 64

typedef struct byte_targets {
    char delimiter, quote, escape;
} byte_targets;

/* Bit n of each mask speaks of the block's byte n. */
typedef struct byte_masks {
    uint64_t delimiter, quote, escape, lf, cr, nul;
} byte_masks;

typedef void (*classify_fn)(byte_masks *out, const char *block, const byte_targets *targets);

/* The versions that this processor can run, fastest first and portable last; NULL after them. */
classify_fn classifier_at(size_t index);

void classify_portable(byte_masks *out, const char *block, const byte_targets *targets);
void classify_sse2(byte_masks *out, const char *block, const byte_targets *targets);
void classify_avx2(byte_masks *out, const char *block, const byte_targets *targets);
void classify_neon(byte_masks *out, const char *block, const byte_targets *targets);

#if defined(__x86_64__)
#define CLASSIFY_X86 1
#elif defined(__aarch64__) && __BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__
#define CLASSIFY_NEON 1
#endif

#endif
