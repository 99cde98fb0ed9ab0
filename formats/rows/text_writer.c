#include "formats/rows/text_writer.h"

#include <string.h>

/* Whether any byte may need an escape: a backslash, or a control character up to CR. */
static bool may_need_escape(uint64_t word)
{
    const uint64_t ones = 0x0101010101010101;
    uint64_t slashes = word ^ (ones * '\\');

    return (((word - ones * ('\r' + 1)) & ~word) | ((slashes - ones) & ~slashes)) & (ones * 0x80);
}

static char escape_letter(char c)
{
    switch (c) {
    case '\\':
        return '\\';
    case '\t':
        return 't';
    case '\n':
        return 'n';
    case '\r':
        return 'r';
    default:
        return '\0';
    }
}

char *write_text_field(char *out, const field *value, lead_rule leads)
{
    const char *text = value->text;
    const char *end = text + value->length;

    if (value->kind == FIELD_NULL) {
        *out++ = '\\';
        *out++ = 'N';
        return out;
    }
    while (text < end) {
        uint64_t word;

        memcpy(&word, text, sizeof word);
        if (leads == LEADS_NONE && end - text >= 8 && !may_need_escape(word)) {
            memcpy(out, &word, sizeof word);
            out += 8;
            text += 8;
            continue;
        }
        char c = *text++;
        char letter = escape_letter(c);
        if (c == '\\' && value->kind == FIELD_ESCAPED && text < end) {
            *out++ = '\\';
            c = *text++;
            letter = escape_letter(c);
        } else if (letter) {
            *out++ = '\\';
        }
        *out++ = (char)(letter ? letter : c);

        /* Even a tab: its escape's backslash would make a broken character into a valid one. */
        if (is_lead_byte(leads, c) && text < end)
            *out++ = *text++;
    }
    return out;
}
