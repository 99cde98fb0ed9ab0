/* Frames that are decoded ahead, on real threads, against the same input streamed. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>

#include <cmocka.h>

#include "formats/base/bytes.h"
#include "loader/run/decompress_pool.h"
#include "tests/common/packers.h"

#define ROOM ((size_t)160000)

static char sample[2 * ROOM];
static options opts;
static run shared_run;
static decompress_pool threads;
static buffer packed, plain;
static error err;

/* The real pool, but for a note of what is asked of it. */
static task_pool watched;
static size_t posts;

static void post(task_pool *pool, pool_task *work)
{
    (void)pool;
    posts++;
    threads.pool.post(&threads.pool, work);
}

static void collect(task_pool *pool, pool_task *work, bool at_once)
{
    (void)pool;
    threads.pool.collect(&threads.pool, work, at_once);
}

static int set_up(void **state)
{
    uint64_t seed = 1;

    (void)state;
    for (size_t i = 0; i < sizeof sample; i++)
        sample[i] = "0123456789,,,,,\n"[i < ROOM / 8 ? 0 : random_below(&seed, 16)];
    opts.jobs = 3;
    if (run_init(&shared_run, "load", &opts, &err))
        return -1;
    decompress_pool_init(&threads, &shared_run);
    watched = (task_pool){threads.pool.width, ROOM, post, collect};
    posts = 0;
    return 0;
}

static int tear_down(void **state)
{
    (void)state;
    decompress_pool_free(&threads);
    run_free(&shared_run);
    buffer_free(&packed);
    buffer_free(&plain);
    return 0;
}

/* The bits of `flags` say whether it gives its size, and whether it has a checksum. */
static void add_frame(size_t start, size_t length, size_t flags)
{
    ZSTD_CCtx *context = ZSTD_createCCtx();
    size_t room = ZSTD_compressBound(length);

    ZSTD_CCtx_setParameter(context, ZSTD_c_compressionLevel, 1);
    ZSTD_CCtx_setParameter(context, ZSTD_c_contentSizeFlag, (flags & 1) != 0);
    ZSTD_CCtx_setParameter(context, ZSTD_c_checksumFlag, (flags & 2) != 0);
    assert_true(buffer_reserve(&packed, room));
    packed.length +=
        ZSTD_compress2(context, packed.data + packed.length, room, sample + start, length);
    buffer_append(&plain, sample + start, length);
    ZSTD_freeCCtx(context);
}

static void make_layout(uint64_t *seed)
{
    static const size_t sizes[] = {1, 30, 30, 300, 300, 3000, 3000, 20000, 20000, 2 * ROOM};

    buffer_clear(&packed);
    buffer_clear(&plain);
    for (size_t count = 2 + random_below(seed, 20); count; count--) {
        size_t length = random_below(seed, sizes[random_below(seed, COUNT_OF(sizes))]);
        size_t start = random_below(seed, 4) ? random_below(seed, sizeof sample - length) : 0;

        if (random_below(seed, 5)) {
            add_frame(start, length, random_below(seed, 4));
            continue;
        }
        buffer_puts(&packed, "\x5e\x2a\x4d\x18");
        for (size_t shift = 0; shift < 32; shift += 8)
            buffer_putc(&packed, (char)(length >> shift));
        buffer_append(&packed, sample, length);
    }
}

static uint64_t moods;

static bool is_sometimes_ready(stream *in)
{
    (void)in;
    return random_below(&moods, 3) != 0;
}

/* Reads `packed` as from a file, or from a pipe with reads of `piece` bytes. */
static int read_all(buffer *out, task_pool *pool, size_t piece, error *failure)
{
    static const stream_kind moody = {.read = trickle_read, .is_ready = is_sometimes_ready};
    stream *in = trickle_open(packed.data, packed.length, piece);
    uint64_t position = 0;
    size_t before;
    int status;

    if (piece)
        in->kind = &moody;
    assert_int_equal(stream_decompress_as(&in, "zstd", failure), 0);
    stream_decode_ahead(in, pool);
    buffer_clear(out);
    do {
        before = out->length;
        status = stream_fill(out, in, 1 + random_below(&moods, 50000), failure);
        assert_in_range(stream_origin_position(in), position, packed.length);
        position = stream_origin_position(in);
    } while (status == 0 && out->length > before);
    assert_true(status || position == packed.length);
    stream_close(in);
    return status;
}

