#include "loader/load/detect/sample.h"

int sample_take(sample *s, size_t size, error *err)
{
    const char *data;
    size_t length;
    int status = stream_peek(&data, &length, s->in, s->offset + size, err);

    if (status && err->kind == ERROR_STOPPED)
        return -1;
    length -= s->offset;
    s->is_whole = status == 0 && length < size;
    s->text = (batch){.first_line = 1};
    s->text.data.data = (char *)data + s->offset;
    s->text.data.length = length < size ? length : size;
    return 0;
}

int sample_pass_lines(sample *s, uint64_t count, error *err)
{
    while (count) {
        if (sample_take(s, SAMPLE_GLANCE, err))
            return -1;

        const buffer *text = &s->text.data;
        bool is_last = text->length < SAMPLE_GLANCE;
        size_t at = 0;

        /* The last byte is kept back, since it may be the CR of a CRLF. */
        while (count && at + !is_last < text->length) {
            bool is_end = text->data[at] == '\n' || text->data[at] == '\r';

            at += is_end ? line_end_length(line_end_at(text->data, at, text->length)) : 1;
            count -= is_end;
        }
        s->offset += at;
        if (is_last)
            break;
    }
    return 0;
}

int sample_rewind(sample *s, const dialect *d, error *err)
{
    return splitter_start(s->split, &s->text, d, NULL, err);
}

bool sample_next(row *out, sample *s)
{
    const buffer *text = &s->text.data;

    return splitter_next(out, s->split) &&
           (s->is_whole || out->raw + out->raw_length < text->data + text->length);
}

uint64_t sample_lines_before(const sample *s, const char *at)
{
    uint64_t count = 0;

    for (const char *c = s->text.data.data; c < at; c++)
        count += *c == '\n' || (*c == '\r' && c[1] != '\n');
    return count;
}

size_t row_filled_count(const row *r)
{
    size_t count = 0;

    for (size_t i = 0; i < r->count && i < MAX_FIELDS; i++) {
        const field *value = &r->fields[i];
        size_t at = 0;

        while (at < value->length && (value->text[at] == ' ' || value->text[at] == '\t'))
            at++;
        count += at < value->length;
    }
    return count;
}

bool row_ends_with_delimiter(const row *r)
{
    return r->count > 1 && r->count <= MAX_FIELDS && r->fields[r->count - 1].length == 0;
}
