/*
 * Finds the row behind an error that names a key but no line. The server checks foreign keys and
 * deferred constraints after the COPY, when it no longer knows where a row came from.
 */
#ifndef PGHAUL_LOAD_FIND_KEY_H
#define PGHAUL_LOAD_FIND_KEY_H

#include "loader/load/input/load_file.h"

/* Reads the files again. Leaves *failure alone unless one spells the key as the server does. */
void locate_key(error *failure, input_context *in);

#endif
