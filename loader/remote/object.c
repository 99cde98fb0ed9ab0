/*
 * An object is read in pieces, each of which is one ranged request. A stream holds a window of
 * pieces ahead of its reader. The window grows with what has been read, so a glance costs one small
 * request, and a long read has many under way. Once the streams together hold SHARED_WINDOW_BYTES,
 * each is allowed only two small pieces.
 *
 * A stream uses any piece that already covers its next byte. That is how prefetching works: an
 * object's head, and the ranges that someone has said will be wanted, stay in the cache while no
 * stream holds them, until newer ones push them out.
 */
#include "loader/remote/object.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <xxhash.h>

#include "loader/remote/whole_stream.h"

#define MIB ((uint64_t)1024 * 1024)
#define SMALLEST_PIECE OBJECT_HEAD_BYTES
#define LARGEST_PIECE (2 * MIB)
#define FIRST_RANGE_WINDOW (4 * MIB)
#define LARGEST_WINDOW (16 * MIB)
#define SHARED_WINDOW_BYTES (64 * MIB)
#define IDLE_BYTES (48 * MIB)

/* A peek reads this much, however little it is after. */
#define GLANCE_BYTES ((uint64_t)128 * 1024)

/* What a piece takes besides its bytes, so that tiny ones add up too. */
#define PIECE_OVERHEAD 8192

enum {
    MOST_PIECES = 32, /* in one window */
    OBJECTS_AHEAD = 48
};

typedef struct piece piece;
struct piece {
    remote_object *object;
    uint64_t offset, length;
    http_transfer *transfer;

    size_t holders;
    bool is_kept;         /* while it has no holder */
    piece *next;          /* of the same object */
    piece *older, *newer; /* among those with no holder */
};

struct piece_cache {
    http_client *client;
    int stop_fd;

    /* Guards what follows, and the pieces' links and counts. It is never held during a wait. */
    pthread_mutex_t lock;
    piece *oldest, *newest;
    uint64_t idle_bytes, held_bytes;
    piece *pinned; /* linked by `older`: whole objects that could not be fetched again in parts */
};

static uint64_t smaller(uint64_t a, uint64_t b)
{
    return a < b ? a : b;
}

static uint64_t larger(uint64_t a, uint64_t b)
{
    return a > b ? a : b;
}

static http_request request_for(const remote_object *object, http_purpose purpose)
{
    return (http_request){
        .purpose = purpose, .url = object->url, .name = object->name, .access = object->access};
}

/* Pieces. These are called with the lock held. */

static void free_piece(piece *p)
{
    piece **place = &p->object->pieces;

    while (*place != p)
        place = &(*place)->next;
    *place = p->next;
    http_release(p->transfer);
    free(p);
}

static void leave_idle(piece_cache *cache, piece *p)
{
    if (p == cache->oldest)
        cache->oldest = p->newer;
    else
        p->older->newer = p->newer;
    if (p == cache->newest)
        cache->newest = p->older;
    else
        p->newer->older = p->older;
    cache->idle_bytes -= p->length + PIECE_OVERHEAD;
}

static void trim_idle(piece_cache *cache, uint64_t limit)
{
    while (cache->oldest && cache->idle_bytes > limit) {
        piece *p = cache->oldest;

        leave_idle(cache, p);
        free_piece(p);
    }
}

static void let_go(piece_cache *cache, piece *p)
{
    if (--p->holders)
        return;
    cache->held_bytes -= p->length;
    if (!p->is_kept) {
        free_piece(p);
        return;
    }
    p->older = cache->newest;
    p->newer = NULL;
    *(cache->newest ? &cache->newest->newer : &cache->oldest) = p;
    cache->newest = p;
    cache->idle_bytes += p->length + PIECE_OVERHEAD;
    trim_idle(cache, IDLE_BYTES);
}

/* Takes the transfer over. The caller holds the new piece. */
static piece *add_piece(remote_object *object, uint64_t offset, uint64_t length,
                        http_transfer *transfer)
{
    piece *p = transfer ? malloc(sizeof *p) : NULL;

    if (!p) {
        http_release(transfer);
        return NULL;
    }
    *p = (piece){object, offset, length, transfer, .holders = 1, .next = object->pieces};
    object->pieces = p;
    object->cache->held_bytes += length;
    return p;
}

/* Holds a piece that has the byte at `offset`. A new one has `length` bytes. NULL for no memory. */
static piece *hold_piece(remote_object *object, uint64_t offset, uint64_t length)
{
    piece_cache *cache = object->cache;

    for (piece *p = object->pieces; p; p = p->next) {
        if (offset < p->offset || offset - p->offset >= p->length || http_has_failed(p->transfer))
            continue;
        if (p->holders++ == 0) {
            leave_idle(cache, p);
            cache->held_bytes += p->length;
        }
        return p;
    }

    http_request request = request_for(object, HTTP_RANGE);
    request.offset = offset;
    request.length = length;
    request.version = object->version;
    return add_piece(object, offset, length, http_start(cache->client, &request));
}

