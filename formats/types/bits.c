/* bit(n) and bit varying(n), as noughts and ones. The typmod is n. */
#include "formats/base/bytes.h"
#include "formats/types/encoders.h"

static ptrdiff_t pack_bits(char *out, const char *text, size_t length)
{
    unsigned char *bytes = (unsigned char *)out + 4;
    size_t size = (length + 7) / 8;

    put_be32(out, (uint32_t)length);
    memset(bytes, 0, size);
    for (size_t i = 0; i < length; i++) {
        if ((text[i] | 1) != '1')
            return ENCODE_DECLINED;
        bytes[i / 8] |= (unsigned char)((text[i] & 1) << (7 - i % 8));
    }
    return 4 + (ptrdiff_t)size;
}

ptrdiff_t encode_bit(char *out, const char *text, size_t length, const type_context *context)
{
    if (context->typmod > 0 && length != (size_t)context->typmod)
        return ENCODE_DECLINED;
    return pack_bits(out, text, length);
}

ptrdiff_t encode_varbit(char *out, const char *text, size_t length, const type_context *context)
{
    if (context->typmod > 0 && length > (size_t)context->typmod)
        return ENCODE_DECLINED;
    return pack_bits(out, text, length);
}
