/*
 * A growable run of bytes. A zeroed buffer is empty and ready for use.
 *
 * A failed allocation sets `broken` and turns later appends into no-ops, so a caller builds a whole
 * string and checks once.
 */
#ifndef PGHAUL_BASE_BUFFER_H
#define PGHAUL_BASE_BUFFER_H

#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>

#include "formats/base/error.h"

/* Bytes allocated beyond `capacity`, so that vector code may read or write a block past the end. */
#define BUFFER_SLACK 128

typedef struct buffer {
    char *data;
    size_t length;
    size_t capacity;
    bool broken;
} buffer;

bool buffer_grow(buffer *buf, size_t extra);

/* Makes room for `extra` more bytes. False if there is no memory. */
static inline bool buffer_reserve(buffer *buf, size_t extra)
{
    return (buf->data && !buf->broken && extra <= buf->capacity - buf->length) ||
           buffer_grow(buf, extra);
}

void buffer_append(buffer *buf, const void *data, size_t length);
void buffer_puts(buffer *buf, const char *text);
void buffer_putc(buffer *buf, char c);
void buffer_printf(buffer *buf, const char *format, ...) PRINTF_LIKE(2, 3);
void buffer_vprintf(buffer *buf, const char *format, va_list args) PRINTF_LIKE(2, 0);

/* The contents with a NUL after them, valid until the next change. "" if the buffer is broken. */
const char *buffer_text(buffer *buf);

/* Hands the contents over as a string to free(), and leaves the buffer empty. NULL if broken. */
char *buffer_take(buffer *buf);

/* Fails with "out of memory" if the buffer is broken. */
int buffer_check(const buffer *buf, error *err);

/* Empties the buffer and keeps its memory. */
void buffer_clear(buffer *buf);
void buffer_free(buffer *buf);

#endif
