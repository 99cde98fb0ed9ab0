#include "formats/stream/zstd_parallel.h"

#include <stdlib.h>
#include <string.h>
#include <zstd.h>

#include "formats/stream/codec.h"

enum {

    SKIPPABLE_HEADER = 8,
    BLOCK_HEADER = 3,
    CHECKSUM = 4,
    SMALLEST_WINDOW_LOG = 10,
    LARGEST_WINDOW_LOG = 25, /* each task reserves a window, whether or not it is filled */
    STEP_BYTES = 128 * 1024,
    SPARE_SPANS = 2, /* one that is being read, and one for the first thread that is free */

    /* As parts of the pool's room. */
    SPAN_SHARE = 32, /* small frames are gathered until they may give this much */
    REACH_SHARE = 8, /* of input that is looked at for each span, beyond the room for one */
};

/* A run of whole frames. Its task reads `packed` and writes the members below that. */
typedef struct frame_run {
    pool_task base;
    uint64_t start; /* in the input */
    size_t room;
    buffer packed;

    void *codec_state;
    buffer plain;
    size_t consumed;
    size_t good_packed, good_plain; /* as far as the last frame that decoded whole */
} frame_run;

typedef enum scan_stage {
    AT_FRAME,
    AT_BLOCK,
    AT_END,  /* of a frame, some of which may be yet to arrive */
    GAVE_UP, /* until the decoder is past this frame */
} scan_stage;

/* Follows the headers of frames and blocks (RFC 8878), to find where frames end. */
typedef struct frame_scan {
    scan_stage stage;
    uint64_t start, at; /* in the input: of the frame, and of what comes next in it */
    uint64_t yield;     /* at most what its blocks so far can give */
    bool has_checksum;
} frame_scan;

struct zstd_parallel {
    stream *in;
    task_pool *pool;
    frame_scan scan;
    size_t delivered; /* of the first span's output */

    size_t first, count, capacity; /* a ring, in the input's order */
    frame_run spans[];
};

/* Decoding a span */

/* This is the decoder's own codec, so that no frame passes here that would fail there. */
static bool decode_some(pool_task *work)
{
    frame_run *s = (frame_run *)work;
    error ignored;

    if (!s->codec_state)
        s->codec_state = codec_zstd.create();
    if (!s->codec_state || !buffer_reserve(&s->plain, STEP_BYTES) ||
        (s->consumed == s->good_packed && codec_zstd.begin(s->codec_state, NULL, &ignored)))
        return false;

    codec_step step = {.input = s->packed.data + s->consumed,
                       .input_size = s->packed.length - s->consumed,
                       .output = s->plain.data + s->plain.length,
                       .output_size = STEP_BYTES};
    if (codec_zstd.decode(s->codec_state, &step, &ignored))
        return false;
    s->consumed += step.consumed;
    s->plain.length += step.produced;
    if (s->plain.length > s->room)
        return false;
    if (step.frame_ended) {
        s->good_packed = s->consumed;
        s->good_plain = s->plain.length;
    }
    return s->good_packed < s->packed.length && (step.consumed || step.produced);
}

/* Finding frames */

/* The `size` bytes at a place in the input, or NULL if they are out of reach or yet to arrive. */
static const unsigned char *look(zstd_parallel *ahead, uint64_t at, size_t size)
{
    uint64_t reach = ahead->pool->room + ahead->capacity * (ahead->pool->room / REACH_SHARE);
    uint64_t offset = at - ahead->in->position;
    const char *data;

    if (at < ahead->in->position || offset + size > reach ||
        stream_peek_arrived(&data, ahead->in, (size_t)offset + size) < offset + size)
        return NULL;
    return (const unsigned char *)data + offset;
}

static uint32_t little_endian(const unsigned char *bytes, size_t length)
{
    uint32_t value = 0;

    while (length--)
        value = value << 8 | bytes[length];
    return value;
}

static bool is_affordable(const unsigned char *header, size_t length, size_t room)
{
    unsigned long long size = ZSTD_getFrameContentSize(header, length);

    /* A frame that doesn't give its size gives its window. */
    if (size == ZSTD_CONTENTSIZE_UNKNOWN)
        return SMALLEST_WINDOW_LOG + (header[5] >> 3) <= LARGEST_WINDOW_LOG;
    return size != ZSTD_CONTENTSIZE_ERROR && size <= room;
}

/* These three return false if they need bytes that look() doesn't have. */
static bool scan_frame_header(zstd_parallel *ahead, frame_scan *scan)
{
    static const unsigned char id_lengths[] = {0, 1, 2, 4}, size_lengths[] = {0, 2, 4, 8};

    /* No frame of either kind is shorter than this. */
    const unsigned char *header = look(ahead, scan->at, SKIPPABLE_HEADER);
    if (!header)
        return false;

    uint32_t magic = little_endian(header, 4);
    if ((magic & ZSTD_MAGIC_SKIPPABLE_MASK) == ZSTD_MAGIC_SKIPPABLE_START) {
        scan->at += SKIPPABLE_HEADER + (uint64_t)little_endian(header + 4, 4);
        scan->start = scan->at;
        return true;
    }
    if (magic != ZSTD_MAGICNUMBER) {
        scan->stage = GAVE_UP;
        return true;
    }

    /* A single segment has no byte for its window, and at least one for its size. */
    unsigned flags = header[4];
    bool is_single_segment = flags & 0x20;
    size_t length = 5U + id_lengths[flags & 3] + size_lengths[flags >> 6] +
                    (!is_single_segment || flags >> 6 == 0);
    header = look(ahead, scan->at, length);
    if (!header)
        return false;
    scan->stage = is_affordable(header, length, ahead->pool->room) ? AT_BLOCK : GAVE_UP;
    scan->has_checksum = flags & 4;
    scan->at += length;
    return true;
}

