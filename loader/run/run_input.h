/* The input that one of a run's paths stands for, whether it is in the file system or a URL. */
#ifndef PGHAUL_RUN_RUN_INPUT_H
#define PGHAUL_RUN_RUN_INPUT_H

#include "formats/stream/input.h"
#include "loader/run/run.h"

/* As input_examine(). A URL gives the same input for the whole run. */
int run_input(input *out, run *r, const char *path, error *err);

/* False for one that can't be examined. */
bool run_input_is_pipe(run *r, const char *path);

/* The name for messages, with none of a URL's secrets. */
const char *run_input_name(arena *memory, const char *path);

#endif
