/* The bytes of a script, and the lines that they are on. */
#include <inttypes.h>
#include <string.h>

#include "formats/dump/script/private.h"

static bool is_holding(const script_input *input)
{
    return input->held_at < input->held.length;
}

uint64_t count_newlines(const char *text, size_t length)
{
    uint64_t count = 0;

    for (size_t i = 0; i < length; i++)
        count += text[i] == '\n';
    return count;
}

int input_peek(const char **data, size_t *length, script_input *input, size_t size, error *err)
{
    if (is_holding(input)) {
        *data = input->held.data + input->held_at;
        *length = input->held.length - input->held_at;
    } else if (stream_peek(data, length, input->in, size, err)) {
        err->line = input->line;
        return -1;
    }
    return 0;
}

void input_skip(script_input *input, const char *data, size_t length)
{
    if (is_holding(input)) {
        input->held_at += length;
    } else if (length) {
        input->line += count_newlines(data, length);
        input->ends_line = data[length - 1] == '\n';
        stream_skip(input->in, length);
    }
}

uint64_t input_line(const script_input *input)
{
    return is_holding(input) ? input->held_line : input->line;
}

uint64_t input_last_line(const script_input *input)
{
    return input->line - input->ends_line;
}

int input_fail_at_nul(const script_input *input, error *err)
{
    error_set(err, "the script has a NUL byte, which SQL can't hold");
    error_hint(err, "check that the file isn't damaged");
    err->line = input->line;
    return -1;
}

int input_fail_too_long(const script_input *input, const char *what, uint64_t line, error *err)
{
    error_set(err, "the %s that begins here is longer than the limit of %" PRIu64 " bytes", what,
              input->limit);
    error_hint(err, "if the %s is meant to be this long, raise --max-record-size", what);
    err->line = line;
    return -1;
}

static int read_line(buffer *line, script_input *input, error *err)
{
    for (;;) {
        const char *data;
        size_t length;

        if (input_peek(&data, &length, input, 1, err))
            return -1;

        const char *newline = memchr(data, '\n', length);
        size_t wanted = newline ? (size_t)(newline + 1 - data) : length;
        size_t usable = strnlen(data, wanted);
        if (line->length + usable > input->limit)
            return input_fail_too_long(input, "line", input->line, err);
        if (usable < wanted)
            return input_fail_at_nul(input, err);
        buffer_append(line, data, wanted);
        input_skip(input, data, wanted);
        if (newline || length == 0)
            return buffer_check(line, err);
    }
}

int input_hold_line(const char **data, size_t *length, script_input *input, error *err)
{
    if (!is_holding(input)) {
        buffer line = input->held;

        input->held = (buffer){0};
        input->held_at = 0;
        input->held_line = input->line;
        buffer_clear(&line);

        int status = read_line(&line, input, err);
        input->held = line;
        if (status)
            return -1;
    }
    *data = buffer_text(&input->held) + input->held_at;
    *length = input->held.length - input->held_at;
    return 0;
}
