/*
 * Loads a shared library when an input first needs it. Linking libcurl, libarchive or snappy would
 * add milliseconds to the start of every run.
 */
#ifndef PGHAUL_BASE_LIBRARY_H
#define PGHAUL_BASE_LIBRARY_H

#include <stddef.h>

#include "formats/base/error.h"

/*
 * A table of functions is a struct of LIBRARY_FUNCTION members, each named as in the library's
 * header. One list of names can make both it and its array of LIBRARY_NAME.
 */
#define LIBRARY_FUNCTION(name) __typeof__(name) *name; /* NOLINT: a name takes no parentheses */
#define LIBRARY_NAME(name) #name,

/*
 * Fills a table from libNAME.so.VERSION, which then stays loaded. `purpose` completes the sentence
 * "It is needed for ...". Any thread may call it, any number of times.
 */
int library_load(void *table, const char *name, int version, const char *const *functions,
                 size_t count, const char *purpose, error *err);

#endif
