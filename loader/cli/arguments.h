/* Splits a command line into options and files. The library judges their values. */
#ifndef PGHAUL_CLI_ARGUMENTS_H
#define PGHAUL_CLI_ARGUMENTS_H

#include <stdbool.h>
#include <stddef.h>

/* An option by its long name, or a file where `name` is NULL. Values point into argv. */
typedef struct argument {
    const char *name;
    const char *value;
} argument;

typedef struct arguments {
    const char *command; /* NULL only beside `help` or `version` */
    bool help, version;
    argument *items;
    size_t count;
} arguments;

/* Returns a PGHAUL_ code, having printed what is wrong. The caller frees `out` either way. */
int arguments_parse(arguments *out, int argc, char **argv);

bool arguments_has(const arguments *args, const char *name);
void arguments_free(arguments *args);

#endif
