/* What the tests of archives share. */
#ifndef PGHAUL_TESTS_TEST_ARCHIVE_H
#define PGHAUL_TESTS_TEST_ARCHIVE_H

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "tests/common/archive_writer.h"

/* Places in sample_items. */
enum {
    ORDERS = 2,
    EMPTY,
    BLOBS,
    NOTES
};

static buffer expected, out;
static error err;

static inline void expect_success(int status)
{
    if (status != 0)
        fail_msg("%s: %s (%s)", err.object, err.message, err.detail);
}

/* An `object` of NULL is any. */
static inline void expect_error(int status, const char *object, const char *words)
{
    assert_int_equal(status, -1);
    if (!strstr(err.message, words))
        fail_msg("\"%s\" does not say \"%s\"", err.message, words);
    if (object)
        assert_string_equal(err.object, object);
}

static inline const archive_entry *entry_at(const archive *ar, size_t index)
{
    return &archive_describe(ar)->entries[index];
}

static inline int read_entry(archive *ar, size_t index)
{
    buffer_clear(&out);
    return append_entry(&out, ar, entry_at(ar, index), 4096, &err);
}

static inline void expect_entry(archive *ar, const archive_spec *how, size_t index)
{
    archive_spec one = {.items = &how->items[index], .count = 1};

    expect_transcript(&expected, &one);
    expect_success(read_entry(ar, index));
    assert_true(holds_bytes(&out, expected.data, expected.length));
}

/* Closes the archive too. */
static inline void expect_whole(archive *ar, const archive_spec *how, size_t step)
{
    expect_transcript(&expected, how);
    expect_success(transcribe(&out, ar, step, &err));
    assert_true(holds_bytes(&out, expected.data, expected.length));
    archive_close(ar);
}

#endif
