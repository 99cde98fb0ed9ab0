/* What the tests of scripts share. */
#ifndef PGHAUL_TESTS_TEST_SCRIPT_H
#define PGHAUL_TESTS_TEST_SCRIPT_H

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>

#include <cmocka.h>

#include "formats/base/bytes.h"
#include "tests/common/transcript.h"

#define OPENING "--\n-- PostgreSQL database dump\n--\n\n"
#define CLOSING "--\n-- PostgreSQL database dump complete\n--\n\n"

static transcript seen;

static inline int forget_transcript(void **state)
{
    (void)state;
    transcript_free(&seen);
    return 0;
}

/* The script gives these steps, in pieces of every size. */
static inline void expect_read(reading how, const char *text, size_t length, const char *steps)
{
    for (how.piece = 1; how.piece <= length + 1; how.piece++) {
        how.batches = (cut_limit){how.piece % 3, how.piece % 5};
        transcribe(&seen, text, length, &how);
        if (strcmp(buffer_text(&seen.steps), steps) != 0)
            fail_msg("in pieces of %zu:\n%s\ngives\n%s\nnot\n%s\n%s", how.piece, text,
                     buffer_text(&seen.steps), steps, seen.failure.message);
    }
}

static inline void expect(const char *text, const char *steps)
{
    expect_read((reading){0}, text, strlen(text), steps);
}

static inline void expect_lines(const char *text, const char *steps)
{
    expect_read((reading){.shows_lines = true}, text, strlen(text), steps);
}

static inline void expect_words(const char *text, const char *words)
{
    if (!strstr(text, words))
        fail_msg("\"%s\" is not in \"%s\"", words, text);
}

static inline void expect_failure(uint64_t line, const char *words)
{
    expect_words(seen.failure.message, words);
    assert_int_equal(seen.failure.line, line);
}

#endif
