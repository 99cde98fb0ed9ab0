#include "formats/stream/utf8.h"

#include <string.h>
#include <utf8proc.h>

size_t ascii_length(const char *text, size_t length)
{
    size_t at = 0;

    for (uint64_t word; at + sizeof word <= length; at += sizeof word) {
        memcpy(&word, text + at, sizeof word);
        if (word & UINT64_C(0x8080808080808080))
            break;
    }
    while (at < length && (unsigned char)text[at] < 0x80)
        at++;
    return at;
}

size_t utf8_valid_length(const char *text, size_t length)
{
    size_t at = 0;

    while ((at += ascii_length(text + at, length - at)) < length) {
        utf8proc_int32_t code;
        utf8proc_ssize_t step = utf8proc_iterate((const utf8proc_uint8_t *)text + at,
                                                 (utf8proc_ssize_t)(length - at), &code);

        if (step < 0)
            break;
        at += (size_t)step;
    }
    return at;
}

size_t utf8_decode(int32_t *code, const char *text)
{
    utf8proc_ssize_t length =
        utf8proc_iterate((const utf8proc_uint8_t *)text, (utf8proc_ssize_t)strnlen(text, 4), code);

    if (length > 0)
        return (size_t)length;
    *code = (unsigned char)*text;
    return 0;
}
