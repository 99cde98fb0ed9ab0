/*
 * Decodes the input as compressed data, whose meaning must not depend on how it arrives. Then
 * compresses it, and requires that it comes back whole, and that a cut is noticed.
 */
#include "formats/base/bytes.h"
#include "tests/common/packers.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static const pace at_once = {0, 1 << 16};

static void require(bool condition)
{
    if (!condition)
        abort();
}

static void detect(const uint8_t *data, size_t size, pace steps)
{
    stream *in = trickle_open(data, size, steps.in);
    buffer out = {0};
    const char *name;
    error err;

    if (stream_decompress(&in, &name, &err) == 0) {
        int status = stream_fill(&out, in, size + 1, &err);
        require(name || (status == 0 && holds_bytes(&out, data, size)));
    }
    buffer_free(&out);
    stream_close(in);
}

static void decode_twice(const char *format, const void *data, size_t size, pace steps)
{
    buffer fast = {0}, slow = {0};
    error err;

    int status = unpack(&fast, format, data, size, at_once, &err);
    if (fast.length < 1 << 16) {
        int slow_status = unpack(&slow, format, data, size, steps, &err);

        /* libzstd is stricter with a frame that it sees whole, as about an empty block's type. */
        require(slow_status == status || strcmp(format, "zstd") == 0);
        require(status || slow_status || holds_bytes(&slow, fast.data, fast.length));
    }
    buffer_free(&fast);
    buffer_free(&slow);
}

static void round_trip(const char *format, const uint8_t *data, size_t size, pace steps,
                       uint64_t *seed)
{
    buffer packed = {0}, out = {0};
    error err;

    pack(&packed, format, data, size, random_below(seed, 2));
    require(unpack(&out, format, packed.data, packed.length, steps, &err) == 0);
    require(holds_bytes(&out, data, size));

    size_t at = random_below(seed, packed.length);
    require(unpack(&out, format, packed.data, at, steps, &err) < 0);
    require(out.length <= size && holds_bytes(&out, data, out.length));

    packed.data[at] = (char)(packed.data[at] ^ 1 << random_below(seed, 8));
    decode_twice(format, packed.data, packed.length, steps);
    buffer_free(&packed);
    buffer_free(&out);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (size < 3)
        return 0;

    const char *format = packed_formats[data[0] % COUNT_OF(packed_formats)];
    pace steps = {data[1] % 16, 1 + (size_t)data[2]};
    uint64_t seed = (uint64_t)data[0] << 16 | (uint64_t)data[1] << 8 | data[2];

    detect(data + 3, size - 3, steps);
    decode_twice(format, data + 3, size - 3, steps);
    round_trip(format, data + 3, size - 3, steps, &seed);
    return 0;
}
