/* Streams: looking ahead, files and pipes, the decoders, and character sets. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cmocka.h>

#include "formats/base/bytes.h"
#include "formats/stream/charset.h"
#include "tests/common/packers.h"

#define FORMATS COUNT_OF(packed_formats)
#define FRAMED_FORMATS 3 /* all but zlib, which has no signature and only one frame */

static const pace paces[] = {{0, 1 << 20}, {1, 1 << 20}, {0, 1}, {1, 1}, {7, 13}, {4099, 5000}};

static char sample[300000];
static buffer packed, out;
static error err;

static int make_sample(void **state)
{
    uint64_t seed = 1;

    (void)state;
    for (size_t i = 0; i < sizeof sample; i++)
        sample[i] = "0123456789,,,,,\n"[random_below(&seed, 16)];
    return 0;
}

static void pack_sample(const char *format, size_t length, bool plain)
{
    buffer_clear(&packed);
    pack(&packed, format, sample, length, plain);
}

static void expect_sample(const char *format, size_t length, pace steps)
{
    if (unpack(&out, format, packed.data, packed.length, steps, &err))
        fail_msg("%zu bytes, in by %zu, out by %zu: %s", length, steps.in, steps.out, err.message);
    assert_true(holds_bytes(&out, sample, length));
}

/* At every pace, decoding fails having delivered only good bytes, and at least `least` of them. */
static void expect_failure(const char *format, size_t length, size_t least, const char *words)
{
    for (size_t i = 0; i < COUNT_OF(paces); i++) {
        if (unpack(&out, format, packed.data, length, paces[i], &err) == 0)
            fail_msg("%s: %zu of %zu bytes pass at pace %zu", format, length, packed.length, i);
        if (!strstr(err.message, words) || out.length < least)
            fail_msg("%zu bytes give %zu at pace %zu: %s", length, out.length, i, err.message);
        assert_true(holds_bytes(&out, sample, out.length));
    }
}

static void any_series_of_reads_peeks_and_unreads_sees_the_same_bytes(void **state)
{
    (void)state;
    for (uint64_t round = 0; round < 20; round++) {
        stream *in = trickle_open(sample, sizeof sample, round % 2 ? 0 : 1000);
        uint64_t seed = round;

        for (size_t at = 0, got = 0; at < sizeof sample;) {
            size_t size = random_below(&seed, (size_t)1 << random_below(&seed, 18));
            size_t there = size < sizeof sample - at ? size : sizeof sample - at;
            size_t action = random_below(&seed, 3);
            const char *data;

            if (action == 0) {
                buffer_clear(&out);
                assert_int_equal(stream_fill(&out, in, size, &err), 0);
                assert_true(holds_bytes(&out, sample + at, there));
                at += there;
            } else if (action == 1) {
                assert_int_equal(stream_peek(&data, &got, in, size, &err), 0);
                assert_true(got >= there && memcmp(data, sample + at, got) == 0);
                stream_skip(in, there);
                assert_int_equal(stream_unread(in, data + there / 2, there - there / 2, &err), 0);
                at += there / 2;
            } else if (size <= at) {
                at -= size;
                assert_int_equal(stream_unread(in, sample + at, size, &err), 0);
            }
            assert_int_equal(in->position, at);
        }
        stream_close(in);
    }
}

static void frames_decode_at_any_pace(void **state)
{
    static const size_t lengths[] = {0, 1, 1000, 65536, 131072, 140000};

    (void)state;
    for (size_t i = 0; i < 2 * FORMATS; i++) {
        for (size_t j = 0; j < COUNT_OF(lengths); j++) {
            pack_sample(packed_formats[i / 2], lengths[j], i % 2);
            for (size_t k = 0; k < COUNT_OF(paces); k++)
                expect_sample(packed_formats[i / 2], lengths[j], paces[k]);
        }
    }
}

static void frames_are_joined(void **state)
{
    (void)state;
    for (size_t i = 0; i < 2 * FRAMED_FORMATS; i++) {
        const char *format = packed_formats[i / 2];
        size_t at = 0;

        buffer_clear(&packed);
        for (size_t length = 0; length < 40; at += length++) {
            pack(&packed, format, sample + at, length, i % 2);
            if (length % 7 == 0 && strcmp(format, "gzip") != 0)
                buffer_append(&packed, "\x5e\x2a\x4d\x18\3\0\0\0xyz", 11);
        }
        for (size_t step = 0; step < 20; step++) {
            expect_sample(format, at, (pace){step, 4096});
            expect_sample(format, at, (pace){step, 1 + step % 3});
        }
    }
}

