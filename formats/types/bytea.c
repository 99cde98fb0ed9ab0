/*
 * bytea, in hex form (\x00ff) or escape form (a\000\\). Text that isn't ASCII is declined: the
 * server would store it in its own encoding, and in the client's a trail byte may look like a
 * backslash.
 */
#include "formats/types/encoders.h"
#include "formats/types/hex.h"

/* Three octal digits, up to 377. */
static bool scan_octal(span *text, unsigned *out)
{
    if (span_length(*text) < 3)
        return false;
    *out = 0;
    for (int i = 0; i < 3; i++, text->at++) {
        if (*text->at < '0' || *text->at > '7')
            return false;
        *out = *out * 8 + (unsigned)(*text->at - '0');
    }
    return *out <= UINT8_MAX;
}

static ptrdiff_t decode_escapes(unsigned char *out, span text)
{
    ptrdiff_t written = 0;

    while (text.at < text.end) {
        unsigned byte = (unsigned char)*text.at++;

        if (byte >= 0x80)
            return ENCODE_DECLINED;
        if (byte == '\\' && !scan_char(&text, '\\') && !scan_octal(&text, &byte))
            return ENCODE_DECLINED;
        out[written++] = (unsigned char)byte;
    }
    return written;
}

ptrdiff_t encode_bytea(char *out, const char *text, size_t length, const type_context *context)
{
    span rest = {text, text + length};

    (void)context;
    if (scan_literal(&rest, "\\x"))
        return hex_decode(out, rest) ? (ptrdiff_t)(span_length(rest) / 2) : ENCODE_DECLINED;
    return decode_escapes((unsigned char *)out, rest);
}
