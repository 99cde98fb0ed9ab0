#include "loader/report/printable.h"

#include "formats/stream/utf8.h"

void printable_utf8(buffer *out, const char *text)
{
    while (*text) {
        int32_t code;
        size_t length = utf8_decode(&code, text);

        if (length)
            buffer_append(out, text, length);
        else
            buffer_puts(out, "\xef\xbf\xbd");
        text += length ? length : 1;
    }
}

/* The C1 controls, the line and paragraph separators, and the bidirectional overrides. */
static bool is_wide_control(int32_t code)
{
    return (code >= 0x80 && code <= 0x9f) || (code >= 0x2028 && code <= 0x202e) ||
           (code >= 0x2066 && code <= 0x2069);
}

static void escape_byte(buffer *out, unsigned char byte)
{
    if (byte == '\n')
        buffer_puts(out, "\\n");
    else if (byte == '\r')
        buffer_puts(out, "\\r");
    else if (byte == '\t')
        buffer_puts(out, "\\t");
    else
        buffer_printf(out, "\\x%02x", byte);
}

void printable_line(buffer *out, const char *text)
{
    while (*text) {
        int32_t code;
        size_t length = utf8_decode(&code, text);

        if (length == 0 || code < ' ' || code == 0x7f)
            escape_byte(out, (unsigned char)*text);
        else if (is_wide_control(code))
            buffer_printf(out, "\\u%04x", (unsigned)code);
        else
            buffer_append(out, text, length);
        text += length ? length : 1;
    }
}