static void a_cut_anywhere_inside_a_frame_fails(void **state)
{
    (void)state;
    for (size_t i = 0; i < 2 * FORMATS; i++) {
        const char *format = packed_formats[i / 2];

        pack_sample(format, 150, i % 2);
        size_t first = packed.length;
        if (i / 2 < FRAMED_FORMATS)
            pack(&packed, format, sample + 150, 50, i % 2);
        for (size_t length = 0; length < packed.length; length++)
            if (length != first)
                expect_failure(format, length, length > first ? 150 : 0, "cut off");
    }
}

static void bytes_after_the_last_frame_fail(void **state)
{
    (void)state;
    for (size_t i = 0; i < 2 * FORMATS; i++) {
        /* gzip may be padded with zeros, if nothing follows them. */
        pack_sample(packed_formats[i / 2], 500, i % 2);
        if (i % 2 && strcmp(packed_formats[i / 2], "gzip") == 0)
            buffer_append(&packed, "\0\0x", 3);
        for (int count = 0; count < 12; count++) {
            buffer_putc(&packed, i % 2 ? '\0' : 'x');
            expect_failure(packed_formats[i / 2], packed.length, 500, "followed by");
        }
    }
}

static void a_wrong_checksum_fails(void **state)
{
    (void)state;
    for (size_t i = 0; i < FORMATS; i++) {
        size_t trailer = strcmp(packed_formats[i], "gzip") == 0 ? 8 : 4;

        for (size_t back = 1; back <= trailer; back++) {
            pack_sample(packed_formats[i], 500, false);
            packed.data[packed.length - back] ^= 1;
            expect_failure(packed_formats[i], packed.length, 0, "damaged");
        }
    }
}

static void what_precedes_a_wrong_checksum_is_delivered(void **state)
{
    (void)state;
    for (size_t i = 0; i < FORMATS; i++) {
        pack_sample(packed_formats[i], 140000, false);
        packed.data[packed.length - 1] ^= 1;
        expect_failure(packed_formats[i], packed.length, 131072, "damaged");
    }
}

static void no_flipped_bit_changes_the_data_unnoticed(void **state)
{
    (void)state;
    for (size_t i = 0; i < FORMATS; i++) {
        pack_sample(packed_formats[i], 100, false);
        for (size_t bit = 0; bit < 8 * packed.length; bit++) {
            unsigned char *byte = (unsigned char *)packed.data + bit / 8;

            *byte ^= (unsigned char)(1 << bit % 8);
            if (unpack(&out, packed_formats[i], packed.data, packed.length, paces[0], &err) == 0)
                assert_true(holds_bytes(&out, sample, 100));
            *byte ^= (unsigned char)(1 << bit % 8);
        }
    }
}

/* Returns the format's name, "plain", or the error. */
static const char *detect(const char *data, size_t length)
{
    const char *name = NULL;
    stream *in;

    buffer_clear(&out);
    assert_int_equal(stream_open_memory(&in, data, length, &err), 0);
    if (stream_decompress(&in, &name, &err) || stream_fill(&out, in, 10000, &err))
        name = err.message;
    else
        assert_true(stream_origin_position(in) == length && stream_origin_size(in) == length);
    stream_close(in);
    return name ? name : "plain";
}

static void formats_are_told_by_their_content(void **state)
{
    static const char *const texts[] = {"", "(", "P", "P*M", "PK", "BZh9,a\n"};

    (void)state;
    for (size_t i = 0; i < FRAMED_FORMATS; i++) {
        pack_sample(packed_formats[i], 100, false);
        assert_string_equal(detect(packed.data, packed.length), packed_formats[i]);
        for (size_t length = 2; length < packed.length; length++)
            assert_non_null(strstr(detect(packed.data, length), "cut off"));
    }
    for (size_t i = 0; i < COUNT_OF(texts); i++) {
        assert_string_equal(detect(texts[i], strlen(texts[i])), "plain");
        assert_string_equal(buffer_text(&out), texts[i]);
    }
    buffer_clear(&packed);
    buffer_append(&packed, "\x50\x2a\x4d\x18\0\0\0\0", 8);
    pack(&packed, "lz4", sample, 100, false);
    assert_string_equal(detect(packed.data, packed.length), "lz4");
    assert_non_null(strstr(detect("PK\3\4", 4), "zip"));
    assert_non_null(strstr(detect("BZh91AY&SY", 10), "bzip2"));
    assert_non_null(strstr(detect("\3757zXZ", 6), "xz"));
}

