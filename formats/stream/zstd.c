/* Zstandard frames (RFC 8878). */
#include <zstd.h>
#include <zstd_errors.h>

#include "formats/stream/codec.h"

/* The most that `zstd --long` can ask for: 2 GiB. Only the part that a frame fills is touched. */
#define WINDOW_LOG_LIMIT (sizeof(size_t) > 4 ? 31 : 30)

static void *zstd_create(void)
{
    ZSTD_DCtx *context = ZSTD_createDCtx();

    if (context)
        ZSTD_DCtx_setParameter(context, ZSTD_d_windowLogMax, WINDOW_LOG_LIMIT);
    return context;
}

static int zstd_begin(void *state, stream *in, error *err)
{
    (void)in;
    (void)err;
    ZSTD_DCtx_reset(state, ZSTD_reset_session_only);
    return 0;
}

static int explain(size_t code, error *err)
{
    switch (ZSTD_getErrorCode(code)) {
    case ZSTD_error_memory_allocation:
        return error_no_memory(err);
    case ZSTD_error_frameParameter_windowTooLarge:
        return error_set(err, "the zstd data needs a window of more than %d GiB, or is damaged",
                         1 << (WINDOW_LOG_LIMIT - 30));
    case ZSTD_error_dictionary_wrong:
        error_set(err, "the zstd data needs a dictionary, or is damaged");
        return error_hint(err, "unpack it into a pipe: zstd -dc -D DICTIONARY FILE | pghaul ...");
    default:
        return codec_damaged(err, &codec_zstd, ZSTD_getErrorName(code));
    }
}

static int advance(void *state, codec_step *step, size_t input_size, size_t output_size, error *err)
{
    ZSTD_inBuffer input = {step->input, input_size, 0};
    ZSTD_outBuffer output = {step->output, output_size, 0};
    size_t code = ZSTD_decompressStream(state, &output, &input);

    if (ZSTD_isError(code))
        return explain(code, err);
    step->consumed += input.pos;
    step->produced += output.pos;
    step->frame_ended = code == 0;
    return 0;
}

/*
 * A call that fails doesn't say how much it wrote, which would lose the good blocks before a bad
 * one. So no call both takes input and gives output: one decodes a block into the window, where
 * streaming puts it in any case, and the next collects it.
 */
static int zstd_decode(void *state, codec_step *step, error *err)
{
    if (advance(state, step, 0, step->output_size, err) < 0)
        return -1;
    if (step->produced || step->frame_ended || step->input_size == 0)
        return 0;
    if (advance(state, step, step->input_size, 0, err) < 0)
        return -1;
    return step->frame_ended ? 0 : advance(state, step, 0, step->output_size, err);
}

static void zstd_destroy(void *state)
{
    ZSTD_freeDCtx(state);
}

const codec codec_zstd = {
    .name = "zstd",
    .magic = {"\x28\xb5\x2f\xfd", 4, NULL},
    .skippable_frames = true,
    .create = zstd_create,
    .begin = zstd_begin,
    .decode = zstd_decode,
    .destroy = zstd_destroy,
};
