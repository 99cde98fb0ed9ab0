/* int2, int4, int8 and oid. Declines forms such as 1_000 and 0x10, which need 16 or later. */
#include "formats/base/bytes.h"
#include "formats/types/encoders.h"
#include "formats/types/scan.h"

static ALWAYS_INLINE bool parse_magnitude(uint64_t *out, span text)
{
    while (span_length(text) > UINT64_DIGITS && *text.at == '0')
        text.at++;
    *out = 0;

    size_t count = scan_digits(&text, out);

    return count > 0 && count <= UINT64_DIGITS && text.at == text.end;
}

/* *out is in two's complement. */
static ALWAYS_INLINE bool parse_signed(uint64_t *out, span text, uint64_t max)
{
    uint64_t negative = scan_sign(&text);
    uint64_t magnitude;

    if (!parse_magnitude(&magnitude, text) || magnitude > max + negative)
        return false;
    *out = (magnitude ^ -negative) + negative;
    return true;
}

ptrdiff_t encode_int2(char *out, const char *text, size_t length, const type_context *context)
{
    uint64_t value;

    (void)context;
    if (!parse_signed(&value, span_trimmed(text, length), INT16_MAX))
        return ENCODE_DECLINED;
    put_be16(out, (uint16_t)value);
    return 2;
}

ptrdiff_t encode_int4(char *out, const char *text, size_t length, const type_context *context)
{
    uint64_t value;

    (void)context;
    if (!parse_signed(&value, span_trimmed(text, length), INT32_MAX))
        return ENCODE_DECLINED;
    put_be32(out, (uint32_t)value);
    return 4;
}

ptrdiff_t encode_int8(char *out, const char *text, size_t length, const type_context *context)
{
    uint64_t value;

    (void)context;
    if (!parse_signed(&value, span_trimmed(text, length), INT64_MAX))
        return ENCODE_DECLINED;
    put_be64(out, value);
    return 8;
}

ptrdiff_t encode_oid(char *out, const char *text, size_t length, const type_context *context)
{
    span digits = span_trimmed(text, length);
    uint64_t value;

    (void)context;
    /* A leading zero means octal to some versions, and nothing to others. */
    if (span_length(digits) > 1 && *digits.at == '0')
        return ENCODE_DECLINED;
    if (!parse_magnitude(&value, digits) || value > UINT32_MAX)
        return ENCODE_DECLINED;
    put_be32(out, (uint32_t)value);
    return 4;
}
