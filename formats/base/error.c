#include "formats/base/error.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

PRINTF_LIKE(3, 0)
static int restart(error *err, error_kind kind, const char *format, va_list args)
{
    char message[sizeof err->message];

    vsnprintf(message, sizeof message, format, args);
    memset(err, 0, sizeof *err);
    memcpy(err->message, message, strlen(message));
    err->kind = kind;
    return -1;
}

PRINTF_LIKE(3, 0)
static void format_part(char *part, size_t size, const char *format, va_list args)
{
    char text[sizeof((error *)0)->detail];

    vsnprintf(text, size, format, args);
    memcpy(part, text, strlen(text) + 1);
}

static int copy_part(char *part, size_t size, const char *text)
{
    size_t length = text ? strnlen(text, size - 1) : 0;

    if (length)
        memmove(part, text, length);
    part[length] = '\0';
    return -1;
}

int error_set(error *err, const char *format, ...)
{
    va_list args;

    va_start(args, format);
    restart(err, ERROR_FAILED, format, args);
    va_end(args);
    return -1;
}

int error_damaged(error *err, const char *format_name, const char *cause)
{
    error_set(err, "the %s data is damaged: %s", format_name, cause);
    err->is_damage = true;
    return -1;
}

int error_usage(error *err, const char *format, ...)
{
    va_list args;

    va_start(args, format);
    restart(err, ERROR_USAGE, format, args);
    va_end(args);
    return -1;
}

int error_system(error *err, int number, const char *format, ...)
{
    char cause[128] = "unknown error";
    va_list args;

    va_start(args, format);
    restart(err, ERROR_FAILED, format, args);
    va_end(args);
    strerror_r(number, cause, sizeof cause);
    return error_set(err, "%s: %s", err->message, cause);
}

int error_no_memory(error *err)
{
    return error_set(err, "out of memory");
}

int error_stopped(error *err)
{
    error_set(err, "interrupted");
    err->kind = ERROR_STOPPED;
    return -1;
}

int error_detail(error *err, const char *format, ...)
{
    va_list args;

    va_start(args, format);
    format_part(err->detail, sizeof err->detail, format, args);
    va_end(args);
    return -1;
}

int error_hint(error *err, const char *format, ...)
{
    va_list args;

    va_start(args, format);
    format_part(err->hint, sizeof err->hint, format, args);
    va_end(args);
    return -1;
}

int error_at(error *err, const char *file, uint64_t line)
{
    err->line = line;
    return copy_part(err->file, sizeof err->file, file);
}

int error_column(error *err, const char *column)
{
    return copy_part(err->column, sizeof err->column, column);
}

int error_object(error *err, const char *object)
{
    return copy_part(err->object, sizeof err->object, object);
}
