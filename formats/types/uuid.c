/* uuid: 32 hex digits, bare or grouped 8-4-4-4-12, in braces or not. Spaces are not allowed. */
#include "formats/types/encoders.h"
#include "formats/types/hex.h"

#define UUID_SIZE 16
#define BARE_LENGTH 32
#define GROUPED_LENGTH 36

/* Four characters from each of two places. */
static ALWAYS_INLINE uint64_t load_halves(const char *first, const char *second)
{
    return (load_word(first) & UINT32_MAX) | load_word(second) << 32;
}

static bool decode_grouped(char *out, const char *text)
{
    return text[8] == '-' && text[13] == '-' && text[18] == '-' && text[23] == '-' &&
           hex_decode_word(out, load_word(text)) &&
           hex_decode_word(out + 4, load_halves(text + 9, text + 14)) &&
           hex_decode_word(out + 8, load_halves(text + 19, text + 24)) &&
           hex_decode_word(out + 12, load_word(text + 28));
}

static bool decode_bare(char *out, const char *text)
{
    for (size_t i = 0; i < BARE_LENGTH; i += 8) {
        if (!hex_decode_word(out + i / 2, load_word(text + i)))
            return false;
    }
    return true;
}

ptrdiff_t encode_uuid(char *out, const char *text, size_t length, const type_context *context)
{
    (void)context;
    if (length >= 2 && text[0] == '{' && text[length - 1] == '}') {
        text++;
        length -= 2;
    }
    if (length == GROUPED_LENGTH && decode_grouped(out, text))
        return UUID_SIZE;
    if (length == BARE_LENGTH && decode_bare(out, text))
        return UUID_SIZE;
    return ENCODE_DECLINED;
}
