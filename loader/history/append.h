/* Adds runs to a history: a file with one JSON report on each line. */
#ifndef PGHAUL_HISTORY_APPEND_H
#define PGHAUL_HISTORY_APPEND_H

#include <stdbool.h>

#include "formats/base/error.h"

/* Finds out before a run whether its line could be added. It creates a file that isn't there. */
int history_prepare(bool *created, const char *path, error *err);

/*
 * Adds `json`, which has no newline, as a line of its own, and flushes it. Any number of threads
 * and processes may do so at once. The reader needs the keys format, command, status, source,
 * started, seconds, bytes and rows.
 */
int history_append(const char *path, const char *json, error *err);

#endif
