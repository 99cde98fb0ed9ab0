/*
 * A source of bytes that is read once, in order. Files and memory are streams, and a decompressor
 * is a stream that owns and reads another. One thread uses a stream at a time.
 */
#ifndef PGHAUL_STREAM_STREAM_H
#define PGHAUL_STREAM_STREAM_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "formats/base/buffer.h"
#include "formats/base/error.h"
#include "formats/stream/task_pool.h"
#include "formats/stream/version.h"

typedef struct stream stream;

typedef struct stream_kind {
    /* Reads at least one byte, or none at the end. `size` is never 0. */
    int (*read)(size_t *got, stream *in, void *into, size_t size, error *err);
    /* Releases what the kind holds, but neither `inner` nor the stream itself. May be NULL. */
    void (*release)(stream *in);
    /* Whether a read would return at once. NULL for a kind that never waits. */
    bool (*is_ready)(stream *in);
} stream_kind;

/* The first member of every kind of stream, which is allocated with calloc(). */
struct stream {
    const stream_kind *kind;
    stream *inner;  /* owned; NULL for a stream that reads no other */
    buffer pending; /* peeked and unread bytes: those from `pending_at` on come next */
    size_t pending_at;
    uint64_t position; /* bytes handed to the reader, less those that it gave back */
    uint64_t size;     /* of a regular file or of memory; 0 where it isn't known */
    bool ended;

    file_version version; /* of the regular file that it reads, when that was opened */
    bool heeds_stop;      /* and so do the streams that read it */
    int stop_fd;
    size_t unpolled; /* the work done since the last look for a stop, in bytes */
};

/*
 * Opens a file, a named pipe (without waiting for its writer), or standard input for "-". A read
 * that waits fails with ERROR_STOPPED once `stop_fd` is readable, and others do as described for
 * stream_heed_stop(). If a regular file is written to, every later read fails.
 */
int stream_open_file(stream **out, const char *path, int stop_fd, error *err);

/*
 * Once `stop_fd` is readable, `in` and every stream that reads it fail with ERROR_STOPPED within
 * about a megabyte of their own output. So a loop over a stream needs no check of its own, however
 * little of the file it consumes. -1 is no such descriptor.
 */
void stream_heed_stop(stream *in, int stop_fd);

/* The descriptor that the stream heeds, or -1. */
int stream_stop_fd(const stream *in);

/* Reads `length` bytes that the caller keeps alive. */
int stream_open_memory(stream **out, const void *data, size_t length, error *err);

/*
 * Replaces *in with a decompressor if its first bytes are zstd, gzip, lz4, xz or bzip2, and sets
 * *name to that name, or to NULL for plain input. A zip file is refused: see packed.h.
 * Whatever the outcome, the caller closes *in.
 */
int stream_decompress(stream **in, const char **name, error *err);

/*
 * Replaces *in with a decompressor for the codec "zstd", "gzip", "lz4" or "zlib" (one RFC 1950
 * stream, which can't be told by its content). Whatever the outcome, the caller closes *in.
 *
 * Every decompressor delivers what it could decode before it fails for damage, and then keeps
 * failing.
 */
int stream_decompress_as(stream **in, const char *name, error *err);

/*
 * Lets a zstd decompressor, if `in` is one or reads one, have the frames after its first decoded by
 * the pool, which must outlive it. What it delivers, and how it fails, stay the same.
 */
void stream_decode_ahead(stream *in, task_pool *pool);

/* Reads up to `size` bytes. *got is 0 only at the end, or when `size` is 0. */
int stream_read(size_t *got, stream *in, void *into, size_t size, error *err);

/* Appends `size` bytes to `into`, or all that is left. On failure, what was read is still there. */
int stream_fill(buffer *into, stream *in, size_t size, error *err);

/*
 * Shows what comes next without consuming it: at least `size` bytes, or all that is left. The bytes
 * are followed by BUFFER_SLACK readable ones, and are valid until the next call other than a skip.
 * On failure, *data and *got show what was read before it.
 */
int stream_peek(const char **data, size_t *got, stream *in, size_t size, error *err);

/*
 * A peek that never waits, at a stream that reads no other. Returns how many bytes it shows. A
 * failure is left for the read that reaches it.
 */
size_t stream_peek_arrived(const char **data, stream *in, size_t size);

/* Consumes `size` bytes of what the last peek showed. */
void stream_skip(stream *in, size_t size);

/* Gives back bytes, which are read next. */
int stream_unread(stream *in, const void *data, size_t size, error *err);

/* The innermost stream's position: how far into the file on disk the reading has come. */
uint64_t stream_origin_position(const stream *in);

/* The innermost stream's size: where its position ends, or 0 if that isn't known. */
uint64_t stream_origin_size(const stream *in);

/* The version of the innermost stream's file, when it was opened. */
const file_version *stream_origin_version(const stream *in);

/* Closes the stream and those inside it. Accepts NULL. */
void stream_close(stream *in);

#endif
