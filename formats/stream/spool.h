/* Copies a stream to a temporary file, for a format that can't be read in order. */
#ifndef PGHAUL_STREAM_SPOOL_H
#define PGHAUL_STREAM_SPOOL_H

#include "formats/stream/input.h"

/*
 * Reads *in to its end, into a file with no name in $TMPDIR or /tmp. Then it replaces *in with a
 * stream that owns the file and has no bytes of its own. That stream's size is what *in took from
 * its origin. Whatever the outcome, the caller closes *in.
 */
int stream_spool(stream **in, const char *name, error *err);

/* The copy, as an input that can seek and lasts as long as the stream; or NULL for another stream.
 */
const input *stream_spooled(const stream *in);

#endif
