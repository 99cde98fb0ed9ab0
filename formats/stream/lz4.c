/* LZ4 frames. */
#include <lz4frame.h>
#include <stdlib.h>
#include <string.h>

#include "formats/stream/codec.h"

/* How far the library's request for input can reach past the block that it is decoding. */
#define REQUEST_OVERSHOOT 8

typedef struct lz4_state {
    LZ4F_dctx *context;
    size_t requested;
} lz4_state;

static void *lz4_create(void)
{
    lz4_state *lz4 = calloc(1, sizeof *lz4);

    if (lz4 && LZ4F_isError(LZ4F_createDecompressionContext(&lz4->context, LZ4F_VERSION))) {
        free(lz4);
        return NULL;
    }
    return lz4;
}

static int lz4_begin(void *state, stream *in, error *err)
{
    lz4_state *lz4 = state;

    (void)in;
    (void)err;
    LZ4F_resetDecompressionContext(lz4->context);
    lz4->requested = 0;
    return 0;
}

static int explain(size_t code, error *err)
{
    const char *name = LZ4F_getErrorName(code);

    if (strstr(name, "allocation"))
        return error_no_memory(err);
    codec_damaged(err, &codec_lz4,
                  strstr(name, "hecksum") ? "a checksum does not match" : "a frame is not valid");
    return error_detail(err, "liblz4 reports %s", name);
}

/*
 * A call that fails doesn't say how much it wrote, which would lose the good block before a bad
 * one. So no call is given both the end of one block and the header of the next.
 */
static int lz4_decode(void *state, codec_step *step, error *err)
{
    lz4_state *lz4 = state;
    size_t allowed = lz4->requested > REQUEST_OVERSHOOT ? lz4->requested - REQUEST_OVERSHOOT : 1;
    size_t consumed = step->input_size < allowed ? step->input_size : allowed;
    size_t produced = step->output_size;
    size_t code =
        LZ4F_decompress(lz4->context, step->output, &produced, step->input, &consumed, NULL);

    if (LZ4F_isError(code))
        return explain(code, err);
    lz4->requested = code;
    step->consumed = consumed;
    step->produced = produced;
    step->frame_ended = code == 0;
    return 0;
}

static void lz4_destroy(void *state)
{
    lz4_state *lz4 = state;

    LZ4F_freeDecompressionContext(lz4->context);
    free(lz4);
}

const codec codec_lz4 = {
    .name = "lz4",
    .magic = {"\x04\x22\x4d\x18", 4, NULL},
    .skippable_frames = true,
    .create = lz4_create,
    .begin = lz4_begin,
    .decode = lz4_decode,
    .destroy = lz4_destroy,
};