static void prefetch(remote_object *object, uint64_t offset, uint64_t end)
{
    while (offset < end) {
        piece *p = hold_piece(object, offset, smaller(end - offset, LARGEST_PIECE));

        if (!p)
            return;
        offset = p->offset + p->length;
        p->is_kept = true;
        let_go(object->cache, p);
    }
}

/* Fetches up to `each` bytes of the objects that follow, to a window's worth in all. */
static void prefetch_following(const remote_object *object, uint64_t each)
{
    remote_object *next = object->next;
    uint64_t left = LARGEST_WINDOW;

    for (int i = 0; next && i < OBJECTS_AHEAD && left >= SMALLEST_PIECE; i++, next = next->next) {
        uint64_t length = smaller(next->version.size, smaller(each, left));

        prefetch(next, 0, length);
        left -= length;
    }
}

/* Streams */

typedef struct object_stream {
    stream base;
    remote_object *object;
    uint64_t start, at, end;
    uint64_t requested; /* the window reaches to here */
    bool is_whole;      /* it was opened for the whole object, and may be only a glance */
    piece *window[MOST_PIECES];
    size_t first, count;
} object_stream;

static uint64_t window_bytes(const object_stream *self)
{
    uint64_t done = self->at - self->start;

    if (self->is_whole && done <= GLANCE_BYTES)
        return 1;
    return smaller(larger(self->is_whole ? 0 : FIRST_RANGE_WINDOW, 8 * done), LARGEST_WINDOW);
}

static void extend_window(object_stream *self)
{
    piece_cache *cache = self->object->cache;
    uint64_t window = window_bytes(self);

    pthread_mutex_lock(&cache->lock);
    while (self->requested < self->end && self->count < MOST_PIECES &&
           self->requested - self->at < window) {
        bool is_tight = cache->held_bytes >= SHARED_WINDOW_BYTES;
        uint64_t length = is_tight ? SMALLEST_PIECE : larger(window / 8, SMALLEST_PIECE);

        if (is_tight && self->count >= 2)
            break;

        piece *p =
            hold_piece(self->object, self->requested, smaller(length, self->end - self->requested));
        if (!p)
            break;
        p->is_kept |= self->is_whole && p->offset == 0;
        self->window[(self->first + self->count++) % MOST_PIECES] = p;
        self->requested = smaller(p->offset + p->length, self->end);
        if (self->is_whole && self->requested == self->end)
            prefetch_following(self->object, LARGEST_WINDOW);
    }
    pthread_mutex_unlock(&cache->lock);
}

static void drop_first(object_stream *self)
{
    piece_cache *cache = self->object->cache;

    pthread_mutex_lock(&cache->lock);
    let_go(cache, self->window[self->first]);
    pthread_mutex_unlock(&cache->lock);
    self->first = (self->first + 1) % MOST_PIECES;
    self->count--;
}

static int object_read(size_t *got, stream *in, void *into, size_t size, error *err)
{
    object_stream *self = (object_stream *)in;

    *got = 0;
    if (self->at == self->end)
        return 0;
    extend_window(self);
    if (!self->count)
        return error_no_memory(err);

    const piece *p = self->window[self->first];
    if (http_wait(p->transfer, in->stop_fd, err))
        return -1;

    uint64_t end = smaller(p->offset + p->length, self->end);
    *got = (size_t)smaller(size, end - self->at);
    memcpy(into, http_response_of(p->transfer)->body.data + (self->at - p->offset), *got);
    self->at += *got;
    if (self->at == end)
        drop_first(self);
    return 0;
}

static bool object_is_ready(stream *in)
{
    object_stream *self = (object_stream *)in;

    extend_window(self);
    return !self->count || http_is_ready(self->window[self->first]->transfer);
}

static void object_release(stream *in)
{
    object_stream *self = (object_stream *)in;

    while (self->count)
        drop_first(self);
}

static int open_ranged(stream **out, const input *in, uint64_t offset, uint64_t length, int stop_fd,
                       error *err)
{
    static const stream_kind kind = {object_read, object_release, object_is_ready};
    remote_object *object = in->source;
    piece_cache *cache = object->cache;
    object_stream *self = calloc(1, sizeof *self);

    if (!self)
        return error_no_memory(err);
    self->object = object;
    self->start = self->at = self->requested = smaller(offset, object->version.size);
    self->end = self->start + smaller(length, object->version.size - self->start);
    self->is_whole = offset == 0 && length == INPUT_WHOLE;
    self->base = (stream){.kind = &kind, .size = self->end - self->start, .version = in->identity};
    stream_heed_stop(&self->base, stop_fd >= 0 ? stop_fd : cache->stop_fd);
    extend_window(self);
    if (self->is_whole && self->requested < self->end) {
        pthread_mutex_lock(&cache->lock);
        prefetch_following(object, OBJECT_HEAD_BYTES);
        pthread_mutex_unlock(&cache->lock);
    }
    *out = &self->base;
    return 0;
}

