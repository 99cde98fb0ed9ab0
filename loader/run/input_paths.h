/* Tells whether a run reads a file, so that nothing it writes can overwrite one. */
#ifndef PGHAUL_RUN_INPUT_PATHS_H
#define PGHAUL_RUN_INPUT_PATHS_H

#include <sys/stat.h>

#include "loader/run/options.h"

/* Files are compared, not names, so that no link or redirection can hide one. */
bool inputs_include(const options *opts, const struct stat *file);

bool is_same_file(const struct stat *one, const struct stat *other);

#endif
