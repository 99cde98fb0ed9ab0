#include "loader/cli/say.h"

#include <stdarg.h>
#include <stdio.h>

#include "pghaul.h"

void say(const char *level, const char *format, ...)
{
    char text[4096];
    va_list args;

    va_start(args, format);
    vsnprintf(text, sizeof text, format, args);
    va_end(args);
    fprintf(stderr, MESSAGE_FORMAT, level, text);
}

int say_see_help(const char *command)
{
    say("hint", "try \"pghaul %s%s--help\"", command ? command : "", command ? " " : "");
    return PGHAUL_USAGE;
}
