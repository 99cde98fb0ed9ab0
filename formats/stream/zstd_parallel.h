/*
 * Decodes the zstd frames that lie ahead of a decoder, as tasks. Private to this folder.
 *
 * It only peeks at the input, and consumes a frame's bytes as its output is read. It vouches only
 * for frames that decoded whole. So whatever is damaged, cut off, too large or yet to arrive is
 * still there for the decoder to stream, and to judge.
 */
#ifndef PGHAUL_STREAM_ZSTD_PARALLEL_H
#define PGHAUL_STREAM_ZSTD_PARALLEL_H

#include "formats/stream/stream.h"

typedef struct zstd_parallel zstd_parallel;

/* NULL if there is no memory. */
zstd_parallel *zstd_parallel_create(stream *in, task_pool *pool);

/* Posts tasks for the frames that have arrived. It never waits for input. */
void zstd_parallel_top_up(zstd_parallel *ahead);

/* Where the input stands at a frame: whether zstd_parallel_read() has that one's output. */
bool zstd_parallel_claim(zstd_parallel *ahead);

/* Appends at into + *got. False once the claimed frames are over, and the input is past them. */
bool zstd_parallel_read(size_t *got, zstd_parallel *ahead, char *into, size_t size);

/* Accepts NULL. */
void zstd_parallel_destroy(zstd_parallel *ahead);

#endif
