/*
 * What went wrong, in the parts that PostgreSQL uses: message, detail and hint.
 *
 * A function that can fail takes an `error *` last, returns 0 or -1, and fills the error only when
 * it returns -1. The text is held in place, so reporting a failure never allocates.
 */
#ifndef PGHAUL_BASE_ERROR_H
#define PGHAUL_BASE_ERROR_H

#include <stdbool.h>
#include <stdint.h>

#define PRINTF_LIKE(format_at, first_at) __attribute__((format(printf, format_at, first_at)))

typedef enum error_kind {
    ERROR_FAILED,
    ERROR_USAGE,   /* the options are wrong, whatever the input holds */
    ERROR_STOPPED, /* a wait was cut short because the run is stopping */
    ERROR_CONNECTION,
} error_kind;

/* An empty string, or a line of 0, is a part that isn't known. */
typedef struct error {
    error_kind kind;
    bool is_damage; /* compressed data failed a check, which also covered the bytes before it */
    bool is_refused_resume; /* so the command that resumes is no help */
    uint64_t line;
    char file[1024];
    char object[256]; /* such as `INDEX public.orders_day` */
    char column[256];
    char sqlstate[6];
    char message[1024];
    char detail[1024];
    char hint[512];
} error;

/* These clear every other part, and return -1. Their arguments may point into *err. */
int error_set(error *err, const char *format, ...) PRINTF_LIKE(2, 3);
int error_usage(error *err, const char *format, ...) PRINTF_LIKE(2, 3);
int error_system(error *err, int number, const char *format, ...) PRINTF_LIKE(3, 4);
int error_damaged(error *err, const char *format_name, const char *cause);
int error_no_memory(error *err);
int error_stopped(error *err);

/* These set one part of an error, and return -1. */
int error_detail(error *err, const char *format, ...) PRINTF_LIKE(2, 3);
int error_hint(error *err, const char *format, ...) PRINTF_LIKE(2, 3);
int error_at(error *err, const char *file, uint64_t line);
int error_column(error *err, const char *column);
int error_object(error *err, const char *object);

#endif
