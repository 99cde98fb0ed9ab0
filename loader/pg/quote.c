#include "loader/pg/quote.h"

#include <string.h>

void quote_literal_slice(buffer *sql, const char *text, size_t length)
{
    buffer_puts(sql, memchr(text, '\\', length) ? " E'" : "'");
    for (size_t i = 0; i < length; i++) {
        if (text[i] == '\'' || text[i] == '\\')
            buffer_putc(sql, text[i]);
        buffer_putc(sql, text[i]);
    }
    buffer_putc(sql, '\'');
}

void quote_literal(buffer *sql, const char *text)
{
    quote_literal_slice(sql, text, strlen(text));
}

void quote_parameter(buffer *out, const char *keyword, const char *value)
{
    buffer_printf(out, " %s='", keyword);
    for (; *value; value++) {
        if (*value == '\'' || *value == '\\')
            buffer_putc(out, '\\');
        buffer_putc(out, *value);
    }
    buffer_putc(out, '\'');
}

void quote_array_element(buffer *out, bool is_first, const char *text, lead_rule leads)
{
    buffer_puts(out, is_first ? "{\"" : ",\"");
    for (const char *at = text; *at; at++) {
        if (is_lead_byte(leads, *at) && at[1])
            buffer_putc(out, *at++);
        else if (*at == '"' || *at == '\\')
            buffer_putc(out, '\\');
        buffer_putc(out, *at);
    }
    buffer_putc(out, '"');
}
