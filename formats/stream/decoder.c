/* The stream that every codec runs in: feeds it, joins its frames, and judges how they end. */
#include <stdlib.h>

#include "formats/stream/codec.h"
#include "formats/stream/zstd_parallel.h"

enum {
    LARGEST_STEP = 1024 * 1024 * 1024,
    SKIPPABLE_HEADER = 8
};

const signature skippable_frame_magic = {"\x50\x2a\x4d\x18", 4, "\xf0\xff\xff\xff"};

typedef struct decoder {
    stream base;
    const codec *format;
    void *state;
    task_pool *pool;      /* NULL unless frames may be decoded ahead */
    zstd_parallel *ahead; /* NULL before the second frame */
    bool is_claimed;      /* `ahead` has the output of the current frame */
    bool began;           /* some frame has begun */
    bool in_frame;
    bool starved; /* the codec can do nothing more without input */
    bool failed;
    error failure; /* if `failed`; held back until what came before it has been delivered */
} decoder;

int codec_cut_off(error *err, const codec *format)
{
    error_set(err, "the %s data is cut off: it ends in the middle of a frame", format->name);
    return error_hint(err, "check that the file was written and copied to its end");
}

int codec_damaged(error *err, const codec *format, const char *cause)
{
    return error_damaged(err, format->name, cause);
}

int codec_trailing_bytes(error *err, const codec *format)
{
    return error_set(err, "the %s data is followed by bytes that are not %s", format->name,
                     format->name);
}

static int pass_one_skippable(stream *in, const codec *format, error *err)
{
    const char *data;
    size_t got;
    uint64_t left = 0;

    if (stream_peek(&data, &got, in, SKIPPABLE_HEADER, err) < 0)
        return -1;
    if (got < SKIPPABLE_HEADER)
        return codec_cut_off(err, format);
    for (int i = SKIPPABLE_HEADER - 1; i >= 4; i--)
        left = left << 8 | (unsigned char)data[i];
    stream_skip(in, SKIPPABLE_HEADER);

    while (left) {
        if (stream_peek(&data, &got, in, 1, err) < 0)
            return -1;
        if (got == 0)
            return codec_cut_off(err, format);
        if (got > left)
            got = (size_t)left;
        stream_skip(in, got);
        left -= got;
    }
    return 0;
}

int decoder_pass_skippable(stream *in, const codec *format, error *err)
{
    for (;;) {
        signature_match match;

        if (signature_peek(&match, in, &skippable_frame_magic, err) < 0)
            return -1;
        if (match == MATCH_NONE)
            return 0;
        if (pass_one_skippable(in, format, err) < 0)
            return -1;
    }
}

/* gzip itself ignores a member that follows zeros, so here nothing may follow them. */
static int pass_padding(stream *in, const codec *format, error *err)
{
    const char *data;
    size_t got;

    do {
        if (stream_peek(&data, &got, in, 1, err) < 0)
            return -1;
        for (size_t i = 0; i < got; i++)
            if (data[i])
                return codec_trailing_bytes(err, format);
        stream_skip(in, got);
    } while (got);
    return 0;
}

/* The first frame is streamed, so that an input with no other pays for no looking ahead. */
static bool claim_frame(decoder *dec)
{
    if (dec->pool && dec->began && !dec->ahead)
        dec->ahead = zstd_parallel_create(dec->base.inner, dec->pool);
    return dec->ahead && zstd_parallel_claim(dec->ahead);
}

/* Begins the next frame. At a proper end of the input, it succeeds with none begun. */
static int next_frame(decoder *dec, error *err)
{
    const codec *format = dec->format;
    stream *in = dec->base.inner;
    signature_match match;
    const char *data;
    size_t got;

    if (format->skippable_frames && decoder_pass_skippable(in, format, err) < 0)
        return -1;
    if (stream_peek(&data, &got, in, 1, err) < 0)
        return -1;
    if (got == 0)
        return in->position ? 0 : codec_cut_off(err, format);
    if (dec->began && format->zero_padding && *data == '\0')
        return pass_padding(in, format, err);

    if (signature_peek(&match, in, &format->magic, err) < 0)
        return -1;
    if (dec->began && (match == MATCH_NONE || format->magic.length == 0))
        return codec_trailing_bytes(err, format);
    if (match == MATCH_NONE)
        return codec_damaged(err, format, "it does not start with a frame");
    if (match == MATCH_CUT)
        return codec_cut_off(err, format);

    dec->is_claimed = claim_frame(dec);
    dec->began = dec->in_frame = true;
    dec->starved = false;
    return dec->is_claimed ? 0 : format->begin(dec->state, in, err);
}

static int decode_step(size_t *got, decoder *dec, char *into, size_t size, error *err)
{
    stream *in = dec->base.inner;
    codec_step step = {.output = into + *got, .output_size = size - *got};

    if (stream_peek(&step.input, &step.input_size, in, dec->starved ? 1 : 0, err) < 0)
        return -1;
    if (dec->starved && step.input_size == 0)
        return codec_cut_off(err, dec->format);
    if (step.input_size > LARGEST_STEP)
        step.input_size = LARGEST_STEP;

    int status = dec->format->decode(dec->state, &step, err);
    stream_skip(in, step.consumed);
    *got += step.produced;
    dec->in_frame = !step.frame_ended;
    dec->starved = dec->in_frame && step.consumed == 0 && step.produced == 0;
    if (status == 0 && dec->starved && step.input_size)
        return codec_damaged(err, dec->format, "decoding makes no progress");
    return status;
}

/* Fills `into` as far as it can, but never waits for input while it has something to deliver. */
static int decode(size_t *got, decoder *dec, char *into, size_t size, error *err)
{
    if (dec->ahead)
        zstd_parallel_top_up(dec->ahead);
    while (*got < size && (*got == 0 || (dec->in_frame && !dec->starved))) {
        if (!dec->in_frame && next_frame(dec, err) < 0)
            return -1;
        if (!dec->in_frame)
            break;
        if (dec->is_claimed)
            dec->in_frame = zstd_parallel_read(got, dec->ahead, into, size);
        else if (decode_step(got, dec, into, size, err) < 0)
            return -1;
    }
    return 0;
}

static int decoder_read(size_t *got, stream *in, void *into, size_t size, error *err)
{
    decoder *dec = (decoder *)in;

    *got = 0;
    if (size > LARGEST_STEP)
        size = LARGEST_STEP;
    if (!dec->failed)
        dec->failed = decode(got, dec, into, size, &dec->failure) < 0;
    if (dec->failed && *got == 0) {
        *err = dec->failure;
        return -1;
    }
    return 0;
}

static void decoder_release(stream *in)
{
    decoder *dec = (decoder *)in;

    zstd_parallel_destroy(dec->ahead);
    dec->format->destroy(dec->state);
}

static const stream_kind decoder_kind = {.read = decoder_read, .release = decoder_release};

void stream_decode_ahead(stream *in, task_pool *pool)
{
    while (in->inner && in->inner->inner)
        in = in->inner;
    if (in->kind == &decoder_kind && ((decoder *)in)->format == &codec_zstd)
        ((decoder *)in)->pool = pool;
}

int decoder_open(stream **in, const codec *format, error *err)
{
    decoder *dec = calloc(1, sizeof *dec);

    if (dec)
        dec->state = format->create();
    if (!dec || !dec->state) {
        free(dec);
        return error_no_memory(err);
    }
    dec->base.kind = &decoder_kind;
    dec->base.inner = *in;
    dec->format = format;
    *in = &dec->base;
    return 0;
}
