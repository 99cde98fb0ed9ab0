/* The command line that would resume a job, put together as its options are set. */
#ifndef PGHAUL_JOB_RESUME_COMMAND_H
#define PGHAUL_JOB_RESUME_COMMAND_H

#include "formats/base/buffer.h"
#include "loader/job/option_table.h"

/* Appends an option, for a shell. No password is kept. */
void resume_command_add(buffer *flags, const option_row *row, const char *value);

/* The whole line, from `memory`. */
const char *resume_command_finish(arena *memory, buffer *flags, const char *command,
                                  const options *opts);

#endif
