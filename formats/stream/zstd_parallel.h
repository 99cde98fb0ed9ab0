/*
 * Decodes the zstd frames that lie ahead of a decoder, as errands. Private to this folder.
 *
 * It only peeks at the input, and consumes a frame's bytes as its output is read. It vouches only
 * for frames that decoded whole. So whatever is damaged, cut off, too large or yet to arrive is
 * still there for the decoder to stream, and to judge.
 */
#ifndef PGHAUL_STREAM_ZSTD_PARALLEL_H
#define PGHAUL_STREAM_ZSTD_PARALLEL_H

#include "formats/stream/stream.h"

typedef struct zstd_ahead zstd_ahead;

/* NULL if there is no memory. */
zstd_ahead *zstd_ahead_create(stream *in, errand_pool *pool);

/* Posts errands for the frames that have arrived. It never waits for input. */
void zstd_ahead_top_up(zstd_ahead *ahead);

/* Where the input stands at a frame: whether zstd_ahead_read() has that one's output. */
bool zstd_ahead_claim(zstd_ahead *ahead);

/* Appends at into + *got. False once the claimed frames are over, and the input is past them. */
bool zstd_ahead_read(size_t *got, zstd_ahead *ahead, char *into, size_t size);

/* Accepts NULL. */
void zstd_ahead_destroy(zstd_ahead *ahead);

#endif
