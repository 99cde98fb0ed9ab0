/*
 * Keeps passwords out of messages. libpq quotes the part of a connection string that it can't use,
 * and a badly escaped password is the usual cause, so such a string must never get as far as
 * libpq's connection errors.
 */
#ifndef PGHAUL_JOB_CONNINFO_H
#define PGHAUL_JOB_CONNINFO_H

#include <stdbool.h>

#include "formats/base/buffer.h"

/* Accepts a plain database name, and a connection string or URI that is well formed. */
int conninfo_check(const char *dbname, error *err);

/* Appends a --dbname that means the same, less any password in it. */
void conninfo_without_secrets(buffer *out, const char *dbname);

/* Whether a file or host name is really a connection string that may hold a password. */
bool conninfo_is_misplaced(const char *text);

/* Whether `text` is ports separated by commas. As in libpq, an empty one is the default. */
bool conninfo_is_port_list(const char *text);

#endif