static bool scan_block_header(zstd_parallel *ahead, frame_scan *scan)
{
    enum {
        RAW,
        REPEATED,
        COMPRESSED,
        RESERVED
    };
    const unsigned char *header = look(ahead, scan->at, BLOCK_HEADER);

    if (!header)
        return false;

    uint32_t bits = little_endian(header, BLOCK_HEADER);
    uint32_t type = bits >> 1 & 3, size = bits >> 3;
    scan->at += BLOCK_HEADER + (type == REPEATED ? 1 : size);
    scan->yield += type == COMPRESSED ? ZSTD_BLOCKSIZE_MAX : size;
    if (bits & 1) {
        scan->at += scan->has_checksum ? CHECKSUM : 0;
        scan->stage = AT_END;
    }
    if (type == RESERVED || scan->at - scan->start > ahead->pool->room)
        scan->stage = GAVE_UP;
    return true;
}

static bool scan_to_end(zstd_parallel *ahead, frame_scan *scan)
{
    while (scan->stage == AT_FRAME || scan->stage == AT_BLOCK)
        if (!(scan->stage == AT_FRAME ? scan_frame_header : scan_block_header)(ahead, scan))
            return false;
    return scan->stage == AT_END && look(ahead, scan->at, 0);
}

/* Copies the next frames, since the bytes that a peek shows move. False if none is whole yet. */
static bool gather(frame_run *s, zstd_parallel *ahead)
{
    frame_scan *scan = &ahead->scan;
    size_t room = ahead->pool->room;
    uint64_t end = 0, yield = 0;

    while (yield < room / SPAN_SHARE && scan_to_end(ahead, scan)) {
        if (end && scan->at - s->start > room)
            break;

        /* The decoder may have begun on a frame that had not all arrived. */
        if (scan->start >= ahead->in->position) {
            s->start = end ? s->start : scan->start;
            end = scan->at;
            yield += scan->yield;
        }
        *scan = (frame_scan){.start = scan->at, .at = scan->at};
    }

    const unsigned char *frames = end ? look(ahead, s->start, (size_t)(end - s->start)) : NULL;
    if (!frames)
        return false;
    buffer_clear(&s->packed);
    buffer_append(&s->packed, frames, (size_t)(end - s->start));
    return !s->packed.broken;
}

/* The ring */

zstd_parallel *zstd_parallel_create(stream *in, task_pool *pool)
{
    size_t capacity = pool->width + SPARE_SPANS;
    zstd_parallel *ahead = calloc(1, sizeof *ahead + capacity * sizeof(frame_run));

    if (!ahead)
        return NULL;
    ahead->in = in;
    ahead->pool = pool;
    ahead->capacity = capacity;
    ahead->scan.start = ahead->scan.at = in->position;
    return ahead;
}

void zstd_parallel_top_up(zstd_parallel *ahead)
{
    while (ahead->count < ahead->capacity) {
        frame_run *s = &ahead->spans[(ahead->first + ahead->count) % ahead->capacity];

        if (!gather(s, ahead))
            return;
        s->base = (pool_task){.step = decode_some};
        s->room = ahead->pool->room;
        s->consumed = s->good_packed = s->good_plain = 0;
        buffer_clear(&s->plain);
        ahead->count++;
        ahead->pool->post(ahead->pool, &s->base);
    }
}

static void drop_first(zstd_parallel *ahead)
{
    ahead->pool->collect(ahead->pool, &ahead->spans[ahead->first].base, true);
    ahead->first = (ahead->first + 1) % ahead->capacity;
    ahead->count--;
    ahead->delivered = 0;
}

bool zstd_parallel_claim(zstd_parallel *ahead)
{
    uint64_t position = ahead->in->position;

    while (ahead->count && ahead->spans[ahead->first].start < position)
        drop_first(ahead);
    if (ahead->scan.start < position)
        ahead->scan = (frame_scan){.start = position, .at = position};
    zstd_parallel_top_up(ahead);

    frame_run *s = &ahead->spans[ahead->first];
    if (!ahead->count || s->start != position)
        return false;
    ahead->pool->collect(ahead->pool, &s->base, false);
    if (s->good_packed)
        return true;
    drop_first(ahead);
    return false;
}

bool zstd_parallel_read(size_t *got, zstd_parallel *ahead, char *into, size_t size)
{
    const frame_run *s = &ahead->spans[ahead->first];
    size_t left = s->good_plain - ahead->delivered;
    size_t length = left < size - *got ? left : size - *got;

    memcpy(into + *got, s->plain.data + ahead->delivered, length);
    *got += length;
    ahead->delivered += length;

    /* The input's position is the measure of progress, so it keeps pace with the output. */
    uint64_t passed = length == left ? s->good_packed
                                     : (uint64_t)s->good_packed * ahead->delivered / s->good_plain;
    stream_skip(ahead->in, (size_t)(s->start + passed - ahead->in->position));
    if (length == left)
        drop_first(ahead);
    return length < left;
}

void zstd_parallel_destroy(zstd_parallel *ahead)
{
    if (!ahead)
        return;
    while (ahead->count)
        drop_first(ahead);
    for (frame_run *s = ahead->spans; s < ahead->spans + ahead->capacity; s++) {
        if (s->codec_state)
            codec_zstd.destroy(s->codec_state);
        buffer_free(&s->packed);
        buffer_free(&s->plain);
    }
    free(ahead);
}
