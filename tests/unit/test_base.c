/* Buffers, arenas and errors. */
#include <errno.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>

#include <cmocka.h>

#include "formats/base/arena.h"
#include "formats/base/buffer.h"
#include "formats/base/bytes.h"

static void a_buffer_keeps_its_contents_and_slack_as_it_grows(void **state)
{
    buffer buf = {0};

    (void)state;
    assert_string_equal(buffer_text(&buf), "");
    for (int i = 0; i < 1000; i++) {
        buffer_printf(&buf, "%03d", i);
        buffer_putc(&buf, ',');
        buffer_puts(&buf, " ");
        memset(buf.data + buf.capacity, 'x', BUFFER_SLACK);
    }
    assert_int_equal(strlen(buffer_text(&buf)), 5000);
    for (long i = 0; i < 1000; i++)
        assert_int_equal(strtol(buf.data + 5 * i, NULL, 10), i);
    buffer_free(&buf);
}

static void taking_a_buffer_leaves_it_empty(void **state)
{
    buffer buf = {0};
    char *empty = buffer_take(&buf);

    (void)state;
    buffer_append(&buf, "abcdef", 3);
    char *text = buffer_take(&buf);
    assert_string_equal(empty, "");
    assert_string_equal(text, "abc");
    assert_null(buf.data);
    free(empty);
    free(text);
}

static void a_broken_buffer_takes_nothing_until_cleared(void **state)
{
    buffer buf = {0};
    error err;

    (void)state;
    assert_true(buffer_reserve(&buf, 100));
    assert_false(buffer_reserve(&buf, SIZE_MAX));
    buffer_puts(&buf, "a");
    buffer_putc(&buf, 'b');
    buffer_printf(&buf, "%d", 1);
    assert_int_equal(buf.length, 0);
    assert_int_equal(buffer_check(&buf, &err), -1);
    assert_string_equal(err.message, "out of memory");

    buffer_clear(&buf);
    buffer_puts(&buf, "a");
    assert_string_equal(buffer_text(&buf), "a");
    assert_false(buffer_reserve(&buf, SIZE_MAX));
    assert_string_equal(buffer_text(&buf), "");
    assert_null(buffer_take(&buf));
}

static void arena_memory_is_zeroed_and_aligned(void **state)
{
    arena pool = {0};

    (void)state;
    for (size_t size = 1; size < 1000000; size = 3 * size + 1) {
        char *memory = arena_alloc(&pool, size, 1);

        assert_int_equal((uintptr_t)memory % _Alignof(max_align_t), 0);
        assert_true(memory[0] == 0 && memcmp(memory, memory + 1, size - 1) == 0);
        memset(memory, 0xff, size);
    }
    arena_free(&pool);
}

static void an_extended_array_keeps_its_items(void **state)
{
    arena pool = {0};
    size_t *items = NULL;

    (void)state;
    for (size_t i = 0; i < 1000; i++) {
        items = arena_extend(&pool, items, i, sizeof *items);
        items[i] = i;
        assert_string_equal(arena_text(&pool, "a neighbour"), "a neighbour");
    }
    for (size_t i = 0; i < 1000; i++)
        assert_int_equal(items[i], i);
    arena_free(&pool);
}

static void an_arena_copies_strings_and_remembers_a_failure(void **state)
{
    arena pool = {0};
    error err;

    (void)state;
    assert_null(arena_text(&pool, NULL));
    assert_string_equal(arena_slice(&pool, "abc", 2), "ab");
    assert_string_equal(arena_slice(&pool, NULL, 0), "");
    assert_string_equal(arena_printf(&pool, "%s-%d", "a", 7), "a-7");
    assert_int_equal(arena_check(&pool, &err), 0);
    assert_null(arena_alloc(&pool, SIZE_MAX / 2 + 2, 2));
    assert_int_equal(arena_check(&pool, &err), -1);
    arena_free(&pool);
    assert_int_equal(arena_check(&pool, &err), 0);
}

static void a_new_error_may_quote_the_old_and_clears_it(void **state)
{
    error err;

    (void)state;
    assert_int_equal(error_usage(&err, "inner"), -1);
    error_at(&err, "a.csv", 3);
    error_hint(&err, "try");
    error_hint(&err, "%s again", err.hint);
    assert_int_equal(err.kind, ERROR_USAGE);
    assert_string_equal(err.hint, "try again");

    error_system(&err, ENOENT, "%s in %s", err.message, err.file);
    assert_string_equal(err.message, "inner in a.csv: No such file or directory");
    assert_true(err.kind == ERROR_FAILED && !err.line && !err.file[0] && !err.hint[0]);
    error_stopped(&err);
    assert_int_equal(err.kind, ERROR_STOPPED);
}

static void long_parts_of_an_error_are_cut_to_fit(void **state)
{
    char text[3000] = "";
    error err;

    (void)state;
    memset(text, 'x', sizeof text - 1);
    error_set(&err, "%s", text);
    error_detail(&err, "%s", text);
    error_hint(&err, "%s", text);
    error_column(&err, text);
    error_object(&err, NULL);
    assert_int_equal(strlen(err.message), sizeof err.message - 1);
    assert_int_equal(strlen(err.detail), sizeof err.detail - 1);
    assert_int_equal(strlen(err.hint), sizeof err.hint - 1);
    assert_int_equal(strlen(err.column), sizeof err.column - 1);
    assert_string_equal(err.object, "");
}

static void integers_are_big_endian_at_any_alignment(void **state)
{
    char out[15];

    (void)state;
    put_be16(out + 1, 0x0102);
    put_be32(out + 3, 0x03040506);
    put_be64(out + 7, 0x0708090a0b0c0d0e);
    assert_memory_equal(out + 1, "\1\2\3\4\5\6\7\10\11\12\13\14\15\16", 14);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_buffer_keeps_its_contents_and_slack_as_it_grows),
        cmocka_unit_test(taking_a_buffer_leaves_it_empty),
        cmocka_unit_test(a_broken_buffer_takes_nothing_until_cleared),
        cmocka_unit_test(arena_memory_is_zeroed_and_aligned),
        cmocka_unit_test(an_extended_array_keeps_its_items),
        cmocka_unit_test(an_arena_copies_strings_and_remembers_a_failure),
        cmocka_unit_test(a_new_error_may_quote_the_old_and_clears_it),
        cmocka_unit_test(long_parts_of_an_error_are_cut_to_fit),
        cmocka_unit_test(integers_are_big_endian_at_any_alignment),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
