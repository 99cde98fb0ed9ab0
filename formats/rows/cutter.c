#include "formats/rows/cutter.h"

#include <inttypes.h>
#include <string.h>

#include "formats/rows/scanner.h"

#define SMALLEST_READ 4096

/* Enough to see the whole line ending after any byte of a block. */
#define LOOKAHEAD 2

/* One batch in the making. */
typedef struct cutting {
    scanner scan;
    batch *out;
    cut_limit limit;
    size_t end;        /* of the last whole record */
    size_t consumed;   /* `end`, or more after the end marker */
    uint64_t newlines; /* inside values, in the blocks before the current one */
    uint64_t newlines_before_end;
    bool full;
} cutting;

void cutter_start(cutter *cut, stream *in, const dialect *d, uint64_t record_limit)
{
    *cut = (cutter){.in = in, .dialect = *d, .record_limit = record_limit, .line = 1};
    cut->classify = classifier_at(0);
}

static int fail_at_record(const cutter *cut, const cutting *c, error *err)
{
    err->line = cut->line + c->out->records + c->newlines_before_end;
    return -1;
}

static int fail_too_long(const cutter *cut, const cutting *c, bool in_quote, error *err)
{
    error_set(err, "the record that begins here is longer than the limit of %" PRIu64 " bytes",
              cut->record_limit);
    if (in_quote)
        error_detail(err, "a quote in it is still open");
    error_hint(err, "if the record is meant to be this long, raise --max-record-size");
    return fail_at_record(cut, c, err);
}

/* Old servers stop at a `\.` anywhere and drop the rest, so only a whole line counts. */
static int take_marker(cutter *cut, cutting *c, size_t dot, error *err)
{
    const buffer *data = &c->out->data;
    bool last = dot + 1 == data->length;

    if (dot != c->end + 1 ||
        !(last || data->data[dot + 1] == '\n' || data->data[dot + 1] == '\r')) {
        error_set(err, "the end-of-data marker \"\\.\" is not alone on its line");
        return fail_at_record(cut, c, err);
    }
    c->consumed = dot + 1;
    if (!last)
        c->consumed += line_end_length(line_end_at(data->data, dot + 1, data->length));
    cut->marker_length = c->consumed - c->end;
    memcpy(cut->marker, data->data + c->end, cut->marker_length);
    c->full = cut->ended = cut->saw_marker = true;
    return 0;
}

/*
 * Counts the records in the blocks where none can fill the batch or be too long, and marks the
 * block after them, which begins at `last_start` or before.
 */
static void pass_plain_blocks(block_marks *next, const cutter *cut, cutting *c, size_t last_start)
{
    const buffer *data = &c->out->data;
    uint64_t stop = cut->dialect.line_end == LINE_END_UNKNOWN ? 0 : last_start;
    skimmed passed;

    if (stop + LOOKAHEAD > c->limit.bytes)
        stop = c->limit.bytes > LOOKAHEAD ? c->limit.bytes - LOOKAHEAD : 0;
    if (stop > c->end && stop - c->end > cut->record_limit)
        stop = c->end + cut->record_limit;
    scanner_skim(&passed, next, &c->scan, data, (size_t)stop,
                 c->limit.records ? c->limit.records - c->out->records : UINT64_MAX);

    c->newlines += passed.newlines;
    if (!passed.records)
        return;
    c->out->records += passed.records;
    c->newlines_before_end = c->newlines - passed.newlines_after;
    c->consumed = c->end =
        passed.last_end + line_end_length(line_end_at(data->data, passed.last_end, data->length));
}

static int take_blocks(cutter *cut, cutting *c, size_t last_start, error *err)
{
    const char *data = c->out->data.data;
    size_t length = c->out->data.length;
    block_marks marks;

    pass_plain_blocks(&marks, cut, c, last_start);

    size_t base = c->scan.at - BLOCK_SIZE;
    uint64_t left = marks.ends | marks.oddities;
    for (; left && !c->full; left &= left - 1) {
        uint64_t bit = left & -left;
        size_t at = base + lowest_bit(left);

        if (!(bit & marks.ends)) {
            if (data[at] == '.')
                return take_marker(cut, c, at, err);
            continue;
        }
        if (at - c->end > cut->record_limit)
            return fail_too_long(cut, c, false, err);

        line_end ending = line_end_at(data, at, length);
        if (cut->dialect.line_end == LINE_END_UNKNOWN) {
            /* What counts as a line inside a value depends on this, so begin again. */
            cut->dialect.line_end = ending;
            scanner_start(&c->scan, &cut->dialect, cut->classify);
            c->newlines = 0;
            return 0;
        }
        c->consumed = c->end = at + line_end_length(ending);
        c->newlines_before_end = c->newlines;
        if (marks.newlines)
            c->newlines_before_end += (uint64_t)__builtin_popcountll(marks.newlines & (bit - 1));
        c->out->records++;
        c->full = c->out->records == c->limit.records || c->end >= c->limit.bytes;
    }
    if (marks.newlines)
        c->newlines += (uint64_t)__builtin_popcountll(marks.newlines);
    return 0;
}

