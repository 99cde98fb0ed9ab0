/* Calls an encoder with the least room that its contract allows, and checks that it keeps to it. */
#ifndef PGHAUL_TESTS_TEST_TYPES_H
#define PGHAUL_TESTS_TEST_TYPES_H

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

#include "formats/base/bytes.h"
#include "formats/types/types.h"

enum {
    BOOL = 16,
    BYTEA = 17,
    INT8 = 20,
    INT2 = 21,
    INT4 = 23,
    TEXT = 25,
    OID = 26,
    JSON = 114,
    FLOAT4 = 700,
    FLOAT8 = 701,
    BPCHAR = 1042,
    VARCHAR = 1043,
    DATE = 1082,
    TIME = 1083,
    TIMESTAMP = 1114,
    TIMESTAMPTZ = 1184,
    NUMERIC = 1700,
    UUID = 2950,
    JSONB = 3802,
};

#define GUARD_SIZE 32
#define GUARD_BYTE 0x5a

static const type_context plain = {.typmod = -1};

typedef struct encoded {
    ptrdiff_t length;
    unsigned char bytes[256];
} encoded;

static inline encoded encode_before(char follower, uint32_t oid, const char *text,
                                    const type_context *context)
{
    size_t length = strlen(text), room = length + ENCODE_GROWTH;
    char *in = malloc(length + ENCODE_OVERREAD), *out = malloc(room + GUARD_SIZE);
    encoded result = {0};

    if (!in || !out)
        abort();
    memcpy(in, text, length + 1);
    memset(in + length, follower, ENCODE_OVERREAD);
    memset(out, GUARD_BYTE, room + GUARD_SIZE);
    result.length = type_find_encoder(oid)(out, in, length, context);
    for (size_t i = 0; i < GUARD_SIZE; i++)
        assert_int_equal(out[room + i], GUARD_BYTE);
    if (result.length != ENCODE_DECLINED) {
        assert_true((size_t)result.length <= room && (size_t)result.length <= sizeof result.bytes);
        memcpy(result.bytes, out, (size_t)result.length);
    }
    free(in);
    free(out);
    return result;
}

/* Fails the test if the answer depends on what follows the text. */
static inline encoded encode(uint32_t oid, const char *text, const type_context *context)
{
    encoded first = encode_before('\xff', oid, text, context);

    for (const char *follower = "1-.:e\\ "; *follower; follower++) {
        encoded other = encode_before(*follower, oid, text, context);

        if (other.length != first.length ||
            memcmp(other.bytes, first.bytes, sizeof first.bytes) != 0)
            fail_msg("type %u: \"%s\" changes when '%c' follows", oid, text, *follower);
    }
    return first;
}

static inline uint64_t as_integer(const encoded *value)
{
    uint64_t bits = 0;

    for (ptrdiff_t i = 0; i < value->length; i++)
        bits = bits << 8 | value->bytes[i];
    return bits;
}

static inline void expect_hex_in(const type_context *context, uint32_t oid, const char *text,
                                 const char *expected)
{
    encoded value = encode(oid, text, context);
    char hex[2 * sizeof value.bytes + 1] = "";

    if (value.length == ENCODE_DECLINED)
        fail_msg("type %u: \"%s\" was declined", oid, text);
    for (ptrdiff_t i = 0; i < value.length; i++)
        snprintf(hex + 2 * i, 3, "%02x", value.bytes[i]);
    if (strcmp(hex, expected) != 0)
        fail_msg("type %u: \"%s\" gave %s, not %s", oid, text, hex, expected);
}

static inline void expect_hex(uint32_t oid, const char *text, const char *expected)
{
    expect_hex_in(&plain, oid, text, expected);
}

static inline void expect_integer(uint32_t oid, const char *text, int size, int64_t expected)
{
    char hex[17];

    snprintf(hex, sizeof hex, "%016llx", (unsigned long long)expected);
    expect_hex(oid, text, hex + 16 - 2 * size);
}

static inline void expect_all_declined(uint32_t oid, const char *const *texts)
{
    for (; *texts; texts++) {
        if (encode(oid, *texts, &plain).length != ENCODE_DECLINED)
            fail_msg("type %u: \"%s\" was accepted", oid, *texts);
    }
}

#define EXPECT_DECLINED(oid, ...) expect_all_declined(oid, (const char *const[]){__VA_ARGS__, NULL})

/* A xorshift generator. *state must not be 0. */
static inline uint64_t next_random(uint64_t *state)
{
    *state ^= *state << 13;
    *state ^= *state >> 7;
    *state ^= *state << 17;
    return *state;
}

#endif
