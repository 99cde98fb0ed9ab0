/* A file, or standard output, that is written through a buffer and never outwaits the run. */
#ifndef PGHAUL_RESTORE_OUTPUT_FILE_H
#define PGHAUL_RESTORE_OUTPUT_FILE_H

#include "formats/base/buffer.h"
#include "loader/run/run.h"

typedef struct output_file {
    run *run;
    const char *name; /* for messages */
    int fd;
    bool may_block; /* a write can wait for a reader, however long */
    buffer pending; /* the caller appends to it */
} output_file;

/* Opens the run's --file. One of the run's own inputs is refused, and left as it was. */
int output_file_open(output_file *out, run *r, error *err);

/* Writes what is pending, if there is much of it. Fails once the run is stopping. */
int output_file_drain(output_file *file, error *err);

/* Writes the rest. After a failure, which `status` shows, *err and the status stay as they are. */
int output_file_close(output_file *file, int status, error *err);

#endif
