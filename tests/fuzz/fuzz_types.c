/*
 * Gives the input to every encoder, in buffers of just the promised size. An answer must not depend
 * on the bytes after the text, and an accepted number, vector or address must be what the C library
 * makes of it.
 */
#include <arpa/inet.h>
#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "formats/base/bytes.h"
#include "formats/types/compound.h"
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

static void check_address(const char *out, size_t size, char *text)
{
    char expected[16];

    text[strcspn(text, "/")] = '\0';
    require(inet_pton(size == 8 ? AF_INET : AF_INET6, text, expected) == 1);
    require(memcmp(out + 4, expected, size - 4) == 0);
}

static void try_encoder(type_encoder encode, const uint8_t *data, size_t length)
{
    const zone_period periods[] = {{INT64_MIN, -9, -50000}, {9, INT64_MAX, 50000}};
    const type_context context = {.typmod = length % 2 ? -1 : 9,
                                  .zone_is_utc = length % 3 != 0,
                                  .is_utf8 = length % 5 != 0,
                                  .zone = &(time_zone){periods, COUNT_OF(periods)}};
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
        if (encode == encode_inet || encode == encode_cidr)
            check_address(first, size, text);
    }
    free(text);
    free(first);
    free(second);
}

static uint32_t take_word(const char **at)
{
    uint32_t word;

    memcpy(&word, *at, sizeof word);
    *at += sizeof word;
    return TO_BIG_ENDIAN(32, word);
}

/* An accepted vector has a bracket or a comma before each of its numbers. */
static void check_vector(const buffer *value, const char *text)
{
    const char *at = value->data + 4;
    uint32_t count = take_word(&at) >> 16;

    require(value->length == 8 + 4 * (size_t)count);
    for (; (text = strpbrk(text, "[,")); count--) {
        float element = strtof(++text, NULL);
        uint32_t bits;

        memcpy(&bits, &element, sizeof bits);
        require(count > 0 && isfinite(element) && take_word(&at) == bits);
    }
    require(count == 0);
}

/* Reads a value as the server would, and returns its end. */
static const char *check_framing(const char *at, const type_tree *type)
{
    uint32_t length = take_word(&at);
    uint64_t count = type->part_count;

    if (length == UINT32_MAX)
        return at;

    const char *end = at + length;
    if (type->kind == TYPE_SCALAR)
        return end;
    if (type->kind == TYPE_ARRAY) {
        uint32_t dimensions = take_word(&at);

        require(dimensions <= 6 && take_word(&at) <= 1 && take_word(&at) == type->parts->oid);
        for (count = dimensions > 0; dimensions > 0; dimensions--, at += 4)
            count *= take_word(&at);
    } else if (type->kind == TYPE_RANGE) {
        char flags = *at++;

        count = (uint64_t) !(flags & 0x09) + !(flags & 0x11);
    } else if (type->kind == TYPE_MULTIRANGE) {
        count = take_word(&at);
    } else {
        require(take_word(&at) == count);
    }
    for (uint64_t i = 0; i < count; i++) {
        const type_tree *part = &type->parts[type->kind == TYPE_RECORD ? i : 0];

        require(type->kind != TYPE_RECORD || take_word(&at) == part->oid);
        at = check_framing(at, part);
    }
    require(at == end);
    return end;
}

static void try_compound(const type_tree *type, const uint8_t *data, size_t length)
{
    const type_context context = {.has_lead_bytes = length % 2, .is_utf8 = length % 4 == 0};
    char *text = malloc(length + ENCODE_OVERREAD);
    buffer first = {0}, second = {0};

    require(text);
    memcpy(text, data, length);
    memset(text + length, "\"})],\\1"[length % 7], ENCODE_OVERREAD);

    bool is_taken = compound_append(&first, type, text, length, &context);

    memset(text + length, 0, ENCODE_OVERREAD);
    require(compound_append(&second, type, text, length, &context) == is_taken);
    require(first.length == second.length && is_taken == (first.length > 0));
    if (is_taken) {
        require(memcmp(first.data, second.data, first.length) == 0);
        require(check_framing(first.data, type) == first.data + first.length);
        if (type->append == append_vector)
            check_vector(&first, text);
    }
    free(text);
    buffer_free(&first);
    buffer_free(&second);
}

static const type_tree scalars[] = {
    {TYPE_SCALAR, 25, -1, .encode = encode_text},
    {TYPE_SCALAR, 1700, -1, .encode = encode_numeric},
};

static const type_tree appended[] = {
    {TYPE_SCALAR, 142, -1, compound_decline, .append = append_xml},
    {TYPE_SCALAR, 21000, -1, compound_decline, .append = append_hstore},
    {TYPE_SCALAR, 21001, -1, compound_decline, .append = append_ltree},
    {TYPE_SCALAR, 21002, -1, compound_decline, .append = append_vector},
    {TYPE_SCALAR, 21003, 3, compound_decline, .append = append_halfvec},
    {TYPE_SCALAR, 21004, -1, compound_decline, .append = append_geometry},
};

static const type_tree compounds[] = {
    {TYPE_ARRAY, 1009, -1, compound_decline, .parts = &scalars[0], .part_count = 1},
    {TYPE_RANGE, 20000, -1, compound_decline, .parts = &scalars[0], .part_count = 1},
    {TYPE_ARRAY, 1231, -1, compound_decline, .parts = &scalars[1], .part_count = 1},
    {TYPE_RECORD, 20001, -1, compound_decline, .parts = scalars, .part_count = 2},
    {TYPE_RECORD, 20002, -1, compound_decline, .parts = compounds, .part_count = 2},
    {TYPE_ARRAY, 20003, -1, compound_decline, .parts = &compounds[3], .part_count = 1},
    {TYPE_MULTIRANGE, 20004, -1, compound_decline, .parts = &compounds[1], .part_count = 1},
    {TYPE_ARRAY, 20005, -1, compound_decline, .parts = &appended[1], .part_count = 1},
};

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const uint32_t oids[] = {16,   17,   20,   21,   23,   25,   26,   700, 701, 1042,
                                    1082, 1083, 1114, 1184, 1700, 2950, 3802, 18,  19,  650,
                                    774,  829,  869,  1186, 1266, 1560, 1562, 600};
    size_t length = size == 0 ? 0 : strnlen((const char *)data, size);

    for (size_t i = 0; i < COUNT_OF(oids); i++)
        try_encoder(type_find_encoder(oids[i]), data, length);
    try_encoder(encode_tsvector, data, length);
    for (size_t i = 0; i < COUNT_OF(appended); i++)
        try_compound(&appended[i], data, length);
    for (size_t i = 0; i < COUNT_OF(compounds); i++)
        try_compound(&compounds[i], data, length);
    return 0;
}
