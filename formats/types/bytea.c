/*
 * bytea, in hex form (\x00ff) or escape form (a\000\\). Text that isn't ASCII is declined: the
 * server would store it in its own encoding, and in the client's a trail byte may look like a
 * backslash.
 */
#include "formats/types/encoders.h"
#include "formats/types/hex.h"

static ptrdiff_t decode_hex(char *out, span text)
{
    size_t length = span_length(text);
    size_t done = 0;

    if (length % 2 != 0)
        return ENCODE_DECLINED;
    for (; length - done >= 8; done += 8) {
        if (!hex_decode_word(out + done / 2, load_word(text.at + done)))
            return ENCODE_DECLINED;
    }

    /* Zeros stand in for whatever follows the text. */
    uint64_t beyond = UINT64_MAX << (8 * (length - done));
    uint64_t last = (load_word(text.at + done) & ~beyond) | (EACH_BYTE('0') & beyond);

    return hex_decode_word(out + done / 2, last) ? (ptrdiff_t)(length / 2) : ENCODE_DECLINED;
}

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
        return decode_hex(out, rest);
    return decode_escapes((unsigned char *)out, rest);
}