static void any_layout_reads_and_fails_as_when_streamed(void **state)
{
    buffer ours = {0}, streamed = {0};
    size_t failures = 0;

    (void)state;
    for (uint64_t trial = 0; trial < 120; trial++) {
        uint64_t seed = trial;

        make_layout(&seed);
        assert_int_equal(read_all(&ours, &watched, trial % 2 * 5000, &err), 0);
        assert_true(holds_bytes(&ours, plain.data, plain.length));

        for (size_t harm = 0; harm < 4 && packed.length > 1; harm++) {
            size_t at = 1 + random_below(&seed, packed.length - 1);
            error expected;

            if (harm % 2)
                packed.length = at;
            else
                packed.data[at] = (char)(packed.data[at] ^ 1 << random_below(&seed, 8));

            int status = read_all(&streamed, NULL, 0, &expected);
            assert_int_equal(read_all(&ours, &watched, random_below(&seed, 2) * 700, &err), status);
            assert_true(holds_bytes(&ours, streamed.data, streamed.length));
            if (status)
                assert_string_equal(err.message, expected.message);
            failures += status != 0;
        }
    }
    assert_true(posts > 1000 && failures > 200);
    buffer_free(&ours);
    buffer_free(&streamed);
}

static void one_frame_starts_no_thread_and_nor_do_large_ones(void **state)
{
    buffer ours = {0};

    (void)state;
    add_frame(0, 1000, 0);
    buffer_append(&packed, "\x5e\x2a\x4d\x18\1\0\0\0x", 9);
    assert_int_equal(read_all(&ours, &watched, 0, &err), 0);
    add_frame(0, ROOM + 1, 1);
    assert_int_equal(read_all(&ours, &watched, 0, &err), 0);
    assert_int_equal(threads.thread_count, 0);

    add_frame(0, ROOM, 1);
    assert_int_equal(read_all(&ours, &watched, 0, &err), 0);
    assert_int_equal(threads.thread_count, 1);
    assert_true(holds_bytes(&ours, plain.data, plain.length));
    buffer_free(&ours);
}

static void looking_ahead_is_bounded_and_is_not_progress(void **state)
{
    const size_t frames = 40, length = ROOM / 2;
    buffer ours = {0};

    (void)state;
    for (size_t i = 0; i < frames; i++)
        add_frame(ROOM, length, 0);

    size_t frame = packed.length / frames;
    stream *in = trickle_open(packed.data, packed.length, 1000);
    const trickle *source = (trickle *)in;
    assert_int_equal(stream_decompress_as(&in, "zstd", &err), 0);
    stream_decode_ahead(in, &watched);
    assert_int_equal(stream_fill(&ours, in, 5 * length / 2, &err), 0);
    assert_in_range(stream_origin_position(in), 5 * frame / 2 - 1, 5 * frame / 2 + 1);
    assert_in_range(source->at, 5 * frame, 8 * frame);

    /* A run that is stopping gives its tasks up, which loses nothing. */
    run_cancel(&shared_run);
    assert_int_equal(stream_fill(&ours, in, 10 * length, &err), 0);
    assert_true(holds_bytes(&ours, plain.data, 25 * length / 2));
    stream_close(in);
    buffer_free(&ours);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(any_layout_reads_and_fails_as_when_streamed, set_up,
                                        tear_down),
        cmocka_unit_test_setup_teardown(one_frame_starts_no_thread_and_nor_do_large_ones, set_up,
                                        tear_down),
        cmocka_unit_test_setup_teardown(looking_ahead_is_bounded_and_is_not_progress, set_up,
                                        tear_down),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
