/*
 * An input is what a path on the command line names: a file, a directory, a pipe, or standard input
 * for "-". All that depends on which of these it is, is decided here.
 */
#ifndef PGHAUL_STREAM_INPUT_H
#define PGHAUL_STREAM_INPUT_H

#include "formats/stream/stream.h"

typedef enum input_type {
    INPUT_PIPE, /* or a terminal or a socket: its bytes come once */
    INPUT_FILE,
    INPUT_DIRECTORY,
} input_type;

typedef struct input {
    const char *path; /* borrowed */
    const char *name; /* for messages */
    input_type type;
    bool can_reopen;       /* a file that another stream would read from its start */
    file_version identity; /* of a file, with its size */
} input;

/* Neither opens nor reads it: opening a named pipe and closing it again would end its writer. */
int input_examine(input *out, const char *path, error *err);

/* Reads `size` bytes of an input that can be reopened, or all that it has from `offset` on. */
int input_read_at(size_t *got, const input *in, void *into, size_t size, uint64_t offset,
                  error *err);

/* These give false for an input that can't be examined, and leave the error to whoever opens it. */
bool input_can_reopen(const char *path);
bool input_is(const char *path, input_type type);

bool input_is_stdin(const char *path);

/* Whether the path stands for an open descriptor, whose offset a second open() might share. */
bool input_is_descriptor(const char *path);

const char *input_name(const char *path);

/* What stat() says of it. Returns as stat() does. */
int input_stat(struct stat *out, const char *path);

/*
 * Standard input can't be reopened, but can be rewound if it is a file. The first gives where it
 * stands, or -1 for any other input. The second does nothing for -1.
 */
int64_t input_mark(const char *path);
int input_rewind(int64_t mark, error *err);

#endif
