/*
 * An input is a source of bytes with a name: a file, a directory, a pipe, standard input for "-",
 * or one of another kind, such as an object in a bucket. All that depends on which, is decided
 * here.
 */
#ifndef PGHAUL_STREAM_INPUT_H
#define PGHAUL_STREAM_INPUT_H

#include "formats/stream/stream.h"

typedef enum input_type {
    INPUT_PIPE, /* or a terminal or a socket: its bytes come once */
    INPUT_FILE,
    INPUT_DIRECTORY,
} input_type;

typedef struct input input;

/* The length of a range that runs to the input's end. */
#define INPUT_WHOLE UINT64_MAX

/* What isn't in the file system supplies this. */
typedef struct input_kind {
    /* As input_open_range(). Unless the input can seek, the range is 0 and INPUT_WHOLE. */
    int (*open)(stream **out, const input *in, uint64_t offset, uint64_t length, int stop_fd,
                error *err);
    /* As input_prefetch(). May be NULL. */
    void (*prefetch)(const input *in, uint64_t offset, uint64_t length);
} input_kind;

/* A plain value, whose pointers are all borrowed. */
struct input {
    const char *path;
    const char *name;   /* for messages, reports and ledgers */
    size_t root_length; /* of the folder's name at the start of `name`, if it was found in one */
    input_type type;
    bool can_reopen;       /* a file that another stream would read from its start */
    bool can_seek;         /* any ranges of it can be read, by any threads at once */
    file_version identity; /* of a file, with its size */

    const input_kind *kind; /* NULL in the file system */
    void *source;           /* the kind's own */

    /* The files under a directory that has a kind, in the order of their names' bytes. */
    const input *members;
    size_t member_count;
};

/* Neither opens nor reads it: opening a named pipe and closing it again would end its writer. */
int input_examine(input *out, const char *path, error *err);

/* The input must outlive the stream. `stop_fd` is as for stream_open_file(). */
int input_open(stream **out, const input *in, int stop_fd, error *err);

/*
 * The same for a part of an input that can seek. Reading fails if the input is no longer the one
 * that was examined. A kind that is slow to answer starts to fetch the range at once.
 */
int input_open_range(stream **out, const input *in, uint64_t offset, uint64_t length, int stop_fd,
                     error *err);

/* Reads `size` bytes of an input that can seek, or all that it has from `offset` on. */
int input_read_at(size_t *got, const input *in, void *into, size_t size, uint64_t offset,
                  error *err);

/* Says that a range will soon be read. It is only advice, and never waits. */
void input_prefetch(const input *in, uint64_t offset, uint64_t length);

/* The member whose name, past its `root_length`, is `name`; or NULL. */
const input *input_member(const input *directory, const char *name);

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
