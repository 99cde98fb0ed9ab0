#include "loader/cli/log.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "pghaul.h"

static char last_error[4096];

void log_message(const char *level, const char *format, ...)
{
    char text[sizeof last_error];
    va_list args;

    va_start(args, format);
    vsnprintf(text, sizeof text, format, args);
    va_end(args);
    fprintf(stderr, MESSAGE_FORMAT, level, text);
    if (strcmp(level, "error") == 0)
        snprintf(last_error, sizeof last_error, "%s", text);
}

const char *log_last_error(void)
{
    return last_error;
}

int log_see_help(const char *command)
{
    log_message("hint", "try \"pghaul %s%s--help\"", command ? command : "", command ? " " : "");
    return PGHAUL_USAGE;
}
