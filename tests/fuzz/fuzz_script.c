/*
 * Reads the input as a script, whose steps must not depend on how it arrives. Each statement must
 * be one that statement_find() sees as whole, and the remarks must hold all that the steps don't.
 */
#include "tests/common/transcript.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void require(bool condition)
{
    if (!condition)
        abort();
}

static bool has(const char *text, size_t length, char c)
{
    return memchr(text, c, length) != NULL;
}

static void compare_paces(const char *text, size_t length, const uint8_t *knobs)
{
    reading how = {.shows_lines = true, .opts.record_limit = knobs[0] & 1 ? 0 : knobs[0]};
    transcript fast = {0}, slow = {0};

    how.skips_data = knobs[1] & 1;
    transcribe(&fast, text, length, &how);
    how.piece = 1 + knobs[1] / 2 % 8;
    how.batches.records = knobs[1] / 16 % 4;
    transcribe(&slow, text, length, &how);

    /* Rows are counted by the server's rules, but passed over by psql's, in which CR ends none. */
    if (how.skips_data || !has(text, length, '\r')) {
        require(holds_bytes(&slow.steps, fast.steps.data, fast.steps.length));
        require(slow.failure.line == fast.failure.line);
    }
    transcript_free(&fast);
    transcript_free(&slow);
}

/* With no backslash there is no command and no data, and with only ASCII no character's lead. */
static void compare_with_finder(const char *text, size_t length)
{
    transcript read = {0};
    buffer found = {0};

    for (size_t i = 0; i < length; i++)
        if (text[i] == '\\' || text[i] & 0x80)
            return;
    if (transcribe(&read, text, length, &(reading){.opts.for_script = true})) {
        for (size_t at = 0, start, end; at < length; at += end) {
            end = statement_find(&start, text + at, length - at, &(sql_context){0});
            buffer_append(&found, text + at + start, end - start);
            buffer_puts(&found, start < end ? "|" : "");
        }
        require(holds_bytes(&read.steps, found.data, found.length));
        require(holds_bytes(&read.script, text, length));
    }
    transcript_free(&read);
    buffer_free(&found);
}

/* Mutation seldom finds these by itself, so each byte from 0xe0 stands for one. */
static void expand(buffer *out, const uint8_t *data, size_t size)
{
    static const char *const phrases[16] = {"COPY t FROM stdin;\n",
                                            "COPY t FROM stdin (FORMAT csv);",
                                            "\\.\n",
                                            "CREATE FUNCTION f() ",
                                            "BEGIN ATOMIC ",
                                            " CASE ",
                                            " END",
                                            "-- PostgreSQL database dump",
                                            " complete\n",
                                            "-- Started on 2020-01-02 03:04:05 ",
                                            "SET client_encoding = sjis;",
                                            "SET standard_conforming_strings = off;",
                                            "\\connect ",
                                            "\"dbname='",
                                            "restrict k",
                                            "\\echo "};

    for (size_t i = 0; i < size; i++) {
        if (data[i] >= 0xe0)
            buffer_puts(out, phrases[data[i] % 16]);
        else
            buffer_putc(out, (char)data[i]);
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    buffer text = {0};

    if (size < 3)
        return 0;
    expand(&text, data + 2, size - 2);
    compare_paces(text.data, text.length, data);
    compare_with_finder(text.data, text.length);
    buffer_free(&text);
    return 0;
}
