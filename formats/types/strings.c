/*
 * Types whose binary form is their text: text, varchar, char(n), name, json, jsonb, ltree and
 * enums. The server converts it from the client encoding, and checks it, just as it does for text
 * input.
 */
#include <string.h>

#include "formats/types/encoders.h"
#include "formats/types/scan.h"

/* The typmod of char(n) is n plus this. */
#define TYPMOD_OFFSET 4

#define JSONB_VERSION 1
#define LTREE_VERSION 1

#define LONGEST_NAME 63

/* The most bytes that one byte becomes in another encoding. */
#define CONVERSION_GROWTH 4

_Static_assert(ENCODE_OVERREAD < ENCODE_GROWTH, "a block must fit after jsonb's version byte");

static inline void copy_text(char *out, const char *text, size_t length)
{
    /* A copy of fixed size needs no call, and no branch on the length. */
    if (length <= ENCODE_OVERREAD)
        memcpy(out, text, ENCODE_OVERREAD);
    else
        memcpy(out, text, length);
}

static inline size_t length_without_spaces(const char *text, size_t length)
{
    while (length > 0) {
        size_t step = length < 8 ? length : 8;
        uint64_t others = (load_word(text + length - step) ^ EACH_BYTE(' ')) << (64 - 8 * step);

        if (others != 0)
            return length - (size_t)__builtin_clzll(others) / 8;
        length -= step;
    }
    return 0;
}

static size_t length_without_padding(const char *text, size_t length)
{
    size_t kept = length_without_spaces(text, length);

    /* Some client encodings take any byte after a lead byte as the rest of its character. */
    if (kept > 0 && kept < length && (unsigned char)text[kept - 1] >= 0x80)
        kept++;
    return kept;
}

ptrdiff_t encode_text(char *out, const char *text, size_t length, const type_context *context)
{
    (void)context;
    copy_text(out, text, length);
    return (ptrdiff_t)length;
}

ptrdiff_t encode_bpchar(char *out, const char *text, size_t length, const type_context *context)
{
    /* char(n) pads or trims spaces to n whatever it is sent. With no n, it keeps them. */
    if (context->typmod >= TYPMOD_OFFSET)
        length = length_without_padding(text, length);
    copy_text(out, text, length);
    return (ptrdiff_t)length;
}

ptrdiff_t encode_jsonb(char *out, const char *text, size_t length, const type_context *context)
{
    (void)context;
    out[0] = JSONB_VERSION;
    copy_text(out + 1, text, length);
    return (ptrdiff_t)length + 1;
}

bool append_ltree(buffer *out, const char *text, size_t length, const type_context *context)
{
    (void)context;
    buffer_putc(out, LTREE_VERSION);
    buffer_append(out, text, length);
    return !out->broken;
}

/* Text input cuts a long name short, where binary input refuses it. */
ptrdiff_t encode_name(char *out, const char *text, size_t length, const type_context *context)
{
    size_t converted = 0;

    for (size_t i = 0; i < length && converted <= LONGEST_NAME; i++)
        converted += (unsigned char)text[i] < 0x80 ? 1 : CONVERSION_GROWTH;
    return converted <= LONGEST_NAME ? encode_text(out, text, length, context) : ENCODE_DECLINED;
}

/* "char" is one byte, which binary input doesn't convert. Versions differ over longer texts. */
ptrdiff_t encode_char(char *out, const char *text, size_t length, const type_context *context)
{
    (void)context;
    if (length > 1 || (length == 1 && (unsigned char)text[0] >= 0x80))
        return ENCODE_DECLINED;
    out[0] = (char)(length ? text[0] : 0);
    return 1;
}
