#include "formats/base/buffer.h"

#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

bool buffer_grow(buffer *buf, size_t extra)
{
    if (buf->broken || extra > SIZE_MAX / 4 - buf->length) {
        buf->broken = true;
        return false;
    }
    size_t capacity = buf->capacity + buf->capacity / 2;
    if (capacity < buf->length + extra)
        capacity = buf->length + extra;

    char *data = realloc(buf->data, capacity + BUFFER_SLACK);
    if (!data) {
        buf->broken = true;
        return false;
    }
    buf->data = data;
    buf->capacity = capacity;
    return true;
}

void buffer_append(buffer *buf, const void *data, size_t length)
{
    if (length == 0 || !buffer_reserve(buf, length))
        return;
    memcpy(buf->data + buf->length, data, length);
    buf->length += length;
}

void buffer_puts(buffer *buf, const char *text)
{
    buffer_append(buf, text, strlen(text));
}

void buffer_putc(buffer *buf, char c)
{
    if (buffer_reserve(buf, 1))
        buf->data[buf->length++] = c;
}

void buffer_vprintf(buffer *buf, const char *format, va_list args)
{
    va_list again;

    va_copy(again, args);
    int length = vsnprintf(NULL, 0, format, again);
    va_end(again);
    if (length < 0)
        buf->broken = true;
    else if (buffer_reserve(buf, (size_t)length))
        buf->length += (size_t)vsnprintf(buf->data + buf->length, (size_t)length + 1, format, args);
}

void buffer_printf(buffer *buf, const char *format, ...)
{
    va_list args;

    va_start(args, format);
    buffer_vprintf(buf, format, args);
    va_end(args);
}

const char *buffer_text(buffer *buf)
{
    if (buf->broken || !buf->data)
        return "";
    buf->data[buf->length] = '\0';
    return buf->data;
}

char *buffer_take(buffer *buf)
{
    char *text = NULL;

    if (buffer_reserve(buf, 0)) {
        text = buf->data;
        text[buf->length] = '\0';
        buf->data = NULL;
    }
    buffer_free(buf);
    return text;
}

int buffer_check(const buffer *buf, error *err)
{
    return buf->broken ? error_no_memory(err) : 0;
}

void buffer_clear(buffer *buf)
{
    buf->length = 0;
    buf->broken = false;
}

void buffer_free(buffer *buf)
{
    free(buf->data);
    *buf = (buffer){0};
}