static void prefetch_range(const input *in, uint64_t offset, uint64_t length)
{
    remote_object *object = in->source;
    uint64_t size = object->version.size, start = smaller(offset, size);

    pthread_mutex_lock(&object->cache->lock);
    prefetch(object, start, start + smaller(smaller(length, LARGEST_WINDOW), size - start));
    pthread_mutex_unlock(&object->cache->lock);
}

static int open_unranged(stream **out, const input *in, uint64_t offset, uint64_t length,
                         int stop_fd, error *err)
{
    const remote_object *object = in->source;
    http_request request = request_for(object, HTTP_STREAM);

    if (offset || length != INPUT_WHOLE)
        return error_set(err, "could not read a part of \"%s\": its server sends no ranges",
                         object->name);
    return whole_stream_open(out, object->cache->client, &request,
                             stop_fd >= 0 ? stop_fd : object->cache->stop_fd, err);
}

/* Objects */

void object_describe(input *out, remote_object *object)
{
    static const input_kind kind = {.open = open_ranged, .prefetch = prefetch_range};
    const http_version *version = &object->version;

    *out = (input){.path = object->name,
                   .name = object->name,
                   .type = INPUT_FILE,
                   .can_reopen = true,
                   .can_seek = true,
                   .identity = {.is_regular = true,
                                .inode = XXH3_64bits(version->etag, strlen(version->etag)),
                                .size = version->size,
                                .modified.tv_sec = (time_t)version->modified},
                   .kind = &kind,
                   .source = object};
}

/* The caller releases *out, whatever the outcome. */
static int send_probe(http_transfer **out, const remote_object *object, uint64_t length, error *err)
{
    http_request request = request_for(object, HTTP_PROBE);

    request.length = length;
    *out = http_start(object->cache->client, &request);
    return *out ? http_wait(*out, object->cache->stop_fd, err) : error_no_memory(err);
}

/* Takes the probe over. */
static int keep_head(remote_object *object, http_transfer *probe, bool is_pinned, error *err)
{
    piece_cache *cache = object->cache;

    pthread_mutex_lock(&cache->lock);

    piece *head = add_piece(object, 0, http_response_of(probe)->body.length, probe);
    if (head && is_pinned) {
        cache->held_bytes -= head->length;
        head->older = cache->pinned;
        cache->pinned = head;
    } else if (head) {
        head->is_kept = true;
        let_go(cache, head);
    }
    pthread_mutex_unlock(&cache->lock);
    return head ? 0 : error_no_memory(err);
}

/* Ranges of an object that has no ETag or time could be of different contents, and not show it. */
int object_probe(input *out, int *status, remote_object *object, error *err)
{
    static const input_kind unranged = {.open = open_unranged};
    http_transfer *probe;

    if (send_probe(&probe, object, OBJECT_HEAD_BYTES, err)) {
        *status = probe && err->kind != ERROR_STOPPED ? http_response_of(probe)->status : 0;
        http_release(probe);
        return -1;
    }

    const http_response *answer = http_response_of(probe);
    bool has_ranges = answer->has_ranges && http_version_is_telling(&answer->version);

    *status = answer->status;
    object->version = answer->version;
    if (has_ranges || (answer->version.has_size && answer->version.size == answer->body.length)) {
        object_describe(out, object);
        return keep_head(object, probe, !has_ranges, err);
    }
    http_release(probe);
    *out = (input){.path = object->name, .name = object->name, .kind = &unranged, .source = object};
    return 0;
}

int object_check(const remote_object *object, error *err)
{
    http_transfer *probe;
    int status = send_probe(&probe, object, 1, err);

    if (status == 0)
        status = http_version_compare(&object->version, &http_response_of(probe)->version,
                                      object->name, err);
    http_release(probe);
    return status;
}

piece_cache *piece_cache_open(http_client *client, int stop_fd)
{
    piece_cache *cache = malloc(sizeof *cache);

    if (cache)
        *cache = (piece_cache){client, stop_fd, .lock = PTHREAD_MUTEX_INITIALIZER};
    return cache;
}

void piece_cache_close(piece_cache *cache)
{
    if (!cache)
        return;
    trim_idle(cache, 0);
    while (cache->pinned) {
        piece *p = cache->pinned;

        cache->pinned = p->older;
        free_piece(p);
    }
    pthread_mutex_destroy(&cache->lock);
    free(cache);
}
