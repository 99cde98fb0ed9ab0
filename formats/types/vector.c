/*
 * pgvector's vector and halfvec: [NUMBER,...], with spaces anywhere between the parts. The binary
 * form is the number of dimensions and a zero, in 16 bits each, and then the elements.
 */
#include "formats/base/bytes.h"
#include "formats/types/encoders.h"
#include "formats/types/floats.h"

#define MAX_DIMENSIONS 16000
#define HEADER_SIZE 4

#define FLOAT_FRACTION_BITS 23
#define HALF_FRACTION_BITS 10
#define HALF_INFINITY 0x7c00

/* A float's exponent less a half's, for the same number. */
#define BIAS_DIFFERENCE (127 - 15)

/*
 * Rounds to nearest even. The server too reads a float and then narrows it, so rounding the text
 * straight to a half would store something else.
 */
static ALWAYS_INLINE bool narrow_to_half(uint16_t *out, uint32_t bits)
{
    const uint32_t leading_bit = UINT32_C(1) << FLOAT_FRACTION_BITS;
    uint32_t significand = (bits & (leading_bit - 1)) | leading_bit;
    int exponent = (int)(bits >> FLOAT_FRACTION_BITS & 0xff) - BIAS_DIFFERENCE;
    int dropped = FLOAT_FRACTION_BITS - HALF_FRACTION_BITS;

    if (exponent < 1) {
        dropped += 1 - exponent;
        exponent = 1;
        if (dropped > 31)
            dropped = 31;
    }

    uint32_t is_odd = significand >> dropped & 1;
    uint32_t kept = (significand + (UINT32_C(1) << (dropped - 1)) - 1 + is_odd) >> dropped;

    /* The leading bit of `kept`, and any carry out of it, add to the exponent. */
    uint32_t magnitude = ((uint32_t)(exponent - 1) << HALF_FRACTION_BITS) + kept;

    *out = (uint16_t)((bits >> 16 & 0x8000) | magnitude);
    return magnitude < HALF_INFINITY;
}

static ALWAYS_INLINE bool write_element(char *out, span *text, size_t width)
{
    uint32_t bits;
    uint16_t half;

    skip_spaces(text);
    if (!scan_float4(text, &bits))
        return false;
    skip_spaces(text);
    if (width == sizeof bits)
        put_be32(out, bits);
    else if (narrow_to_half(&half, bits))
        put_be16(out, half);
    else
        return false;
    return true;
}

static ALWAYS_INLINE bool append_elements(buffer *out, span text, int32_t typmod, size_t width)
{
    /* An element takes at least a digit and the character after it. */
    size_t most = span_length(text) / 2 < MAX_DIMENSIONS ? span_length(text) / 2 : MAX_DIMENSIONS;
    size_t count = 0;

    if (!scan_char(&text, '[') || !buffer_reserve(out, HEADER_SIZE + most * width))
        return false;

    char *start = out->data + out->length;
    do {
        if (count == most || !write_element(start + HEADER_SIZE + count++ * width, &text, width))
            return false;
    } while (scan_char(&text, ','));
    if (!scan_char(&text, ']') || text.at != text.end || (typmod >= 0 && count != (size_t)typmod))
        return false;
    put_be16(start, (uint16_t)count);
    put_be16(start + 2, 0);
    out->length += HEADER_SIZE + count * width;
    return true;
}

bool append_vector(buffer *out, const char *text, size_t length, const type_context *context)
{
    return append_elements(out, span_trimmed(text, length), context->typmod, sizeof(uint32_t));
}

bool append_halfvec(buffer *out, const char *text, size_t length, const type_context *context)
{
    return append_elements(out, span_trimmed(text, length), context->typmod, sizeof(uint16_t));
}