/*
 * What is read past the batch's end has to be given back, and in a dump the data may end at any
 * moment, so reads start small and grow with what has been cut.
 */
static size_t next_read_size(const cutter *cut, const cutting *c)
{
    uint64_t length = c->out->data.length;

    if (c->limit.records || c->limit.bytes == UINT64_MAX)
        return SMALLEST_READ + length / 4;
    if (length >= c->limit.bytes)
        return SMALLEST_READ + (length - c->end) / 4;

    uint64_t missing = c->limit.bytes - length;
    return SMALLEST_READ + (missing < cut->bytes + length ? missing : cut->bytes + length);
}

static int fail_to_read(const cutter *cut, const buffer *data, error *err)
{
    char newline = cut->dialect.line_end == LINE_END_CR ? '\r' : '\n';

    err->line = cut->line;
    for (size_t i = 0; i < data->length; i++)
        err->line += data->data[i] == newline;
    return -1;
}

static int read_until_full(cutter *cut, cutting *c, error *err)
{
    buffer *data = &c->out->data;

    for (;;) {
        size_t wanted = data->length + next_read_size(cut, c);

        if (stream_fill(data, cut->in, wanted - data->length, err))
            return fail_to_read(cut, data, err);

        bool at_end = data->length < wanted;
        size_t margin =
            at_end ? 0 : BLOCK_SIZE + LOOKAHEAD - 1 + strlen(cut->dialect.delimiter_rest);
        while (!c->full && c->scan.at + margin < data->length)
            if (take_blocks(cut, c, data->length - margin - 1, err))
                return -1;
        if (c->full)
            return 0;

        size_t scanned = at_end ? data->length : c->scan.at;
        if (scanned > c->end && scanned - c->end > cut->record_limit)
            return fail_too_long(cut, c, c->scan.in_quote, err);
        if (at_end)
            return 0;
    }
}

int cutter_next(batch *out, cutter *cut, cut_limit limit, error *err)
{
    cutting c = {.out = out, .limit = limit};

    *out = (batch){.data = out->data, .first_record = cut->record, .first_line = cut->line};
    buffer_clear(&out->data);
    cut->marker_length = 0;
    if (cut->ended)
        return 0;
    if (limit.bytes == 0)
        c.limit.bytes = UINT64_MAX;
    scanner_start(&c.scan, &cut->dialect, cut->classify);
    if (read_until_full(cut, &c, err))
        return -1;

    if (!c.full) {
        cut->ended = true;
        out->unterminated = c.end < out->data.length;
        out->records += out->unterminated;
        c.consumed = c.end = out->data.length;
        c.newlines_before_end = c.newlines;
    }
    if (c.consumed < out->data.length &&
        stream_unread(cut->in, out->data.data + c.consumed, out->data.length - c.consumed, err))
        return -1;
    out->data.length = c.end;
    out->lines = out->records + c.newlines_before_end;
    cut->record += out->records;
    cut->line += out->lines + cut->saw_marker;
    cut->bytes += c.end;
    return 0;
}

int cutter_undo(cutter *cut, const batch *last, error *err)
{
    if (last->records == 0 && cut->marker_length == 0)
        return 0;
    if (stream_unread(cut->in, cut->marker, cut->marker_length, err))
        return -1;
    cut->marker_length = 0;
    cut->record = last->first_record;
    cut->line = last->first_line;
    cut->bytes -= last->data.length;
    cut->ended = cut->saw_marker = false;
    return stream_unread(cut->in, last->data.data, last->data.length, err);
}

int cutter_skip_lines(cutter *cut, uint64_t count, error *err)
{
    while (count > 0) {
        const char *data;
        size_t length;
        size_t at = 0;

        if (stream_peek(&data, &length, cut->in, SMALLEST_READ, err)) {
            err->line = cut->line;
            return -1;
        }
        if (length == 0)
            break;

        /* Unless the input ends here, keep a byte back: it may be the CR of a CRLF. */
        size_t usable = length < SMALLEST_READ ? length : length - 1;
        while (at < usable && count > 0) {
            if (data[at] != '\n' && data[at] != '\r') {
                at++;
                continue;
            }
            at += line_end_length(line_end_at(data, at, length));
            cut->line++;
            count--;
        }
        stream_skip(cut->in, at);
    }
    return 0;
}
