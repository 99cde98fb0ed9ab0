/* The bytes of a COPY's messages, as one sequence. */
#ifndef PGHAUL_MODULE_COPY_DATA_H
#define PGHAUL_MODULE_COPY_DATA_H

#include "loader/module/module.h"

typedef struct copy_data {
    char *at, *end; /* what is left of the current message; *end may be written to */
    CopyFromState copy;
    StringInfoData joined; /* for bytes that lie in several messages */
} copy_data;

/* Takes over from BeginCopyFrom(), which has read the header. */
void copy_data_start(copy_data *in, CopyFromState copy);

/*
 * The next `size` bytes, or NULL if the data ends before them. They are valid until the next call,
 * and the byte after them may be written to, if it is put back.
 */
char *copy_data_take(copy_data *in, size_t size);

#endif
