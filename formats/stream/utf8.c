#include "formats/stream/utf8.h"

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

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

/* Of one that isn't ASCII. It is 0 for an overlong form, a surrogate, or one past U+10FFFF. */
static size_t character_length(const unsigned char *at, size_t left)
{
    size_t length = *at >= 0xf0 ? 4 : *at >= 0xe0 ? 3 : 2;
    unsigned lowest = *at == 0xe0 ? 0xa0 : *at == 0xf0 ? 0x90 : 0x80;
    unsigned highest = *at == 0xed ? 0x9f : *at == 0xf4 ? 0x8f : 0xbf;

    if (*at < 0xc2 || *at > 0xf4 || left < length || at[1] < lowest || at[1] > highest)
        return 0;
    for (size_t i = 2; i < length; i++)
        if ((at[i] & 0xc0) != 0x80)
            return 0;
    return length;
}

size_t utf8_valid_length(const char *text, size_t length)
{
    size_t at = 0;

    while ((at += ascii_length(text + at, length - at)) < length) {
        size_t step = character_length((const unsigned char *)text + at, length - at);

        if (step == 0)
            break;
        at += step;
    }
    return at;
}

/*
 * Western text has its accented letters one by one among ASCII ones, and other scripts have whole
 * words of high bytes. WIN1252 stands for LATIN1 too, since it has all the same letters.
 */
const char *guess_legacy_encoding(const char *text, size_t length)
{
    const unsigned char *bytes = (const unsigned char *)text;
    size_t high = 0, in_runs = 0, letters = 0, kana_leads = 0, central = 0;

    for (size_t i = 0; i < length; i++) {
        if (bytes[i] < 0x80)
            continue;
        high++;
        in_runs += i + 2 < length && bytes[i + 1] >= 0x80 && bytes[i + 2] >= 0x80;
        letters += bytes[i] >= 0xc0;
        kana_leads += bytes[i] >= 0x81 && bytes[i] <= 0x83;

        /* Polish and Czech letters, where WIN1252 has symbols or nothing. */
        central += i && (bytes[i - 1] | 0x20) >= 'a' && (bytes[i - 1] | 0x20) <= 'z' &&
                   strchr("\x8d\x8f\x9d\x9f\xb3\xb9\xbf", text[i]);
    }
    if (kana_leads * 4 > high)
        return "SJIS";
    if (in_runs * 4 > high)
        return letters * 10 >= high * 9 ? "WIN1251" : "GBK";
    return central * 5 > high ? "WIN1250" : "WIN1252";
}

const char *guess_utf16(const char *text, size_t length)
{
    size_t nuls[2] = {0};

    if (!memchr(text, '\0', length))
        return NULL;
    for (size_t i = 0; i < length; i++)
        nuls[i % 2] += text[i] == '\0';

    bool is_little = nuls[1] > nuls[0];
    size_t most = nuls[is_little];
    if (most < 3 || most < length / 32 || most < 8 * nuls[!is_little])
        return NULL;
    return is_little ? "UTF-16LE" : "UTF-16BE";
}