static void a_file_has_a_size_and_a_directory_is_refused(void **state)
{
    char path[] = "/tmp/pghaul-test-XXXXXX";
    int fd = mkstemp(path);
    stream *in;

    (void)state;
    assert_int_equal(write(fd, sample, 5000), 5000);
    close(fd);
    assert_int_equal(stream_open_file(&in, path, -1, &err), 0);
    unlink(path);
    assert_int_equal(stream_origin_size(in), 5000);
    buffer_clear(&out);
    assert_int_equal(stream_fill(&out, in, SIZE_MAX, &err), 0);
    assert_true(holds_bytes(&out, sample, 5000));
    stream_close(in);

    assert_int_equal(stream_open_file(&in, path, -1, &err), -1);
    assert_non_null(strstr(err.message, path));
    assert_int_equal(stream_open_file(&in, ".", -1, &err), -1);
    assert_null(in);
}

/* Any read here that waited for more than it needs would hang, and meet the alarm. */
static void a_pipe_delivers_what_has_come_and_can_be_stopped(void **state)
{
    (void)state;
    alarm(60);
    for (size_t i = 0; i < FRAMED_FORMATS; i++) {
        char directory[] = "/tmp/pghaul-test-XXXXXX", path[64], text[200];
        const char *name;
        int stop[2];
        stream *in;
        size_t got;

        snprintf(path, sizeof path, "%s/pipe", mkdtemp(directory));
        assert_int_equal(mkfifo(path, 0600), 0);
        assert_int_equal(pipe(stop), 0);
        assert_int_equal(stream_open_file(&in, path, stop[0], &err), 0);
        FILE *writer = fopen(path, "w");
        unlink(path);
        rmdir(directory);

        pack_sample(packed_formats[i], 100, false);
        fwrite(packed.data, 1, packed.length, writer);
        fflush(writer);
        assert_int_equal(stream_decompress(&in, &name, &err), 0);
        assert_int_equal(stream_read(&got, in, text, sizeof text, &err), 0);
        assert_int_equal(got, 100);

        assert_int_equal(write(stop[1], "", 1), 1);
        assert_int_equal(stream_read(&got, in, text, sizeof text, &err), -1);
        assert_int_equal(err.kind, ERROR_STOPPED);
        stream_close(in);
        fclose(writer);
        close(stop[0]);
        close(stop[1]);
    }
    alarm(0);
}

static void expect_utf8(const char *set, const char *text, const char *expected)
{
    buffer_clear(&out);
    charset_append_utf8(&out, charset_find(set), text, strlen(text));
    assert_string_equal(buffer_text(&out), expected);
}

static void character_sets_are_found_by_any_spelling_and_converted(void **state)
{
    (void)state;
    assert_string_equal(charset_find("utf-8")->name, "UTF8");
    assert_string_equal(charset_find("ISO_8859-15")->name, "LATIN9");
    assert_string_equal(charset_find("Windows-1252")->name, "WIN1252");
    assert_int_equal(charset_find("Shift_JIS")->leads, LEADS_SHIFT_JIS);
    assert_null(charset_find("UTF-16"));
    assert_null(charset_find(""));
    expect_utf8("latin1", "caf\xe9", "caf\xc3\xa9");
    expect_utf8("sjis", "\x95\\\\\x95", "\xe8\xa1\xa8\\\x95");
    expect_utf8("win1258", "a", "a");
    expect_utf8("sql_ascii", "\xe9", "\xe9");
    expect_utf8("latin1", "", "");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(any_series_of_reads_peeks_and_unreads_sees_the_same_bytes),
        cmocka_unit_test(frames_decode_at_any_pace),
        cmocka_unit_test(frames_are_joined),
        cmocka_unit_test(a_cut_anywhere_inside_a_frame_fails),
        cmocka_unit_test(bytes_after_the_last_frame_fail),
        cmocka_unit_test(a_wrong_checksum_fails),
        cmocka_unit_test(what_precedes_a_wrong_checksum_is_delivered),
        cmocka_unit_test(no_flipped_bit_changes_the_data_unnoticed),
        cmocka_unit_test(formats_are_told_by_their_content),
        cmocka_unit_test(a_file_has_a_size_and_a_directory_is_refused),
        cmocka_unit_test(a_pipe_delivers_what_has_come_and_can_be_stopped),
        cmocka_unit_test(character_sets_are_found_by_any_spelling_and_converted),
    };

    return cmocka_run_group_tests(tests, make_sample, NULL);
}
