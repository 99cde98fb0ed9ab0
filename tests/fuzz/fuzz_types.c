/*
 * Gives the input to every encoder, in buffers of just the promised size. An answer must not depend
 * on the bytes after the text, and an accepted number must be what the C library makes of it.
 */
#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "formats/base/bytes.h"
#include "formats/types/encoders.h"

#define SPACES " \t\n\v\f\r"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void require(bool condition)
{
    if (!condition)
        abort();
}

static void require_all_read(const char *text, const char *end)
{
    require(end != text && end[strspn(end, SPACES)] == '\0');
}

static void check_integer(const char *out, size_t size, const char *text)
{
    char expected[8], *end;

    errno = 0;

    long long value = strtoll(text, &end, 10);

    require_all_read(text, end);
    require(errno == 0);
    require(size == 8 || (size == 4 && value == (int32_t)value) ||
            (size == 2 && value == (int16_t)value));
    put_be64(expected, (uint64_t)value);
    require(memcmp(out, expected + 8 - size, size) == 0);
}

static void check_float(const char *out, size_t size, const char *text)
{
    char expected[8], *end;
    double value;

    errno = 0;
    if (size == 4) {
        float narrow = strtof(text, &end);
        uint32_t bits;

        memcpy(&bits, &narrow, sizeof bits);
        put_be32(expected, bits);
        value = narrow;
    } else {
        uint64_t bits;

        value = strtod(text, &end);
        memcpy(&bits, &value, sizeof bits);
        put_be64(expected, bits);
    }
    /* The server takes a denormal, for which the library also reports a range error. */
    require(errno == 0 || (value != 0 && !isinf(value)));
    require_all_read(text, end);
    require(memcmp(out, expected, size) == 0);
}

static void try_encoder(type_encoder encode, const uint8_t *data, size_t length)
{
    const type_context context = {.typmod = length % 2 ? -1 : 9, .zone_is_utc = length % 3 != 0};
    char *text = malloc(length + ENCODE_OVERREAD);
    char *first = malloc(length + ENCODE_GROWTH), *second = malloc(length + ENCODE_GROWTH);

    require(text && first && second);
    memcpy(text, data, length);
    memset(text + length, "1-.:e\\ "[length % 7], ENCODE_OVERREAD);

    ptrdiff_t written = encode(first, text, length, &context);

    memset(text + length, 0, ENCODE_OVERREAD);
    require(encode(second, text, length, &context) == written);
    if (written != ENCODE_DECLINED) {
        size_t size = (size_t)written;

        require(size <= length + ENCODE_GROWTH && memcmp(first, second, size) == 0);
        if (encode == encode_int2 || encode == encode_int4 || encode == encode_int8)
            check_integer(first, size, text);
        if (encode == encode_float4 || encode == encode_float8)
            check_float(first, size, text);
    }
    free(text);
    free(first);
    free(second);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const uint32_t oids[] = {16,   17,   20,   21,   23,   25,   26,   700, 701,
                                    1042, 1082, 1083, 1114, 1184, 1700, 2950, 3802};
    size_t length = size == 0 ? 0 : strnlen((const char *)data, size);

    for (size_t i = 0; i < COUNT_OF(oids); i++)
        try_encoder(type_find_encoder(oids[i], false), data, length);
    return 0;
}
