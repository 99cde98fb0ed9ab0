/* Turns text in any encoding that iconv knows into UTF-8. */
#ifndef PGHAUL_STREAM_TRANSCODE_H
#define PGHAUL_STREAM_TRANSCODE_H

#include <iconv.h>

#include "formats/stream/stream.h"

/* Kept from one text to the next, since opening one is slow. A zeroed converter is closed. */
typedef struct converter {
    const char *from; /* not owned; NULL while it is closed */
    iconv_t handle;
    bool is_lent; /* to a stream that is still open */
} converter;

/* Leaves the converter in its initial state. False if iconv doesn't know the name. */
bool converter_open(converter *c, const char *from);
void converter_close(converter *c);

/* Appends text as UTF-8. What can't be converted, which is all if `c` is closed, is copied. */
void converter_append(buffer *out, converter *c, const char *text, size_t length);

/*
 * Replaces *in with a stream of the same text in UTF-8, which delivers all that precedes a bad or
 * cut character and then keeps failing. It borrows `shared` until it is closed, unless that is NULL
 * or already lent. `from` must outlive both. Whatever the outcome, the caller closes *in.
 */
int stream_transcode(stream **in, const char *from, converter *shared, error *err);

#endif
